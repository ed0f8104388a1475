"""Memory and interruption of long loops."""

import signal
import subprocess
import sys
import tracemalloc

import pytest
import tensorflow as tf


def peak_bytes(differentiated):
    x, steps = tf.placeholder_with_default(tf.ones([256]), None), tf.placeholder(tf.int32, [])
    y = tf.while_loop(lambda i, _: i < steps, lambda i, y: (i + 1, tf.sin(y)), [0, x])[1]
    fetch, peaks = tf.gradients(y, x) if differentiated else y, []
    with tf.Session() as sess:
        sess.run(fetch, {steps: 3})
        for count in (1_000, 10_000):
            tracemalloc.start()
            sess.run(fetch, {steps: count})
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    return peaks


if __name__ == "__main__":
    print(*peak_bytes(sys.argv[1] == "True"))


@pytest.mark.parametrize(("differentiated", "most"), [(False, 1.5), (True, 15)])
def test_memory_grows_no_faster_than_the_loop(differentiated, most, command):
    # tracemalloc sees NumPy's memory but not XLA's, and would count the threads that other tests leave.
    short, long = map(int, command("run", "--tier", "numpy", __file__, differentiated).stdout.split())
    assert long < most * short + 20_000


@pytest.mark.parametrize("tier", ["numpy", "xla"])
def test_ctrl_c_stops_an_endless_loop(tier):
    script = """if True:
        import tensorflow as tf
        limit, sess = tf.placeholder(tf.float32, []), tf.Session()
        y = tf.while_loop(lambda x: x < limit, lambda x: tf.sin(x) + 1, [0.0])
        sess.run(y, {limit: 1.5}), print(flush=True), sess.run(y, {limit: 9})
    """
    words = [sys.executable, "-m", "stillflow", "run", "--tier", tier, "-c", script]
    restore = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=restore) as child:
        child.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            child.wait(0.5)
        child.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in child.communicate(timeout=30)[1]
