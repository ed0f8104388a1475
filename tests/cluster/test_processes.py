"""Clusters of real processes on the loopback address."""

import concurrent.futures
import os
import socket
import ssl
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest
import tensorflow as tf

PS = "import sys, tensorflow as tf; s = tf.train.Server(eval(sys.argv[1]), 'ps', 0); print(flush=True); s.join()"


class Cluster:
    def __init__(self):
        with socket.socket() as a, socket.socket() as b, socket.socket() as c:
            ps, *workers = ["127.0.0.1:{}".format(x.bind(("127.0.0.1", 0)) or x.getsockname()[1]) for x in (a, b, c)]
        self.jobs, self.children, self.address = {"ps": [ps], "worker": workers}, [], ps

    def start(self, script=PS):
        words = [sys.executable, "-m", "stillflow", "run", "-c", script, repr(self.jobs)]
        self.children.append(subprocess.Popen(words, stdout=subprocess.PIPE))
        assert self.children[-1].stdout.readline()
        return self.children[-1]


@pytest.fixture
def cluster(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("STILLFLOW_CLUSTER_KEY", str(tmp_path_factory.getbasetemp() / "cluster.pem"))
    made = Cluster()
    yield made
    for child in made.children:
        child.kill(), child.communicate()


def test_training_resumes_from_its_checkpoint_after_the_ps_is_killed(cluster, tmp_path):
    server = tf.train.Server(cluster.jobs, "worker", 0)  # before the ps: any order will do
    with tf.device(tf.train.replica_device_setter(cluster=cluster.jobs)):
        step, table = tf.train.get_or_create_global_step(), tf.Variable(tf.ones([50, 3]))
        scale = tf.get_variable("scale", initializer=2.0, use_resource=True)
        rows = tf.while_loop(
            lambda i, _: i < 2, lambda i, x: (i + 1, x * scale), [0, tf.nn.embedding_lookup(table, [1, 1, 4])]
        )[1]
        train = tf.train.AdamOptimizer(0.1).minimize(tf.reduce_sum(rows), step)
    start, ps = tf.global_variables_initializer(), cluster.start()
    with (
        tf.Session(config=tf.ConfigProto(allow_soft_placement=True)) as alone,
        pytest.raises(tf.errors.InvalidArgumentError),
    ):
        alone.run(start)
    with tf.train.MonitoredTrainingSession(
        server.target, checkpoint_dir=str(tmp_path), save_checkpoint_steps=1
    ) as sess:
        plain = tf.Session(server.target)
        sess.run(train), sess.run(train), plain.run(step)
        ps.kill(), ps.wait()
        with pytest.raises(tf.errors.UnavailableError):
            plain.run(step)
        cluster.start()
        with pytest.raises(tf.errors.AbortedError):
            plain.run(step)
        sess.run(train)
        count, values, factor = sess.run([step, table, scale])
    assert count == 3 and factor == pytest.approx(1.7, abs=0.01)
    np.testing.assert_allclose(values[:5, 0], [1, 0.7, 1, 1, 0.7], atol=0.01)


def test_a_killed_worker_takes_nothing_and_no_update_is_lost(cluster):
    cluster.start()
    waiter = cluster.start("""if True:
        import sys, tensorflow as tf
        sess = tf.Session(tf.train.Server(eval(sys.argv[1]), "worker", 1).target)
        with tf.device("/job:ps"):
            jobs = tf.FIFOQueue(3, tf.int32, shared_name="jobs")
        sess.run(jobs.size()), print(flush=True), sess.run(jobs.dequeue())
    """)
    with tf.device("/job:ps"):
        jobs, total = tf.FIFOQueue(3, tf.int32, shared_name="jobs"), tf.Variable(0)
    add, sess = tf.assign_add(total, 1, use_locking=True), tf.Session("grpc://" + cluster.address)
    sess.run(total.initializer)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:  # while the other worker waits
        list(pool.map(lambda _: sess.run(add.op), range(100)))
    waiter.kill(), waiter.wait(), time.sleep(0.2)
    sess.run(jobs.enqueue(7))
    assert sess.run([total, jobs.dequeue()], options=tf.RunOptions(timeout_in_ms=20_000)) == [100, 7]


def test_every_port_is_on_the_given_host_and_refuses_a_peer_without_the_key(cluster, tmp_path, monkeypatch):
    listening = [x.laddr for x in psutil.Process(cluster.start().pid).net_connections() if x.status == "LISTEN"]
    assert listening and {x.ip for x in listening} == {"127.0.0.1"}
    assert os.stat(os.environ["STILLFLOW_CLUSTER_KEY"]).st_mode & 0o777 == 0o600
    stranger = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    stranger.check_hostname, stranger.verify_mode = False, ssl.CERT_NONE
    for address in listening:
        with pytest.raises(OSError), stranger.wrap_socket(socket.create_connection(address, 20)) as connection:
            if not connection.recv(1):
                raise ConnectionResetError
    monkeypatch.setenv("STILLFLOW_CLUSTER_KEY", str(tmp_path / "other.pem"))
    with pytest.raises(tf.errors.UnauthenticatedError, match="another key"):
        tf.Session("grpc://" + cluster.address)


def test_synchronous_workers_apply_the_mean_of_their_gradients(cluster):
    cluster.start()

    def work(index):
        with tf.Graph().as_default():
            with tf.device(
                tf.train.replica_device_setter(worker_device=f"/job:worker/task:{index}", cluster=cluster.jobs)
            ):
                step, table, scale = tf.train.create_global_step(), tf.Variable(tf.zeros([3])), tf.Variable(0.0)
                optimizer = tf.train.SyncReplicasOptimizer(tf.train.GradientDescentOptimizer(1.0), 2)
                train = optimizer.minimize(tf.gather(table, [index])[0] + scale * (1 + 2 * index), step)
            creator = tf.train.WorkerSessionCreator if index else tf.train.ChiefSessionCreator
            hooks = [optimizer.make_session_run_hook(index == 0, num_tokens=0)]
            with tf.train.MonitoredSession(
                creator(master=servers[index].target), hooks, stop_grace_period_secs=0.1
            ) as sess:
                ready.set()
                for _ in range(3):
                    sess.run(train)
                    both.wait(60)
                return sess.run([step, table, scale])

    servers, ready, both = (
        [tf.train.Server(cluster.jobs, "worker", i) for i in range(2)],
        threading.Event(),
        threading.Barrier(2),
    )
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        chief = pool.submit(work, 0)
        assert ready.wait(60)
        count, table, scale = work(1)
        chief.result()
    assert (count, table.tolist(), scale) == (3, [-3, -3, 0], -6)
