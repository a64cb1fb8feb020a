"""From a job's dataset and split options to the trials that evaluation and tuning score on."""

from dataclasses import replace
from typing import Any

import numpy as np

from heatlink.arrays import Array
from heatlink.datasets.catalogue import Catalogue
from heatlink.datasets.placements import Placements
from heatlink.datasets.state import State, built
from heatlink.errors import Invalid
from heatlink.evaluation import splits
from heatlink.evaluation.costs import Costs
from heatlink.evaluation.replay import Replay
from heatlink.evaluation.splits import Split
from heatlink.evaluation.static import StaticTrial
from heatlink.evaluation.trial import Trial
from heatlink.graph.kinds import Kinds
from heatlink.graph.links import Links, paired
from heatlink.jobs.team import Team
from heatlink.schemas.evaluations import SplitOptions, TuningOptions
from heatlink.schemas.recommendations import Options, Shaping
from heatlink.schemas.scoring import Scoring
from heatlink.store.bulk import TIMES
from heatlink.store.contents import Contents
from heatlink.times import MAX_AHEAD, NO_TIME

# By default, users × links stays under this, so that a large dataset is sampled.
WORK, MIN_USERS, MAX_USERS = 5e10, 2000, 50_000
# A replay has no cached rows, so the same goes for its predictions × the cost of a whole walk.
REPLAY_WORK, MIN_PREDICTIONS = 2e10, 1000
MAX_PREDICTIONS, MAX_TUNING_PREDICTIONS = 4000, 10_000  # a search has finer differences to tell
MIN_TIMED_LINKS = 100
MAX_LINKS = 25_000_000  # of a larger dataset, only some users' links are read
_FIELDS = [*TIMES, "kinds", "weight"]
LINKS_PER_ITEM = 50  # that a walk visits in the time that ranking takes for an item


