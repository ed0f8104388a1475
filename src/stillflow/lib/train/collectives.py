"""`tf.contrib.nccl`: reductions across towers, as ordinary ops on each tower's device."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from stillflow.graph.building import raw
from stillflow.graph.defaults import get_default_graph
from stillflow.graph.renames import published
from stillflow.graph.tensor import Tensor


def _reduced(combine: Any, tensors: Sequence[Tensor], device: str) -> Tensor:
    with get_default_graph().device(device):
        return raw.Identity(functools.reduce(combine, tensors))


def _placed(tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    if not tensors or not all(tensor.device for tensor in tensors):
        raise ValueError("A reduction across towers needs at least one tensor, and a device for each.")
    return tensors


def _for_all(name: str, op_type: str) -> Callable[[Sequence[Tensor]], list[Tensor]]:
    def function(tensors: Sequence[Tensor]) -> list[Tensor]:
        total = _reduced(getattr(raw, op_type), _placed(tensors), tensors[0].device)
        return [_reduced(None, [total], tensor.device) for tensor in tensors]

    return published(function, name, "The same result on the device of each tensor.")


all_sum, all_prod = _for_all("all_sum", "AddV2"), _for_all("all_prod", "Mul")
all_min, all_max = _for_all("all_min", "Minimum"), _for_all("all_max", "Maximum")


def reduce_sum(tensors: Sequence[Tensor]) -> Tensor:
    """The sum, on the device in force."""
    return raw.AddN(list(_placed(tensors)))


def broadcast(tensor: Tensor) -> Tensor:
    return _reduced(None, _placed([tensor]), tensor.device)
