"""tf.summary.FileWriter."""

from __future__ import annotations

import threading
import time
import warnings
from typing import Any, ClassVar

from stillflow import proto
from stillflow.base import releases
from stillflow.formats.events import EventFileWriter
from stillflow.graph.defaults import get_default_graph, refuse_when_eager
from stillflow.graph.graph import Graph
from stillflow.lib.saving.meta_graphs import create_meta_graph_def


class FileWriter:
    """Writes summaries and graphs to a new event file in `logdir`. `max_queue` and `session` have no effect."""

    def __init__(
        self,
        logdir: Any,
        graph: Any = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        graph_def: Any = None,
        filename_suffix: str | None = None,
        session: Any = None,
    ) -> None:
        refuse_when_eager("tf.summary.FileWriter", "Use tf.contrib.summary instead.")
        self.event_writer = EventFileWriter(logdir, max_queue, flush_secs, filename_suffix)
        self._closed = False
        self._described_tags: set[str] = set()
        self._run_tags: set[str] = set()
        if graph is not None or graph_def is not None:
            stored = as_graph_def(graph, graph_def)
            self.add_graph(stored)
            self.add_meta_graph(create_meta_graph_def(graph_def=stored))

    def get_logdir(self) -> str:
        return self.event_writer.get_logdir()

    def add_event(self, event: Any) -> None:
        if self._closed:
            warnings.warn("This FileWriter is closed, and writes nothing until it is reopened.", stacklevel=2)
        self.event_writer.add_event(event)

    def _add(self, step: Any, **content: Any) -> None:
        self.add_event(proto.Event(wall_time=time.time(), step=None if step is None else int(step), **content))

    def add_summary(self, summary: Any, global_step: Any = None) -> None:
        """Add a Summary message, or the result of running a summary op."""
        if summary is None and releases.before((1, 2), "add_summary takes None", on_a_hint=True):
            summary = b""
        if not isinstance(summary, bytes) and not hasattr(summary, "value"):
            raise AttributeError(f"add_summary takes a Summary or what running a summary op gives, not {summary!r}")
        message = proto.Summary.FromString(summary if isinstance(summary, bytes) else summary.SerializeToString())
        for value in message.value:
            if value.tag in self._described_tags:  # a tag's metadata is stored once
                value.ClearField("metadata")
            self._described_tags.add(value.tag)
        self._add(global_step, summary=message)

    def add_session_log(self, session_log: Any, global_step: Any = None) -> None:
        self._add(global_step, session_log=session_log)

    def add_graph(self, graph: Any, global_step: Any = None, graph_def: Any = None) -> None:
        self._add(global_step, graph_def=as_graph_def(graph, graph_def).SerializeToString())

    def add_meta_graph(self, meta_graph_def: Any, global_step: Any = None) -> None:
        if not isinstance(meta_graph_def, proto.MetaGraphDef):
            raise TypeError(f"meta_graph_def must be a MetaGraphDef, not {type(meta_graph_def).__name__}")
        self._add(global_step, meta_graph_def=meta_graph_def.SerializeToString())

    def add_run_metadata(self, run_metadata: Any, tag: str, global_step: Any = None) -> None:
        if tag in self._run_tags:
            raise ValueError(f"The tag {tag!r} was already used for the metadata of a run.")
        self._run_tags.add(tag)
        self._add(global_step, tagged_run_metadata={"tag": tag, "run_metadata": run_metadata.SerializeToString()})

    def flush(self) -> None:
        self.event_writer.flush()

    def close(self) -> None:
        self.event_writer.close()
        self._closed = True

    def reopen(self) -> None:
        """After `close`, go on in a new file."""
        self.event_writer.reopen()
        self._closed = False

    def __enter__(self) -> FileWriter:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def as_graph_def(graph: Any, graph_def: Any) -> Any:
    if graph is not None and graph_def is not None:
        raise ValueError("Pass either graph or graph_def, not both.")
    given = graph_def if graph is None else graph
    if not isinstance(given, Graph | proto.GraphDef):
        raise TypeError(f"The graph must be a Graph or a GraphDef, not {type(given).__name__}")
    return given.as_graph_def(add_shapes=True) if isinstance(given, Graph) else given


class FileWriterCache:
    """One shared FileWriter per folder."""

    _cache: ClassVar[dict[Any, FileWriter]] = {}
    _lock = threading.RLock()

    @classmethod
    def get(cls, logdir: Any) -> FileWriter:
        """The folder's writer. A new one starts with the default graph."""
        with cls._lock:
            if logdir not in cls._cache:
                cls._cache[logdir] = FileWriter(logdir, get_default_graph())
            return cls._cache[logdir]

    @classmethod
    def clear(cls) -> None:
        with cls._lock:
            while cls._cache:
                cls._cache.popitem()[1].close()
