import os

import pytest

WHO = "import tensorflow as tf; print(tf.__name__)"


def test_a_child_python_gets_stillflow_even_if_its_environment_is_not_active(command, tmp_path):
    (tmp_path / "child.py").write_text(WHO)
    done = command("run", "-c", "import os; os.system('python child.py')", env={**os.environ, "PATH": "/usr/bin:/bin"})
    assert (done.stdout, done.stderr) == ("stillflow.tf\n", "")


def test_a_child_keeps_its_own_sitecustomize(command, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("mark = 'theirs'")
    program = "import os; os.environ['PYTHONPATH'] += ':.'; os.system('python child.py')"
    (tmp_path / "child.py").write_text(f"import sitecustomize; print(sitecustomize.mark); {WHO}")
    assert command("run", "-c", program).stdout == "theirs\nstillflow.tf\n"


@pytest.mark.parametrize("method", ["spawn", "forkserver", "fork"])
def test_multiprocessing(command, tmp_path, method):
    (tmp_path / "job.py").write_text(
        "import multiprocessing, tensorflow as tf\n"
        "def double(n): return int(tf.Session().run(tf.constant(n) * 2))\n"
        f"if __name__ == '__main__': print(multiprocessing.get_context({method!r}).Pool(1).map(double, [1, 2]))\n"
    )
    assert command("run", "job.py").stdout == "[2, 4]\n"
