"""`train_and_evaluate` in real processes on the loopback address."""

import json
import os
import socket
import subprocess
import sys

import tensorflow as tf

TASK = """
import sys, tensorflow as tf
def input_fn():
    return {"x": tf.constant([1.0, 2.0])}, tf.constant([2.0, 4.0])
config = tf.estimator.RunConfig(sys.argv[1], save_checkpoints_steps=10, experimental_max_worker_delay_secs=0)
model = tf.estimator.LinearRegressor([tf.feature_column.numeric_column("x")], config=config)
evaluation = tf.estimator.EvalSpec(input_fn, 1, start_delay_secs=0, throttle_secs=0)
tf.estimator.train_and_evaluate(model, tf.estimator.TrainSpec(input_fn, 30), evaluation)
"""


def test_a_chief_a_worker_a_ps_and_an_evaluator(tmp_path):
    with socket.socket() as a, socket.socket() as b, socket.socket() as c:
        ports = [each.bind(("127.0.0.1", 0)) or each.getsockname()[1] for each in (a, b, c)]
    cluster = {job: ["127.0.0.1:{}".format(port)] for job, port in zip(["ps", "chief", "worker"], ports)}
    folder, tasks = str(tmp_path / "model"), {}
    try:
        for job in [*cluster, "evaluator"]:
            settings = json.dumps({"cluster": cluster, "task": {"type": job, "index": 0}})
            environment = dict(os.environ, TF_CONFIG=settings, STILLFLOW_CLUSTER_KEY=str(tmp_path / "key.pem"))
            tasks[job] = subprocess.Popen(
                [sys.executable, "-m", "stillflow", "run", "-c", TASK, folder], env=environment
            )
        assert [tasks[job].wait(90) for job in ("chief", "worker", "evaluator")] == [0, 0, 0]
    finally:
        for task in tasks.values():
            task.kill()
            task.wait()
    step, metrics = tf.contrib.estimator.read_eval_metrics(folder + "/eval").popitem()
    assert step >= 30
    assert metrics["average_loss"] < 0.5
