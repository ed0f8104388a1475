"""`tf.test.TestCase`: a new seeded graph for each test, sessions, and checks of errors and messages."""

from __future__ import annotations

import contextlib
import os
import random
import re
import tempfile
import threading
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf import text_format

from stillflow import proto
from stillflow.base import errors, nest
from stillflow.base.device_spec import DeviceSpec
from stillflow.graph import stacks
from stillflow.graph.composites import IndexedSlices, IndexedSlicesValue, SparseTensor, SparseTensorValue
from stillflow.graph.defaults import executing_eagerly, get_default_graph, reset_default_graph
from stillflow.graph.operation import Operation
from stillflow.graph.stacks import get_default_session
from stillflow.lib.testing.array_assertions import ArrayAssertions
from stillflow.lib.testing.running import get_temp_dir
from stillflow.session.local_devices import gpu_device_name
from stillflow.session.session import Session

DEFAULT_GRAPH_SEED = 87654321


def _contents(item: Any) -> Any:
    """What a session would give for an eager tensor or variable."""
    if isinstance(item, SparseTensor | IndexedSlices):
        kind = SparseTensorValue if isinstance(item, SparseTensor) else IndexedSlicesValue
        return kind(*(_contents(getattr(item, field)) for field in kind._fields))
    if callable(item):
        return _contents(item())
    return None if isinstance(item, Operation) else item.numpy() if hasattr(item, "numpy") else item


class _CheckedThread(threading.Thread):
    """A thread whose exception fails the test that joins it."""

    def __init__(self, case: TestCase, work: Callable[[], Any]) -> None:
        super().__init__()
        self._case, self._work, self.was_joined = case, work, False
        self._error: Exception | None = None

    def run(self) -> None:
        try:
            self._work()
        except Exception as error:
            self._error = error

    def join(self, timeout: float | None = None) -> None:
        self.was_joined = True
        super().join(timeout)
        if self._error:
            self._case.fail(f"Error in checkedThread: {self._error}")


def _new_session(graph: Any, config: Any, force_gpu: bool) -> Session:
    settings = proto.ConfigProto(allow_soft_placement=True)
    if config is not None:
        settings.CopyFrom(config)
    settings.allow_soft_placement &= not force_gpu
    return Session(graph=graph, config=settings)


@contextlib.contextmanager
def _as_default(session: Session, use_gpu: bool, force_gpu: bool) -> Iterator[Session]:
    with session.graph.as_default(), session.as_default(), contextlib.ExitStack() as scopes:
        if force_gpu or not use_gpu:
            scopes.enter_context(session.graph.device((gpu_device_name() or "/gpu:0") if force_gpu else "/cpu:0"))
        yield session


