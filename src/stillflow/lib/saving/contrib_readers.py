"""The checkpoint readers under the parameter names that `tf.contrib.framework` gave them."""

from collections.abc import Mapping
from typing import Any

from stillflow.lib.saving import readers


def load_checkpoint(filepattern: Any) -> readers.CheckpointReader:
    return readers.load_checkpoint(filepattern)


def load_variable(checkpoint_dir: Any, name: str) -> Any:
    return readers.load_variable(checkpoint_dir, name)


def list_variables(checkpoint_dir: Any) -> list[tuple[str, list[int]]]:
    return readers.list_variables(checkpoint_dir)


def init_from_checkpoint(checkpoint_dir: Any, assignment_map: Mapping[str, Any]) -> None:
    readers.init_from_checkpoint(checkpoint_dir, assignment_map)
