"""A placement's rates and lifts, with intervals that take users, not lists, as independent."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from scipy.special import ndtri

ERROR_RATE = 0.05
USERS_FOR_TRUST = 2
"""The variance is estimated as if there were so many more users whose lists all go the same way,
since a few users who happen to agree prove little."""


class Sums(NamedTuple):
    """Over users, of their lists n and their conversions c."""

    users: float = 0
    n: float = 0
    c: float = 0
    nn: float = 0
    cc: float = 0
    nc: float = 0

    @property
    def rate(self) -> float:
        return self.c / self.n if self.n else 0.0

    def interval(self, error_rate: float) -> tuple[float, float]:
        """Wilson's, for as many independent lists as would give the variance seen between users."""
        if not self.n:
            return 0.0, 1.0
        ceiling = 1 if self.rate <= 1 else 2 * self.rate  # a list can lead to several links
        share, z = self.rate / ceiling, -float(ndtri(error_rate / 2))
        spread = self.cc - 2 * self.rate * self.nc + self.rate**2 * self.nn
        variance = spread * self.users / max(self.users - 1, 1) / (self.n * ceiling) ** 2
        trials = self.n**2 / self.nn  # if each user's lists all went the same way
        if variance > 0 and 0 < share < 1:
            trust = self.users / (self.users + USERS_FOR_TRUST)
            seen = min(share * (1 - share) / variance, self.n)
            trials = min(seen, 1 / (trust / seen + (1 - trust) / trials))
        middle, scale = share + z * z / (2 * trials), ceiling / (1 + z * z / trials)
        reach = z * math.sqrt(share * (1 - share) / trials + (z / (2 * trials)) ** 2)
        return min(max(middle - reach, 0) * scale, self.rate), max(
            (middle + reach) * scale, self.rate
        )


def figures(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> dict[str, Any]:
    """From rows of `store.tallies.sums`. The first of the variants' `names` is the control."""
    known, anonymous = [Sums()] * len(names), Sums()
    for variant, is_anonymous, _, *sums in rows:
        if is_anonymous:
            _, n, c, *_ = sums
            anonymous = Sums(n, n, c, n, c, c)  # each list stands for a user of its own
        else:
            known[variant] = Sums(*sums)
    counted = known if len(names) > 1 else [Sums(*map(sum, zip(known[0], anonymous, strict=True)))]
    variants = [
        {"name": name, "lists": sums.n, "users": named.users, "conversions": sums.c}
        | {"rate": sums.rate, "interval": sums.interval(ERROR_RATE)}
        | compared(sums, counted[0] if name != names[0] else Sums(), len(names) - 1)
        for name, sums, named in zip(names, counted, known, strict=True)
    ]
    return {"variants": variants, "anonymous": {"lists": anonymous.n, "conversions": anonymous.c}}


def compared(variant: Sums, control: Sums, comparisons: int) -> dict[str, Any]:
    """The ratio's interval is recovered from those of the two rates (Donner and Zou's MOVER-R)."""
    if not (variant.n and control.n):
        return {"lift": None, "lift_interval": None, "significant": False}
    a, (a_low, a_high) = variant.rate, variant.interval(ERROR_RATE / comparisons)
    b, (b_low, b_high) = control.rate, control.interval(ERROR_RATE / comparisons)
    margin = math.hypot(a - a_low, b_high - b) if a > b else math.hypot(a_high - a, b - b_low)
    outcome: dict[str, Any] = {
        "lift": None,
        "lift_interval": None,
        "significant": abs(a - b) > margin,
    }
    if b > 0:
        low, high = _least_ratio(a, a_low, b, b_high), _least_ratio(b, b_low, a, a_high)
        outcome |= {"lift": a / b - 1, "lift_interval": (low - 1, 1 / high - 1)}
    return outcome


def _least_ratio(a: float, a_low: float, b: float, b_high: float) -> float:
    """The r at which the lower limit of a − r·b is 0."""
    reach = a_low * (2 * a - a_low)
    root = math.sqrt(max((a * b) ** 2 - reach * b_high * (2 * b - b_high), 0))
    return reach / (a * b + root) if reach > 0 else 0.0
