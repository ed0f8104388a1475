"""The collections of resources other than variables, and an op that creates resources."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from stillflow.flow.grouping import group
from stillflow.graph.defaults import get_collection
from stillflow.graph.keys import GraphKeys
from stillflow.graph.operation import Operation


def shared_resources() -> list[Any]:
    return get_collection(GraphKeys.RESOURCES)


def local_resources() -> list[Any]:
    return get_collection(GraphKeys.LOCAL_RESOURCES)


def initialize_resources(resource_list: Iterable[Any], name: str | None = "init") -> Operation:
    """An op that runs the `create` op of each. A resource variable has one."""
    return group(*[resource.create for resource in resource_list or ()], name=name)
