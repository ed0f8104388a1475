"""The `checkpoint` file, which names the latest checkpoint of its folder and those that are kept."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from stillflow import proto
from stillflow.base import files, logs
from stillflow.base.errors import NotFoundError, OpError
from stillflow.base.notices import notice
from stillflow.formats import bundle_files, checkpoints, messages


def state_path(folder: Any, latest_filename: str | None = None) -> str:
    return os.path.join(files.as_path(folder), "checkpoint" if latest_filename is None else latest_filename)


def generate_checkpoint_state_proto(
    save_dir: Any,
    model_checkpoint_path: Any,
    all_model_checkpoint_paths: Iterable[Any] | None = None,
    all_model_checkpoint_timestamps: Sequence[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> Any:
    """A CheckpointState. If `save_dir` is relative, the relative paths are rewritten to start from it."""
    folder, latest = files.as_path(save_dir), files.as_path(model_checkpoint_path)
    paths = [files.as_path(path) for path in all_model_checkpoint_paths or ()]
    paths += [latest] * (paths[-1:] != [latest])
    if all_model_checkpoint_timestamps and len(all_model_checkpoint_timestamps) != len(paths):
        raise ValueError(f"There are {len(all_model_checkpoint_timestamps)} timestamps for the checkpoints {paths}.")
    if not files.is_absolute(folder):
        paths = [path if files.is_absolute(path) else os.path.relpath(path, folder or ".") for path in paths]
    return proto.CheckpointState(
        model_checkpoint_path=paths[-1],
        all_model_checkpoint_paths=paths,
        all_model_checkpoint_timestamps=all_model_checkpoint_timestamps,
        last_preserved_timestamp=last_preserved_timestamp,
    )


def update_checkpoint_state_internal(
    save_dir: Any,
    model_checkpoint_path: Any,
    all_model_checkpoint_paths: Iterable[Any] | None = None,
    latest_filename: str | None = None,
    save_relative_paths: bool = False,
    all_model_checkpoint_timestamps: Sequence[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> None:
    folder, target = files.as_path(save_dir), state_path(save_dir, latest_filename)
    paths = [files.as_path(path) for path in (model_checkpoint_path, *(all_model_checkpoint_paths or ()))]
    if files.is_absolute(folder) and os.path.normpath(paths[0]) == os.path.normpath(target):  # TF: and not otherwise
        raise RuntimeError(f"The checkpoint {paths[0]!r} has the name of the state file. Save it under another.")
    if save_relative_paths and files.is_absolute(folder):
        paths = [os.path.relpath(path, folder) if files.is_absolute(path) else path for path in paths]
    elif save_relative_paths:
        paths = [os.path.relpath(path) if os.path.isabs(path) else path for path in paths]
    times = all_model_checkpoint_timestamps, last_preserved_timestamp
    messages.write(target, generate_checkpoint_state_proto(folder, paths[0], paths[1:], *times), as_text=True)


def update_checkpoint_state(
    save_dir: Any,
    model_checkpoint_path: Any,
    all_model_checkpoint_paths: Iterable[Any] | None = None,
    latest_filename: str | None = None,
    all_model_checkpoint_timestamps: Sequence[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> None:
    """Write the state file of `save_dir`."""
    times = all_model_checkpoint_timestamps, last_preserved_timestamp
    update_checkpoint_state_internal(
        save_dir, model_checkpoint_path, all_model_checkpoint_paths, latest_filename, False, *times
    )


def _located(stated: str, folder: str) -> str:
    """Where the checkpoint is: where the file says, or else beside the file under the same name."""
    path = stated if files.is_absolute(stated) else os.path.join(folder, stated)
    beside = os.path.join(folder, re.split(r"[/\\]", stated)[-1])
    if beside == path or beside.endswith("/") or not checkpoints.exists(beside):
        return path
    with contextlib.suppress(OpError):  # such as a bucket that cannot be reached from here
        if checkpoints.exists(path):
            return path
    notice(
        f"The state file in {folder or '.'} names {stated}, which is not there. {beside} is used.", ("moved", folder)
    )
    return beside


def get_checkpoint_state(checkpoint_dir: Any, latest_filename: str | None = None) -> Any:
    """The folder's CheckpointState with paths that can be opened from here, or None if it has no usable one."""
    folder, path = files.as_path(checkpoint_dir), state_path(checkpoint_dir, latest_filename)
    try:
        if not files.exists(path):
            return None
        content = files.read_bytes(path)
        if found := proto.impostors.identify(content):
            raise ValueError(f"it is {found}")
        state = messages.parse_text(messages.decode_text(content), proto.CheckpointState())
    except (OpError, ValueError) as error:
        logs.warning("The state file %s cannot be read, so its checkpoints are ignored: %s", path, error)
        return None
    if not state.model_checkpoint_path:
        raise ValueError(f"The state file {path} names no checkpoint.")
    state.model_checkpoint_path = _located(state.model_checkpoint_path, folder)
    state.all_model_checkpoint_paths[:] = [_located(stated, folder) for stated in state.all_model_checkpoint_paths]
    return state


