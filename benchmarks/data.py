"""The link sets that the benchmarks run on."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from scipy.sparse import csr_array

from harness.synthetic import generate, times_of

DATA = Path(os.environ.get("HEATLINK_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
WORK = Path(__file__).parents[1] / ".bench"
SYNTHETIC = {"2m": (13_800, 27_000, 2_000_000), "20m": (138_000, 27_000, 20_000_000)}
FILES = {
    "ml-100k": ("ml-100k/u.data", {"sep": "\t", "header": None, "usecols": [0, 1]}),
    "ml-1m": ("ml-1m/ratings.dat", {"sep": ":", "header": None, "usecols": [0, 2]}),
    "gowalla": ("gowalla/train.csv", {}),
}


@cache
def load(name):
    """A link set's users and items, numbered from 0."""
    if name in SYNTHETIC:
        return generate(*SYNTHETIC[name])
    path, options = FILES[name]
    frame = pd.read_csv(DATA / "links" / path, **options)
    return tuple(pd.factorize(frame[column])[0].astype(np.uint32) for column in frame)


def shape_of(users, items):
    return int(users.max()) + 1, int(items.max()) + 1


def matrix_of(users, items, dtype=np.float32):
    coordinates = users.astype(np.int32), items.astype(np.int32)
    return csr_array((np.ones(len(users), dtype), coordinates), shape=shape_of(users, items))


def csv_file(name):
    """The link set as a file like MovieLens's: by user, and with times. Kept between runs."""
    path = WORK / f"{name}.csv"
    if not path.exists():
        users, items = load(name)
        WORK.mkdir(exist_ok=True)
        frame = pl.DataFrame({"user": users, "item": items})
        if name in SYNTHETIC:
            frame = frame.with_columns(timestamp=times_of(users, items))
        elif name == "ml-1m":
            times = pd.read_csv(DATA / "links" / FILES[name][0], sep=":", header=None)[6]
            frame = frame.with_columns(timestamp=times.to_numpy())
        frame.write_csv(partial := path.with_suffix(".partial"))
        partial.rename(path)
    return path
