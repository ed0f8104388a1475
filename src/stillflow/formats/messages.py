"""Files that hold one protocol buffer, in binary or as text."""

from __future__ import annotations

import codecs
import re
from typing import Any

from stillflow.base import files, safe_writes
from stillflow.proto import impostors

MOST_NESTING = 100
_NOT_STRUCTURE = re.compile(r""""(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?|#.*""")


def decode_text(content: bytes) -> str:
    """Text as editors save it: UTF-8 or UTF-16, with or without a mark at the start, and any line ending."""
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return re.sub(r"\r\n?", "\n", content.decode("utf-16" if wide else "utf-8-sig")).rstrip("\x1a")


def parse_text(text: str, message: Any) -> Any:
    """Raises ValueError, with the line, if `text` is not such a message."""
    from google.protobuf import text_format

    depth = 0
    for bracket in re.findall(r"[{}<>]", _NOT_STRUCTURE.sub("", text)):
        depth += 1 if bracket in "{<" else -1
        if depth > MOST_NESTING:
            raise ValueError(f"its messages nest more than {MOST_NESTING} deep")
    try:
        return text_format.Merge(text, message, descriptor_pool=message.DESCRIPTOR.file.pool)
    except text_format.ParseError as error:
        raise ValueError(str(error)[:300]) from None


def parse(content: bytes, kind: Any) -> Any:
    """A message of the class `kind` from either form. Raises ValueError with the cause."""
    from google.protobuf.message import DecodeError

    if not content:
        raise ValueError("it is empty")
    if found := impostors.identify(content):
        raise ValueError(f"it is {found}")
    is_text = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    is_text |= re.search(rb"[\x00-\x08\x0e-\x19\x1b-\x1f]", content) is None
    cause = f"it is not a whole {kind.__name__}, or its messages nest more than {MOST_NESTING} deep"
    if is_text:
        try:
            return parse_text(decode_text(content), kind())
        except ValueError as error:
            cause = str(error)
    try:
        message = kind.FromString(content)
        if message.ListFields():
            return message
    except DecodeError:
        pass
    raise ValueError(cause)


def read(path: Any, kind: Any) -> Any:
    """Raises OSError, as TensorFlow's readers of graphs do."""
    path = files.as_path(path)
    if not files.exists(path):
        raise OSError(f"File {path} does not exist.")
    try:
        return parse(files.read_bytes(path), kind)
    except ValueError as error:
        raise OSError(f"Cannot parse file {path}: {error}.") from None


def write(path: str, message: Any, as_text: bool) -> None:
    from google.protobuf import text_format

    if as_text:
        # Python's own printer takes a second for every few megabytes of constants.
        is_large = message.ByteSize() > 2**20
        safe_writes.write_whole(
            path, (str(message) if is_large else text_format.MessageToString(message, as_utf8=False)).encode()
        )
    else:
        safe_writes.write_whole(path, message.SerializeToString(deterministic=True))
