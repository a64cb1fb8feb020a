"""Answering alike requests with one call, since setting up a list costs more than making it."""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from typing import Any


class Coalescer:
    """Joins only what is ready in one turn of the event loop, so nobody waits for company."""

    def __init__(self) -> None:
        self._groups: dict[Hashable, dict[asyncio.Future[Any], Any]] = {}

    def join[Member, T](
        self, key: Hashable, member: Member, work: Callable[[list[Member]], Sequence[T]]
    ) -> asyncio.Future[T]:
        """The member's result. The first `work` that is given for a key serves all its members."""
        loop = asyncio.get_running_loop()
        if (group := self._groups.get(key)) is None:
            group = self._groups[key] = {}
            loop.call_soon(self._run, key, work)
        group[result := loop.create_future()] = member
        return result

    def _run(self, key: Hashable, work: Callable[[list[Any]], Sequence[Any]]) -> None:
        group = {f: member for f, member in self._groups.pop(key).items() if not f.cancelled()}
        try:
            results = work([*group.values()]) if group else ()
        except Exception as error:
            for future in group:
                future.set_exception(error)
        else:
            for future, result in zip(group, results, strict=True):
                future.set_result(result)
