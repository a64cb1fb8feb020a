"""Damaged files end in a result or a clear error, in a process with capped memory and time."""

import multiprocessing
import os
import random
import resource
import signal

import pytest

from heatlink.errors import Invalid, TooLarge
from heatlink.formats.matrices.layouts import read_matrix
from heatlink.formats.sql import session
from heatlink.formats.tables.items import read_items
from heatlink.formats.tables.links import read_links
from heatlink.formats.tables.opening import open_table
from heatlink.jobs.factorization import packed
from heatlink.schemas.factorizations import MatrixLayout
from heatlink.schemas.imports import ImportOptions
from tests.formats.test_matrices import NAMED, PLAIN
from tests.formats.test_tables import FORMS
from tests.support.rounds import rounds

ROUNDS = int(os.environ.get("HEATLINK_TEST_FUZZ_ROUNDS", rounds(120, 400)))
SPLINTERS = [
    b'"',
    b"\n",
    b",",
    b";",
    b"\t",
    b" ",
    b"\0",
    b"\xff",
    b"9" * 12,
    b"-",
    b"{",
    b"[",
    b"\\",
    b"'",
    "²".encode(),
]


def damaged(data, rng):
    data = bytearray(data.encode() if isinstance(data, str) else data)
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(data) + 1)
        cut = rng.choice([0, 0, 1, 1, 5, 5, 20, len(data)])
        data[at : at + cut] = rng.choice([b"", rng.randbytes(1), rng.choice(SPLINTERS), data[:20]])
    return bytes(data)


def read(kind, path):
    if kind == "matrix":
        packed(read_matrix(path, "matrix", MatrixLayout()))
        return
    options = ImportOptions(table=kind)
    with session(path.parent) as db:
        (read_links if kind == "links" else read_items)(open_table(db, path, options), options)


def fuzz(kind, path):
    resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
    rng, refused = random.Random(0), 0
    samples = [*PLAIN.values(), *NAMED.values()] if kind == "matrix" else list(FORMS.values())
    for _ in range(ROUNDS * (8 if kind == "matrix" else 1)):
        path.write_bytes(damaged(rng.choice(samples), rng))
        signal.alarm(30)
        try:
            read(kind, path)
        except Invalid, TooLarge:
            refused += 1
    assert refused


@pytest.mark.parametrize("kind", ["matrix", "links", "items"])
def test_damaged_files_give_only_clear_errors(kind, tmp_path):
    process = multiprocessing.get_context("spawn").Process(
        target=fuzz, args=(kind, tmp_path / "upload")
    )
    process.start()
    process.join()
    assert process.exitcode == 0, (tmp_path / "upload").read_bytes()[:2000]
