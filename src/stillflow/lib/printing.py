"""tf.print."""

from __future__ import annotations

import pprint
import sys
from typing import Any

from stillflow.base import dtypes, logs, nest
from stillflow.graph.building import raw
from stillflow.graph.composites import SparseTensor
from stillflow.graph.conversion import convert
from stillflow.graph.tensor import Operand

_MARK = "\0tensor\0"


class _Shown(str):
    def __repr__(self) -> str:
        return str(self)


def _stream_name(stream: Any) -> str:
    names = {sys.stdout: "stdout", sys.stderr: "stderr", logs.info: "log(info)", logs.error: "log(error)"}
    names[logs.warning] = "log(warning)"
    if isinstance(stream, str) and stream.startswith("file://"):
        return stream
    if stream not in names:
        raise ValueError(f"output_stream must be sys.stdout, sys.stderr, a tf.logging level or file://path: {stream!r}")
    return names[stream]


def print_v2(
    *inputs: Any, output_stream: Any = None, summarize: Any = 3, sep: str = " ", end: str = "\n", name: Any = None
) -> Any:
    """An op that prints tensors and Python values, with `summarize` entries at each end of each axis."""
    tensors: list[Any] = []

    def shown(leaf: Any) -> Any:
        if isinstance(leaf, SparseTensor):
            tensors.extend([leaf.indices, leaf.values, leaf.dense_shape])
            return _Shown(f"'SparseTensor(indices={_MARK}, values={_MARK}, shape={_MARK})'")
        if not isinstance(leaf, Operand):
            return leaf
        tensors.append(convert(leaf))
        return _Shown(_MARK)

    parts = [x if isinstance(x, str) else pprint.pformat(nest.map_structure(shown, x)) for x in inputs]
    if parts == [_MARK] and tensors[0].dtype is dtypes.string and tensors[0]._dims == ():
        text = tensors[0]
    else:
        limit = 3 if summarize is None else summarize
        text = raw.StringFormat(tensors, template=sep.join(parts), placeholder=_MARK, summarize=limit)
    return raw.PrintV2(text, output_stream=_stream_name(output_stream or sys.stderr), end=end, name=name)
