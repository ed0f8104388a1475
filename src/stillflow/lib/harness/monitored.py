"""MonitoredSession and its kin."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from stillflow.base import errors
from stillflow.graph.defaults import get_default_graph
from stillflow.lib.harness.preparation import ChiefSessionCreator, Scaffold, WorkerSessionCreator
from stillflow.lib.harness.session_wrappers import CoordinatedSession, HookedSession, RecoverableSession
from stillflow.lib.harness.writing_hooks import CheckpointSaverHook, StepCounterHook, SummarySaverHook
from stillflow.lib.inputs.coordinator import Coordinator
from stillflow.lib.inputs.runners import start_queue_runners

USE_DEFAULT: Any = object()


class _CoordinatedCreator:
    def __init__(self, creator: Any, hooks: list[Any], stop_grace_period_secs: float) -> None:
        self._session_creator, self._hooks, self._stop_grace_period_secs = creator, hooks, stop_grace_period_secs
        self.tf_sess: Any = None
        self.coord: Any = None

    def create_session(self) -> CoordinatedSession:
        self.tf_sess, self.coord = self._session_creator.create_session(), Coordinator(clean_stop_exception_types=[])
        session = CoordinatedSession(HookedSession(self.tf_sess, self._hooks), self.coord, self._stop_grace_period_secs)
        try:
            with self.tf_sess.graph.as_default():
                if self.tf_sess.graph.get_collection("queue_runners"):
                    start_queue_runners(self.tf_sess, self.coord)
                for hook in self._hooks:
                    hook.after_create_session(self.tf_sess, self.coord)
        except BaseException:
            session.close()
            raise
        return session


class BaseMonitoredSession:
    _recovers = True

    class StepContext:
        """What the function given to `run_step_fn` works with."""

        def __init__(self, session: Any, run_with_hooks_fn: Callable[..., Any]) -> None:
            self.session, self.run_with_hooks = session, run_with_hooks_fn

        def request_stop(self) -> None:
            raise StopIteration("step_fn has requested the iterations to stop.")

    def __init__(self, session_creator: Any = None, hooks: Any = None, stop_grace_period_secs: float = 120) -> None:
        self._graph, self._hooks = get_default_graph(), list(hooks or ())
        self._graph_was_finalized = self._graph.finalized
        for hook in self._hooks:
            hook.begin()
        creator = _CoordinatedCreator(session_creator or ChiefSessionCreator(), self._hooks, stop_grace_period_secs)
        self._coordinated_creator = creator
        self._sess: Any = RecoverableSession(creator.create_session) if self._recovers else creator.create_session()

    def _tf_sess(self) -> Any:
        return self._coordinated_creator.tf_sess

    def _is_closed(self) -> bool:
        return self._sess is None

    def _opened(self) -> Any:
        if self._sess is None:
            raise RuntimeError("Session is already closed.")
        return self._sess

    @property
    def graph(self) -> Any:
        return self._tf_sess() and self._tf_sess().graph

    def run(self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None) -> Any:
        """`Session.run`, with the hooks."""
        return self._opened().run(fetches, feed_dict=feed_dict, options=options, run_metadata=run_metadata)

    def run_step_fn(self, step_fn: Callable[[Any], Any]) -> Any:
        """Call `step_fn(step_context)`, from its start again if the session has to be recovered."""
        return self._opened().attempt(lambda inner: step_fn(self.StepContext(self._tf_sess(), inner.run)))

    def should_stop(self) -> bool:
        return self._sess is None or self._sess.should_stop()

    def close(self) -> None:
        self._close(True)

    def _close(self, ended_well: bool) -> None:
        session = self._opened()
        try:
            for hook in self._hooks if ended_well else ():
                hook.end(self._tf_sess())
        finally:
            self._sess = self._coordinated_creator.tf_sess = self._coordinated_creator.coord = None
            if not self._graph_was_finalized:
                self._graph._unsafe_unfinalize()
            session.close()

    def __enter__(self) -> Any:
        return self

    def __exit__(self, kind: Any, *details: object) -> bool:
        ended_well = kind in (None, errors.OutOfRangeError, StopIteration)
        self._close(ended_well)
        return ended_well


class MonitoredSession(BaseMonitoredSession):
    """A session that prepares the model, starts the queue runners, calls hooks and recovers from lost servers.

    As a context manager, it takes the end of the input as the end of its block.
    """


class SingularMonitoredSession(BaseMonitoredSession):
    """A MonitoredSession for one process: it does not recover, and gives access to the session inside it."""

    _recovers = False

    def __init__(
        self,
        hooks: Any = None,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: Any = None,
        checkpoint_dir: Any = None,
        stop_grace_period_secs: float = 120,
        checkpoint_filename_with_path: Any = None,
    ) -> None:
        creator = ChiefSessionCreator(scaffold, master, config, checkpoint_dir, checkpoint_filename_with_path)
        super().__init__(creator, hooks, stop_grace_period_secs)

    def raw_session(self) -> Any:
        return self._tf_sess()


def _period(steps: Any, secs: Any, default: tuple[Any, Any]) -> tuple[Any, Any] | None:
    """The steps and seconds between two events, or None for never."""
    if steps is USE_DEFAULT and secs is USE_DEFAULT:
        return default
    steps, secs = (None if value is USE_DEFAULT else value for value in (steps, secs))
    return (steps, secs) if (steps or 0) > 0 or (secs or 0) > 0 else None


def MonitoredTrainingSession(
    master: str = "",
    is_chief: bool = True,
    checkpoint_dir: Any = None,
    scaffold: Scaffold | None = None,
    hooks: Iterable[Any] | None = None,
    chief_only_hooks: Iterable[Any] | None = None,
    save_checkpoint_secs: Any = USE_DEFAULT,
    save_summaries_steps: Any = USE_DEFAULT,
    save_summaries_secs: Any = USE_DEFAULT,
    config: Any = None,
    stop_grace_period_secs: float = 120,
    log_step_count_steps: int | None = 100,
    max_wait_secs: float = 7200,
    save_checkpoint_steps: Any = USE_DEFAULT,
    summary_dir: Any = None,
) -> MonitoredSession:
    """A MonitoredSession in which the chief restores from `checkpoint_dir`, and writes checkpoints and summaries."""
    scaffold = scaffold or Scaffold()
    if not is_chief:
        return MonitoredSession(
            WorkerSessionCreator(scaffold, master, config, max_wait_secs), hooks, stop_grace_period_secs
        )
    first, summary_dir = list(chief_only_hooks or ()), summary_dir or checkpoint_dir
    if summary_dir and (log_step_count_steps or 0) > 0:
        first.append(StepCounterHook(log_step_count_steps, output_dir=summary_dir))
    if summary_dir and (period := _period(save_summaries_steps, save_summaries_secs, (100, None))):
        first.append(SummarySaverHook(*period, output_dir=summary_dir, scaffold=scaffold))
    if checkpoint_dir and (period := _period(save_checkpoint_steps, save_checkpoint_secs, (None, 600))):
        first.append(CheckpointSaverHook(checkpoint_dir, period[1], period[0], scaffold=scaffold))
    creator = ChiefSessionCreator(scaffold, master, config, checkpoint_dir)
    return MonitoredSession(creator, [*first, *(hooks or ())], stop_grace_period_secs)
