"""Bytecode that says which Python wrote it, for Keras's Lambda layers."""

from __future__ import annotations

import marshal
import sys
from types import CodeType

_WRITER = f"{sys.implementation.cache_tag}".encode()
"""Follows the bytecode, where other readers ignore it."""


def dumps(code: CodeType) -> bytes:
    return marshal.dumps(code) + _WRITER


def is_ours(content: bytes) -> bool:
    return content.endswith(_WRITER)


def refusal(layer: str | None) -> str:
    return f"The Lambda layer {layer!r} was saved as the bytecode of another Python, which this one cannot run."
