"""Getting a session ready: SessionManager, Scaffold and the session creators."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from stillflow.base import errors, logs
from stillflow.flow.grouping import group
from stillflow.formats.state_files import get_checkpoint_state
from stillflow.graph.defaults import add_to_collection, get_collection, get_default_graph
from stillflow.graph.keys import GraphKeys
from stillflow.graph.operation import Operation
from stillflow.lib.saving.saver import Saver
from stillflow.lib.summaries.makers import merge_all
from stillflow.session.session import Session
from stillflow.state import variable_lists


def why_not_ready(op: Any, sess: Any) -> str | None:
    """`op` lists the names of what is not initialized, or fails if anything is not."""
    try:
        missing = None if op is None else sess.run(op)
    except errors.FailedPreconditionError as error:
        if "uninitialized" not in str(error):
            raise
        return str(error)
    if missing is None or missing.dtype.kind == "i" or not missing.size:
        return None
    return f"Variables not initialized: {', '.join(name.decode() for name in missing)}"


class SessionManager:
    """Makes sessions whose variables are restored, initialized, or set by another process."""

    def __init__(
        self,
        local_init_op: Any = None,
        ready_op: Any = None,
        ready_for_local_init_op: Any = None,
        graph: Any = None,
        recovery_wait_secs: float = 30,
        local_init_run_options: Any = None,
    ) -> None:
        if ready_for_local_init_op is not None and local_init_op is None:
            raise ValueError("ready_for_local_init_op needs a local_init_op.")
        self._local_init_op, self._local_init_run_options = local_init_op, local_init_run_options
        self._ready_op, self._ready_for_local_init_op = ready_op, ready_for_local_init_op
        self._graph, self._recovery_wait_secs = graph or get_default_graph(), recovery_wait_secs

    def _restored(
        self, master: str, saver: Any, folder: Any, path: Any, wait: bool, max_wait_secs: float, config: Any
    ) -> tuple[Session, bool]:
        if folder and path:
            raise ValueError("Can not provide both checkpoint_dir and checkpoint_filename_with_path.")
        session, state = Session(master, self._graph, config), None
        deadline = time.monotonic() + max_wait_secs * wait
        while saver and folder and not (state := get_checkpoint_state(folder)) and time.monotonic() < deadline:
            logs.info("Waiting for checkpoint to be available.")
            time.sleep(self._recovery_wait_secs)
        path = state.model_checkpoint_path if state else path
        if saver and path:
            saver.restore(session, path)
            if state:
                saver.recover_last_checkpoints(state.all_model_checkpoint_paths)
        return session, bool(saver and path)

    def _finish(self, session: Any) -> str | None:
        """Run the local initializer if its time has come. Gives the reason why the model is not ready, if it is not."""
        if self._local_init_op is not None:
            if reason := why_not_ready(self._ready_for_local_init_op, session):
                return reason
            logs.info("Running local_init_op.")
            session.run(self._local_init_op, options=self._local_init_run_options)
            logs.info("Done running local_init_op.")
        return why_not_ready(self._ready_op, session)

    def prepare_session(
        self,
        master: str,
        init_op: Any = None,
        saver: Any = None,
        checkpoint_dir: Any = None,
        checkpoint_filename_with_path: Any = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        config: Any = None,
        init_feed_dict: Any = None,
        init_fn: Callable[[Any], Any] | None = None,
    ) -> Session:
        """A session restored from a checkpoint if there is one, and otherwise set up by `init_op` and `init_fn`."""
        source = checkpoint_dir, checkpoint_filename_with_path, wait_for_checkpoint, max_wait_secs
        session, is_restored = self._restored(master, saver, *source, config)
        if not is_restored:
            if init_op is None and not init_fn and self._local_init_op is None:
                raise RuntimeError("There is no checkpoint, and no init_op, init_fn or local_init_op.")
            if init_op is not None:
                session.run(init_op, init_feed_dict)
            if init_fn:
                init_fn(session)
        if reason := self._finish(session):
            raise RuntimeError(f"Init operations did not make model ready. {reason}")
        return session

    def recover_session(
        self,
        master: str,
        saver: Any = None,
        checkpoint_dir: Any = None,
        checkpoint_filename_with_path: Any = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        config: Any = None,
    ) -> tuple[Session, bool]:
        """A session, and whether a checkpoint has made it ready."""
        source = checkpoint_dir, checkpoint_filename_with_path, wait_for_checkpoint, max_wait_secs
        session, is_restored = self._restored(master, saver, *source, config)
        return session, self._finish(session) is None and is_restored

    def wait_for_session(self, master: str, config: Any = None, max_wait_secs: float | None = float("inf")) -> Session:
        """A session, once another process has initialized the variables that they share."""
        deadline = time.monotonic() + (float("inf") if max_wait_secs is None else max_wait_secs)
        pause = 0.1
        while True:
            session = Session(master, self._graph, config)
            if not (reason := self._finish(session)):
                return session
            session.close()
            pause = min(2 * pause, self._recovery_wait_secs)
            if time.monotonic() + pause > deadline:
                message = f"Session was not ready after waiting {max_wait_secs} secs. {reason}"
                raise errors.DeadlineExceededError(None, None, message)
            logs.info("Waiting for model to be ready. %s", reason)
            time.sleep(pause)


class Scaffold:
    """The ops and the saver that a training loop needs. Those that are not given are found or made by `finalize`."""

    _PARTS = "init_op", "init_feed_dict", "ready_op", "ready_for_local_init_op", "local_init_op", "summary_op", "saver"

    def __init__(
        self,
        init_op: Any = None,
        init_feed_dict: Any = None,
        init_fn: Callable[[Scaffold, Any], Any] | None = None,
        ready_op: Any = None,
        ready_for_local_init_op: Any = None,
        local_init_op: Any = None,
        summary_op: Any = None,
        saver: Any = None,
        copy_from_scaffold: Scaffold | None = None,
    ) -> None:
        if not isinstance(copy_from_scaffold, Scaffold | None):
            raise TypeError(f"copy_from_scaffold must be a Scaffold, not {copy_from_scaffold!r}.")
        given = init_op, init_feed_dict, ready_op, ready_for_local_init_op, local_init_op, summary_op, saver, init_fn
        for name, value in zip((*self._PARTS, "user_init_fn"), given):
            setattr(self, f"_{name}", getattr(copy_from_scaffold, f"_{name}", None) if value is None else value)

    def __getattr__(self, name: str) -> Any:
        if name not in self._PARTS:
            raise AttributeError(f"A Scaffold has no attribute {name!r}")
        return getattr(self, f"_{name}")

    @property
    def init_fn(self) -> Callable[[Any], Any] | None:
        return self._user_init_fn and (lambda session: self._user_init_fn(self, session))

    def finalize(self) -> Scaffold:
        """Fill in the missing parts, and make the graph read-only."""
        report = variable_lists.report_uninitialized_variables
        defaults: dict[str, Callable[[], Any]] = {
            "init_op": lambda: group(variable_lists.global_variables_initializer()),
            "ready_op": report,
            "ready_for_local_init_op": lambda: report(variable_lists.global_variables()),
            "local_init_op": self.default_local_init_op,
            "summary_op": merge_all,
            "saver": lambda: Saver(sharded=True, allow_empty=True),
        }
        for name, make in defaults.items():
            if getattr(self, name) is None:
                setattr(
                    self, f"_{name}", self.get_or_default(name, GraphKeys.SAVERS if name == "saver" else name, make)
                )
        self.saver.build()
        get_default_graph().finalize()
        logs.info("Graph was finalized.")
        return self

    @staticmethod
    def get_or_default(arg_name: str, collection_key: str, default_constructor: Callable[[], Any]) -> Any:
        """The one item of a collection, which is made and added if there is none."""
        found = get_collection(collection_key)
        if len(found) > 1:
            raise RuntimeError(
                f"The collection {collection_key!r} has several items. Pass one as Scaffold({arg_name}=)."
            )
        if not found and (made := default_constructor()) is not None:
            add_to_collection(collection_key, made)
            return made
        return found[0] if found else None

    @staticmethod
    def default_local_init_op() -> Operation:
        return group(variable_lists.local_variables_initializer(), variable_lists.tables_initializer())


class SessionCreator:
    """What a MonitoredSession gets its sessions from."""

    def create_session(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define create_session.")


class _ScaffoldedCreator(SessionCreator):
    def __init__(self, scaffold: Scaffold | None, master: str, config: Any) -> None:
        self._scaffold, self._master, self._config = scaffold or Scaffold(), master, config
        self._graph: Any = None

    def _get_session_manager(self) -> SessionManager:
        self._graph = self._graph or get_default_graph()  # a recovery may come when another graph is the default
        with self._graph.as_default():
            parts = self._scaffold.finalize()
            return SessionManager(parts.local_init_op, parts.ready_op, parts.ready_for_local_init_op)


class ChiefSessionCreator(_ScaffoldedCreator):
    """Restores or initializes the model."""

    def __init__(
        self,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: Any = None,
        checkpoint_dir: Any = None,
        checkpoint_filename_with_path: Any = None,
    ) -> None:
        super().__init__(scaffold, master, config)
        self._checkpoint_dir, self._checkpoint_filename_with_path = checkpoint_dir, checkpoint_filename_with_path

    def create_session(self) -> Session:
        manager, parts = self._get_session_manager(), self._scaffold
        return manager.prepare_session(
            self._master,
            parts.init_op,
            parts.saver,
            self._checkpoint_dir,
            self._checkpoint_filename_with_path,
            config=self._config,
            init_feed_dict=parts.init_feed_dict,
            init_fn=parts.init_fn,
        )


class WorkerSessionCreator(_ScaffoldedCreator):
    """Waits for the chief to initialize the model."""

    def __init__(self, scaffold: Any = None, master: str = "", config: Any = None, max_wait_secs: float = 1800) -> None:
        super().__init__(scaffold, master, config)
        self._max_wait_secs = max_wait_secs

    def create_session(self) -> Session:
        return self._get_session_manager().wait_for_session(self._master, self._config, self._max_wait_secs)
