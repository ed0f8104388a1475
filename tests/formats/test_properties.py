"""Each format gives back what went in, and no damage to a file goes unnoticed or does more than raise."""

import contextlib
import io
import os
import struct
import tracemalloc
from pathlib import Path

import cramjam
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import HealthCheck, given, settings, strategies as st
from hypothesis.extra import numpy as arrays

from stillflow import proto
from stillflow.base import dtypes
from stillflow.formats import bundles, checkpoints, messages, records, slice_files, tables, wav
from stillflow.formats.encoding import crc, masked, varint
from stillflow.formats.slices import Item, Part

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 25))
seeded = settings(
    max_examples=ROUNDS, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
WRITERS = pytest.mark.parametrize("write", [bundles.write, slice_files.write], ids=["V2", "V1"])
SHAPES = arrays.array_shapes(min_dims=0, min_side=0, max_side=4)
TYPES = st.sampled_from(["?", "i1", "u1", "i2", "u2", "i4", "i8", "f2", "f4", "f8", "c8", "c16"])
TENSORS = arrays.arrays(TYPES, SHAPES) | arrays.arrays(object, SHAPES, elements=st.binary(max_size=200))
NAMES = st.text(min_size=1, max_size=8).filter(lambda name: name[0] != "\0")


def items(tensors):
    return [Item(name, value, dtypes.as_dtype(value.dtype)) for name, value in tensors.items()]


def read_all(path):
    with contextlib.closing(checkpoints.open_reader(path)) as reader:
        return {name: reader.read(name) for name in reader.tensors}


def comparable(tensors):
    return {name: (x.dtype, x.shape, repr(x.tolist())) for name, x in tensors.items()}


@WRITERS
@seeded
@given(st.dictionaries(NAMES, TENSORS, max_size=5))
def test_checkpoints_round_trip(write, tensors):
    write("m", items(tensors))
    assert comparable(read_all("m")) == comparable(tensors)


@WRITERS
@seeded
@given(st.integers(0, 1), st.sets(st.integers(1, 199), max_size=4), st.integers(0, 199), st.integers(0, 200))
def test_any_slice_from_any_slices(write, axis, cuts, start, length):
    def part(start, stop):
        extents = [(0, -1), (0, -1)]
        extents[axis] = start, stop - start
        return Part(whole.shape, tuple(extents)), whole.take(range(start, stop), axis)

    whole, edges = np.arange(600).reshape((200, 3) if axis == 0 else (3, 200)), [0, *sorted(cuts), 200]
    write("m", [Item("t", value, dtypes.int64, cut) for cut, value in map(part, edges, edges[1:])])
    wanted, value = part(start, min(start + length, 200))
    np.testing.assert_array_equal(checkpoints.open_reader("m").read("t", wanted), value)


def test_bfloat16_and_many_keys():
    tensors = {f"{i:0200}": np.array([i], dtypes.bfloat16.numpy) for i in range(3000)}
    bundles.write("m", items(tensors))
    assert comparable(read_all("m")) == comparable(tensors)


@seeded
@given(st.lists(st.binary(max_size=300)), st.sampled_from(["", "ZLIB", "GZIP"]))
def test_records_round_trip(written, compression):
    with records.TFRecordWriter("r", compression) as writer:
        for record in written:
            writer.write(record)
    assert list(records.read("r", compression)) == written
    Path("r").write_bytes(Path("r").read_bytes() * 2)  # as `cat` joins them
    assert list(records.read("r", compression)) == written * 2


@seeded
@given(arrays.arrays("i2", st.tuples(st.integers(0, 9), st.integers(1, 3))), st.integers(1, 96000))
def test_sounds_round_trip(samples, rate):
    audio, found = wav.decode(wav.encode(samples / np.float32(32768), rate))
    assert (found, (audio * 32768).tolist()) == (rate, samples.tolist())


@seeded
@given(st.lists(st.lists(st.floats(width=32, allow_nan=False), max_size=12), min_size=1, max_size=4))
def test_examples_round_trip(rows):
    examples = [tf.train.Example() for _ in rows]
    for example, row in zip(examples, rows):
        example.features.feature["x"].float_list.value.extend(row)
    with tf.Graph().as_default(), tf.Session() as sess:
        x = sess.run(tf.parse_example([x.SerializeToString() for x in examples], {"x": tf.VarLenFeature("float32")}))[
            "x"
        ]
    assert [x.values[x.indices[:, 0] == i].tolist() for i in range(len(rows))] == rows


@seeded
@given(st.lists(TENSORS, min_size=1, max_size=3), st.booleans())
def test_graphs_round_trip(values, as_text):
    with tf.Graph().as_default() as graph:
        names = [tf.constant(value).name for value in values]
    tf.train.write_graph(graph, ".", "g", as_text)
    with tf.Session(graph=tf.Graph()) as sess:
        found = sess.run(tf.import_graph_def(messages.read("g", tf.GraphDef), return_elements=names))
    assert [repr(np.array(x, y.dtype).tolist()) for x, y in zip(found, values)] == [repr(x.tolist()) for x in values]


SAMPLE = [
    Item("numbers", np.arange(3.0), dtypes.float64),
    Item("words", np.array([b"ab", b""], object), dtypes.string),
    *[Item("cut", np.array([i], np.int32), dtypes.int32, Part((2,), ((i, 1),))) for i in range(2)],
]


def damaged_forms(content):
    yield from (content[:length] for length in range(len(content)))
    yield from (content[:i] + bytes([content[i] ^ 1 << i % 8]) + content[i + 1 :] for i in range(len(content)))


@pytest.mark.parametrize("name", ["m.index", "m.data-00000-of-00001", "m"])
def test_every_cut_and_flipped_byte_of_a_checkpoint(name):
    (slice_files if name == "m" else bundles).write("m", SAMPLE)
    for content in damaged_forms(Path(name).read_bytes()):
        Path(name).write_bytes(content)
        with pytest.raises(tf.errors.DataLossError, match=f"^{name} "):
            read_all("m")


@pytest.mark.parametrize("compression", ["", "ZLIB", "GZIP"])
def test_every_cut_and_flipped_byte_of_a_record_file(compression):
    with records.TFRecordWriter("r", compression) as writer:
        writer.write(b"the only record")
    for content in filter(None, damaged_forms(Path("r").read_bytes())):
        Path("r").write_bytes(content)
        try:  # a few bytes of a gzip header, such as its date, mean nothing
            assert compression and list(records.read("r", compression)) == [b"the only record"]
        except (tf.errors.DataLossError, AssertionError):
            with pytest.raises(tf.errors.DataLossError, match=r"^r "):
                list(records.read("r", compression))


def mutated(content, rng):
    content = bytearray(content)
    for _ in range(rng.integers(1, 4)):
        at, choices = rng.integers(len(content) + 1), [b"", b"\0", rng.bytes(1), varint(1 << int(rng.integers(64)))]
        content[at : at + rng.integers(3)] = choices[rng.integers(4)]
    return bytes(content)


@contextlib.contextmanager
def small_and_orderly(*allowed):
    tracemalloc.start()
    try:
        with contextlib.suppress(*allowed):
            yield
        assert tracemalloc.get_traced_memory()[1] < 40 << 20
    finally:
        tracemalloc.stop()


@WRITERS
def test_fuzzed_entries_behind_good_checksums(write):
    write("m", SAMPLE)
    path, rng = Path("m.index" if write is bundles.write else "m"), np.random.default_rng(0)
    entries = [(key, bytes(value)) for key, value in tables.Table(io.BytesIO(path.read_bytes())).items()]
    for _ in range(10 * ROUNDS):
        chosen = rng.integers(len(entries))
        with path.open("wb") as file:
            tables.write(file, [(key, mutated(x, rng) if i == chosen else x) for i, (key, x) in enumerate(entries)])
        with small_and_orderly(tf.errors.OpError):
            read_all("m")


def table_around(block, compression):
    def sealed(body, kind=0):
        return body + bytes([kind]) + struct.pack("<I", masked(crc(body + bytes([kind]))))

    handle, ending = b"\0" + varint(len(block)), struct.pack("<II", 0, 1)
    index = bytes([0, 1, len(handle)]) + b"\xff" + handle + ending
    handles = varint(len(block) + 5) + b"\x08" + varint(len(block) + 18) + varint(len(index))
    return io.BytesIO(
        sealed(block, compression) + sealed(ending) + sealed(index) + handles.ljust(40, b"\0") + tables.MAGIC
    )


@pytest.mark.parametrize("compression", [0, 1])
def test_shared_prefixes_snappy_and_fuzzed_blocks(compression):
    block, rng = b"\0\2\1abX\1\1\1cY" + struct.pack("<II", 0, 1), np.random.default_rng(0)
    block = bytes(cramjam.snappy.compress_raw(block)) if compression else block
    assert dict(tables.Table(table_around(block, compression)).items()) == {b"ab": b"X", b"ac": b"Y"}
    for _ in range(10 * ROUNDS):
        Path("m.index").write_bytes(table_around(mutated(block, rng), compression).getvalue())
        with small_and_orderly(), pytest.raises(tf.errors.DataLossError):
            read_all("m")


def test_fuzzed_sounds():
    content, rng = wav.encode(np.zeros((4, 2), np.float32), 8000), np.random.default_rng(0)
    for _ in range(10 * ROUNDS):
        with small_and_orderly(ValueError):
            assert wav.decode(mutated(content, rng))[0].size < 20


def test_fuzzed_meta_graphs():
    x = tf.placeholder(tf.float32, [2], "x")
    tf.while_loop(lambda y: y[0] < 3, lambda y: tf.cond(y[1] > 0, lambda: y + 1, lambda: y), [x * tf.Variable(2.0)])
    stored, rng = tf.train.export_meta_graph(), np.random.default_rng(0)
    stored.meta_info_def.Clear()
    for _ in range(3 * ROUNDS):
        copy = proto.MetaGraphDef.FromString(stored.SerializeToString())
        parts = [*copy.graph_def.node, *copy.collection_def.values()]
        part = parts[rng.integers(len(parts))]
        with contextlib.suppress(Exception):
            part.CopyFrom(type(part).FromString(mutated(part.SerializeToString(deterministic=True), rng)))
        with small_and_orderly(ValueError, KeyError, tf.errors.NotFoundError), tf.Graph().as_default():
            tf.train.import_meta_graph(copy)


def test_claims_of_gigabytes():
    length = struct.pack("<Q", 1 << 40)
    Path("r").write_bytes(length + struct.pack("<I", masked(crc(length))) + b"little")
    with small_and_orderly(), pytest.raises(tf.errors.DataLossError, match="ends inside"):
        list(records.read("r"))
    bundles.write("m", SAMPLE[:1])
    header = proto.BundleHeaderProto(num_shards=1).SerializeToString()
    for dtype, size in ((1, 4 << 38), (1, 24), (7, 24)):
        entry = proto.BundleEntryProto(dtype=dtype, shape={"dim": [{"size": 1 << 38}]}, size=size)
        with open("m.index", "wb") as file:
            tables.write(file, [(b"", header), (b"t", entry.SerializeToString())])
        with small_and_orderly(), pytest.raises(tf.errors.DataLossError):
            read_all("m")
