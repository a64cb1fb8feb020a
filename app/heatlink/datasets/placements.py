"""A dataset's placements. They are part of its settings, so every replica has the same.

A placement's counts belong to a *run*, which lasts until its variants change.
"""

from bisect import bisect_right
from collections.abc import Mapping
from functools import cached_property
from itertools import accumulate
from typing import Any

import orjson

from heatlink import times
from heatlink.datasets.receipts import ANONYMOUS, Seat, Signer
from heatlink.errors import Invalid, NotFound
from heatlink.schemas.placements import CONTROL, NewPlacement, SavedOptions
from heatlink.schemas.recommendations import Options
from heatlink.schemas.rules import Quota, Rules
from heatlink.schemas.scoring import layered
from heatlink.store.log import Edit

# Every write to a dataset reads its settings, so they must stay small.
MAX_PLACEMENTS, MAX_BYTES, MAX_KEPT_RUNS = 100, 256 << 10, 10
STARTS = {"default": "defaults", "similar": "similar_defaults"}
"""The setting from which each of the placements that always exist starts."""
ALWAYS_THERE: dict[str, Any] = {
    name: {"options": {}, "variants": {}, "runs": [{"run": run, "since": None, "names": [CONTROL]}]}
    for run, name in enumerate(STARTS)
}
_ADDED_TO = ("exclude", "pin")


class Placed(Options):
    """A request's options over saved ones. Their rules add up, and other values are replaced."""

    layers: list[Options]

    @cached_property
    def rules(self) -> Rules:
        rules = Rules()
        for layer in self.layers:
            rules &= layer.rules
        return rules

    @cached_property
    def quotas(self) -> list[Quota]:
        return [quota for layer in self.layers for quota in layer.quotas]


class Placement:
    def __init__(self, name: str, settings: Mapping[str, Any], signer: Signer) -> None:
        self.name, self._settings, self._signer = name, settings, signer
        self.saved: dict[str, Any] = settings["placements"].get(name) or ALWAYS_THERE[name]
        saved = self.saved
        self.run, self.variants = saved["runs"][-1]["run"], saved["runs"][-1]["names"]
        others = [saved["variants"][variant] for variant in self.variants[1:]]
        self._edges = [end * 2**64 for end in accumulate(other["share"] for other in others)]
        self._mixer = signer.person(f"\n{name}") | 1  # so that placements divide users differently
        own = SavedOptions.model_validate(saved["options"])
        self._layers: list[list[Options]] = [[own]]
        self._layers += [[own, SavedOptions.model_validate(other["options"])] for other in others]

    def seat_of(self, user: str | None) -> Seat:
        person = self._signer.person(user)
        place = bisect_right(self._edges, person * self._mixer & (1 << 64) - 1)
        variant = 0 if person == ANONYMOUS else (place + 1) % len(self.variants)
        return Seat(self.run, variant, person)

    def resolve(
        self, request: Options, variant: int, for_basket: bool
    ) -> tuple[Placed, dict[str, Any]]:
        """The options and the scoring of a request that names this placement."""
        owner, *found = request.kept.get((variant, for_basket), (None,))
        if owner is not self:
            saved = self._layers[variant]
            found = [_placed([*saved, request]), self._scoring(saved, request, for_basket)]
            request.kept[variant, for_basket] = self, *found
        return found[0], found[1]

    def check(self) -> None:
        """Refuse a parameter that would have no effect on any kind of list."""
        for *saved, last in self._layers:
            try:
                self._scoring(saved, last, for_basket=True)
            except Invalid:
                self._scoring(saved, last, for_basket=False)

    def _scoring(self, saved: list[Options], last: Options, for_basket: bool) -> dict[str, Any]:
        start = STARTS.get(self.name) or STARTS["similar" if for_basket else "default"]
        given = {name: value for layer in saved for name, value in layer.given.items()}
        try:
            return layered(self._settings[start], given, last.given)
        except ValueError as error:
            raise Invalid(f"In the placement '{self.name}', {error}.") from None


def _placed(layers: list[Options]) -> Placed:
    values = {name: getattr(layer, name) for layer in layers for name in layer.model_fields_set}
    for name in _ADDED_TO:
        values[name] = [id_ for layer in reversed(layers) for id_ in getattr(layer, name)]
    return Placed.model_construct(layers=layers, **values)


class Placements:
    def __init__(self, dataset: int, settings: Mapping[str, Any]) -> None:
        self.dataset, self._settings, self.signer = dataset, settings, Signer(settings["secret"])
        self.names = sorted({*ALWAYS_THERE, *settings["placements"]})
        self._made: dict[str, Placement] = {}

    def require(self, name: str) -> None:
        if name not in self.names:
            raise NotFound(
                f"There is no placement '{name}'. Save it with a PUT to the dataset's "
                f"/placements/{name}."
            )

    def __getitem__(self, name: str) -> Placement:
        if (placement := self._made.get(name)) is None:
            self.require(name)
            placement = self._made[name] = Placement(name, self._settings, self.signer)
        return placement


def _as_saved(wanted: NewPlacement) -> dict[str, Any]:
    given = wanted.model_dump(include={"options", "variants"}, exclude_unset=True)
    variants = {key: {"options": {}} | value for key, value in given.get("variants", {}).items()}
    return {"options": given.get("options", {}), "variants": variants}


def unsaved(name: str, wanted: NewPlacement, settings: Mapping[str, Any]) -> Placement:
    saved = _as_saved(wanted) | {"runs": [{"run": 0, "names": [CONTROL, *wanted.variants]}]}
    return Placement(name, {**settings, "placements": {name: saved}}, Signer(""))


def save(edit: Edit, name: str, wanted: NewPlacement) -> bool:
    """Returns whether the placement is new."""
    settings, former = dict(edit.settings), (ALWAYS_THERE | edit.settings["placements"]).get(name)
    given = _as_saved(wanted)
    runs = former["runs"] if former else []
    if not former or former["variants"] != given["variants"]:
        since, names = str(times.from_micros(times.now())), [CONTROL, *sorted(wanted.variants)]
        runs = [*runs, {"run": settings["runs"], "since": since, "names": names}][-MAX_KEPT_RUNS:]
        settings["runs"] += 1
    settings["placements"] = saved = settings["placements"] | {name: given | {"runs": runs}}
    if len(saved) > MAX_PLACEMENTS or len(orjson.dumps(saved)) > MAX_BYTES:
        raise Invalid(
            f"A dataset may have {MAX_PLACEMENTS} placements, of {MAX_BYTES >> 10} kB in all. "
            "Delete some, or replace long lists of ids with an attribute and where."
        )
    Placements(edit.dataset, settings)[name].check()
    edit.configure(settings)
    return former is None


def delete(edit: Edit, name: str) -> None:
    """One that always exists loses its options and variants."""
    if name in ALWAYS_THERE:
        save(edit, name, NewPlacement())
    else:
        Placements(edit.dataset, edit.settings).require(name)
        kept = {key: value for key, value in edit.settings["placements"].items() if key != name}
        edit.configure(edit.settings | {"placements": kept})
