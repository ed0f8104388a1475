"""Each workload's multiply-adds as a share of what NumPy's float32 product reaches on this machine.

stillflow run benchmarks/peak.py [WORKLOAD ...]
"""

import statistics
import sys
import time

import numpy as np
import tensorflow as tf
import workloads


def times(action, seconds):
    found = []
    while sum(found) < seconds:
        started = time.perf_counter()
        action()
        found.append(time.perf_counter() - started)
    return found


def flops(op, shapes):
    """`shapes` are those of the op's inputs and then of its result."""
    if "MatMul" in op.type:
        flipped = op.get_attr("transpose_a" if op.type == "MatMul" else "adj_x")
        return 2 * np.prod(shapes[2]) * shapes[0][-2 if flipped else -1]
    filters, pixels = {"Conv2D": (1, 2), "Conv2DBackpropInput": (1, 2), "Conv2DBackpropFilter": (3, 2)}[op.type]
    return 2 * np.prod(shapes[filters]) * np.prod(shapes[pixels][:3])


class Counter:
    """Stands for a session, and gives the operations of the products and convolutions that a run needs."""

    def __init__(self, session):
        self.session = session

    def run(self, fetches, feed):
        needed, pending = set(), [getattr(x, "op", x) for x in fetches]
        while pending:
            if (op := pending.pop()) not in needed:
                needed.add(op)
                pending += [x.op for x in op.inputs] + op.control_inputs
        heavy = [op for op in needed if "MatMul" in op.type or op.type.startswith("Conv2D")]
        shapes = self.session.run([tf.shape(x) for op in heavy for x in (*op.inputs, *op.outputs)], feed)
        rest = iter(shapes)
        return [sum(flops(op, [next(rest).astype(float) for _ in range(len(op.inputs) + 1)]) for op in heavy)]


square = np.ones((2048, 2048), np.float32)
peak = 2 * 2048**3 / min(times(lambda: square @ square, 3))
print(f"peak {peak / 1e9:.0f} GFLOP/s")
for name in sys.argv[1:] or ["mlp", "resnet", "transformer"]:
    with tf.Graph().as_default(), tf.Session() as sess:
        step = getattr(workloads, name)()
        sess.run(tf.global_variables_initializer())
        speed = step(Counter(sess)) / statistics.median(times(lambda: step(sess), 10))
    print(f"{name} {speed / 1e9:.0f} GFLOP/s, {speed / peak:.0%}")
