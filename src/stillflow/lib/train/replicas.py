"""MirroredStrategy: one model built once per device, with shared variables and averaged gradients."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from stillflow.flow.backpropagation import total
from stillflow.graph.building import raw
from stillflow.graph.composites import IndexedSlices
from stillflow.graph.defaults import get_default_graph
from stillflow.graph.keys import GraphKeys
from stillflow.runtime import hardware
from stillflow.state.variable_store import STORE_KEY
from stillflow.state.variables import SCOPE_STORE_KEY, Variable, variable_creator_scope

T = TypeVar("T")


class MirroredStrategy:
    """For an Estimator's `train_distribute`. By default it takes every GPU. `cross_device_ops` has no effect."""

    def __init__(self, devices: Sequence[str] | None = None, cross_device_ops: Any = None) -> None:
        gpus = [f"/device:GPU:{i}" for i in range(len(hardware.process.usable_cards()))]
        self.devices = list((gpus or ["/device:CPU:0"]) if devices is None else devices)
        if not self.devices or len(set(self.devices)) < len(self.devices):
            raise ValueError(f"A strategy needs one or more distinct devices, not {self.devices}.")

    @property
    def num_replicas_in_sync(self) -> int:
        return len(self.devices)


class OneDeviceStrategy(MirroredStrategy):
    def __init__(self, device: str) -> None:
        super().__init__([device])


class CountedMirroredStrategy(MirroredStrategy):
    """`tf.contrib.distribute`'s, which can be given a number of GPUs. The other arguments have no effect."""

    def __init__(
        self,
        devices: Sequence[str] | None = None,
        num_gpus: int | None = None,
        num_gpus_per_worker: int | None = None,
        cross_device_ops: Any = None,
        auto_shard_dataset: bool = False,
        cross_tower_ops: Any = None,
    ) -> None:
        count = num_gpus_per_worker if num_gpus is None else num_gpus
        if count is not None and devices is not None:
            raise ValueError("Give either devices or a number of GPUs, not both.")
        super().__init__(devices if count is None else [f"/device:GPU:{i}" for i in range(count)] or ["/device:CPU:0"])


def _copied(key: Any, items: list[Any]) -> list[Any]:
    """A collection as it is now. The variable scopes keep their state in two of them."""
    if key not in (STORE_KEY, SCOPE_STORE_KEY) or not items:
        return list(items)
    twin = type(items[0])()
    vars(twin).update({name: copy.copy(x) if isinstance(x, dict) else x for name, x in vars(items[0]).items()})
    return [twin]


class Replicas:
    """Each replica finds the graph's collections as the first did, and is given the variables that the first made."""

    def __init__(self, devices: Sequence[str]) -> None:
        self._devices, self._graph = devices, get_default_graph()
        self._variables: list[Variable] = []
        self._gradients: list[list[list[Any]]] = []  # by replica, by call of an optimizer, by variable
        self._made, self._is_applying = 0, False

    def build(self, model: Callable[[int], T]) -> list[T]:
        """`model(replica)` for each. Only the last one's optimizers change the variables."""
        graph, results, summaries = self._graph, list[T](), None
        start = {key: _copied(key, items) for key, items in graph._collections.items()}
        try:
            graph._replicas = self if len(self._devices) > 1 else None
            for number, device in enumerate(self._devices):
                graph._collections, self._made = {key: _copied(key, items) for key, items in start.items()}, 0
                self._gradients.append([])
                with graph.device(device), variable_creator_scope(self._variable):
                    results.append(model(number))
                summaries = graph.get_collection(GraphKeys.SUMMARIES) if summaries is None else summaries
        finally:
            graph._replicas = None
        graph._collections[GraphKeys.SUMMARIES] = summaries or []
        if len(self._devices) > 1 and not self._gradients[0]:
            raise ValueError("On several devices, the model must train through tf.train.Optimizer.apply_gradients.")
        return results

    def _variable(self, create: Callable[..., Variable], **options: Any) -> Variable:
        if self._is_applying:
            return create(**options)
        self._made += 1
        if len(self._gradients) == 1:
            self._variables.append(create(**options))
            return self._variables[-1]
        if self._made > len(self._variables):
            raise ValueError(f"Only a later replica makes the variable {options['name']}. All must make the same ones.")
        variable = self._variables[self._made - 1]
        keys = [GraphKeys.GLOBAL_VARIABLES] if options["collections"] is None else options["collections"]
        self._graph.add_to_collections([*keys, *[GraphKeys.TRAINABLE_VARIABLES] * bool(variable.trainable)], variable)
        return variable

    def combined(self, values: Sequence[Any]) -> Any:
        """The mean, or the sum if the last of `tf.losses` was a sum."""
        found, share = total(values), 1 if self._graph._last_loss_reduction == "weighted_sum" else 1 / len(values)
        if isinstance(found, IndexedSlices):
            return IndexedSlices(found.values * share, found.indices, found.dense_shape)
        return found * share  # type: ignore[operator]

    def apply(self, pairs: list[tuple[Any, Any]], apply_gradients: Callable[[Any], Any]) -> Any:
        """What an optimizer calls in place of applying one replica's gradients."""
        self._gradients[-1].append([gradient for gradient, _ in pairs])
        if len(self._gradients) < len(self._devices):
            return raw.NoOp()
        call = len(self._gradients[-1]) - 1
        gradients = map(self.combined, zip(*(calls[call] for calls in self._gradients), strict=True))
        self._graph._replicas, self._is_applying = None, True
        try:
            return apply_gradients(list(zip(gradients, (variable for _, variable in pairs))))
        finally:
            self._graph._replicas, self._is_applying = self, False
