"""What an exported model takes and gives: serving input receivers and export outputs."""

from __future__ import annotations

import collections
from collections.abc import Callable, Mapping
from typing import Any

from stillflow.base import dtypes, logs
from stillflow.graph.building import raw
from stillflow.graph.composites import SparseTensor
from stillflow.graph.tensor import Operand, Tensor
from stillflow.lib.features import parse_example
from stillflow.lib.saving import signatures

DEFAULT_KEY = signatures.DEFAULT_SERVING_SIGNATURE_DEF_KEY


def _named(tensors: Any, lone_name: str, what: str) -> dict[str, Any]:
    named = tensors if isinstance(tensors, dict) else {lone_name: tensors}
    for key, tensor in named.items():
        if not isinstance(tensor, Operand | SparseTensor):
            raise ValueError(f"{what} must be tensors, but {key!r} is {tensor!r}.")
    return named


class ExportOutput:
    """One way to call an exported model."""

    def as_signature_def(self, receiver_tensors: Mapping[str, Any]) -> Any:
        raise NotImplementedError


def _examples(receiver_tensors: Mapping[str, Any]) -> Tensor:
    if [tensor.dtype for tensor in receiver_tensors.values()] != [dtypes.string]:
        raise ValueError(f"The input must be a single string Tensor, not {receiver_tensors}")
    return next(iter(receiver_tensors.values()))


def _check_output(what: str, tensor: Any, is_text: bool) -> None:
    if not isinstance(tensor, Tensor) or not (tensor.dtype == dtypes.string if is_text else tensor.dtype.is_floating):
        raise ValueError(f"{what} must be a {'string' if is_text else 'float'} Tensor, not {tensor!r}")


class ClassificationOutput(ExportOutput):
    """Scores, the names of classes, or both, for serialized examples."""

    def __init__(self, scores: Tensor | None = None, classes: Tensor | None = None) -> None:
        if scores is not None or classes is None:
            _check_output("scores", scores, False)
        if classes is not None:
            _check_output("classes", classes, True)
        self.scores, self.classes = scores, classes

    def as_signature_def(self, receiver_tensors: Mapping[str, Any]) -> Any:
        return signatures.classification_signature_def(_examples(receiver_tensors), self.classes, self.scores)


class RegressionOutput(ExportOutput):
    """A number for each serialized example."""

    def __init__(self, value: Tensor) -> None:
        _check_output("value", value, False)
        self.value = value

    def as_signature_def(self, receiver_tensors: Mapping[str, Any]) -> Any:
        return signatures.regression_signature_def(_examples(receiver_tensors), self.value)


class PredictOutput(ExportOutput):
    """Any tensors, by name."""

    def __init__(self, outputs: Any) -> None:
        named = _named(outputs, "output", "The outputs").items()
        self.outputs = {"/".join(key) if isinstance(key, tuple) else key: tensor for key, tensor in named}

    def as_signature_def(self, receiver_tensors: Mapping[str, Any]) -> Any:
        return signatures.predict_signature_def(receiver_tensors, self.outputs)


_Receiver = collections.namedtuple("_Receiver", "features receiver_tensors receiver_tensors_alternatives")


class ServingInputReceiver(_Receiver):
    """The placeholders that a caller feeds, and the features that the model gets from them."""

    def __new__(cls, features: Any, receiver_tensors: Any, receiver_tensors_alternatives: Any = None) -> Any:
        others = receiver_tensors_alternatives
        others = others and {name: _named(tensors, "input", "The receivers") for name, tensors in others.items()}
        inputs = _named(receiver_tensors, "input", "The receivers")
        return super().__new__(cls, _named(features, "feature", "The features"), inputs, others)


class TensorServingInputReceiver(_Receiver):
    """A receiver for a model whose features are one tensor, not a dict."""

    def __new__(cls, features: Any, receiver_tensors: Any, receiver_tensors_alternatives: Any = None) -> Any:
        checked = ServingInputReceiver({"feature": features}, receiver_tensors, receiver_tensors_alternatives)
        return super().__new__(cls, features, *checked[1:])


def build_parsing_serving_input_receiver_fn(feature_spec: Any, default_batch_size: Any = None) -> Callable[[], Any]:
    """A receiver function for serialized `tf.train.Example`s."""

    def serving_input_receiver_fn() -> ServingInputReceiver:
        examples = raw.Placeholder(dtype=dtypes.string, shape=[default_batch_size], name="input_example_tensor")
        return ServingInputReceiver(parse_example(examples, feature_spec), {"examples": examples})

    return serving_input_receiver_fn


def build_raw_serving_input_receiver_fn(features: Any, default_batch_size: Any = None) -> Callable[[], Any]:
    """A receiver function with placeholders like these tensors, but for their batch size."""

    def like(tensor: Tensor) -> Tensor:
        shape = None if tensor.shape.ndims is None else [default_batch_size, *tensor.shape.as_list()[1:]]
        return raw.Placeholder(dtype=tensor.dtype, shape=shape, name=tensor.op.name)

    def serving_input_receiver_fn() -> ServingInputReceiver:
        inputs = {key: like(tensor) for key, tensor in features.items()}
        return ServingInputReceiver(inputs, inputs)

    return serving_input_receiver_fn


def signatures_for(receiver: Any, export_outputs: Mapping[str, ExportOutput]) -> dict[str, Any]:
    """A signature for each receiver and output that fit each other."""
    inputs = {f"{name}:": tensors for name, tensors in (receiver.receiver_tensors_alternatives or {}).items()}
    found = {}
    for prefix, tensors in {"": receiver.receiver_tensors, **inputs}.items():
        for key, output in export_outputs.items():
            try:
                signature = output.as_signature_def(tensors)
            except ValueError as error:
                logs.info("The signature %r is left out of the export: %s", prefix + key, error)
                continue
            if signatures.is_valid_signature(signature):
                found[prefix + key] = signature
    if DEFAULT_KEY not in found:
        logs.warning("Export includes no default signature!")
    return found
