"""Files of lines, and of records of one length."""

from __future__ import annotations

import codecs
from collections.abc import Iterator
from typing import Any

from stillflow.base import files, notices
from stillflow.formats.encoding import decoding
from stillflow.formats.records import open_stream

_PIECE = 64 << 10


def is_utf16(start: bytes) -> bool:
    return start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def lines(path: Any, compression: str = "", drop_every_return: bool = False) -> Iterator[bytes]:
    """The lines of a file, without their LF or CRLF."""
    path = files.as_path(path)
    with decoding(path), open_stream(path, compression) as file:
        piece = file.read(_PIECE)
        if is_utf16(piece):
            notices.notice(f"{path} looks like UTF-16, but its lines are read as bytes. Convert it to UTF-8.")
        while piece:
            piece += file.readline()
            piece = piece.replace(b"\r", b"") if drop_every_return else piece.replace(b"\r\n", b"\n")
            *whole, last = piece.split(b"\n")
            yield from whole
            if last := last.removesuffix(b"\r"):
                yield last
            piece = file.read(_PIECE)


def ended_lines(path: Any, compression: str = "") -> Iterator[bytes]:
    """The lines of a file, each with its LF, CRLF or CR."""
    path, rest = files.as_path(path), b""
    with decoding(path), open_stream(path, compression) as file:
        while piece := file.read(_PIECE + len(rest)):
            *whole, rest = (rest + piece).splitlines(keepends=True)
            yield from whole
    if rest:
        yield rest


def fixed_records(path: Any, size: int, header: int, footer: int, hop: int, compression: str = "") -> Iterator[bytes]:
    """Each whole record between a file's header and its footer. One starts every `hop` bytes."""
    path, held, start = files.as_path(path), b"", header
    with decoding(path), open_stream(path, compression) as file:
        while piece := file.read(max(_PIECE, size + footer)):
            passed = min(start, len(held))
            held, start = held[passed:] + piece, start - passed
            while start + size + footer <= len(held):
                yield held[start : start + size]
                start += hop
