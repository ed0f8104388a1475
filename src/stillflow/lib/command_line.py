"""Abseil's flags and `app.run`, with the changes that TensorFlow makes to them."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from absl import app, flags

_OLD_KEYWORDS = {"flag_name": "name", "default_value": "default", "docstring": "help"}

flags.disclaim_key_flags()  # a flag belongs to the module that calls us, and is listed in its --help
# Programs from before Abseil's logging came with TensorFlow define this name themselves.
flags.FLAGS["log_dir"].allow_override = True


class _ParsedOnUse(flags.FlagValues):
    """Abseil's own flags, except that reading one parses the command line if nothing has yet."""

    def __init__(self) -> None:
        object.__setattr__(self, "__dict__", vars(flags.FLAGS))

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("__") and not self.is_parsed():
            self(sys.argv)
        return super().__getattr__(name)

    def _parse_flags(self, args: list[str] | None = None) -> list[str]:
        """What releases before 1.5 called to parse at once. Gives the words that are not known flags."""
        return self(sys.argv if args is None else [sys.argv[0], *args], known_only=True)[1:]


FLAGS = _ParsedOnUse()


def _taking_old_keywords(define: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(define)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return define(*args, **{_OLD_KEYWORDS.get(key, key): value for key, value in kwargs.items()})

    return wrapper


define_string, define_boolean = _taking_old_keywords(flags.DEFINE_string), _taking_old_keywords(flags.DEFINE_boolean)
define_integer, define_float = _taking_old_keywords(flags.DEFINE_integer), _taking_old_keywords(flags.DEFINE_float)


def run(main: Callable[[list[str]], Any] | None = None, argv: list[str] | None = None) -> NoReturn:
    """Parse the flags, call `main` with the other words, unknown flags among them, and exit with its result."""
    parse = functools.partial(flags.FLAGS, known_only=True)
    app.run(main or sys.modules["__main__"].main, argv, flags_parser=parse)