class TestCase(ArrayAssertions):
    """The base class of tests that build graphs. It runs under `tf.test.main`, unittest and pytest."""

    _cached: tuple[Session, tuple[Any, ...]] | None = None
    _tempdir: str | None = None

    def __init__(self, methodName: str = "runTest") -> None:
        super().__init__(methodName)

    def setUp(self) -> None:
        super().setUp()
        if self._testMethodName == "test_session":
            self.skipTest("Not a test.")
        self._close_cached_session()
        random.seed(DEFAULT_GRAPH_SEED)
        np.random.seed(DEFAULT_GRAPH_SEED)
        stacks.graphs.items[:] = [graph for graph in stacks.graphs.items[-1:] if graph.is_eager]
        reset_default_graph()
        get_default_graph().seed = DEFAULT_GRAPH_SEED

    def _close_cached_session(self) -> None:
        if self._cached:
            self._cached[0].close()
        self._cached = None

    def get_temp_dir(self) -> str:
        """A folder of this test's own."""
        self._tempdir = self._tempdir or tempfile.mkdtemp(dir=get_temp_dir())
        return self._tempdir

    @contextlib.contextmanager
    def session(
        self, graph: Any = None, config: Any = None, use_gpu: bool = False, force_gpu: bool = False
    ) -> Iterator[Session]:
        """A new session, which is the default until it closes. Ops go on the CPU unless a GPU is asked for."""
        if executing_eagerly():
            yield self._eager_stand_in()
            return
        with _new_session(graph, config, force_gpu) as session, _as_default(session, use_gpu, force_gpu):
            yield session

    def _eager_stand_in(self) -> Any:
        def run(fetches: Any, feed_dict: Any = None) -> Any:
            if feed_dict:
                raise RuntimeError("feed_dict is not supported when eager execution is enabled.")
            return self.evaluate(fetches)

        return types.SimpleNamespace(run=run)

    def _kept_session(self, arguments: tuple[Any, Any, bool], strict: bool) -> Session:
        if self._cached is None:
            self._cached = _new_session(*arguments), arguments
            self.addCleanup(self._close_cached_session)
        if strict and any(old is not new for old, new in zip(self._cached[1], arguments)):
            raise ValueError("The cached session was made with another graph, config or force_gpu. Use self.session().")
        return self._cached[0]

    def cached_session(
        self, graph: Any = None, config: Any = None, use_gpu: bool = False, force_gpu: bool = False
    ) -> Any:
        """Like `session`, but the same one for the whole test."""
        if executing_eagerly():
            return contextlib.nullcontext(self._eager_stand_in())
        return _as_default(self._kept_session((graph, config, force_gpu), True), use_gpu, force_gpu)

    def test_session(
        self, graph: Any = None, config: Any = None, use_gpu: bool = False, force_gpu: bool = False
    ) -> Any:
        """The cached session, or a new one if a graph is given."""
        if graph is not None or executing_eagerly():
            return self.session(graph, config, use_gpu, force_gpu)
        return _as_default(self._kept_session((None, config, force_gpu), False), use_gpu, force_gpu)

    def evaluate(self, tensors: Any) -> Any:
        """Run these in the default session, or else in the cached one."""
        if executing_eagerly():
            return nest.map_structure(_contents, tensors)
        return (get_default_session() or self._kept_session((None, None, False), False)).run(tensors)

    def checkedThread(self, target: Callable[..., Any], args: Any = None, kwargs: Any = None) -> threading.Thread:
        """A thread that fails the test if it raises, or is never joined."""
        thread = _CheckedThread(self, lambda: target(*(args or ()), **(kwargs or {})))
        self.addCleanup(lambda: self.assertTrue(thread.was_joined, "A checked thread was not joined."))
        return thread

    @contextlib.contextmanager
    def captureWritesToStream(self, stream: Any) -> Iterator[Any]:
        """Gives an object whose `contents()` is what has been written to the stream's descriptor."""
        stream.flush()
        descriptor, path = stream.fileno(), Path(tempfile.mkdtemp(dir=self.get_temp_dir()), "captured")
        original = os.dup(descriptor)
        with path.open("w") as file:
            os.dup2(file.fileno(), descriptor)
        try:
            yield type("CapturedWrites", (), {"contents": staticmethod(path.read_text)})()
        finally:
            stream.flush()
            os.dup2(original, descriptor)
            os.close(original)

    def assertProtoEquals(self, expected_message_maybe_ascii: Any, message: Any, msg: Any = None) -> None:
        """The first argument is a message, or one in text format."""
        expected = expected_message_maybe_ascii
        if isinstance(expected, str):
            expected = text_format.Merge(expected, type(message)())
        self.assertIsInstance(expected, type(message), msg)
        self.assertMultiLineEqual(text_format.MessageToString(expected), text_format.MessageToString(message), msg)

    def assertProtoEqualsVersion(
        self, expected: str, actual: Any, producer: int = 134, min_consumer: int = 0, msg: Any = None
    ) -> None:
        self.assertProtoEquals(
            f"versions {{ producer: {producer} min_consumer: {min_consumer} }} {expected}", actual, msg
        )

    def assertDeviceEqual(self, device1: Any, device2: Any, msg: Any = None) -> None:
        names = [x if isinstance(x, DeviceSpec) else DeviceSpec.from_string(x or "") for x in (device1, device2)]
        self.assertEqual(names[0].to_string(), names[1].to_string(), msg)

    @contextlib.contextmanager
    def assertRaisesWithPredicateMatch(self, exception_type: Any, expected_err_re_or_predicate: Any) -> Any:  # type: ignore[override]
        """The block raises this exception, and it passes a function or its message has a pattern."""
        wanted = expected_err_re_or_predicate
        try:
            yield
        except Exception as error:
            text = f"{error}\n{getattr(getattr(error, 'op', None), 'name', '')}"
            if not isinstance(error, exception_type) or not (
                wanted(error) if callable(wanted) else re.search(wanted, text)
            ):
                raise self.failureException(f"Exception of type {type(error)}: {error}") from error
        else:
            self.fail(f"{exception_type.__name__} not raised")

    def assertRaisesOpError(self, expected_err_re_or_predicate: Any) -> Any:
        return self.assertRaisesWithPredicateMatch(errors.OpError, expected_err_re_or_predicate)

    # Old tests use names that unittest has since dropped.
    assertItemsEqual, assertEquals = ArrayAssertions.assertCountEqual, ArrayAssertions.assertEqual
    assertNotEquals, assertAlmostEquals = ArrayAssertions.assertNotEqual, ArrayAssertions.assertAlmostEqual
    assertRaisesRegexp, assertRegexpMatches = ArrayAssertions.assertRaisesRegex, ArrayAssertions.assertRegex
    assertNotRegexpMatches, assert_ = ArrayAssertions.assertNotRegex, ArrayAssertions.assertTrue
    assertNotAlmostEquals = ArrayAssertions.assertNotAlmostEqual
