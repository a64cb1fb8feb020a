"""A dataset's kinds of event. A link has a bit for each kind that it has had."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from heatlink.errors import Invalid

BITS = 32
PLAIN, BLOCK = 1, 2
BUILT_IN = {"plain": PLAIN, "block": BLOCK}
"""An event that names no kind is plain."""


class Kinds:
    def __init__(self, declared: Mapping[str, Mapping[str, Any]]) -> None:
        """`declared` has each kind's `weight`, `relist` and `bit`."""
        self.masks = BUILT_IN | {name: 1 << kind["bit"] for name, kind in declared.items()}
        self.relisted = sum(self.masks[name] for name, kind in declared.items() if kind["relist"])
        self.weights = np.ones(BITS)
        """By bit."""
        for kind in declared.values():
            self.weights[kind["bit"]] = kind["weight"]
        ranks = {name: (-k["weight"], int(k["relist"]), name) for name, k in declared.items()}
        ranks |= {"block": (-np.inf, 0, ""), "plain": (-1, 2, "")}
        self._weightiest_first = sorted(ranks, key=ranks.__getitem__)
        self.wanted_again = (
            ~self.relisted if len(self.masks) > 2 + self.relisted.bit_count() else -1
        )
        """The kinds that make an item the user's own: all, if every declared one is `relist`."""

    def mask_of(self, name: str | None) -> int:
        if (mask := self.masks.get(name or "plain")) is None:
            declared = ", ".join(name for name in self.masks if name != "plain")
            raise Invalid(
                f"The kind '{str(name)[:64]}' is not declared; the dataset has {declared}. Declare "
                "it with a PATCH to the dataset: "
                f'{{"kinds": {{"{str(name)[:64]}": {{"weight": 1}}}}}}.'
            )
        return mask

    def names_in(self, mask: int) -> list[str]:
        """The weightiest first."""
        return [name for name in self._weightiest_first if mask & self.masks[name]]

    def kind_of(self, mask: int) -> str | None:
        name = self.names_in(mask)[0]
        return None if name == "plain" else name
