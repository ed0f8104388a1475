"""What tests use to look into graphs and checkpoints."""

from __future__ import annotations

from typing import Any

from stillflow.base import dtypes
from stillflow.graph.defaults import get_collection
from stillflow.graph.graph import Graph
from stillflow.graph.keys import GraphKeys
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor
from stillflow.lib.lookup.tables import MutableHashTable
from stillflow.lib.testing.running import assert_equal_graph_def


def get_node_def_from_graph(node_name: str, graph_def: Any) -> Any:
    return next((node for node in graph_def.node if node.name == node_name), None)


def set_producer_version(graph: Graph, producer_version: int) -> None:
    graph._producer = producer_version


def assert_meta_graph_protos_equal(tester: Any, a: Any, b: Any) -> None:
    """The same nodes in any order, and the same in everything else."""
    assert_equal_graph_def(a.graph_def, b.graph_def)
    rests = [type(message).FromString(message.SerializeToString()) for message in (a, b)]
    for rest in rests:
        rest.graph_def.ClearField("node")
    tester.assertProtoEquals(*rests)


class CheckpointedOp:
    """State other than a variable for a Saver to save: a table from strings to floats."""

    def __init__(self, name: str) -> None:
        self.name, self._table = name, MutableHashTable(dtypes.string, dtypes.float32, 0.0, name)
        self.saveable = get_collection(GraphKeys.SAVEABLE_OBJECTS)[-1]
        self.table_ref = self._table.resource_handle

    def insert(self, keys: Any, values: Any) -> Operation:
        return self._table.insert(keys, values)

    def keys(self) -> Tensor:
        return self._table.export()[0]

    def values(self) -> Tensor:
        return self._table.export()[1]
