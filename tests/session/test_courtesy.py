"""Small runs give way to a thread that is between its own runs."""

import threading
import types

import tensorflow as tf

from stillflow.session import courtesy


def test_a_thread_between_runs_gets_a_few_pauses_and_a_lone_thread_makes_none(monkeypatch):
    pauses, one = [], tf.constant(1)
    monkeypatch.setattr(courtesy, "time", types.SimpleNamespace(sleep=pauses.append, perf_counter=lambda: 0))
    monkeypatch.setattr(courtesy, "_away", {})
    with tf.Session() as sess:
        assert [sess.run(one) for _ in range(5)] == [1] * 5 and not pauses
        other = threading.Thread(target=sess.run, args=(one,))
        other.start(), other.join()
        pauses.clear()
        assert [sess.run(one) for _ in range(5)] == [1] * 5 and len(pauses) == 2