class Holdout:
    def __init__(self, team: Team, options: SplitOptions) -> None:
        self._attempt, self.options = team.attempt, options
        self.seed, job = team.attempt.seed(options.seed), team.attempt.job
        keys = [job.dataset, *([job.options["probe_key"]] if options.probe_dataset else [])]
        with team.reading(keys, _FIELDS, _stride_of) as [own, *other]:
            self.dataset = row = own.row
            self.links, self._blocks = _links(own)
            self.user_count, named, size = row.user_keys, own.items(), row.item_keys
            self._probe = None
            if other:
                self._probe, size = self._fixed_probe(own, other[0], named)
            self._catalogue = Catalogue.of(size, named, own.details())
        if not len(self.links):
            raise Invalid("The dataset has no links. Add or import some first.")
        self.kind = "fixed" if options.probe_dataset else options.split or self._default_kind()
        if self.is_timed:
            self._check_times()
        self._stride, degrees = _stride_of(row.link_count), np.bincount(self.links.items)
        self.costs = Costs.of(np.bincount(self.links.users), degrees, self._stride)
        self.facts: dict[str, Any] = {}
        self._catalogue.check(options)
        self._placements = Placements(row.key, row.settings)
        self._listing, self.default_scoring = self.resolved(Scoring())

    def _check_times(self) -> None:
        """A few links with times among many without would be the whole probe, and prove nothing."""
        timed, total = splits.timed_count(self.links, self.kind), len(self.links)
        if timed < min(MIN_TIMED_LINKS, total / 2):
            since = "" if self.kind == "time" else " since 1970"
            cause = f"Only {timed} of the {total:,} links have" if timed else "The links have no"
            raise Invalid(f"{cause} times{since} to split by. Set split to random.")

    def resolved(self, candidate: Scoring) -> tuple[Options, dict[str, Any]]:
        """The options and the scoring of a request for the candidate. Those of a placement are its
        control's, but for the `limit`."""
        shaping = self.options.model_dump(include={*Shaping.model_fields}, exclude_unset=True)
        request = Options.model_validate(shaping | candidate.given | {"limit": self.options.limit})
        if request.placement:
            return self._placements[request.placement].resolve(request, 0, for_basket=False)
        return request, request.resolved if request.given else self.dataset.settings["defaults"]

    @property
    def is_timed(self) -> bool:
        return self.kind not in ("random", "fixed")

    def _default_kind(self) -> str:
        options = self.options
        if options.predictions or options.probe_days:
            return "replay" if options.predictions else "time"
        can_replay = options.runs == 1 and splits.has_history(self.links, options.probe_fraction)
        return "replay" if can_replay else "random"

    def trial(self, run: int, most_users: int = MAX_USERS) -> tuple[Trial, Array]:
        """One run's split, and the users to score on it."""
        rng, options = np.random.default_rng([self.seed, run]), self.options
        train, probe = self._split(rng)
        parts, settings = [train, self._blocks], self.dataset.settings
        if self._probe is None:  # no held-out item is the user's own, so listing those only harms
            kinds = {name: kind | {"relist": False} for name, kind in settings["kinds"].items()}
            settings = settings | {"kinds": kinds}
        state = built(parts, sum(map(len, parts)), self.user_count, self._catalogue, settings)
        listing = self._listing
        del train, parts
        if is_replay := self.kind == "replay":
            trial: Trial = Replay(state, probe, listing, self._predictions(state), rng)
        else:
            trial = StaticTrial(state, probe, listing, self._attempt.settings.cache_mb << 20)
        if not len(trial.users):
            raise Invalid(
                f"This {self.kind} split leaves no user with links on both sides that the filters "
                "allow. Add more links, change the split, or hold out more by probe_fraction or "
                "probe_days."
            )
        usual = min(max(WORK / max(trial.train_links, 1), MIN_USERS), most_users)
        most = options.users or (None if is_replay else int(usual))
        users = np.sort(rng.permutation(trial.users)[:most])
        self.facts = {
            "split": self.kind,
            "runs": run + 1,
            "limit": options.limit,
            "seed": self.seed,
            "version": self.dataset.version,
            "train_links": trial.train_links,
            "probe_links": trial.probe_links,
            "users": len(users),
            "predictions": trial.lists_for(users) if is_replay else None,
            "sampled": trial.is_sample or self._stride > 1 or len(users) < len(trial.users),
            "new_users": trial.new_users,
        }
        return trial, users

    def _predictions(self, train: State) -> int:
        each = self.costs.whole_walk + LINKS_PER_ITEM * len(train.recent)
        most = (
            MAX_TUNING_PREDICTIONS if isinstance(self.options, TuningOptions) else MAX_PREDICTIONS
        )
        return self.options.predictions or int(min(max(REPLAY_WORK / each, MIN_PREDICTIONS), most))

    def _split(self, rng: np.random.Generator) -> Split:
        if self._probe is not None:
            return splits.fixed(
                self.links, self._probe, Kinds(self.dataset.settings["kinds"]).relisted
            )
        if self.kind == "last":
            return splits.last_of_each_user(self.links, rng)
        if self.is_timed:
            split = splits.for_replay if self.kind == "replay" else splits.by_time
            return split(self.links, self.options.probe_fraction, self.options.probe_days)
        return splits.at_random(self.links, self.options.probe_fraction, rng)

    def _fixed_probe(
        self, own: Contents, other: Contents, items: dict[int, str]
    ) -> tuple[Links, int]:
        """The other dataset's links under this one's keys, and the number of item keys.

        Ids that are new here get new keys, and such items are added to `items`.
        """
        user_keys, self.user_count = _adopt(other.users(), own.users(), own.row.user_keys)
        item_keys, item_count = _adopt(other.items(), items, own.row.item_keys)
        probe, _ = _links(other)
        pairs = paired(user_keys[probe.users], item_keys[probe.items])
        return replace(probe, pairs=pairs), item_count


def _stride_of(links: int) -> int:
    return max(-(-links // MAX_LINKS), 1)


def _links(contents: Contents) -> tuple[Links, Links]:
    """The links in order of key, so that a seed gives the same split on any database; and apart
    from them the blocks, which are never held out."""
    parts = contents.links(_FIELDS, _stride_of(contents.row.link_count))
    found = Links.joined([part.merged() for part in parts])
    found, blocks = found.conducting, found[found.are_blocks]
    horizon = contents.row.changed_at + MAX_AHEAD  # later times are mistakes, and would mislead
    first = np.where(found.first_at > horizon, NO_TIME, found.first_at)
    last = np.where(found.last_at > horizon, first, found.last_at)
    return replace(found, first_at=first, last_at=last), blocks


def _adopt(theirs: dict[int, str], ours: dict[int, str], size: int) -> tuple[Array, int]:
    """Add their ids to ours, from the key `size` on. Returns our key for each of theirs, and the
    new size."""
    known, keys = {id_: key for key, id_ in ours.items()}, np.zeros(max(theirs, default=0) + 1, int)
    for key, id_ in theirs.items():
        keys[key] = own = known.get(id_, size)
        ours[own], size = id_, size + (own == size)
    return keys, size
