"""Each program prints what it printed on TensorFlow 1.15. It is skipped unless its library is installed.

To record one, run it with 1.15's Python in an empty folder, and keep its standard output. docs/libraries.md has the
releases.
"""

import math
from importlib import metadata
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
RECORDINGS = {
    "on_bert": ("bert-tensorflow", "1.0."),
    "on_keras.2_1": ("keras", "2.1.6"),
    "on_keras.2_2": ("keras", "2.2.4"),
    "on_keras.2_3": ("keras", "2.3.1"),
    "on_sonnet": ("dm-sonnet", "1.36"),
    "on_stable_baselines": ("stable-baselines", "2.10."),
    "on_tensorlayer": ("tensorlayer", "1.11."),
    "on_tensorpack": ("tensorpack", "0.9.8"),
    "on_tflearn": ("tflearn", "0.3."),
}


def agree(got, expected):
    try:
        return math.isclose(float(got), float(expected), rel_tol=2e-4, abs_tol=1e-6)
    except ValueError:
        return got == expected


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_library_gives_the_numbers_that_it_gave(command, name):
    library, release = RECORDINGS[name]
    if not next((found.version for found in metadata.distributions(name=library)), "").startswith(release):
        pytest.skip(f"needs {library} {release.rstrip('.')}")
    done = command("run", PROGRAMS / f"{name.partition('.')[0]}.py", timeout=600)
    assert done.returncode == 0, done.stderr[-3000:]
    expected = (PROGRAMS / f"{name}.expected").read_text().splitlines()
    for got, line in zip(done.stdout.splitlines(), expected, strict=True):
        assert len(got.split()) == len(line.split()) and all(map(agree, got.split(), line.split())), (got, line)
