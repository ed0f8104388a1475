import tensorflow as tf

from reference import attempt, recorded


@recorded
def test_cluster_specs():
    spec = tf.train.ClusterSpec({"worker": {0: "a:1", 2: "c:3"}, "ps": ["p:1", "q:2"]})
    again = tf.train.ClusterSpec(spec.as_cluster_def())
    seen = [
        spec.as_dict(),
        spec.job_tasks("worker"),
        spec.task_indices("worker"),
        again == spec,
        bool(tf.train.ClusterSpec({})),
    ]
    return seen + [
        attempt(lambda: spec.task_address("worker", 1)),
        attempt(lambda: tf.train.ClusterSpec({"ps": "p:1"})),
    ]


@recorded
def test_the_device_setter_merges_with_inner_devices():
    with tf.device(tf.train.replica_device_setter(3, "/job:ps/cpu:0", "/job:worker/task:1")):
        made = [tf.Variable(1.0), tf.Variable(1.0) + 1]
        for inner in ("/gpu:1", "/job:ps/task:2", "/job:other"):
            with tf.device(inner):
                made += [tf.Variable(1.0), tf.constant(1)]
    return [x.device for x in made + [tf.Variable(1.0)]]
