"""Python's values as C takes them. ctypes would wrap a number or cut a string without a word."""

from __future__ import annotations

import math
import numbers
from typing import Any

from ._errors import InvalidError

LARGEST = 2**63 - 1


def whole(value: Any, what: str) -> int:
    """Also takes 8.0, which is what a data frame's column may hold."""
    is_whole = type(value) is int or (
        isinstance(value, numbers.Real) and not isinstance(value, bool) and value % 1 == 0
    )
    if is_whole and 0 <= (number := int(value)) <= LARGEST:
        return number
    raise InvalidError(f"{what} must be a whole number from 0 to 2**63 - 1, not {value!r:.60}")


def text(value: Any, what: str) -> bytes:
    if isinstance(value, numbers.Integral):
        return b"%d" % whole(value, what)
    if not isinstance(value, str) or "\0" in value:
        raise InvalidError(f"{what} must be a string without NUL, not {value!r:.60}")
    # The daemon names a lone surrogate as bad UTF-8.
    return value.encode(errors="surrogatepass")


def milliseconds(seconds: float, what: str) -> int:
    if not seconds >= 0:
        raise InvalidError(f"{what} must be 0 or more seconds, not {seconds!r}")
    return LARGEST if seconds * 1000 >= LARGEST else math.ceil(seconds * 1000)
