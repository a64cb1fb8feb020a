"""From a job's dataset and split options to the trials that evaluation and tuning score on."""

from typing import Any

import numpy as np
from sqlalchemy import Connection

from heatlink.arrays import Array
from heatlink.datasets.catalogue import visible_keys
from heatlink.errors import Invalid
from heatlink.evaluation import splits
from heatlink.evaluation.splits import Links, Split
from heatlink.evaluation.trial import Trial
from heatlink.graph.pairs import ends_of
from heatlink.jobs.attempt import Attempt
from heatlink.schemas.evaluations import SplitOptions
from heatlink.store import datasets, ids, links, tables
from heatlink.store.datasets import DatasetRow
from heatlink.times import MAX_AHEAD, NO_TIME

# By default, users × links stays under this, so that a large dataset is sampled.
WORK, MIN_USERS, MAX_USERS = 5e10, 2000, 50_000


class Holdout:
    def __init__(self, attempt: Attempt, options: SplitOptions) -> None:
        self._attempt, self.options = attempt, options
        self.seed = attempt.seed(options.seed)
        with attempt.db.snapshot() as conn:
            self.dataset = row = datasets.get(conn, attempt.job.dataset)
            self.links = self._links(conn, row)
            keys = range(row.item_keys)
            self._listable, self.user_count = np.zeros(len(keys), bool), row.user_keys
            named = ids.read_ids(conn, tables.items, row.key, keys)
            self._listable[visible_keys(named, ids.read_details(conn, row.key, keys))] = True
            self._probe = self._fixed_probe(conn) if options.probe_dataset else None
        if not len(self.links.users):
            raise Invalid("The dataset has no links. Add or import some first.")
        self.kind = "fixed" if self._probe else options.split or self._default_kind()
        if self.kind == "time" and (self.links.first == NO_TIME).all():
            raise Invalid("The links have no times to split by. Set split to random.")
        self.facts: dict[str, Any] = {}

    def _default_kind(self) -> str:
        days, options = self.dataset.settings["recent_days"], self.options
        if options.probe_days:
            return "time"
        by_time = options.runs == 1 and splits.has_history(self.links, days, options.probe_fraction)
        return "time" if by_time else "random"

    def trial(self, run: int, most_users: int = MAX_USERS) -> tuple[Trial, Array]:
        """One run's split, and the users to score on it."""
        rng, options = np.random.default_rng([self.seed, run]), self.options
        days, cache = self.dataset.settings["recent_days"], self._attempt.settings.cache_mb << 20
        trial = Trial(self._split(rng), self._listable, self.user_count, days, cache)
        if not len(trial.users):
            raise Invalid(
                f"This {self.kind} split leaves no user with links on both sides. Add more links, "
                "or change split or probe_fraction."
            )
        most = options.users or int(min(max(WORK / trial.train_links, MIN_USERS), most_users))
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
            "sampled": len(users) < len(trial.users),
            "new_users": trial.new_users,
        }
        return trial, users

    def _split(self, rng: np.random.Generator) -> Split:
        if self._probe:
            return splits.fixed(self.links, self._probe)
        if self.kind == "time":
            return splits.by_time(self.links, self.options.probe_fraction, self.options.probe_days)
        return splits.at_random(self.links, self.options.probe_fraction, rng)

    def _links(self, conn: Connection, row: DatasetRow) -> Links:
        """In order of key, so that a seed gives the same split on any database."""
        parts = links.scan(self._attempt.db.dialect, conn, row, links.BOTH_TIMES)
        pairs, first, last = np.concatenate(
            [np.empty((0, 3), np.int64), *map(links.merge_repeats, parts)]
        ).T
        horizon = row.changed_at + MAX_AHEAD  # later times are mistakes, and would split wrongly
        first[first > horizon] = NO_TIME
        np.copyto(last, first, where=last > horizon)
        return Links(*ends_of(pairs), first, last)

    def _fixed_probe(self, conn: Connection) -> Links:
        """The other dataset's links under this one's keys. Ids that are new here get new keys."""
        other = datasets.get(conn, self._attempt.job.options["probe_key"])
        probe, maps, sizes = self._links(conn, other), [], []
        for table, counter in ((tables.users, "user_keys"), (tables.items, "item_keys")):
            size, theirs = getattr(self.dataset, counter), getattr(other, counter)
            named = ids.read_ids(conn, table, self.dataset.key, range(size))
            own, keys = {id_: key for key, id_ in named.items()}, np.zeros(theirs, np.uint32)
            for key, id_ in ids.read_ids(conn, table, other.key, range(theirs)).items():
                keys[key] = own.get(id_, size)
                size += id_ not in own
            maps.append(keys)
            sizes.append(size)
        self.user_count = sizes[0]
        self._listable = np.append(self._listable, np.ones(sizes[1] - len(self._listable), bool))
        return probe._replace(users=maps[0][probe.users], items=maps[1][probe.items])
