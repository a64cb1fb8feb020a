"""Small files in the layouts of shops, databases and analysts' tools. `cases.json` says of each how
it must be read, or that it must be refused."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from heatlink import times
from heatlink.errors import Invalid
from heatlink.formats.matrices.layouts import read_matrix
from heatlink.formats.sql import session
from heatlink.formats.tables.items import read_items
from heatlink.formats.tables.links import read_links
from heatlink.formats.tables.opening import open_table
from heatlink.schemas.factorizations import MatrixLayout
from heatlink.schemas.imports import ImportOptions

FOLDER = Path(__file__).parents[1] / "fixtures" / "layouts"
CASES = json.loads((FOLDER / "cases.json").read_text())
ANSWERS = {
    "ur_events.csv": {"item_column": "3"},
    "lightgcn.txt": {"layout": "adjacency"},
    "pd_unnamed.csv": {"header": True},
    "netflix_titles.csv": {"title_column": "3"},
    "baskets.csv": {"layout": "transactions"},
    "rmplib_transactions.rmp": {"layout": "adjacency"},
    "lightgcn_matrix.txt": {"layout": "adjacency"},
    "ratings_triples.tsv": {"layout": "pairs"},
    "triples_space.txt": {"layout": "pairs"},
}
"""For the files that need an option."""


def links_in(path, options):
    with session(path.parent) as db:
        found, _ = read_links(open_table(db, path, options), options)
    moments = [times.from_micros(at) for at in found.last.tolist()]
    return [
        [found.user_ids[user], found.item_ids[item], at.isoformat() if at else ""]
        for user, item, at in zip(found.users, found.items, moments, strict=True)
    ]


def check(case, path, given):
    expected = case["expected"]
    if case["kind"] == "links":
        found = links_in(path, ImportOptions(**given))
        length = max(len(at) for *_, at in expected["links"]) or None
        assert [[user, item, at[:length]] for user, item, at in found] == expected["links"]
    elif case["kind"] == "items":
        options = ImportOptions(table="items", **given)
        with session(path.parent) as db:
            items, _ = read_items(open_table(db, path, options), options)
        assert list(items) == [row[0] for row in expected["items"]]
        for id_, *values in expected["items"]:
            for name, value in zip(("title", "categories", "hidden"), values, strict=False):
                assert (items[id_].get(name) or None) == (value or None)
    else:
        matrix = read_matrix(path, case["file"], MatrixLayout(**given))
        cells = np.zeros(matrix.shape, bool)
        cells[matrix.ones] = True
        found = matrix._asdict() | {"shape": list(matrix.shape), "ones": cells.sum()}
        found["unknown"] = 0 if matrix.unknown is None else matrix.unknown.sum()
        assert {name: found[name] for name in expected} == expected


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_a_file_is_read_as_its_writer_meant_or_names_an_option_that_works(case, tmp_path):
    path, given = shutil.copyfile(FOLDER / case["file"], tmp_path / "upload"), case["options"]
    if case["must"] == "refuse":
        with pytest.raises(Invalid):
            check(case, path, given)
        return
    if answer := ANSWERS.get(case["file"]):
        assert case["must"] == "read or ask"
        [(option, value)] = answer.items()
        with pytest.raises(Invalid, match=option) as question:
            check(case, path, given)
        assert option != "layout" or value in str(question.value)
    check(case, path, given | (answer or {}))
