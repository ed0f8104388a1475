"""A SavedModel's signature as a Python function: `tf.contrib.predictor`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from stillflow.graph.defaults import get_default_graph
from stillflow.graph.graph import Graph
from stillflow.lib.saving import saved_models, signatures
from stillflow.session.session import Session


class Predictor:
    """Call it with a dict of inputs to get a dict of outputs."""

    def __init__(self, session: Any, feed_tensors: dict[str, Any], fetch_tensors: dict[str, Any]) -> None:
        self.session, self.graph = session, session.graph
        self.feed_tensors, self.fetch_tensors = feed_tensors, fetch_tensors

    def __call__(self, input_dict: Mapping[str, Any]) -> dict[str, Any]:
        if unknown := sorted(input_dict.keys() - self.feed_tensors.keys()):
            raise ValueError(f"There are no inputs named {unknown}. The inputs are: {sorted(self.feed_tensors)}")
        feed = {self.feed_tensors[key]: value for key, value in input_dict.items() if value is not None}
        return self.session.run(self.fetch_tensors, feed)

    def __repr__(self) -> str:
        return f"Predictor with feed tensors {self.feed_tensors} and fetch tensors {self.fetch_tensors}"


def _stored_signature(meta_graph: Any, key: str) -> Any:
    for name in (key, f"default_input_alternative:{key}"):  # the second is how contrib.learn named them
        if name in meta_graph.signature_def:
            return meta_graph.signature_def[name]
    raise ValueError(f"The SavedModel has no signature {key!r}. It has: {sorted(meta_graph.signature_def)}")


def from_saved_model(
    export_dir: Any,
    signature_def_key: str | None = None,
    signature_def: Any = None,
    input_names: Mapping[str, str] | None = None,
    output_names: Mapping[str, str] | None = None,
    tags: str | None = None,
    graph: Graph | None = None,
    config: Any = None,
) -> Predictor:
    """A predictor for a stored signature, a given one, or two dicts of tensor names. `tags` has commas between them."""
    if (input_names is None) != (output_names is None):
        raise ValueError("input_names and output_names must be given together.")
    if sum(choice is not None for choice in (signature_def_key, signature_def, input_names)) > 1:
        raise ValueError("Give at most one of signature_def_key, signature_def, and input_names with output_names.")
    session = Session(graph=graph or Graph(), config=config)
    with session.graph.as_default():
        wanted = [tag.strip() for tag in (tags or saved_models.SERVING).split(",")]
        meta_graph = saved_models.load(session, wanted, export_dir)
        if input_names is not None and output_names is not None:
            find, sides = get_default_graph().get_tensor_by_name, (input_names, output_names)
        else:
            key = signature_def_key or signatures.DEFAULT_SERVING_SIGNATURE_DEF_KEY
            signature = signature_def or _stored_signature(meta_graph, key)
            find, sides = signatures.get_tensor_from_tensor_info, (signature.inputs, signature.outputs)  # type: ignore[assignment]
        return Predictor(session, *[{key: find(each) for key, each in side.items()} for side in sides])
