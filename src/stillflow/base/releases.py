"""The release of TensorFlow that the running program was written for, where that changes what a call means."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import NamedTuple

from stillflow.base import notices

Number = tuple[int, int]
LAST: Number = (1, 15)


class Release(NamedTuple):
    number: Number
    reason: str

    def __str__(self) -> str:
        return "{}.{}".format(*self.number)


detectives: list[Callable[[], Release | None]] = []
"""The launcher adds one, which looks through the repository of the code that is calling."""


def parse(text: str) -> Number | None:
    found = re.fullmatch(r"([01])\.(\d+)(\.\d+)?", text.strip())
    number = found and (int(found[1]), int(found[2]))
    return number if number and (0, 5) <= number <= LAST else None


def given() -> Release | None:
    text = os.environ.get("STILLFLOW_TENSORFLOW")
    if not text:
        return None
    number = parse(text)
    if number is None:
        raise ValueError(f"STILLFLOW_TENSORFLOW is {text!r}; it must be a release from 0.5 to 1.15.")
    return Release(number, "--tensorflow says so")


def reported() -> str:
    """`tf.__version__`. Only the flag changes it: programs that ask are ready for the answer."""
    text = os.environ.get("STILLFLOW_TENSORFLOW", "").strip()
    return "1.15.5" if given() is None or text == "1.15" else text + ".0" * (text.count(".") == 1)


def known() -> Release | None:
    return given() or next(filter(None, (detective() for detective in detectives)), None)


def before(number: Number, consequence: str) -> bool:
    """Whether the program is from before this release. If that is an inference, the user hears of it once."""
    release = known()
    if release is None or release.number >= number:
        return False
    if given() is None:
        advice = "`--tensorflow VERSION` overrides that."
        notices.notice(
            f"taking this for TensorFlow {release} code ({release.reason}), so {consequence}. {advice}", "old"
        )
    return True
