"""The layers of a monitored session. Each holds the next as `_sess`, which is how old code digs out the real one."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any

from stillflow import proto
from stillflow.base import errors, logs
from stillflow.lib.harness.hooks import SessionRunArgs, SessionRunContext, SessionRunValues

PREEMPTIONS = (errors.AbortedError, errors.UnavailableError)


class WrappedSession:
    def __init__(self, sess: Any) -> None:
        self._sess = sess

    @property
    def graph(self) -> Any:
        return self._sess.graph

    @property
    def sess_str(self) -> str:
        return self._sess.sess_str

    def _check_stop(self) -> bool:
        return False

    def should_stop(self) -> bool:
        if self._sess is None or self._check_stop():
            return True
        return isinstance(self._sess, WrappedSession) and self._sess.should_stop()

    def close(self) -> None:
        inner, self._sess = self._sess, None
        try:
            if inner is not None:
                inner.close()
        except PREEMPTIONS as error:
            logs.error("Closing the session failed, perhaps because a server has gone: %s", error)

    def run(self, *args: Any, **kwargs: Any) -> Any:
        return self._sess.run(*args, **kwargs)

    def attempt(self, action: Callable[[Any], Any]) -> Any:
        """Call `action` with the outermost layer that does not recover."""
        return action(self)


def _merge_options(options: Any, more: Any) -> None:
    for field in ("trace_level", "timeout_in_ms", "inter_op_thread_pool"):
        setattr(options, field, max(getattr(options, field), getattr(more, field)))
    for field in ("output_partition_graphs", "report_tensor_allocations_upon_oom"):
        setattr(options, field, getattr(options, field) or getattr(more, field))


class HookedSession(WrappedSession):
    """Adds the hooks' fetches, feeds and options to each run."""

    def __init__(self, sess: Any, hooks: Sequence[Any]) -> None:
        super().__init__(sess)
        self._hooks, self._should_stop = hooks, False

    def _check_stop(self) -> bool:
        return self._should_stop

    def run(self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None) -> Any:
        if self.should_stop():
            raise RuntimeError("Run called even after should_stop requested.")
        context = SessionRunContext(SessionRunArgs(fetches, feed_dict), self._sess)
        options, run_metadata = options or proto.RunOptions(), run_metadata or proto.RunMetadata()
        wanted, feed = {-1: fetches}, dict(feed_dict or {})
        for number, hook in enumerate(self._hooks):
            if (request := hook.before_run(context)) is None:
                continue
            if request.fetches is not None:
                wanted[number] = request.fetches
            if request.feed_dict:
                if twice := feed.keys() & request.feed_dict.keys():
                    raise RuntimeError(f"{type(hook).__name__} feeds what the caller or another hook feeds: {twice}")
                feed.update(request.feed_dict)
            if request.options:
                _merge_options(options, request.options)
        results = self._sess.run(wanted, feed, options if options.ByteSize() else None, run_metadata)
        for number, hook in enumerate(self._hooks):
            hook.after_run(context, SessionRunValues(results.get(number), options, run_metadata))
        self._should_stop |= context.stop_requested
        return results[-1]


class CoordinatedSession(WrappedSession):
    """Stops with its coordinator, and raises what the coordinator's threads raised."""

    def __init__(self, sess: Any, coord: Any, stop_grace_period_secs: float = 120) -> None:
        super().__init__(sess)
        self._coord, self._stop_grace_period_secs = coord, stop_grace_period_secs

    def _check_stop(self) -> bool:
        self._coord.raise_requested_exception()
        return self._coord.should_stop()

    def close(self) -> None:
        self._coord.request_stop()
        try:
            self._coord.join(stop_grace_period_secs=self._stop_grace_period_secs, ignore_live_threads=True)
        except PREEMPTIONS as error:
            logs.info("A thread lost its server: %s", error)
        finally:
            super().close()

    def run(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return self._sess.run(*args, **kwargs)
        except Exception:
            try:
                self._coord.raise_requested_exception()
            except PREEMPTIONS:
                raise  # a thread lost its server first, which is likely why this run failed
            except Exception:
                pass  # `close` raises it
            raise


class RecoverableSession(WrappedSession):
    """Starts a new session and tries again whenever a server has restarted or cannot be reached."""

    def __init__(self, create: Callable[[], Any]) -> None:
        super().__init__(None)
        self._create = create
        self._connect()

    def _connect(self) -> None:
        while self._sess is None:
            try:
                self._sess = self._create()
            except PREEMPTIONS as error:
                logs.info("The session could not be made, and will be tried again: %s", error)
                time.sleep(0.1)

    def attempt(self, action: Callable[[Any], Any]) -> Any:
        while True:
            try:
                return action(self._sess)
            except PREEMPTIONS as error:
                logs.info("A server has restarted or gone. Starting a new session after: %s", error)
                self.close()
                self._connect()

    def should_stop(self) -> bool:
        try:
            return self._sess is None or self.attempt(lambda inner: inner.should_stop())
        except Exception:
            if self._sess is None:
                raise
            return True  # a thread has failed, and `close` raises its error

    def run(self, *args: Any, **kwargs: Any) -> Any:
        return self.attempt(lambda inner: inner.run(*args, **kwargs))
