"""Compiling leaves the program's own random numbers as they would be."""

import os

import numpy as np

PROGRAM = """
import sys, numpy as np, tensorflow as tf
np.random.seed(0)
x = tf.placeholder(tf.float32, [2])
tf.Session().run(tf.exp(x) * x, {x: [1, 2]})
print("jax" in sys.modules, np.random.rand())
"""


def test_loading_the_compiler_draws_none_of_numpys_numbers(command, tmp_path):
    (tmp_path / "seeded.py").write_text(PROGRAM)
    done = command("run", "seeded.py", env=os.environ | {"STILLFLOW_TIER": "xla"})
    assert done.stdout.split() == ["True", str(np.random.RandomState(0).rand())], done.stderr


def test_waiting_for_a_cluster_draws_none_of_pythons_numbers(command):
    script = """if True:
        import random, socket, time
        import tensorflow as tf
        import stillflow.cluster.transport
        with socket.socket() as absent, socket.socket() as own:
            ps, worker = ("127.0.0.1:%d" % (x.bind(("127.0.0.1", 0)) or x.getsockname()[1]) for x in (absent, own))
        before = random.getstate()
        server = tf.train.Server({"ps": [ps], "worker": [worker]}, "worker", 0)
        time.sleep(0.5)
        print(random.getstate() == before)
    """
    assert command("run", "-c", script).stdout.strip() == "True"
