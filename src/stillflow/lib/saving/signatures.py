"""A SavedModel's signatures: named inputs and outputs, and the constants that go with them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from stillflow import proto
from stillflow.base import dtypes
from stillflow.graph.composites import SparseTensor
from stillflow.graph.defaults import get_default_graph
from stillflow.graph.graph import Graph
from stillflow.graph.keys import prepend_name_scope
from stillflow.graph.tensor import Tensor

DEFAULT_SERVING_SIGNATURE_DEF_KEY = "serving_default"
CLASSIFY_INPUTS = PREDICT_INPUTS = REGRESS_INPUTS = "inputs"
PREDICT_OUTPUTS = REGRESS_OUTPUTS = "outputs"
CLASSIFY_OUTPUT_CLASSES, CLASSIFY_OUTPUT_SCORES = "classes", "scores"
CLASSIFY_METHOD_NAME = "tensorflow/serving/classify"
PREDICT_METHOD_NAME = "tensorflow/serving/predict"
REGRESS_METHOD_NAME = "tensorflow/serving/regress"
_SPARSE_PARTS = ("indices", "values", "dense_shape")
_STRING, _FLOAT = int(dtypes.string), int(dtypes.float32)


def build_tensor_info(tensor: Any) -> Any:
    """The name, type and shape of a Tensor, Variable or SparseTensor, as a TensorInfo."""
    common = {"dtype": dtypes.as_dtype(tensor.dtype).as_datatype_enum, "tensor_shape": tensor.get_shape().as_proto()}
    if isinstance(tensor, SparseTensor):
        names = {f"{part}_tensor_name": getattr(tensor, part).name for part in _SPARSE_PARTS}
        return proto.TensorInfo(coo_sparse=names, **common)
    return proto.TensorInfo(name=tensor.name, **common)


def get_tensor_from_tensor_info(tensor_info: Any, graph: Graph | None = None, import_scope: str | None = None) -> Any:
    """The Tensor or SparseTensor that a TensorInfo describes."""

    def named(name: str) -> Tensor:
        return (graph or get_default_graph()).get_tensor_by_name(prepend_name_scope(name, import_scope))

    encoding = tensor_info.WhichOneof("encoding")
    if encoding == "coo_sparse":
        return SparseTensor(*[named(getattr(tensor_info.coo_sparse, f"{part}_tensor_name")) for part in _SPARSE_PARTS])
    if encoding != "name":
        raise ValueError(f"A TensorInfo must hold a name or the names of a sparse tensor, not {encoding}.")
    return named(tensor_info.name)


def build_signature_def(inputs: Any = None, outputs: Any = None, method_name: str | None = None) -> Any:
    """A SignatureDef, from two dicts of TensorInfos."""
    return proto.SignatureDef(inputs=inputs, outputs=outputs, method_name=method_name)


def _signature(inputs: Mapping[str, Any], outputs: Mapping[str, Any], method_name: str) -> Any:
    if not inputs or not outputs:
        raise ValueError(f"A signature for {method_name} needs at least one input and one output.")
    sides = [{key: build_tensor_info(tensor) for key, tensor in side.items()} for side in (inputs, outputs)]
    return build_signature_def(sides[0], sides[1], method_name)


def predict_signature_def(inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> Any:
    """A signature for any tensors."""
    return _signature(inputs, outputs, PREDICT_METHOD_NAME)


def _of_examples(examples: Any, outputs: dict[str, Any], method_name: str) -> Any:
    if not isinstance(examples, Tensor):
        raise ValueError(f"The examples must be a string Tensor, not {examples!r}")
    signature = _signature({"inputs": examples}, {k: v for k, v in outputs.items() if v is not None}, method_name)
    if not is_valid_signature(signature):
        raise ValueError("Examples and classes must be strings, and scores and predictions float32.")
    return signature


def regression_signature_def(examples: Tensor, predictions: Tensor) -> Any:
    """A signature from serialized Examples to numbers."""
    return _of_examples(examples, {REGRESS_OUTPUTS: predictions}, REGRESS_METHOD_NAME)


def classification_signature_def(examples: Tensor, classes: Tensor | None, scores: Tensor | None) -> Any:
    """A signature from serialized Examples to class names, scores or both."""
    return _of_examples(examples, {"classes": classes, "scores": scores}, CLASSIFY_METHOD_NAME)


def is_valid_signature(signature_def: Any) -> bool:
    """Whether TensorFlow Serving would accept it."""
    if signature_def is None or not signature_def.inputs or not signature_def.outputs:
        return False
    inputs, outputs = (
        {key: x.dtype for key, x in side.items()} for side in (signature_def.inputs, signature_def.outputs)
    )
    allowed = {REGRESS_METHOD_NAME: {"outputs": _FLOAT}, CLASSIFY_METHOD_NAME: {"classes": _STRING, "scores": _FLOAT}}
    if signature_def.method_name not in allowed:
        return signature_def.method_name == PREDICT_METHOD_NAME
    return inputs == {"inputs": _STRING} and outputs.items() <= allowed[signature_def.method_name].items()
