"""Looking inside a checkpoint, and starting variables from one."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any

from stillflow import proto
from stillflow.base import files, shapes
from stillflow.base.dtypes import DType
from stillflow.base.errors import OpError
from stillflow.base.text import as_text
from stillflow.formats import checkpoints, state_files
from stillflow.graph.building import raw
from stillflow.graph.defaults import colocate_with, device, init_scope
from stillflow.lib.saving import saveables
from stillflow.state.partitions import PartitionedVariable
from stillflow.state.variable_store import default_store
from stillflow.state.variables import Variable


class CheckpointReader:
    """The tensors of a V1 or V2 checkpoint, by name."""

    def __init__(self, filepattern: Any) -> None:
        self._reader = checkpoints.open_reader(files.as_path(filepattern))

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        return {name: list(stored.shape) for name, stored in self._reader.tensors.items()}

    def get_variable_to_dtype_map(self) -> dict[str, DType]:
        return {name: stored.dtype for name, stored in self._reader.tensors.items()}

    def has_tensor(self, tensor_str: str | bytes) -> bool:
        return as_text(tensor_str) in self._reader.tensors

    def get_tensor(self, tensor_str: str | bytes) -> Any:
        value = self._reader.read(as_text(tensor_str))
        return value if value.ndim else value[()]

    def debug_string(self) -> bytes:
        lines = (
            f"{name} ({proto.DataType.Name(int(stored.dtype))}) [{','.join(map(str, stored.shape))}]\n"
            for name, stored in self._reader.tensors.items()
        )
        return "".join(lines).encode(errors="surrogateescape")


def new_checkpoint_reader(filepattern: Any) -> CheckpointReader:
    """A reader for the checkpoint with this prefix."""
    return CheckpointReader(filepattern)


def checkpoint_path(ckpt_dir_or_file: Any) -> str:
    """The prefix itself, or a folder's latest checkpoint."""
    path = files.as_path(ckpt_dir_or_file)
    if not files.isdir(path):
        return checkpoints.prefix_of(path)
    if (latest := state_files.latest_checkpoint(path)) is None:
        raise ValueError(
            f"The folder {path} has no state file that names a checkpoint.{checkpoints.others_beside(path)}"
        )
    return latest


def load_checkpoint(ckpt_dir_or_file: Any) -> CheckpointReader:
    """A reader for a checkpoint, or for a folder's latest."""
    return CheckpointReader(checkpoint_path(ckpt_dir_or_file))


def load_variable(ckpt_dir_or_file: Any, name: str) -> Any:
    """One tensor's value."""
    return load_checkpoint(ckpt_dir_or_file).get_tensor(name.removesuffix(":0"))


def list_variables(ckpt_dir_or_file: Any) -> list[tuple[str, list[int]]]:
    """The name and shape of each tensor, sorted."""
    return sorted(load_checkpoint(ckpt_dir_or_file).get_variable_to_shape_map().items())


def _start_from(variable: Any, path: str, key: str) -> None:
    """Replace a variable's initializer by a read of the checkpoint."""
    spec = variable._save_slice_info.spec if variable._save_slice_info else ""
    with variable.graph.as_default(), device(variable.device), device("/cpu:0"):
        (value,) = raw.RestoreV2(path, [key], [spec], dtypes=[variable.dtype], name="checkpoint_initializer")
    with variable.graph.as_default(), colocate_with(None, True):
        (saveable,) = saveables.saveable_objects_for_op(variable, key)
        assignment = saveable.restore([value], None)
    value.set_shape(variable.shape)
    variable._initializer_op, variable._initial_value = getattr(assignment, "op", assignment), value


def _whole_variables() -> dict[str, list[Any]]:
    """What `get_variable` has made, with the parts of a partitioned variable under the name of the whole."""
    found: dict[str, list[Any]] = {}
    for name, variable in default_store()._vars.items():
        info = getattr(variable, "_save_slice_info", None)
        found.setdefault(name.rpartition("/part_")[0] if info and "/part_" in name else name, []).append(variable)
    return found


def _assignments(key: str, target: Any, known: dict[str, list[Any]]) -> list[tuple[str, list[Any]]]:
    if isinstance(target, Variable):
        return [(key, [target])]
    if isinstance(target, list | tuple | PartitionedVariable):
        return [(key, list(target))]
    if target in known or target in default_store()._vars:
        return [(key, known.get(target) or [default_store()._vars[target]])]
    if not key.endswith("/"):
        raise ValueError(
            f"get_variable has made no variable {target!r}. To map a whole scope, write {key + '/'!r}: 'scope/'."
        )
    scope = target.rpartition("/")[0]
    start, prefix = scope and f"{scope}/", "" if key == "/" else key
    return [
        ((prefix + name[len(start) :]).rstrip("/"), known[name]) for name in sorted(known) if name.startswith(start)
    ]


def init_from_checkpoint(ckpt_dir_or_file: Any, assignment_map: Mapping[str, Any]) -> None:
    """Make variables' initializers read a checkpoint.

    Each key is a name in the checkpoint, mapped to a variable or its name, or a scope there (`"old/"`, or `"/"` for
    the top), mapped to a scope here.
    """
    path, known = checkpoint_path(ckpt_dir_or_file), _whole_variables()
    start_all(path, [pair for key in sorted(assignment_map) for pair in _assignments(key, assignment_map[key], known)])


def start_all(path: str, pairs: list[tuple[str, list[Any]]]) -> None:
    """Each pair is a name in the checkpoint, and a variable or its parts. Either all fit or none is changed."""
    stored, faults = CheckpointReader(path).get_variable_to_shape_map(), []
    for key, parts in pairs:
        info = parts[0]._save_slice_info
        dims = shapes.as_dims(info.full_shape if info else parts[0].shape)
        if key not in stored:
            faults.append(f"Tensor {key} is not found in the checkpoint")
        elif not shapes.compatible(dims, tuple(stored[key])):
            faults.append(f"{parts[0].name} has shape {shapes.describe(dims)}, but {key} has shape {stored[key]}")
    if faults:
        raise ValueError("\n  ".join([f"The checkpoint {path} does not fit the variables.", *faults]))
    with init_scope():
        for key, parts in pairs:
            for variable in parts:
                _start_from(variable, path, key)


def print_tensors_in_checkpoint_file(
    file_name: Any, tensor_name: str, all_tensors: bool, all_tensor_names: bool = False, count_exclude_pattern: str = ""
) -> None:
    """Print one tensor, all of them, all their names, or by default their names, types and shapes."""
    try:
        reader = CheckpointReader(file_name)
        sizes = reader.get_variable_to_shape_map()
        for name in sorted(sizes) if all_tensors or all_tensor_names else filter(None, [tensor_name]):
            print("tensor_name: ", name)
            if all_tensors or not all_tensor_names:
                print(reader.get_tensor(name))
        if not (all_tensors or all_tensor_names or tensor_name):
            print(reader.debug_string().decode(errors="replace"))
    except OpError as error:  # TF: this tool prints its failures
        print(error)
        return
    counted = [name for name in sizes if not (count_exclude_pattern and re.search(count_exclude_pattern, name))]
    if count_exclude_pattern:
        rest = [math.prod(sizes[name]) for name in sizes.keys() - counted]
        reason = f"that match {count_exclude_pattern} when counting"
        print(f"# Excluding {len(rest)} tensors ({sum(rest)} params) {reason}.")
    print(f"# Total number of params: {sum(math.prod(sizes[name]) for name in counted)}")
