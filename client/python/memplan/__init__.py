"""Pack buffers with known lifetimes, and use them in shared memory.

>>> memplan.plan(size=[100, 80, 60], lower=[0, 1, 2], upper=[2, 3, 4]).peak
180

`connect` gives a connection to the service, which turns plans into regions.
"""

from __future__ import annotations

import importlib
from types import ModuleType

from ._connection import Connection, Status, connect
from ._content import shared_copy
from ._errors import (
    DeniedError,
    Error,
    ExistsError,
    InvalidError,
    MisplacedError,
    NoFitError,
    NoMemoryError,
    NotFoundError,
    StateLostError,
    TimeoutError,
    TooLargeError,
    UnavailableError,
    UndecidedError,
)
from ._pending import Pending
from ._plan import Buffer, Plan, Pool
from ._region import Region
from ._solve import plan, verify

__all__ = [
    "Buffer",
    "Connection",
    "DeniedError",
    "Error",
    "ExistsError",
    "InvalidError",
    "MisplacedError",
    "NoFitError",
    "NoMemoryError",
    "NotFoundError",
    "Pending",
    "Plan",
    "Pool",
    "Region",
    "StateLostError",
    "Status",
    "TimeoutError",
    "TooLargeError",
    "UnavailableError",
    "UndecidedError",
    "connect",
    "plan",
    "shared_copy",
    "verify",
]


def __getattr__(name: str) -> ModuleType:
    """Imports `memplan.torch` when it is first used, since PyTorch is optional and slow to load."""
    if name == "torch":
        return importlib.import_module(".torch", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
