"""The reader classes, which turn a queue of file names into records."""

from __future__ import annotations

from typing import Any

from stillflow.base import dtypes
from stillflow.formats.records import TFRecordOptions
from stillflow.graph.building import raw
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor, TensorLike


class ReaderBase:
    """Gives a key and a value for each record, and takes the next file from a queue when one is used up."""

    def __init__(self, reader_ref: Tensor, supports_serialize: bool = False) -> None:
        self._reader_ref, self._supports_serialize = reader_ref, supports_serialize

    reader_ref = property(lambda self: self._reader_ref)
    supports_serialize = property(lambda self: self._supports_serialize)

    def _build(self, op_type: str, *inputs: Any, name: str | None) -> Any:
        suffix = "V2" if self._reader_ref.dtype is dtypes.resource else ""
        return getattr(raw, op_type + suffix)(self._reader_ref, *inputs, name=name)

    def _handle(self, queue: Any) -> Tensor:
        handle = queue if isinstance(queue, Tensor) else queue.queue_ref
        is_mixed = handle.dtype is dtypes.resource and self._reader_ref.dtype is not dtypes.resource
        return raw.FakeQueue(handle) if is_mixed else handle

    def read(self, queue: Any, name: str | None = None) -> Any:
        return self._build("ReaderRead", self._handle(queue), name=name)

    def read_up_to(self, queue: Any, num_records: TensorLike, name: str | None = None) -> Any:
        """At most `num_records` keys and values, and fewer at the end of a file."""
        return self._build("ReaderReadUpTo", self._handle(queue), num_records, name=name)

    def num_records_produced(self, name: str | None = None) -> Tensor:
        return self._build("ReaderNumRecordsProduced", name=name)

    def num_work_units_completed(self, name: str | None = None) -> Tensor:
        return self._build("ReaderNumWorkUnitsCompleted", name=name)

    def serialize_state(self, name: str | None = None) -> Tensor:
        return self._build("ReaderSerializeState", name=name)

    def restore_state(self, state: TensorLike, name: str | None = None) -> Operation:
        return self._build("ReaderRestoreState", state, name=name)

    def reset(self, name: str | None = None) -> Operation:
        return self._build("ReaderReset", name=name)


class WholeFileReader(ReaderBase):
    """A file's name and its contents."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(raw.WholeFileReaderV2(name=name), supports_serialize=True)


class IdentityReader(ReaderBase):
    """Each string from the queue, as both key and value."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(raw.IdentityReaderV2(name=name), supports_serialize=True)


class TextLineReader(ReaderBase):
    """Lines, without their ends."""

    def __init__(self, skip_header_lines: int | None = None, name: str | None = None) -> None:
        super().__init__(raw.TextLineReaderV2(skip_header_lines=skip_header_lines, name=name))


class TFRecordReader(ReaderBase):
    """The records of TFRecord files."""

    def __init__(self, name: str | None = None, options: Any = None) -> None:
        compression = TFRecordOptions.get_compression_type_string(options)
        super().__init__(raw.TFRecordReaderV2(compression_type=compression, name=name))


class FixedLengthRecordReader(ReaderBase):
    """Records of `record_bytes`, which start every `hop_bytes` between a header and a footer."""

    def __init__(
        self,
        record_bytes: int,
        header_bytes: int | None = None,
        footer_bytes: int | None = None,
        hop_bytes: int | None = None,
        name: str | None = None,
        encoding: str | None = None,
    ) -> None:
        layout = {"header_bytes": header_bytes, "footer_bytes": footer_bytes, "hop_bytes": hop_bytes}
        super().__init__(
            raw.FixedLengthRecordReaderV2(record_bytes=record_bytes, encoding=encoding, name=name, **layout)
        )
