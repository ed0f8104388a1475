"""Finding a checkpoint of either format from the name that a user gives, and holding it to what a restore wants."""

from __future__ import annotations

import collections
import difflib
import math
import os
import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from stillflow import proto
from stillflow.base import files, shapes
from stillflow.base.dtypes import DType
from stillflow.base.errors import InvalidArgumentError, NotFoundError
from stillflow.base.notices import notice
from stillflow.formats.bundles import BundleReader
from stillflow.formats.encoding import decoding
from stillflow.formats.slice_files import SliceFileReader
from stillflow.formats.slices import Part, Reader, Stored

_MEMBER = re.compile(r"\.(index|meta|data-\d+-of-\d+|data-[*?][-*?\w]*)$")
_SHARDS = re.compile(r"(.*)-\?{5}-of-(\d{5})", re.DOTALL)
_OLD_RNN_NAMES = [
    (r"(^|/)birnn[/_]?(?=fw|bw)", r"\1bidirectionalrnn/"),
    (r"(cell(?:/[^/]+)*?)/(linear/matrix|weights|w0)(?=/|$)", r"\1/kernel"),
    (r"(cell(?:/[^/]+)*?)/(linear/bias|biases|b)(?=/|$)", r"\1/bias"),
    (r"cell/wp0(?=/|$)", "cell/projection/kernel"),
]
OBJECT_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"
_MOST_SUGGESTIONS = 30  # finding near names takes time


def v1_files(pattern: str) -> list[str]:
    """A name is taken as it stands before it is taken as a pattern, so brackets in a folder's name do no harm."""
    if files.exists(pattern):
        return [pattern]
    if found := _SHARDS.fullmatch(pattern):
        return [path for i in range(int(found[2])) if files.exists(path := f"{found[1]}-{i:05d}-of-{found[2]}")]
    return files.matches(pattern)


def exists(prefix: str) -> bool:
    return files.exists(f"{prefix}.index") or bool(files.matches(f"{prefix}.index") or v1_files(prefix))


def is_same(a: str, b: str) -> bool:
    """Two spellings of one prefix must not count as two checkpoints, or the newest would be deleted."""
    return a == b or (not files.is_remote(a) and os.path.realpath(a) == os.path.realpath(b))


def prefix_of(path: str) -> str:
    """The checkpoint's own name, also from that of one of its files."""
    stem = _MEMBER.sub("", path)
    if stem != path and not files.exists(f"{path}.index") and (files.exists(f"{stem}.index") or files.isfile(stem)):
        notice(f"{path} is one file of the checkpoint {stem}, so that checkpoint is used.")
        return stem
    return path


def others_beside(path: str) -> str:
    """A sentence on the checkpoints that the folder does hold, if any."""
    folder = path if files.isdir(path) else os.path.dirname(path) or "."
    names = [name[:-6] for name in files.listdir(folder) if name.endswith(".index")] if files.isdir(folder) else []
    return f" The folder {folder} holds: {', '.join(names[-10:])}." if names else ""


def open_reader(path: str) -> Reader:
    prefix = prefix_of(path)
    if files.exists(f"{prefix}.index"):
        return BundleReader(prefix)
    if _MEMBER.search(prefix) and files.exists(prefix) and not prefix.endswith(".index"):
        raise NotFoundError.of(f"{_MEMBER.sub('', prefix)}.index is missing, and {prefix} cannot be read without it.")
    paths = [each for each in v1_files(prefix) if not files.isdir(each)]
    if not paths:
        raise NotFoundError.of(f"There is no checkpoint at {prefix}.{others_beside(prefix)}")
    return SliceFileReader(prefix, paths)


def object_graph(reader: Reader) -> Any:
    """The TrackableObjectGraph of a checkpoint that `tf.train.Checkpoint` wrote, or None."""
    if OBJECT_GRAPH_KEY not in reader.tensors:
        return None
    with decoding(reader.path):
        stored = proto.TrackableObjectGraph.FromString(reader.read(OBJECT_GRAPH_KEY).item())
        numbers = [0] + [child.node_id for node in stored.nodes for child in node.children]
        numbers += [slot.slot_variable_node_id for node in stored.nodes for slot in node.slot_variables]
        if not 0 <= min(numbers) <= max(numbers) < len(stored.nodes):
            raise ValueError("its description of objects refers to one that it does not have")
    return stored


