"""The exceptions of `tf.errors`."""

from __future__ import annotations

from typing import Any, ClassVar

OK, CANCELLED, UNKNOWN, INVALID_ARGUMENT, DEADLINE_EXCEEDED, NOT_FOUND, ALREADY_EXISTS, PERMISSION_DENIED = range(8)
RESOURCE_EXHAUSTED, FAILED_PRECONDITION, ABORTED, OUT_OF_RANGE, UNIMPLEMENTED, INTERNAL, UNAVAILABLE = range(8, 15)
DATA_LOSS, UNAUTHENTICATED = 15, 16


class OpError(Exception):
    """A failure while running a graph or touching a file. `op` is the node that failed, if there is one."""

    def __init__(self, node_def: Any, op: Any, message: str, error_code: int) -> None:
        super().__init__(message)
        self._node_def, self._op, self._message, self._error_code = node_def, op, message, error_code

    @property
    def message(self) -> str:
        return self._message

    @property
    def op(self) -> Any:
        return self._op

    @property
    def error_code(self) -> int:
        return self._error_code

    @property
    def node_def(self) -> Any:
        return self._op.node_def if self._node_def is None and self._op is not None else self._node_def

    def __str__(self) -> str:
        return self._message

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._node_def, None, self._message, self._error_code)


class CodedError(OpError):
    """An OpError whose class fixes its code."""

    code: ClassVar[int]

    def __init__(self, node_def: Any, op: Any, message: str, error_code: int | None = None) -> None:
        super().__init__(node_def, op, message, self.code if error_code is None else error_code)

    @classmethod
    def of(cls, message: str) -> OpError:
        """The error with no node. If a kernel raises it, the runtime adds the node."""
        return cls(None, None, message)


class CancelledError(CodedError):
    """The session or queue was closed under a waiting op."""

    code = CANCELLED


class UnknownError(CodedError):
    """A failure that fits no other class, such as most exceptions from a `py_func`."""

    code = UNKNOWN


class InvalidArgumentError(CodedError):
    """An op was given a value or shape that breaks its rules."""

    code = INVALID_ARGUMENT


class DeadlineExceededError(CodedError):
    """A run outlasted its time-out."""

    code = DEADLINE_EXCEEDED


class NotFoundError(CodedError):
    """A file, a checkpoint key or a resource is missing."""

    code = NOT_FOUND


class AlreadyExistsError(CodedError):
    """A file or resource is in the way."""

    code = ALREADY_EXISTS


class PermissionDeniedError(CodedError):
    """The system refused access."""

    code = PERMISSION_DENIED


class ResourceExhaustedError(CodedError):
    """Memory or disk ran out."""

    code = RESOURCE_EXHAUSTED


class FailedPreconditionError(CodedError):
    """Something was used before it was ready, usually a variable before its initialiser."""

    code = FAILED_PRECONDITION


class AbortedError(CodedError):
    """Another task's action cut the run short."""

    code = ABORTED


class OutOfRangeError(CodedError):
    """An input has no more elements."""

    code = OUT_OF_RANGE


class UnimplementedError(CodedError):
    """The op does not support these arguments."""

    code = UNIMPLEMENTED


class InternalError(CodedError):
    """An invariant of the runtime was broken."""

    code = INTERNAL


class UnavailableError(CodedError):
    """Another task cannot be reached."""

    code = UNAVAILABLE


class DataLossError(CodedError):
    """A file is damaged or cut short."""

    code = DATA_LOSS


class UnauthenticatedError(CodedError):
    """The request had no valid credentials."""

    code = UNAUTHENTICATED


class InaccessibleTensorError(ValueError):
    """A tensor inside a cond or a loop was fetched."""


class OperatorNotAllowedInGraphError(TypeError):
    """Python needed the value of a tensor that has none yet."""


_BY_CODE = {cls.code: cls for cls in CodedError.__subclasses__()}


def exception_type_from_error_code(error_code: int) -> type[CodedError]:
    return _BY_CODE[error_code]


def error_code_from_exception_type(cls: type[OpError]) -> int:
    return getattr(cls, "code", UNKNOWN)
