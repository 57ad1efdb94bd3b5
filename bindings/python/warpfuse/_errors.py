import enum
import re


class ErrorCode(enum.StrEnum):
    """The kind of a failure. Each code equals its name in lower case."""

    # In the order of wf_error_code.
    ARGUMENT = enum.auto()
    DTYPE = enum.auto()
    SHAPE = enum.auto()
    DEVICE = enum.auto()
    SCHEDULE = enum.auto()
    UNAVAILABLE = enum.auto()
    OUT_OF_MEMORY = enum.auto()
    LIMIT = enum.auto()
    FAULT = enum.auto()
    INTERNAL = enum.auto()
    INDEX = enum.auto()
    FILE = enum.auto()
    UNPREPARED = enum.auto()
    CANCELLED = enum.auto()


class Error(Exception):
    """Any failure in warpfuse. Every object involved stays usable after it."""

    __module__ = "warpfuse"

    def __init__(self, message: str, code: ErrorCode = ErrorCode.ARGUMENT) -> None:
        super().__init__(message)
        self.code = code


class CallError(Error, TypeError):
    """A function was given arguments that it has no parameters for, or cannot work on."""


class Lacking(Error, AttributeError):
    """A name of another library's that is not here. `hasattr` can ask first."""


class SubscriptError(Error, IndexError):
    """A key of the wrong form or shape, whatever the values of its indices."""


class OutOfRangeError(Error, IndexError):
    """An index lies outside its axis. On a GPU, it may be one that an earlier call was given."""

    __module__ = "warpfuse"

    def __init__(self, message: str, code: ErrorCode = ErrorCode.INDEX) -> None:
        super().__init__(message, code)


# Where sizes alone put an index outside its axis, the library finds it among the shape errors.
_OUTSIDE_BY_SIZES = re.compile(r"\w+: (position \S+ is out of range|a slice of .* does not fit) ")


def from_library(number: int, message: str) -> Error:
    """The extension module raises what this returns."""
    code = list(ErrorCode)[number - 1]
    if code is ErrorCode.INDEX or (code is ErrorCode.SHAPE and _OUTSIDE_BY_SIZES.match(message)):
        return OutOfRangeError(message, code)
    return Error(message, code)


def type_name(value: object) -> str:
    kind = type(value)
    package = kind.__module__.partition(".")[0]
    return kind.__name__ if package == "builtins" else f"{package}.{kind.__name__}"
