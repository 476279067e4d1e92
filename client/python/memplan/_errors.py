"""An exception for each of the protocol's error codes."""

from __future__ import annotations

import builtins


class Error(Exception):
    """`code` is the protocol's name for it, and `buffer` the index of the one at fault, or None."""

    code = ""
    buffer: int | None = None


class InvalidError(Error, ValueError):
    """The request makes no sense."""

    code = "invalid"


class TooLargeError(Error, ValueError):
    """The request is past a stated limit."""

    code = "too-large"


class NoFitError(Error):
    """Proved: no plan fits the capacity."""

    code = "no-fit"


class UndecidedError(Error):
    """No fit was found, but one may exist."""

    code = "undecided"


class NoMemoryError(Error, MemoryError):
    """The budget, the group's slots or the machine's memory are spent."""

    code = "no-memory"


class DeniedError(Error, PermissionError):
    """This user, or this evicted client, may not do that."""

    code = "denied"


class NotFoundError(Error, LookupError):
    """There is no such region, arena or buffer."""

    code = "not-found"


class ExistsError(Error):
    """The name is taken."""

    code = "exists"


class TimeoutError(Error, builtins.TimeoutError):
    """A wait ran out."""

    code = "timeout"


class StateLostError(Error):
    """The daemon no longer knows this client. Its arrays stay valid; connect anew."""

    code = "state-lost"


class MisplacedError(Error):
    """`verify` found the placement invalid."""

    code = "misplaced"


class UnavailableError(Error, ConnectionError):
    """The daemon cannot be reached or started."""

    code = "unavailable"


_BY_CODE = {kind.code: kind for kind in Error.__subclasses__()}


def make_error(code: str, message: str, buffer: int | None) -> Error:
    error = _BY_CODE.get(code, Error)(message)
    error.code = code
    error.buffer = buffer
    return error
