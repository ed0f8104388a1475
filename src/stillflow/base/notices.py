"""What stillflow itself has to tell the user, on standard error."""

import sys
from collections.abc import Hashable

_given: set[Hashable] = set()


def notice(message: str, once: Hashable | None = None) -> None:
    """Print `message`, unless it, or another with the same `once` key, has been printed already."""
    key = message if once is None else once
    if key not in _given:
        _given.add(key)
        print(f"stillflow: {message}", file=sys.stderr, flush=True)
