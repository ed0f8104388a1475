import re
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples/digits.py"


def test_the_example_learns_saves_and_restores(command):
    done = command("run", EXAMPLE, "--steps", 150)
    assert float(re.search(r"images: (.*)%", done.stdout)[1]) > 90, done.stderr
