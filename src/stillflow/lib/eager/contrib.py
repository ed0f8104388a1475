"""What `tf.contrib.eager` adds to the core: a Saver without sessions, and ways to start a program."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from stillflow.base.errors import NotFoundError
from stillflow.graph.defaults import executing_eagerly
from stillflow.lib import command_line
from stillflow.lib.saving import saver
from stillflow.lib.saving.readers import load_checkpoint
from stillflow.session.eager import enable_eager_execution
from stillflow.session.local_devices import list_local_devices
from stillflow.state.variables import variable_creator_scope


def _require_eager(what: str) -> None:
    if not executing_eagerly():
        raise RuntimeError(f"{what} needs eager execution.")


class Saver:
    """Saves and restores variables by name."""

    def __init__(self, var_list: Any) -> None:
        _require_eager("tfe.Saver")
        self._saver = saver.Saver(var_list)

    def save(self, file_prefix: Any, global_step: Any = None) -> Any:
        return self._saver.save(None, file_prefix, global_step)

    def restore(self, file_prefix: Any) -> None:
        self._saver.restore(None, file_prefix)


@contextlib.contextmanager
def restore_variables_on_create(save_path: Any, map_func: Callable[[str], str] | None = None) -> Iterator[None]:
    """Variables that are made in the block start from the checkpoint, if `save_path` is not None."""
    _require_eager("restore_variables_on_create")
    reader = load_checkpoint(save_path) if save_path else None

    def create(next_creator: Callable[..., Any], **options: Any) -> Any:
        variable = next_creator(**options)
        if reader is not None:
            key = (map_func or str)(variable._shared_name)
            if not reader.has_tensor(key):
                raise NotFoundError.of(f"The checkpoint {save_path} has no variable {key!r}.")
            variable.assign(reader.get_tensor(key))
        return variable

    with variable_creator_scope(create):
        yield


def get_optimizer_variables(optimizer: Any) -> list[Any]:
    return optimizer.variables()


def list_devices() -> list[str]:
    return [f"/job:localhost/replica:0/task:0{device.name}" for device in list_local_devices()]


def num_gpus() -> int:
    return sum(device.device_type == "GPU" for device in list_local_devices())


def run(main: Any = None, argv: Any = None) -> None:
    """`tf.app.run` under eager execution."""
    enable_eager_execution()
    command_line.run(main, argv)
