import signal
import subprocess
import sys

import pytest

REPORT = "import sys, tensorflow as tf; print(__name__, sys.argv, sys.path[0], tf.__version__, sys.stdin.read())"


def test_a_script_sees_what_python_would_show_it(command, tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep/job.py").write_text(REPORT + "; sys.exit(3)")
    done = command("run", "deep/job.py", "--tier", "-m", input="typed")
    assert done.stdout == f"__main__ ['deep/job.py', '--tier', '-m'] {tmp_path / 'deep'} 1.15.5 typed\n"
    assert (done.returncode, done.stderr) == (3, "")


def test_modules_and_commands(command, tmp_path):
    (tmp_path / "job.py").write_text(REPORT)
    assert command("run", "-m", "job", "a", input="").stdout.startswith(
        f"__main__ ['{tmp_path}/job.py', 'a'] {tmp_path} "
    )
    assert command("run", "--tier=numpy", "-c", REPORT, "a", input="").stdout.startswith("__main__ ['-c', 'a']  1.15")


@pytest.mark.parametrize(
    ("words", "message"),
    [([], "name a script"), (["none.py"], "can't open file"), (["--tier", "fast", "x.py"], "not 'fast'")],
)
def test_a_bad_command_line_is_explained(command, words, message):
    done = command("run", *words)
    assert done.returncode == 2 and message in done.stderr


def test_a_traceback_holds_only_the_users_frames(command, tmp_path):
    (tmp_path / "job.py").write_text(
        "import tensorflow as tf\ndef model():\n  tf.matmul([[1, 2]], [[1, 2]])\nmodel()\n"
    )
    done = command("run", "job.py")
    assert done.returncode == 1 and done.stderr.count('File "') == done.stderr.count('job.py", line') == 2
    assert "are 2 and 1 for 'MatMul' (op: 'MatMul') with input shapes: [1, 2], [1, 2]" in done.stderr


@pytest.mark.parametrize("tier", ["numpy", "xla"])
def test_ctrl_c_stops_an_endless_loop(tier):
    program = (
        "import tensorflow as tf\n"
        "n, v, sess = tf.placeholder(tf.int64, []), tf.Variable(0), tf.Session()\n"
        "body = lambda i: i + tf.to_int64(tf.assign_add(v, 1) * 0 + 1)\n"
        "y = tf.while_loop(lambda i: i < n, body, [tf.constant(0, tf.int64)])\n"
        "sess.run(v.initializer); print(sess.run(y, {n: 2}), flush=True); sess.run(y, {n: 2**62})\n"
    )
    words = [sys.executable, "-m", "stillflow", "run", "--tier", tier, "-c", program]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        try:
            assert child.stdout.readline() == b"2\n"
            with pytest.raises(subprocess.TimeoutExpired):
                child.wait(0.5)
            child.send_signal(signal.SIGINT)
            assert child.wait(30) == -signal.SIGINT
        finally:
            child.kill()