def _object_keys(reader: Reader, names: Collection[str]) -> dict[str, str]:
    """Such a checkpoint also notes the name that each variable had in its graph."""
    stored = object_graph(reader) if names else None
    values = [x for node in (stored.nodes if stored else ()) for x in node.attributes]
    uses = collections.Counter(x.full_name for x in values)
    return {x.full_name: x.checkpoint_key for x in values if uses[x.full_name] == 1 and x.full_name in names}


class Wanted(NamedTuple):
    """One tensor that a restore asks for. With `reshaped`, only the number of elements has to agree with `dims`."""

    name: str
    dtype: DType
    part: Part | None = None
    dims: shapes.Dims = None
    reshaped: bool = False

    def objection(self, stored: Stored) -> str | None:
        if stored.dtype is not self.dtype:
            return f"{self.name} is {self.dtype.name} in the graph, but its original dtype is {stored.dtype.name}"
        dims = self.part.full_shape if self.part else self.dims
        if self.reshaped and not self.part:
            fits = shapes.element_count(dims) in (None, math.prod(stored.shape))
        else:
            fits = shapes.compatible(dims, stored.shape)
        shown = f"{self.name} has shape {list(stored.shape)} in the checkpoint, but {list(dims or ())} in the graph"
        return None if fits else shown


def _timeless(name: str) -> str | None:
    """One spelling for all the names that an RNN cell's variable has had. None for any other variable."""
    plain = name.lower().replace("_", "")
    for old, new in _OLD_RNN_NAMES:
        plain = re.sub(old, new, plain)
    return plain if re.search(r"cell/(.*/)?(kernel|bias|w[fio]diag)(/|$)", plain) else None


def _older_names(missing: Collection[str], spare: Collection[str]) -> dict[str, str]:
    groups: dict[str | None, tuple[list[str], list[str]]] = collections.defaultdict(lambda: ([], []))
    for side, names in enumerate((missing, spare)):
        for name in names:
            groups[_timeless(name)][side].append(name)
    return {new[0]: old[0] for key, (new, old) in groups.items() if key and len(new) == len(old) == 1}


def match(reader: Reader, wanted: Sequence[Wanted]) -> list[str]:
    """The key to read for each wanted tensor. One error lists all that is missing or does not fit."""
    names = dict.fromkeys(each.name for each in wanted)
    absent = dict.fromkeys(name for name in names if name not in reader.tensors)
    spare = [name for name in reader.tensors if name not in names] if absent else []
    older = _older_names(absent, spare)
    for each in wanted:
        if each.name in older and each.objection(reader.tensors[older[each.name]]):
            del older[each.name]
    others = older | {name: key for name, key in _object_keys(reader, absent).items() if key in reader.tensors}
    keys = [others.get(each.name, each.name) for each in wanted]
    found = [(each, reader.tensors[key]) for each, key in zip(wanted, keys) if key in reader.tensors]
    misfits = dict.fromkeys(filter(None, (each.objection(stored) for each, stored in found)))
    missing = [name for name in absent if name not in others]
    if missing or misfits:
        lines = []
        for place, name in enumerate(missing):
            near = difflib.get_close_matches(name, spare or reader.tensors, 3) if place < _MOST_SUGGESTIONS else []
            lines.append(f"Key {name} not found in checkpoint" + (f". Nearest: {', '.join(near)}" if near else ""))
        # Programs look for these two phrases, to tell why a restore failed.
        opening = f"There is a mismatch between the current graph and the graph that saved {reader.path}."
        closing = ["Assign requires shapes of both tensors to match."] * any("has shape" in x for x in misfits)
        raise (NotFoundError if missing else InvalidArgumentError).of(
            "\n  ".join([f"{opening} Nothing was restored.", *lines, *misfits, *closing])
        )
    if older:
        new, old = next(iter(older.items()))
        notice(f"{reader.path} has RNN variables under other names: {new} is read from {old}.", ("rnn", reader.path))
    return keys
