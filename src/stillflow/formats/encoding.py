"""Checksums and integers as TensorFlow's files hold them, and the error for a file that breaks its format."""

from __future__ import annotations

import contextlib
import functools
import struct
from collections.abc import Iterator
from typing import Any

from stillflow.base import files
from stillflow.base.errors import DataLossError, OpError
from stillflow.proto import impostors


@functools.cache
def crc_extender() -> Any:
    """The function `(checksum so far, data)`."""
    import google_crc32c

    return google_crc32c.extend


def crc(data: Any, start: int = 0) -> int:
    return crc_extender()(start, data)


def masked(checksum: int) -> int:
    """Stored checksums are rotated and offset, so that data which holds checksums is checked as well as any other."""
    return ((checksum >> 15 | checksum << 17) + 0xA282EAD8) & 0xFFFFFFFF


def varint(number: int) -> bytes:
    result = bytearray()
    while number > 0x7F:
        result.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes(result) + bytes([number])


def read_varint(data: Any, position: int) -> tuple[int, int]:
    """The number, and the position after it."""
    number = 0
    for shift in range(0, 70, 7):
        byte = data[position]
        position += 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number, position
    raise ValueError("a number does not end")


def damaged(path: str, cause: object) -> OpError:
    """The error for a file that cannot be read, which says so if it is really something else."""
    with contextlib.suppress(OpError):
        if found := impostors.identify(files.read_bytes(path, 1024)):
            return DataLossError.of(f"{path} is {found}.")
    return DataLossError.of(f"{path} is damaged or cut short: {cause}.")


@contextlib.contextmanager
def decoding(path: str) -> Iterator[None]:
    """Whatever goes wrong with the bytes inside is a DataLossError that names the file."""
    from google.protobuf.message import DecodeError

    try:
        yield
    except OSError as error:
        raise files.translated(error, path) from None
    except (ValueError, TypeError, OverflowError, DecodeError) as error:
        raise damaged(path, str(error).rstrip(".")) from None
    except (IndexError, struct.error):
        raise damaged(path, "an entry runs past the end of its block") from None
