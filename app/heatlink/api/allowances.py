"""How much one caller may ask of a process: a token's rates, and the memory for bodies."""

import time
from collections import Counter, OrderedDict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from heatlink.api.access import Caller, Role
from heatlink.errors import Forbidden, Overloaded, TooLarge

MAX_METERED_USERS = 100_000
TOKEN_LINKS, TOKEN_LINKS_PER_SECOND = 100, 5
TOKEN_REQUESTS, TOKEN_REQUESTS_PER_SECOND = 200, 20
# So much slow work, or so much of an answer, counts as one more request.
SECONDS_PER_REQUEST, BYTES_PER_REQUEST = 0.005, 64 << 10
TOKEN_OPEN_REQUESTS = 16
TOKEN_BODY_BYTES = 256 << 10
MAX_HELD_BYTES = 64 << 20
_TOO_MANY_REQUESTS = (
    f"A user token may make {TOKEN_REQUESTS_PER_SECOND} requests a second, and fewer if they are "
    "slow or large."
)


class Buckets:
    """For each holder, credit that refills at a steady rate, up to a cap."""

    def __init__(self, cap: float, per_second: float) -> None:
        self._cap, self._per_second = cap, per_second
        self._credit: OrderedDict[Hashable, tuple[float, float]] = OrderedDict()

    def left(self, holder: Hashable) -> float:
        credit, then = self._credit.get(holder, (self._cap, 0.0))
        return min(credit + (time.monotonic() - then) * self._per_second, self._cap)

    def spend(self, holder: Hashable, amount: float) -> None:
        """The credit may fall below zero."""
        self._credit[holder] = self.left(holder) - amount, time.monotonic()
        self._credit.move_to_end(holder)
        if len(self._credit) > MAX_METERED_USERS:
            self._credit.popitem(last=False)


class Allowances:
    """What callers have asked of this process. Only tokens have their requests metered."""

    def __init__(self) -> None:
        self._links = Buckets(TOKEN_LINKS, TOKEN_LINKS_PER_SECOND)
        self._requests = Buckets(TOKEN_REQUESTS, TOKEN_REQUESTS_PER_SECOND)
        self._open = Counter[Hashable]()
        self._held = Counter[Role]()

    @contextmanager
    def request(self, caller: Caller) -> Iterator[None]:
        holder = caller.dataset, caller.user
        if self._open[holder] >= TOKEN_OPEN_REQUESTS:
            raise Overloaded(f"A user token may have {TOKEN_OPEN_REQUESTS} requests open at once.")
        if self._requests.left(holder) < 1:
            raise Overloaded(_TOO_MANY_REQUESTS)
        self._requests.spend(holder, 1)
        self._open[holder] += 1
        try:
            yield
        finally:
            self._open[holder] -= 1
            if not self._open[holder]:
                del self._open[holder]

    def check_work(self, caller: Caller) -> None:
        """Refuse a slow list that was admitted before earlier ones used up the credit."""
        if self._requests.left((caller.dataset, caller.user)) < 0:
            raise Overloaded(_TOO_MANY_REQUESTS)

    def charge_work(self, caller: Caller, seconds: float) -> None:
        self._requests.spend((caller.dataset, caller.user), seconds / SECONDS_PER_REQUEST)

    def charge_answer(self, caller: Caller, size: int) -> None:
        self._requests.spend((caller.dataset, caller.user), size // BYTES_PER_REQUEST)

    def charge_links(self, caller: Caller, links: int) -> None:
        if caller.role is not Role.USER:
            return
        if links > TOKEN_LINKS:
            raise Forbidden(f"A user token may write {TOKEN_LINKS} links at a time.")
        holder, cost = (caller.dataset, caller.user), max(links, 1)
        if self._links.left(holder) < cost:
            raise Overloaded(f"A user token may write {TOKEN_LINKS_PER_SECOND} links a second.")
        self._links.spend(holder, cost)

    def hold_body(self, caller: Caller, size: int, former_size: int) -> None:
        """Change the room that a request holds for its body. Each kind of caller has its own."""
        if caller.role is Role.USER and size > TOKEN_BODY_BYTES:
            raise TooLarge(f"A user token may send {TOKEN_BODY_BYTES >> 10} kB at a time.")
        if self._held[caller.role] + size - former_size > MAX_HELD_BYTES:
            raise Overloaded("Too many large requests are under way. Retry shortly.")
        self._held[caller.role] += size - former_size
