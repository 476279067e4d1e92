"""What the `async` forms return."""

from __future__ import annotations

from collections.abc import Coroutine, Generator
from typing import Any

from ._region import Region


class Pending(Coroutine[Any, Any, Region]):
    """A coroutine that gives a Region. With `async with` in place of `await`, that is released."""

    def __init__(self, work: Coroutine[Any, Any, Region]) -> None:
        self._work = work

    def send(self, value: Any) -> Any:
        return self._work.send(value)

    def throw(self, *exception: Any) -> Any:
        return self._work.throw(*exception)

    def close(self) -> None:
        self._work.close()

    def __await__(self) -> Generator[Any, None, Region]:
        return self._work.__await__()

    async def __aenter__(self) -> Region:
        self._region = await self._work
        return self._region

    async def __aexit__(self, *exception: object) -> None:
        self._region.release()
