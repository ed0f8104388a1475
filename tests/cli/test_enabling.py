import os
import site
import subprocess
import venv
from pathlib import Path

import stillflow


def test_plain_python_follows_enable_and_disable(tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    packages = next((tmp_path / "env").glob("lib/*/site-packages"))
    (packages / "outer.pth").write_text(
        "\n".join([str(Path(stillflow.__file__).parent.parent), *site.getsitepackages()])
    )
    (tmp_path / "job.py").write_text("import sys, tensorflow as tf\nprint tf.__name__, sys.argv, 7 / 2")

    def python(*words):
        env = {**os.environ, "PYTHONPATH": ""}
        return subprocess.run(
            [tmp_path / "env/bin/python", *words], cwd=tmp_path, env=env, capture_output=True, text=True
        )

    python("-m", "stillflow", "enable")
    assert python("job.py", "-x").stdout == "stillflow.tf ['job.py', '-x'] 3\n"
    assert python("-m", "job").stdout.startswith("stillflow.tf")
    assert "no longer" in python("-m", "stillflow", "disable").stdout
    assert "SyntaxError" in python("job.py").stderr and [path.name for path in packages.glob("*.pth")] == ["outer.pth"]
