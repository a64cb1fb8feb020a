"""Public link sets in order of time, and the links of them that a replay predicts."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.data import DATA

COLONS = {"sep": ":", "header": None, "usecols": [0, 2, 6]}
FILES = {
    "ml-100k": ("ml-100k/u.data", {"sep": "\t", "header": None, "usecols": [0, 1, 3]}),
    "ml-1m": ("ml-1m/ratings.dat", COLONS),
    "movietweetings": ("movietweetings/ratings.dat", COLONS),
    "amazon-beauty": ("amazon-beauty/links.csv.gz", {}),
}
PROBES, LIMIT = 4000, 10


class History(NamedTuple):
    """First sightings, oldest first, and shuffled within a second. Nodes are numbered in order."""

    users: np.ndarray
    items: np.ndarray
    seconds: np.ndarray

    def part(self, chosen):
        return History(*(column[chosen] for column in self))

    def before(self, link):
        """How many links are strictly earlier."""
        return self.seconds.searchsorted(self.seconds[link])

    @property
    def known(self):
        """How many links come before the last tenth."""
        return self.before(len(self.users) * 9 // 10)

    def probes(self):
        """A sample of the last tenth's links whose users have an earlier one."""
        _, firsts = np.unique(self.users, return_index=True)
        late = np.arange(self.known, len(self.users))
        late = late[self.seconds[firsts[self.users[late]]] < self.seconds[late]]
        return np.sort(np.random.default_rng(0).permutation(late)[:PROBES])


@cache
def load(name):
    if name == "online-retail":
        frame = pd.read_csv(DATA / "links/online-retail/all.csv.gz", parse_dates=["InvoiceDate"])
        frame = frame.loc[frame.Quantity > 0, ["CustomerID", "StockCode", "InvoiceDate"]].dropna()
        frame["InvoiceDate"] = frame.InvoiceDate.astype("datetime64[s]").astype(int)
    else:
        path, options = FILES[name]
        frame = pd.read_csv(DATA / "links" / path, **options)
    frame.columns = ["user", "item", "second"]
    frame = frame.groupby(["user", "item"]).second.min().reset_index()
    frame = frame.sample(frac=1, random_state=0).sort_values("second", kind="stable")
    return History(pd.factorize(frame.user)[0], pd.factorize(frame.item)[0], frame.second.values)


def gain(listed, item):
    """One list's NDCG."""
    return 1 / np.log2(listed.index(item) + 2) if item in listed else 0.0
