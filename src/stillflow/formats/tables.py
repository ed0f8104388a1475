"""Sorted tables in LevelDB's format: the index of a V2 checkpoint, and the whole of a V1 checkpoint.

A table is blocks of entries, a block that locates those, and a footer that locates that one. Readers raise ValueError
or IndexError on bad bytes.
"""

from __future__ import annotations

import bisect
import struct
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from stillflow.base import files
from stillflow.formats.encoding import crc, masked, read_varint, varint

MAGIC = bytes.fromhex("57fb808b247547db")
_FOOTER_SIZE, _BLOCK_SIZE = 48, 256 << 10
MOST_GROWTH = 64  # no honest block unpacks to more than this many times its size


def write(file: BinaryIO, entries: Iterable[tuple[bytes, bytes]]) -> None:
    """The entries must come in the order of their keys."""
    position = 0

    def write_block(block: list[tuple[bytes, bytes]]) -> bytes:
        nonlocal position
        pieces, starts, size = [], [], 0
        for key, value in block:  # every key is whole, so a search can start at any of them
            starts.append(size)
            pieces += [b"\0" + varint(len(key)) + varint(len(value)) + key, value]
            size += len(pieces[-2]) + len(value)
        starts = starts or [0]
        pieces.append(struct.pack(f"<{len(starts) + 1}IB", *starts, len(starts), 0))
        size, checksum = size + len(pieces[-1]), 0
        for piece in pieces:
            checksum = crc(piece, checksum)
            file.write(piece)
        file.write(struct.pack("<I", masked(checksum)))
        handle, position = varint(position) + varint(size - 1), position + size + 4
        return handle

    index, pending, pending_size = [], [], 0
    for key, value in entries:
        pending.append((key, value))
        pending_size += len(key) + len(value)
        if pending_size >= _BLOCK_SIZE:
            index.append((key, write_block(pending)))
            pending, pending_size = [], 0
    if pending:
        index.append((pending[-1][0], write_block(pending)))
    file.write((write_block([]) + write_block(index)).ljust(_FOOTER_SIZE - len(MAGIC), b"\0") + MAGIC)


def _unpacked(packed: memoryview) -> memoryview:
    import cramjam

    if read_varint(packed, 0)[0] > MOST_GROWTH * len(packed):
        raise ValueError("a compressed block claims to be larger than it can be")
    try:
        return memoryview(bytes(cramjam.snappy.decompress_raw(bytes(packed))))
    except cramjam.DecompressionError as error:
        raise ValueError(f"a block cannot be decompressed ({error})") from None


class Table:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._end = file, files.size_of(file) - _FOOTER_SIZE
        file.seek(max(self._end, 0))
        footer = file.read()
        if self._end < 0 or not footer.endswith(MAGIC):
            raise ValueError("it does not end as a checkpoint does")
        second = read_varint(footer, read_varint(footer, 0)[1])[1]
        if any(footer[read_varint(footer, read_varint(footer, second)[1])[1] : -len(MAGIC)]):
            raise ValueError("its footer has stray bytes")
        self._block(footer)  # it lists filters, which checkpoints do not use, but it has a checksum
        index = self._block(footer[second:])
        self._last_keys, self._handles = list(index), [bytes(handle) for handle in index.values()]
        if sum(read_varint(handle, read_varint(handle, 0)[1])[0] for handle in self._handles) > self._end:
            raise ValueError("its blocks add up to more than the file")
        self._recent: tuple[int, dict[bytes, memoryview]] = (-1, {})

    def _block(self, handle: bytes) -> dict[bytes, memoryview]:
        offset, position = read_varint(handle, 0)
        size = read_varint(handle, position)[0]
        if offset + size + 5 > self._end:
            raise ValueError("a block lies beyond the end of the file")
        self._file.seek(offset)
        stored, checksum = self._file.read(size + 1), self._file.read(4)
        if struct.pack("<I", masked(crc(stored))) != checksum:
            raise ValueError(f"the block at byte {offset} does not match its checksum")
        if stored[-1] > 1:
            raise ValueError("a block has an unknown kind of compression")
        data = _unpacked(memoryview(stored)[:-1]) if stored[-1] else memoryview(stored)[:-1]
        end = len(data) - 4 * (struct.unpack("<I", data[-4:])[0] + 1)
        entries, key, position, allowance = {}, b"", 0, MOST_GROWTH * len(data)
        while position < end:
            shared, position = read_varint(data, position)
            fresh, position = read_varint(data, position)
            length, position = read_varint(data, position)
            allowance -= shared
            if shared > len(key) or position + fresh + length > end or allowance < 0:
                raise ValueError("an entry does not fit its block")
            key = key[:shared] + data[position : position + fresh]
            position += fresh + length
            entries[key] = data[position - length : position]
        return entries

    def items(self) -> Iterator[tuple[bytes, memoryview]]:
        for handle in self._handles:
            yield from self._block(handle).items()

    def get(self, key: bytes) -> memoryview | None:
        place, recent = bisect.bisect_left(self._last_keys, key), self._recent
        if place == len(self._handles):
            return None
        if recent[0] != place:
            recent = place, self._block(self._handles[place])
            if sum(map(len, recent[1].values())) < 4 * _BLOCK_SIZE:
                self._recent = recent
        return recent[1].get(key)
