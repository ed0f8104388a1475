"""The release of TensorFlow that the running program was written for, where that changes what a call means."""

from __future__ import annotations

import os
import re
from types import FrameType
from typing import NamedTuple, Protocol

from stillflow.base import notices

Number = tuple[int, int]
LAST: Number = (1, 15)


class Release(NamedTuple):
    number: Number
    reason: str
    is_sure: bool = True
    """False for a hint, which is enough to make sense of a call that 1.15 refuses, but changes no other."""

    def __str__(self) -> str:
        return "{}.{}".format(*self.number)


class Detective(Protocol):
    def release(self) -> Release | None: ...

    def is_guarded(self, frame: FrameType) -> bool:
        """Whether the frame is trying a name, ready for it not to exist."""


detective: Detective | None = None
"""The launcher sets one, which reads the program's source."""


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
    return given() or (detective.release() if detective else None)


def before(number: Number, consequence: str, on_a_hint: bool = False) -> bool:
    """Whether the program is from before this release. If that is an inference, the user hears of it once."""
    release = known()
    if release is None or release.number >= number or not (release.is_sure or on_a_hint):
        return False
    if given() is None:
        advice = "`--tensorflow VERSION` overrides that."
        notices.notice(f"taking this for TensorFlow {release} code ({release.reason}), so {consequence}. {advice}")
    return True
