import multiprocessing
import threading

import numpy as np
import pytest
import tensorflow as tf


def test_an_error_names_the_node_the_values_and_the_line(tier):
    indices = tf.placeholder(tf.int32, [None])
    picked = tf.gather([1.0, 2.0], indices, name="pick")
    with pytest.raises(tf.errors.InvalidArgumentError) as caught:
        tf.Session().run(picked, {indices: [0, 5]})
    assert "indices[1] = 5 is not in [0, 2)" in caught.value.message
    assert 'tf.gather([1.0, 2.0], indices, name="pick")' in caught.value.message
    assert caught.value.op is picked.op and caught.value.node_def.name == "pick"


def test_a_failed_run_applies_no_update(tier):
    v, step, index = tf.Variable([1.0, 2.0]), tf.Variable(0), tf.placeholder(tf.int32, [])
    train = tf.group(tf.assign_add(step, 1), tf.assign(v, v * tf.gather(v, index)))
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        sess.run(train, {index: 1})
        with pytest.raises(tf.errors.InvalidArgumentError, match="= 2 is not in"):
            sess.run(train, {index: 2})
        assert sess.run(step) == 1 and sess.run(v).tolist() == [2, 4]


def test_readers_go_before_writers_that_they_do_not_need(tier):
    a, b = tf.Variable(1), tf.Variable(10)
    bump = tf.assign_add(a, 1)
    with tf.control_dependencies([tf.assign_add(b, 1)]):
        late_reader = a * 100
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        assert sess.run([bump, late_reader, a * 2]) == [2, 100, 2]
        assert sess.run([tf.assign(a, b), tf.assign(b, a)]) == [11, 11]


def test_threads_lose_no_update(tier):
    v = tf.Variable(np.zeros(1000, np.float32))
    update, spread = tf.assign_add(v, tf.ones([1000])).op, tf.reduce_max(v) - tf.reduce_min(v)
    spreads = []
    with tf.Session() as sess:
        sess.run(v.initializer)

        def work():
            for _ in range(200):
                sess.run(update)
                spreads.append(sess.run(spread))

        threads = [threading.Thread(target=work) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert set(sess.run(v)) == {800} and set(spreads) == {0} and len(spreads) == 800


def test_a_python_function_may_run_the_session(tier):
    v, sess = tf.Variable(1.0), tf.Session()
    bump = tf.assign_add(v, 1.0)
    sess.run(v.initializer)
    assert sess.run(tf.assign(v, tf.py_func(lambda x: x + sess.run(bump), [v], tf.float32))) == 3


def test_time_outs_and_closing_stop_an_endless_loop(tier):
    endless, sess = tf.while_loop(lambda x: x > 0, lambda x: tf.sqrt(x), [2.0]), tf.Session()
    with pytest.raises(tf.errors.DeadlineExceededError):
        sess.run(endless, options=tf.RunOptions(timeout_in_ms=100))
    threading.Timer(0.1, sess.close).start()
    with pytest.raises(tf.errors.CancelledError):
        sess.run(endless)


def test_ops_made_in_a_loop_get_one_notice_with_the_line(capsys):
    x, sess = tf.constant(1.0), tf.Session()
    assert [sess.run(x * step) for step in range(120)] == list(range(120))
    message = capsys.readouterr().err
    assert message.count("stillflow:") == 1 and "sess.run(x * step)" in message


def test_a_skipped_train_op_gets_a_notice(capsys):
    v, flag = tf.Variable(0), tf.placeholder(tf.bool, [])
    inside = []
    tf.cond(flag, lambda: inside.append(tf.assign_add(v, 1)) or inside[0], lambda: v)
    with tf.control_dependencies(inside):
        train = tf.assign_add(v, 10).op
    with tf.Session() as sess:
        sess.run(v.initializer)
        sess.run(train, {flag: False})
        assert sess.run(v) == 0 and "did not run" in capsys.readouterr().err


def test_long_chains_need_no_recursion():
    x = y = tf.placeholder(tf.float64, [])
    for _ in range(10_000):
        y = y * 1.0001
    assert tf.Session().run([y, tf.gradients(y, x)[0]], {x: 1}) == pytest.approx([1.0001**10_000] * 2)


def test_print_writes_to_descriptor_two(capfd):
    x = tf.Print(1, [[[1.5, 2.0], [3.0, 4.0]], "text"], "seen ", first_n=1)
    with tf.Session() as sess:
        assert [sess.run(x), sess.run(x)] == [1, 1]
    assert capfd.readouterr().err == "seen [[1.5 2][3...]...][text]\n"


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_goes_on_with_the_variables(tier):
    v, results = tf.Variable([1.0, 2.0]), multiprocessing.get_context("fork").SimpleQueue()
    double = tf.assign(v, v * 2)
    with tf.Session() as sess:
        sess.run(v.initializer)
        sess.run(double)
        child = multiprocessing.get_context("fork").Process(target=lambda: results.put(sess.run(double).tolist()))
        child.start()
        child.join(30)
        assert child.exitcode == 0 and results.get() == [4, 8] and sess.run(v).tolist() == [2, 4]
