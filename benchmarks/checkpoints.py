"""The time and the extra peak memory to save and restore 400 MB, and the cost of many small variables.

    stillflow run benchmarks/checkpoints.py [FOLDER]
    python benchmarks/checkpoints.py [FOLDER]            with TensorFlow 1.15

It prints JSON. Memory is read from /proc, so it needs Linux.
"""

import json
import os
import re
import statistics
import sys
import tempfile
import time

import tensorflow as tf

REPEATS = 5


def megabytes(field):
    with open("/proc/self/status") as status:
        return int(re.search(field + r":\s*(\d+)", status.read()).group(1)) / 1024


def measure(action):
    """The median time, and the most that memory rose above its level before a call."""
    times, rises = [], []
    for _ in range(REPEATS):
        with open("/proc/self/clear_refs", "w") as control:
            control.write("5")  # resets the peak
        before, start = megabytes("VmRSS"), time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
        rises.append(megabytes("VmHWM") - before)
    return {"seconds": round(statistics.median(times), 4), "extra_peak_mb": round(max(rises))}


def save_and_restore(count, size, folder):
    with tf.Graph().as_default(), tf.Session() as sess:
        for _ in range(count):
            tf.Variable(tf.random_uniform([size]))
        saver, paths = tf.train.Saver(max_to_keep=1), []
        sess.run(tf.global_variables_initializer())
        prefix = os.path.join(folder, "{}-of-{}".format(count, size))
        save = measure(lambda: paths.append(saver.save(sess, prefix, len(paths))))
        return {"save": save, "restore": measure(lambda: saver.restore(sess, paths[-1]))}


def main(parent=None):
    tf.logging.set_verbosity(tf.logging.ERROR)
    cases = {
        "400 MB in 100": (100, 1000000),
        "400 MB in 1": (1, 100000000),
        "100 small": (100, 10),
        "1000 small": (1000, 10),
    }
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        for name, (count, size) in cases.items():
            print(json.dumps({"variables": name, **save_and_restore(count, size, folder)}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:2])