def latest_checkpoint(checkpoint_dir: Any, latest_filename: str | None = None) -> str | None:
    """The prefix of the checkpoint that the state file calls the latest, if it exists."""
    state = get_checkpoint_state(checkpoint_dir, latest_filename)
    if state is None:
        return None
    if checkpoints.exists(path := state.model_checkpoint_path):
        return path
    logs.error(
        "The state file names %s, which does not exist.%s",
        path,
        checkpoints.others_beside(files.as_path(checkpoint_dir)),
    )
    return None


def checkpoint_exists(checkpoint_prefix: Any) -> bool:
    """Whether there is a V1 or V2 checkpoint of this name."""
    return checkpoints.exists(files.as_path(checkpoint_prefix))


def get_checkpoint_mtimes(checkpoint_prefixes: Iterable[Any]) -> list[float]:
    """When each of the checkpoints that exist was written, in seconds."""
    prefixes = map(files.as_path, checkpoint_prefixes)
    found = [checkpoints.v1_files(f"{prefix}.index") or checkpoints.v1_files(prefix) for prefix in prefixes]
    return [files.stat(paths[0]).mtime_nsec / 1e9 for paths in found if paths]


def meta_graph_filename(checkpoint_filename: str, meta_graph_suffix: str = "meta") -> str:
    return re.sub(r"-[\d?]+-of-\d+$", "", checkpoint_filename) + "." + meta_graph_suffix


def remove_checkpoint(
    checkpoint_prefix: Any, checkpoint_format_version: int = 2, meta_graph_suffix: str = "meta"
) -> None:
    """Delete a checkpoint's files, and its meta graph."""
    prefix = files.as_path(checkpoint_prefix)
    if checkpoint_format_version == 2:
        bundle_files.remove(prefix)
    shards = checkpoints.v1_files(prefix) if checkpoint_format_version != 2 else []
    for path in (*shards, meta_graph_filename(prefix, meta_graph_suffix)):
        with contextlib.suppress(NotFoundError):
            files.remove(path)


def wait_for_new_checkpoint(
    checkpoint_dir: Any, last_checkpoint: str | None = None, seconds_to_sleep: float = 1, timeout: float | None = None
) -> str | None:
    """The latest checkpoint once it is not `last_checkpoint`, or None after `timeout` seconds."""
    deadline = None if timeout is None else time.monotonic() + timeout
    while (path := latest_checkpoint(checkpoint_dir)) in (None, last_checkpoint):
        if deadline is not None and time.monotonic() + seconds_to_sleep > deadline:
            return None
        time.sleep(seconds_to_sleep)
    return path


def checkpoints_iterator(
    checkpoint_dir: Any,
    min_interval_secs: float = 0,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
) -> Iterator[str]:
    """Each new latest checkpoint as it appears. It ends after a wait of `timeout`, unless `timeout_fn()` is false."""
    last = None
    while True:
        path = wait_for_new_checkpoint(checkpoint_dir, last, timeout=timeout)
        if path is not None:
            last, earliest_next = path, time.monotonic() + min_interval_secs
            yield path
            time.sleep(max(0, earliest_next - time.monotonic()))
        elif timeout_fn is None or timeout_fn():
            return
