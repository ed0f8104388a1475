"""tf.data's sources, transformations and iterators, against 1.15."""

import collections
import gzip

import numpy as np
import tensorflow as tf

from reference import attempt, nodes, recorded

ONE_TIER = {"tiers": ("numpy",)}
Dataset, Iterator, experimental = tf.data.Dataset, tf.data.Iterator, tf.data.experimental
Pair = collections.namedtuple("Pair", "left right")


def drained(sess, fetches, most=40, feed=None):
    results = []
    while len(results) < most and results[-1:] != ["OutOfRangeError"]:
        try:
            results.append([sess.run(fetches, feed)])
        except tf.errors.OpError as error:
            results.append(type(error).__name__)
    return results


def read(*datasets, most=40):
    """The shapes and elements of each, and the number of nodes so far, on which later seeds depend."""
    count, results = len(nodes()), []
    with tf.Session() as sess:
        for dataset in datasets:
            iterator = tf.data.make_initializable_iterator(dataset)
            sess.run(iterator.initializer)
            results.append(
                [str(tf.nest.flatten(tf.data.get_output_shapes(dataset))), drained(sess, iterator.get_next(), most)]
            )
    return [count, results]


def checked(n):
    with tf.control_dependencies([tf.Assert(tf.not_equal(n % 5, 2), [n])]):
        return tf.identity(n)


def sparse_row(n):
    return tf.SparseTensor([[n]], [tf.cast(n, tf.float32)], [n + 1])


