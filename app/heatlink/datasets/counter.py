"""Counting placements' lists and conversions in memory, and storing the counts now and then."""

import threading

from heatlink import times
from heatlink.arrays import Array
from heatlink.datasets.placements import Placements
from heatlink.datasets.receipts import Seat
from heatlink.datasets.state import State
from heatlink.store import tallies
from heatlink.store.database import Database
from heatlink.store.tallies import Counts

FLUSH_SECONDS = 2


class ListCounter:
    def __init__(self) -> None:
        self.counts = Counts()
        self._unstored: list[Counts] = []
        self._counting, self._storing = threading.Lock(), threading.Lock()

    def serve(self, placements: Placements, seat: Seat, items: Array) -> str:
        """Count a list, and return its `list_id`."""
        day = times.today()
        with self._counting:
            lists = self.counts.lists[placements.dataset, day, seat.run, seat.variant]
            lists[seat.person] = lists.get(seat.person, 0) + 1
        return placements.signer.list_id(seat, day, items)

    def convert(self, state: State, via: str, user: str, item: str) -> None:
        key, placements = state.items.names.keys.get(item), state.placements
        if key is not None and (
            found := placements.signer.conversion(via, user, key, times.today())
        ):
            (run, variant, person), day, number = found
            with self._counting:
                self.counts.conversions.add(
                    ((placements.dataset, day, run, variant), person, number)
                )

    def absorb(self, other: ListCounter) -> None:
        """Take over the lists of a request that has succeeded as a whole."""
        with self._counting:
            for group, lists in other.counts.lists.items():
                self.counts.lists[group].update(lists)

    def flush(self, db: Database) -> None:
        """Counts wait out an outage, for up to `tallies.MAX_DELAY`."""
        with self._storing:
            with self._counting:
                waiting, self.counts = [*self._unstored, self.counts], Counts()
            oldest = times.now() - tallies.MAX_DELAY
            self._unstored = [c for c in waiting if (c.lists or c.conversions) and c.began > oldest]
            while self._unstored:
                with db.writing() as conn:
                    tallies.add(db, conn, self._unstored[0])
                del self._unstored[0]
