"""Vocabulary files and lines of CSV, as people save them."""

from __future__ import annotations

import codecs
import re
from typing import Any

from stillflow.base import files
from stillflow.base.notices import notice

_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_QUOTED = re.compile(rb'"((?:[^"]|"")*+)"')
_SEPARATORS = {b",": "commas", b";": "semicolons", b"\t": "tabs", b"|": "bars", b" ": "spaces"}


def looks_wide(text: bytes) -> bool:
    """Whether this seems to be UTF-16 or UTF-32: it has their mark, or its bytes are often zero."""
    start = text[:200]
    return start.startswith(_WIDE_MARKS) or (len(start) > 2 and 3 * start.count(0) >= len(start))


def vocabulary_lines(path: Any) -> list[bytes]:
    """The lines of a file, without their ends or the blank lines that close it."""
    content, name = files.read_bytes(path), files.as_path(path)
    if looks_wide(content):
        raise ValueError(f"{name} seems to be UTF-16 text. Save it as UTF-8.")
    if content.startswith(codecs.BOM_UTF8):
        notice(f"{name} starts with a byte order mark, which is read as part of its first entry. Save it without one.")
    content = content.rstrip(b"\r\n")
    if b"\r" in content and b"\n" not in content:
        notice(f"{name} ends its lines with CR alone, so it is read as one entry. Save it with LF or CRLF.")
    return content.replace(b"\r\n", b"\n").split(b"\n") if content else []


def csv_fields(record: bytes, delimiter: bytes, quoting: bool) -> list[bytes]:
    """The fields of one record. Unlike the `csv` module, this keeps to TensorFlow's strict rules for quotes."""
    record = record.removesuffix(b"\n").removesuffix(b"\r")
    if not (quoting and b'"' in record):
        return _unquoted(record, quoting).split(delimiter) if record else []
    fields, place = [], 0
    while place <= len(record):
        if record.startswith(b'"', place):
            if not (found := _QUOTED.match(record, place)):
                raise ValueError("Quoted field has to end with quote followed by delim or end")
            fields.append(found[1].replace(b'""', b'"'))
            end = found.end()
            if record[end : end + 1] not in (delimiter, b""):
                raise ValueError("Quote inside a string has to be escaped by another quote")
        else:
            end = record.find(delimiter, place) % (len(record) + 1)
            fields.append(_unquoted(record[place:end], quoting))
        place = end + 1
    return fields


def _unquoted(text: bytes, quoting: bool) -> bytes:
    if b"\n" in text or b"\r" in text or (quoting and b'"' in text):
        raise ValueError("Unquoted fields cannot have quotes/CRLFs inside")
    return text


def csv_advice(record: bytes, delimiter: bytes, columns: int) -> str:
    """A sentence on why this record may have failed to parse, or nothing."""
    if looks_wide(record) or record == b"\0":
        return " The text seems to be UTF-16. Save the file as UTF-8."
    if not record.strip():
        return " The line is blank. Remove or filter out the blank lines."
    for other, words in _SEPARATORS.items():
        if other != delimiter and record.count(other) + 1 == columns != record.count(delimiter) + 1:
            return f" The fields seem to be separated by {words}. Pass field_delim={other.decode()!r}."
    return ""