@recorded
def test_sources():
    def sentences(count, word):
        for n in range(count):
            yield {"ids": list(range(n)), "word": word.decode() * n}, n

    matrix = tf.SparseTensor([[0, 1], [2, 0]], ["a", "b"], [3, 2])
    return read(
        Dataset.from_tensors((1, {"b": [1.5], "a": Pair("x", [[2]])})),
        Dataset.from_tensor_slices({"x": np.eye(3), "s": matrix, "w": ["a", "b\0", ""]}),
        Dataset.from_sparse_tensor_slices(matrix),
        Dataset.range(7, 0, -3).enumerate(5),
        Dataset.from_generator(sentences, ({"ids": tf.int32, "word": tf.string}, tf.float32), args=(3, "é")).repeat(2),
        Dataset.from_generator(lambda: [[1], [1, 2], "x", [2]], tf.int32, [1]),
        Dataset.from_generator(lambda: (1 // n for n in (1, 0, 1)), tf.int32),
        experimental.Counter(3, 2, tf.int32).take(3),
        experimental.RandomDataset(4).take(3),
    )


@recorded(**ONE_TIER)
def test_files():
    text = b"one\r\nt\rwo\n\nlast"
    with open("a.txt", "wb") as f, gzip.open("b.gz", "wb") as g:
        f.write(text), g.write(text)
    with tf.Session() as sess:
        sess.run(experimental.TFRecordWriter("c.rec").write(Dataset.from_tensor_slices(["x", "", "z"])))
    tf.set_random_seed(1)
    return read(
        tf.data.TextLineDataset(["a.txt"] * 2, num_parallel_reads=2),
        tf.data.TextLineDataset(Dataset.from_tensors("b.gz"), "GZIP"),
        tf.data.TFRecordDataset(["c.rec", "a.txt", "c.rec"]),
        tf.data.FixedLengthRecordDataset("a.txt", 4, 1, 2),
        tf.data.FixedLengthRecordDataset("b.gz", 4, 1, 2, compression_type="GZIP"),
        Dataset.list_files("?.*").repeat(3),
        Dataset.list_files(["*.txt", "*.gz"], shuffle=False),
    )


@recorded(**ONE_TIER)
def test_bad_files():
    with open("a.txt", "w") as f:
        f.write("12345")
    datasets = [tf.data.FixedLengthRecordDataset("a.txt", 2), tf.data.TextLineDataset("absent")]
    return [read(*datasets, most=1), attempt(read, Dataset.list_files("*.none"))]


@recorded(**ONE_TIER)
def test_sequencing():
    numbers, failing = Dataset.range(7), Dataset.range(9).map(checked)
    datasets = [
        numbers.skip(2).take(3).repeat(2),
        numbers.shard(3, 1).concatenate(numbers.skip(-1)).concatenate(numbers.take(-1)).prefetch(2),
        numbers.take(0).repeat(),
        Dataset.zip({"a": failing, "b": (numbers, numbers.repeat())}),
        failing.skip(3).take(5),
        failing.prefetch(experimental.AUTOTUNE).apply(experimental.ignore_errors()),
        numbers.map(lambda n: n // 2 % 3, 2).apply(experimental.unique()),
        numbers.apply(experimental.take_while(lambda n: n < 3)).cache().repeat(2),
        failing.filter(lambda n: n % 3 > 0),
        numbers.apply(experimental.scan(tf.zeros([0], tf.int64), lambda s, n: (tf.concat([s, [n]], 0), s))),
        numbers.window(3, 2, 2).flat_map(lambda x: x.batch(9)),
        Dataset.zip((numbers, numbers)).window(2, 3, drop_remainder=True).flat_map(lambda a, b: b.batch(9)),
        numbers.apply(tf.contrib.data.sliding_window_batch(3, window_shift=2)),
    ]
    results = read(*datasets)
    with tf.Session() as sess:
        sized = [
            datasets[0],
            datasets[2],
            numbers.shard(3, 1).concatenate(numbers),
            numbers.repeat(),
            numbers.batch(2),
            numbers.batch(2, True),
            datasets[8],
        ]
        return [results, sess.run(list(map(experimental.cardinality, sized)))]


@recorded
def test_batching():
    rows, failing = Dataset.range(5).map(lambda n: (tf.range(n), tf.as_string(n))), Dataset.range(12).map(checked)
    return read(
        rows.batch(2),
        rows.padded_batch(3, ([None], [])),
        rows.padded_batch(2, ([3], []), (np.int64(-1), "x"), drop_remainder=True),
        Dataset.range(5).map(sparse_row).batch(2).batch(2),
        Dataset.range(3).map(lambda n: (n, sparse_row(n))).batch(2).unbatch(),
        rows.map(lambda row, _: row).apply(experimental.dense_to_sparse_batch(3, [5])),
        failing.batch(3),
        failing.prefetch(1).batch(3),
        Dataset.range(5).apply(experimental.map_and_batch(lambda n: {"a": -n, "b": 1}, 2, drop_remainder=True)),
        Dataset.range(5).apply(tf.contrib.data.batch_and_drop_remainder(2)),
    )


def shuffles():
    numbers = Dataset.range(5)
    return [
        numbers.shuffle(3),
        numbers.shuffle(3, 1).repeat(3),
        numbers.shuffle(20, 1).repeat().take(30),
        numbers.shuffle(3, 1).repeat(1),
        numbers.shuffle(3, 1, False).repeat(2),
        numbers.shuffle(5, 1).batch(5).repeat(3),
        numbers.shuffle(5, 1).shuffle(2, 2).batch(5).repeat(3),
        numbers.shuffle(5, 1).map(lambda n: n).repeat(2).batch(10).repeat(2),
        numbers.shuffle(5, 1).map(lambda n: n).repeat().map(lambda n: n).take(7).repeat(2),
        numbers.shuffle(5, 1).cache().repeat(2),
        Dataset.range(2).flat_map(lambda _: numbers.shuffle(5, 1)).repeat(2),
        Dataset.range(2).flat_map(lambda _: Dataset.range(5).shuffle(5, 1).repeat(2)),
        Dataset.range(4).interleave(lambda _: numbers.shuffle(5, 1), 2),
        Dataset.zip((numbers.shuffle(5, 1),) * 2).repeat(2),
        numbers.apply(experimental.shuffle_and_repeat(7, 3, 0)),
        Dataset.range(500).shuffle(100, 7).skip(470),
        experimental.sample_from_datasets([numbers, numbers.map(tf.negative)], [0.3, 0.7], 3),
        experimental.sample_from_datasets([numbers, numbers.take(2)]),
    ]


@recorded(**ONE_TIER)
def test_seeded_orders():
    tf.set_random_seed(3)
    return read(*shuffles())


@recorded(**ONE_TIER)
def test_seeded_orders_without_rewrites():
    tf.set_random_seed(3)
    options, results = tf.data.Options(), []
    options.experimental_optimization.apply_default_optimizations = False
    with tf.Session() as sess:
        for dataset in shuffles()[:4]:
            iterator = Iterator.from_structure(tf.int64)
            for _ in range(2):
                sess.run(iterator.make_initializer(dataset))
                results.append(drained(sess, iterator.get_next()))
            results.append(drained(sess, dataset.with_options(options).make_one_shot_iterator().get_next()))
    return results


@recorded
def test_random_ops_in_functions():
    def noisy(n):
        flipped = tf.cond(tf.random_uniform([]) < 0.5, lambda: tf.random_normal([2]), lambda: tf.zeros([2]))
        return flipped, tf.random_uniform([3], 0, 9, tf.int64) + n, tf.random_shuffle(tf.range(3))

    tf.set_random_seed(2)
    drawn = Dataset.range(9).map(lambda n: tf.random_uniform([]))
    return read(
        Dataset.range(7).map(noisy).repeat(2),
        Dataset.range(7).map(noisy).batch(5),
        drawn.take(2).repeat(3),
        drawn,
        drawn,
        Dataset.range(9).map(lambda n: (tf.random_uniform([]), checked(n))).prefetch(1).map(lambda x, n: x).take(2),
        Dataset.range(20).filter(lambda n: tf.random_uniform([]) < 0.5),
    )


def interleavings():
    numbers = Dataset.range(6)

    def run(n):
        return Dataset.from_tensors(n).repeat((n * 3 + 1) % 5)

    def slow(n):
        return Dataset.from_generator(lambda n: [n] * (n % 4), tf.int64, args=[n])

    reducer = experimental.Reducer(lambda key: key, lambda total, n: total + n, lambda total: (total, -total))
    return [
        numbers.flat_map(run),
        numbers.interleave(run, 3, 2),
        numbers.interleave(run, 3, 2, 2),
        numbers.apply(experimental.parallel_interleave(run, 3, 2)),
        numbers.apply(experimental.parallel_interleave(run, 2)),
        numbers.apply(experimental.parallel_interleave(slow, 3)),
        numbers.map(checked).interleave(run, 2),
        experimental.choose_from_datasets([numbers.take(1), numbers.skip(3)], numbers.map(lambda n: n % 2)),
        numbers.apply(experimental.group_by_window(lambda n: -(n % 3), lambda k, x: x.batch(9), None, lambda k: 3 + k)),
        numbers.apply(experimental.group_by_reducer(lambda n: 1 - n % 2, reducer)),
    ]


@recorded(**ONE_TIER)
def test_interleaving_and_grouping():
    rows, bucket = Dataset.range(1, 9).map(tf.range), experimental.bucket_by_sequence_length
    return read(
        *interleavings(),
        rows.apply(bucket(tf.size, [3, 6], [2, 3, 2])),
        rows.apply(bucket(tf.size, [4, 9], [2, 3, 2], pad_to_bucket_boundary=True, padding_values=np.int64(-1))),
        rows.map(tf.size).apply(bucket(lambda n: n, [4], [2, 2], no_padding=True, drop_remainder=True)),
    )


@recorded(**ONE_TIER)
def test_rejection_resample():
    classes = Dataset.range(30).map(lambda n: tf.cast(n % 4 > 0, tf.int32))
    resample = experimental.rejection_resample
    datasets = [classes.apply(resample(lambda x: x, [0.5, 0.5], given, seed=1)) for given in ([0.25, 0.75], None)]
    return read(*datasets, most=60)[1]


def tables():
    with open("a.csv", "wb") as f:
        f.write(b'id,"the, name",score\r\n1,"x\n""y""",0.5\r2,,NA\n3,z\n\n4,a"b,1\nfive,w,1\n,q,1\n6,"",1e3')
    with open("b.csv", "w") as f:
        f.write("a,b,c,d\n" + "".join("{},{}.5,w{},{}\n".format(n, n, n, 2**40 * n or "") for n in range(7)))
    with tf.io.TFRecordWriter("c.rec") as writer:
        for n in range(5):
            example = tf.train.Example()
            example.features.feature["n"].int64_list.value.append(n)
            example.features.feature["a"].float_list.value.extend(range(n))
            writer.write(example.SerializeToString())
    features = {"n": tf.FixedLenFeature([], tf.int64), "a": tf.VarLenFeature(tf.float32)}
    return [
        experimental.CsvDataset("a.csv", [tf.int32, "none", [-1.0]], header=True, na_value="NA"),
        experimental.CsvDataset("b.csv", [tf.string], select_cols=[2]),
        experimental.make_csv_dataset("b.csv", 3, label_name="c", num_epochs=2, shuffle_seed=1),
        experimental.make_csv_dataset("b.csv", 4, select_columns=["d", 0], shuffle=False).take(2),
        experimental.make_csv_dataset("b.csv", 4, num_epochs=1, shuffle_seed=2),
        experimental.make_batched_features_dataset("c.rec", 3, features, label_key="n", num_epochs=2, shuffle_seed=1),
    ]


@recorded(**ONE_TIER)
def test_tables():
    return read(*tables())[1]


@recorded(**ONE_TIER)
def test_iterators():
    count, scale = tf.placeholder(tf.int64, []), tf.Variable(2, dtype=tf.int64, use_resource=True)
    fed = Dataset.range(count).map(lambda n: n * scale).make_initializable_iterator()
    once, handle = Dataset.range(9).make_one_shot_iterator(), tf.placeholder(tf.string, [])
    chosen, wrong = (Iterator.from_string_handle(handle, kind, []).get_next() for kind in (tf.int64, tf.int32))
    item, maybe = fed.get_next(), experimental.get_next_as_optional(fed)
    saver = tf.train.Saver([experimental.make_saveable_from_iterator(once)])
    with tf.Session() as sess:
        results = [attempt(sess.run, item), sess.run(scale.initializer), sess.run(fed.initializer, {count: 3})]
        results += [sess.run(item), sess.run(item), sess.run(scale.assign(10)), sess.run(maybe.get_value())]
        results += [sess.run(maybe.has_value()), attempt(sess.run, maybe.get_value()), attempt(sess.run, item)]
        feed = {handle: sess.run(once.string_handle())}
        results += [drained(sess, chosen, 2, feed), attempt(sess.run, wrong, feed), saver.save(sess, "./place")]
        results += [drained(sess, chosen, 2, feed), saver.restore(sess, "./place"), sess.run(chosen, feed)]
        single = [experimental.get_single_element(Dataset.range(n)) for n in range(3)]
        total = Dataset.range(5).reduce((np.int64(0), 1.0), lambda state, n: (state[0] + n, state[1] * 2))
        absent = experimental.Optional.none_from_structure(tf.TensorSpec([], tf.int32)).has_value()
        present = experimental.Optional.from_value({"a": 1}).get_value()
        return results + [attempt(sess.run, x) for x in [*single, total, absent, present]]


@recorded(**ONE_TIER)
def test_bad_arguments():
    numbers, variable = Dataset.range(3), tf.Variable(1)
    return [
        attempt(action)
        for action in (
            lambda: Dataset.from_tensor_slices(1),
            lambda: Dataset.from_tensor_slices(([1], [1, 2])),
            lambda: Dataset.from_generator([1], tf.int32),
            lambda: Dataset.zip([numbers, numbers]),
            lambda: Dataset.from_tensors(tf.placeholder(tf.int32)).make_one_shot_iterator(),
            lambda: numbers.map(lambda n: variable + 1).make_one_shot_iterator(),
            lambda: numbers.make_one_shot_iterator().initializer,
            lambda: numbers.filter(lambda n: n),
            lambda: numbers.flat_map(lambda n: n),
            lambda: numbers.map(lambda n: object()),
            lambda: numbers.apply(lambda x: 1),
            lambda: numbers.concatenate(Dataset.from_tensors(1.0)),
            lambda: numbers.padded_batch(2, [2]),
            lambda: numbers.padded_batch(2, [], 1),
            lambda: numbers.unbatch(),
            lambda: numbers.reduce(0, lambda total, n: n),
            lambda: Iterator.from_structure(tf.int32).make_initializer(numbers),
            lambda: Iterator.from_structure(tf.int64, [2]).make_initializer(numbers),
            lambda: Iterator.from_structure((tf.int64, tf.int64)).make_initializer(numbers),
            lambda: setattr(tf.data.Options(), "absent", 1),
            lambda: read(numbers.batch(0)),
            lambda: read(numbers.shuffle(0)),
            lambda: read(numbers.shard(2, 2)),
            lambda: read(Dataset.range(0, 1, 0)),
        )
    ]


@recorded(**ONE_TIER)
def test_file_cache():
    calls = []

    def numbers():
        calls.append(len(calls))
        return [(n, "w" * n) for n in range(3)]

    cached = Dataset.from_generator(numbers, (tf.int32, tf.string)).cache("./kept")
    return [read(cached.repeat(2)), read(cached), calls]


@recorded(**ONE_TIER)
def test_ops_of_other_releases():
    """The ops that 1.15's functions no longer make, as a stored graph holds them."""
    numbers, raw = Dataset.range(6), tf.raw_ops
    variant, one = experimental.to_variant(numbers), {"output_types": [tf.int64], "output_shapes": [[]]}
    many = {"output_types": [tf.int64], "output_shapes": [[None]]}
    datasets = [*interleavings()[3:4], *interleavings()[7:], tables()[0], experimental.RandomDataset(1).take(2)]
    datasets += [
        numbers.map(checked).apply(experimental.ignore_errors()).apply(experimental.unique()),
        numbers.apply(experimental.take_while(lambda n: n < 4)).apply(experimental.map_and_batch(tf.negative, 3)),
        numbers.apply(experimental.scan(1, lambda s, n: (s + 1, [s]))).apply(
            experimental.dense_to_sparse_batch(4, [2])
        ),
        numbers.apply(tf.contrib.data.sliding_window_batch(4)).unbatch(),
    ]
    variants = [(experimental.to_variant(x), experimental.get_structure(x)) for x in datasets]
    examples = experimental.to_variant(tf.data.TFRecordDataset("c.rec").batch(3))
    parsing = {"sparse_keys": ["a"], "dense_keys": ["n"], "sparse_types": [tf.float32], "dense_shapes": [[]]}
    parsing.update(output_types=[tf.variant, tf.int64], output_shapes=[None, [None]], num_parallel_calls=1)
    parsed = tf.SparseTensorSpec([None, None]), tf.TensorSpec([None], tf.int64)
    padding = {"padded_shapes": [np.zeros(0, np.int64)], "padding_values": [np.int64(0)], "output_shapes": [[None]]}
    fixed = {"header_bytes": 8, "record_bytes": 5, "footer_bytes": 148, "buffer_size": 9}
    scalar, vector, text = tf.TensorSpec([], tf.int64), tf.TensorSpec([None], tf.int64), tf.TensorSpec([], tf.string)
    with open("fixed", "w") as f:
        f.write("0123456789" * 16 + "abcdef")
    variants += [
        (raw.BatchDataset(input_dataset=variant, batch_size=4, **many), vector),
        (raw.PaddedBatchDataset(input_dataset=variant, batch_size=4, **padding), vector),
        (raw.PrivateThreadPoolDataset(input_dataset=variant, num_threads=1, **one), scalar),
        (raw.MaxIntraOpParallelismDataset(input_dataset=variant, max_intra_op_parallelism=1, **one), scalar),
        (raw.FixedLengthRecordDataset(filenames="fixed", **fixed), text),
        (raw.MatchingFilesDataset(patterns=tf.constant("*.csv")), text),
        (raw.ParseExampleDataset(input_dataset=examples, dense_defaults=[np.int64(0)], **parsing), parsed),
    ]
    pairs = []
    for variant, spec in variants:
        dataset = experimental.from_variant(variant, spec)
        views = [f(dataset) for f in (tf.data.get_output_types, tf.data.get_output_shapes, tf.data.get_output_classes)]
        iterator = Iterator.from_structure(views[0], views[1], output_classes=views[2])
        alias = Iterator.from_string_handle(iterator.string_handle(), *views)
        fetches = [x.name for x in tf.nest.flatten(alias.get_next(), expand_composites=True)]
        pairs.append((iterator.make_initializer(dataset).name, fetches))
    words = numbers.map(tf.as_string)
    others = [experimental.cardinality(numbers).name, experimental.TFRecordWriter("out").write(words).name]
    stored, results = tf.get_default_graph().as_graph_def(), []
    renamed = {"IteratorV2": "Iterator", "IteratorGetNext": "IteratorGetNextSync"}
    renamed["IteratorFromStringHandleV2"] = "IteratorFromStringHandle"
    for node in stored.node:
        node.op = node.op.replace("Experimental", "")
    for _ in range(2):
        with tf.Graph().as_default(), tf.Session() as sess:
            tf.import_graph_def(stored, name="")
            results += [[sess.run(start), drained(sess, fetches)] for start, fetches in pairs]
            results += [sess.run(others), list(tf.io.tf_record_iterator("out"))]
        for node in stored.node:
            older = "Experimental" + node.op
            node.op = older if hasattr(raw, older) and node.op != "MapDataset" else renamed.get(node.op, node.op)
    return results
