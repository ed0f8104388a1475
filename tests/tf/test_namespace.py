import importlib
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
import tensorflow as tf

import stillflow


def test_every_way_in_gives_the_same_objects():
    import tensorflow.compat.v1 as v1
    from tensorflow.core.framework import graph_pb2
    from tensorflow.python.framework import dtypes, ops
    from tensorflow.python.ops import gen_math_ops, math_ops

    assert v1 is tf is stillflow.tf
    assert (math_ops.matmul, ops.Tensor, dtypes.int32, graph_pb2.GraphDef) == (
        tf.matmul,
        tf.Tensor,
        tf.int32,
        tf.GraphDef,
    )
    assert gen_math_ops.mat_mul([[1]], [[2]], True).op.get_attr("transpose_a") is True
    assert pickle.loads(pickle.dumps([tf.tanh, tf.reduce_sum])) == [tf.tanh, tf.reduce_sum]


def test_a_missing_name_says_whether_tensorflow_had_it():
    with pytest.raises(AttributeError, match=r"no such name either\. It has 'placeholder'"):
        tf.placeholderr  # noqa: B018
    with pytest.raises(ImportError, match=r"1\.15 has it, but stillflow does not"):
        from tensorflow.python.pywrap_tensorflow import TF_NewBuffer  # noqa: F401
    with pytest.raises(ModuleNotFoundError, match="no such name either"):
        importlib.import_module("tensorflow.python.nothing")


def test_a_small_program_imports_no_heavy_library(command):
    program = "import sys, tensorflow as tf; tf.Session().run(tf.ones([2]) * 2)\n"
    program += "print({'jax', 'scipy', 'PIL', 'typer'} & {*sys.modules})"
    assert command("run", "-c", program).stdout == "set()\n"


def test_the_message_descriptors_are_built_from_the_schemas(tmp_path):
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, root / "tools/build_protos.py", tmp_path / "built"], check=True)
    assert (tmp_path / "built").read_bytes() == (root / "src/stillflow/proto/schemas.binpb").read_bytes()
