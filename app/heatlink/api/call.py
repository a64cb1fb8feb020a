"""A request as a route sees it: its caller, its dataset, its body, and its slow work."""

import asyncio
import codecs
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

from fastapi import Request
from pydantic_core import from_json
from starlette.types import Receive, Scope

from heatlink.api.access import Access, Caller, Role
from heatlink.api.allowances import Allowances
from heatlink.api.problems import DETAILS
from heatlink.datasets.live import LiveDataset
from heatlink.datasets.service import INLINE_BUDGET, Service, run_query
from heatlink.datasets.state import State
from heatlink.errors import Invalid, TooLarge
from heatlink.schemas.common import describe_errors
from heatlink.schemas.recommendations import Options
from heatlink.scoring.query import UNLIMITED
from heatlink.scoring.top import OverBudget

INLINE_BYTES = 16 << 10  # a larger body is parsed in a thread
MAX_JSON_BYTES, MAX_JSON_VALUES = 16 << 20, 2_000_000


class Call(Request):
    """A request, with what the gateway learned of it."""

    def __init__(self, scope: Scope, receive: Receive) -> None:
        super().__init__(scope, receive)
        self.service: Service = scope["state"]["service"]
        self.access: Access = scope["access"]
        self.allowances: Allowances = scope["allowances"]
        self.caller: Caller = scope["caller"]
        self._held = 0

    def has_hung_up(self) -> bool:
        """Any thread may ask."""
        return bool(self.scope["state"]["has_hung_up"]())

    async def dataset(self, name: str, *users: str | None) -> LiveDataset:
        """The dataset, if the caller may reach these users in it."""
        live = await self.service.find(name)
        self.caller.require(live, *users)
        return live

    async def state_of(self, name: str, min_version: int = 0) -> State:
        return await self.service.state(await self.dataset(name), min_version)

    async def compute[T](self, work: Callable[[], T]) -> T:
        """Run slow work in a thread, unless the caller has hung up by its turn.

        Tokens have threads of their own, and pay for the time.
        """
        is_token, loop = self.caller.role is Role.USER, asyncio.get_running_loop()

        def if_still_wanted() -> T:
            if self.has_hung_up():
                raise Invalid("The caller hung up before its turn.")
            if not is_token:
                return work()
            self.allowances.check_work(self.caller)
            began = time.thread_time()
            try:
                return work()
            finally:
                spent = time.thread_time() - began
                loop.call_soon_threadsafe(self.allowances.charge_work, self.caller, spent)

        lane = self.service.computing_for_tokens if is_token else self.service.computing
        return await lane.run(if_still_wanted)

    async def query[T](
        self, name: str, user: str | None, min_version: int, work: Callable[[State, int], T]
    ) -> T:
        """Run `work(state, budget)` here if it is cheap, and otherwise in a thread."""
        live = await self.dataset(name, user)
        await self.service.state(live, min_version)
        try:
            return self._inline(live, work)
        except OverBudget:
            return await self.compute(lambda: run_query(live, work, UNLIMITED))

    async def query_among_others[T](
        self, name: str, user: str, options: Options, work: Callable[..., list[T | None]]
    ) -> T:
        """`query`, in one call of `work(users, state, budget)` with any requests that differ only
        in their user. It gives None for a user who is over the budget."""
        live = await self.dataset(name, user)
        await self.service.state(live, options.min_version)

        def at_once(users: list[str]) -> Sequence[T | None]:
            try:
                return self._inline(live, partial(work, users))
            except OverBudget:
                return [None] * len(users)

        # A route keeps the options of each query string, so alike requests have the same object.
        alike = live, id(options), self.caller.role is Role.USER
        answer = await self.scope["coalescer"].join(alike, user, at_once)
        if answer is None:
            [answer] = await self.compute(lambda: run_query(live, partial(work, [user]), UNLIMITED))
        return cast(T, answer)

    def _inline[T](self, live: LiveDataset, work: Callable[[State, int], T]) -> T:
        if not self.service.registry.is_prepared:  # it might have to compile a kernel
            raise OverBudget
        return run_query(live, work, INLINE_BUDGET)

    async def read_json(self, field: Any) -> Any:
        """Read the body as the route's model, and hold room for it until `release_body`.

        FastAPI would check it on the event loop, whatever its size.
        """
        parts, size, is_whole = [], 0, False
        self._hold(self.scope["declared_length"])
        while not is_whole:
            message = await self.receive()
            if message["type"] != "http.request":
                raise Invalid("The caller hung up before the body was whole.")
            parts.append(message["body"])
            self._hold(size := size + len(message["body"]))
            is_whole = not message["more_body"]
        self._body = b"".join(parts)
        if size > INLINE_BYTES:
            self._json = await self.compute(lambda: self._parse(self._body, field))
        else:
            self._json = (
                self._parse(self._body, field) if size or field.field_info.is_required() else None
            )
        return self._json

    def _hold(self, size: int) -> None:
        if size > MAX_JSON_BYTES:
            raise TooLarge(DETAILS[413])
        if size > max(self._held, INLINE_BYTES):
            self.allowances.hold_body(self.caller, size, self._held)
            self._held = size

    def release_body(self) -> None:
        if self._held:
            self.allowances.hold_body(self.caller, 0, self._held)

    @staticmethod
    def _parse(body: bytes, field: Any) -> Any:
        # In memory each value takes some fifty bytes, however few it takes here.
        if len(body) > MAX_JSON_VALUES and sum(map(body.count, b",[{")) > MAX_JSON_VALUES:
            raise TooLarge(f"A body may hold {MAX_JSON_VALUES:,} values. Send less at a time.")
        try:
            values = from_json(body.removeprefix(codecs.BOM_UTF8), allow_inf_nan=False)
        except ValueError as error:
            raise Invalid(f"The body is not valid JSON: {error}.") from None
        checked, errors = field.validate(values, loc=("body",))
        if errors:
            raise Invalid(describe_errors(errors))
        return checked
