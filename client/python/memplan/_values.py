"""Python's values as C takes them. ctypes would wrap a number or cut a string without a word."""

from __future__ import annotations

import math
import numbers
from typing import Any, TypeVar

from ._errors import InvalidError

LARGEST = 2**63 - 1
_T = TypeVar("_T")


def expect(value: object, kind: type[_T], wanted: str) -> _T:
    """C would take any pointer."""
    if not isinstance(value, kind):
        raise TypeError(f"expected {wanted}, not {value!r:.60}")
    return value


def plain(value: Any) -> Any:
    """An array's or a tensor's own conversion gives Python's lists and numbers."""
    return value.tolist() if hasattr(value, "tolist") else value


def is_missing(value: Any) -> bool:
    """A data frame turns None into NaN, or into its own NA."""
    is_nan = isinstance(value, float) and math.isnan(value)
    return value is None or is_nan or type(value).__name__ == "NAType"


def whole(value: Any, what: str) -> int:
    """Also takes 8.0, which is what a data frame's column may hold."""
    number = value if type(value) is int else plain(value)
    is_whole = type(number) is int or (
        isinstance(number, numbers.Real) and not isinstance(number, bool) and number % 1 == 0
    )
    if is_whole and 0 <= int(number) <= LARGEST:
        return int(number)
    raise InvalidError(f"{what} must be a whole number from 0 to 2**63 - 1, not {value!r:.60}")


def text(value: Any, what: str) -> bytes:
    if not isinstance(value, str) and isinstance(value, numbers.Integral):
        return b"%d" % whole(value, what)
    if not isinstance(value, str) or "\0" in value:
        raise InvalidError(f"{what} must be a string without NUL, not {value!r:.60}")
    # The daemon names a lone surrogate as bad UTF-8.
    return value.encode(errors="surrogatepass")


def milliseconds(seconds: float, what: str) -> int:
    # True would be one second, where the caller means for ever.
    if isinstance(seconds, bool) or not hasattr(seconds, "__float__") or not seconds >= 0:
        raise InvalidError(f"{what} must be 0 or more seconds, or math.inf, not {seconds!r:.60}")
    seconds = float(min(plain(seconds), LARGEST))
    return LARGEST if seconds * 1000 >= LARGEST else math.ceil(seconds * 1000)
