"""The formulas behind every algorithm.

With `a[l,α]` 1 where user l is linked to item α, k a node's degree, and w a source item's weight:

    warmth[l] = k_l^-user_exponent · Σ_β a[l,β] · w_β · k_β^-source_exponent
    heat[α]   = Σ_l a[l,α] · warmth[l]^sharpness
    score[α]  = heat[α] · k_α^-item_exponent · ((recent links + 0.1) / (k_α + 5))^trend

If P is this pass, less the trend, a second order makes it P(w) + second_order · P(P(w)). A source
that lies r places before the user's latest link has w = (1 + r)^-recency.

The bounded walks find the heat from only the `latest_items` sources, and from only the
latest users of each; `recency.py` says how many. `ordered.py` and `overlap.py` have their formulas.
"""

from typing import NamedTuple

RECENT_PRIOR, DEGREE_PRIOR = 0.1, 5.0
MIN_VISITS = 10
"""A bounded walk visits so many of a source's users, however far back the source lies."""
LOOK_BACK = 10
"""To find `latest_items` sources that others have too, it goes back so many times as far."""
WELL_KNOWN = 10
"""From an item with so many links, a single shared user is no evidence at all."""

# Where an item's heat comes from. BY_DEGREE and BY_RECENT are the same for everybody, and
# with OWN each source keeps its weight as its heat.
DIFFUSION, BY_DEGREE, BY_RECENT, ORDERED, OVERLAP, OWN = range(6)


class Formula(NamedTuple):
    item_exponent: float = 0.0
    user_exponent: float = 1.0
    source_exponent: float = 0.0
    sharpness: float = 1.0
    second_order: float = 0.0
    trend: float = 0.0
    kind: int = DIFFUSION
    recency: float = 0.0
    latest_items: int = 0
    latest_users: int = 0
    window: int = 0
    distance_exponent: float = 0.0
    backward: float = 1.0
    agreement: float = 0.0
    evidence: float = 0.0
    minutes: float = 0.0

    @property
    def walk(self) -> Formula:
        """The part that decides the heat. Formulas that share it can share one walk."""
        item_exponent = self.item_exponent if self.second_order else 0.0
        return self._replace(item_exponent=item_exponent, trend=0.0)

    @property
    def is_personal(self) -> bool:
        return self.kind not in (BY_DEGREE, BY_RECENT)
