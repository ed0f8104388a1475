"""The part of `tf.contrib.tfprof` that counts a model's parameters."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterator
from typing import Any

from stillflow import proto
from stillflow.base import gfile, releases
from stillflow.graph.defaults import get_default_graph
from stillflow.graph.keys import GraphKeys

TRAINABLE = "_trainable_variables"
_DEFAULTS: dict[str, Any] = {
    **dict.fromkeys(("min_bytes", "min_micros", "min_params", "min_float_ops"), 0),
    "start_name_regexes": [".*"],
    "show_name_regexes": [".*"],
    "trim_name_regexes": [],
    "hide_name_regexes": [],
    "account_type_regexes": [TRAINABLE],
    "account_displayed_op_only": True,
    "device_regexes": [".*"],
    "max_depth": 10000,
    "order_by": "name",
    "select": ["params"],
}
TRAINABLE_VARS_PARAMS_STAT_OPTIONS = {**_DEFAULTS, "output": "stdout", "dump_to_file": ""}


@dataclasses.dataclass
class Scope:
    name: str
    sizes: list[int] | None = None
    children: list[Scope] = dataclasses.field(default_factory=list)
    parameters: int = 0

    @property
    def total_parameters(self) -> int:
        return self.parameters + sum(child.total_parameters for child in self.children)

    def lines(self, depth: int = 0) -> Iterator[str]:
        own = "--" if self.sizes is None else _short(self.parameters)
        shape = "" if self.sizes is None else "x".join(map(str, self.sizes or [1])) + ", "
        yield f"{'  ' * depth}{self.name} ({shape}{own}/{_short(self.total_parameters)} params)"
        for child in self.children:
            yield from child.lines(depth + 1)


def _short(count: int) -> str:
    units = ((10**9, "b"), (10**6, "m"), (10**3, "k"))
    return next((f"{count / size:.2f}{letter}" for size, letter in units if count >= size), str(count))


def _tree(graph: Any) -> Scope:
    scopes = {"": Scope("_TFProfRoot")}
    for variable in sorted(graph.get_collection(GraphKeys.TRAINABLE_VARIABLES), key=lambda v: v.op.name):
        parent, parts = scopes[""], variable.op.name.split("/")
        for name in ("/".join(parts[: end + 1]) for end in range(len(parts))):
            if name not in scopes:
                parent.children.append(scopes.setdefault(name, Scope(name)))
            parent = scopes[name]
        if variable.shape.is_fully_defined():
            parent.sizes, parent.parameters = variable.shape.as_list(), variable.shape.num_elements()
    return scopes[""]


def print_model_analysis(
    graph: Any,
    run_meta: Any = None,
    op_log: Any = None,
    tfprof_cmd: str = "scope",
    tfprof_options: dict[str, Any] = TRAINABLE_VARS_PARAMS_STAT_OPTIONS,
) -> Scope:
    """Print the trainable parameters by scope, and give the top scope. `run_meta` and `op_log` have no effect."""
    changed = [key for key, value in _DEFAULTS.items() if tfprof_options.get(key, value) != value]
    if changed or tfprof_cmd != "scope":
        raise NotImplementedError(
            f"stillflow only counts parameters by scope, so it cannot take {changed or tfprof_cmd}."
        )
    top = _tree(graph or get_default_graph())
    heading = [] if releases.before((1, 2), "the profile has no heading") else ["node name | # parameters"]
    report = "\n".join([*heading, *top.lines(), ""])
    output = tfprof_options.get("output", "stdout")
    if path := tfprof_options.get("dump_to_file") or output.partition("file:outfile=")[2]:
        with gfile.GFile(path, "w") as file:
            file.write(report)
    elif output != "none":
        print(report)
    return top


def write_op_log(graph: Any, log_dir: str, op_log: Any = None, run_meta: Any = None, add_trace: bool = True) -> None:
    """Write `tfprof_log`, which marks the trainable variables. It holds no counts of operations, and no traces."""
    log = proto.OpLogProto(log_entries=op_log.log_entries if op_log else [])
    for variable in (graph or get_default_graph()).get_collection(GraphKeys.TRAINABLE_VARIABLES):
        log.log_entries.add(name=variable.op.name, types=[TRAINABLE])
    with gfile.GFile(os.path.join(log_dir, "tfprof_log"), "wb") as file:
        file.write(log.SerializeToString())
