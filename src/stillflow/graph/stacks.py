"""Each thread's stacks of default graphs and default sessions."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any


class Stack(threading.local):
    def __init__(self) -> None:
        self.items: list[Any] = []

    def top(self) -> Any:
        return self.items[-1] if self.items else None

    def remove(self, item: Any) -> None:
        """Drop the innermost entry for `item`. An InteractiveSession may leave out of turn, or from another thread."""
        for place in reversed(range(len(self.items))):
            if self.items[place] is item:
                del self.items[place]
                return

    @contextlib.contextmanager
    def holding(self, item: Any) -> Iterator[Any]:
        self.items.append(item)
        try:
            yield item
        finally:
            self.remove(item)


graphs, sessions = Stack(), Stack()


def get_default_session() -> Any:
    """The innermost session made default in this thread, or None."""
    return sessions.top()


def session_for(graph: Any, session: Any, purpose: str) -> Any:
    session = session or sessions.top()
    if session is None:
        raise ValueError(f"Cannot {purpose}: no default session is registered. Pass one, or use `sess.as_default()`.")
    if session.graph is not graph:
        raise ValueError(f"Cannot {purpose} with this session: they belong to different graphs.")
    return session
