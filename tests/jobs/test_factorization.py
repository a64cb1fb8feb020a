import io
import json
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from harness.server import Server
from heatlink import ApiError, Client
from heatlink.datasets import demo
from heatlink.jobs.links_matrix import LinksMatrix

TABLE = pd.DataFrame(
    [[1, 1, 0], [1, 1, 0], [1, 0, 1]], index=["=cmd()", "{=1}", "c"], columns=["@x", "y", "z"]
)


def test_results_come_labelled_in_every_form_and_inert_in_spreadsheets(api):
    found = api.factorize(TABLE, rank=1, allow_false_positives=False)
    assert (found.error, found.row_labels, found.column_labels) == (
        2,
        list(TABLE.index),
        list(TABLE.columns),
    )
    assert api.result(found.job, "csv", "row_factors").split() == [
        b"row,factor",
        b"1",
        b"'=cmd(),1",
        b"{=1},1",
        b"c,0",
    ]
    assert api.result(found.job, "csv", "errors").split()[1:] == [
        b"c,'@x,false_negative",
        b"c,z,false_negative",
    ]
    sheets = pd.read_excel(
        io.BytesIO(api.result(found.job, "xlsx")), sheet_name=None, engine="openpyxl", index_col=0
    )
    assert sheets["row_factors"]["factor 1"].to_dict() == {"=cmd()": 1, "{=1}": 1, "c": 0}
    arrays = np.load(io.BytesIO(api.result(found.job, "npz")))
    assert (arrays["row_factors"] @ arrays["column_factors"]).tolist() == [
        [1, 1, 0],
        [1, 1, 0],
        [0, 0, 0],
    ]
    assert len(Image.open(io.BytesIO(api.result(found.job, "png"))).getcolors()) == 3
    assert list(sheets)[:2] == ["summary", "errors"]
    assert sheets["summary"].loc["factor 1"].tolist() == [
        "@x; y",
        "=cmd(); {=1}",
        2,
        2,
        4,
        1,
        0.6667,
        0.6667,
    ]
    assert (
        api.result(found.job, "csv").splitlines()[1].startswith(b"factor 1,'@x; y,'=cmd(); {=1},")
    )
    with pytest.raises(ApiError, match="Drop part"):
        api.result(found.job, "png", "errors")


def test_a_datasets_taste_groups_name_its_users_until_they_are_erased(api):
    with pytest.raises(ApiError, match="no links"):
        api.factorize(rank=2)
    api.add_links(
        [(f"{taste}{n}", f"{taste}-item{m}") for taste in "ab" for n in range(4) for m in range(3)]
    )
    found = api.factorize(rank=2)
    groups = sorted([found.row_labels[row] for row in factor.rows] for factor in found.factors)
    assert (found.error, groups) == (0, [[f"{taste}{n}" for n in range(4)] for taste in "ab"])
    api.delete_user("a1")
    assert b"a1" not in api.result(found.job) + api.result(found.job, "csv", "row_factors")


def test_links_outside_the_core_count_as_missed():
    keys, ends = [np.arange(3)] * 2, [np.array([0, 0, 2, 2, 1]), np.array([1, 2, 1, 2, 0])]
    matrix = LinksMatrix(keys, ends, [np.array([0, 2]), np.array([1, 2])])
    assert matrix.core.rows.ones.tolist() == [[3], [3]]
    outcome = SimpleNamespace(
        members=[np.array([[1, 1]], bool), np.array([[1, 0]], bool)],
        errors=np.array([[0, 1, 1], [1, 1, 1]]),
        facts={"false_negatives": 2},
    )
    matrix.widen(outcome)
    assert [side.tolist() for side in outcome.members] == [[[1, 0, 1]], [[0, 1, 0]]]
    assert outcome.errors.tolist() == [[0, 2, 1], [2, 2, 1], [1, 0, 1]]
    assert (outcome.facts["error"], outcome.facts["false_negatives"]) == (3, 3)


STAFF = b"ann mail wiki git\nbob mail wiki git ci\ncat mail wiki pay\ndan mail wiki\n"
ROLES = {"layout": "adjacency", "lossless": True}


def test_roles_keep_their_limits_and_a_new_hire_gets_nothing_extra(api):
    found = api.factorize(STAFF, **ROLES, fixed_factors=[["mail", "wiki"]], max_factors_per_row=2)
    summary = api.summary(found.job)
    assert (summary[0].columns, found.rank, found.error) == (["mail", "wiki"], 4, 0)
    assert found.row_factors.sum(axis=1).max() <= 2 and found.rebuild().sum() == 12
    by_label, by_index = found.assign([["mail", "wiki", "ci"], [0, 1, 3]])
    assert by_label == by_index
    assert (by_label.factors, by_label.missed, by_label.added) == ([0], ["ci"], [])
    with pytest.raises(ApiError, match="'vpn', which names no single column"):
        found.assign([["vpn"]])
    with pytest.raises(ApiError, match="The row 'bob' has 4 ones"):
        api.factorize(STAFF, **ROLES, max_factors_per_row=1, max_columns_per_factor=3)


def test_a_summary_and_predictions_equal_a_recount(api):
    rng = np.random.default_rng(0)
    cells = np.ma.masked_where(rng.random((70, 66)) < 0.1, rng.random((70, 66)) < 0.5)
    found, ones = api.factorize(cells, rank=4, generations=1), cells.filled(False)
    areas = found.row_factors.T[:, :, None] & found.column_factors[:, None, :]
    for each, area in zip(api.summary(found.job), areas, strict=True):
        alone = area & ones & (areas.sum(axis=0) == 1)
        assert (each.size, each.ones) == (area.sum(), (area & ones).sum())
        assert each.unique_share == alone.sum() / ones.sum()
    predicted = json.loads(api.result(found.job, "json", "predictions"))["predictions"]
    assert predicted == [[r, c, found.rebuild()[r, c]] for r, c in np.argwhere(cells.mask)]


@pytest.mark.parametrize(
    "options", [{"rank": 12}, {"rank": 8, "false_positive_weight": 0.4, "max_factors_per_row": 2}]
)
def test_assigning_a_matrixs_own_rows_is_never_worse_than_its_stored_factors(api, options):
    ones = np.random.default_rng(0).random((90, 40)) < 0.4
    found, price = (
        api.factorize(ones, generations=3, **options),
        options.get("false_positive_weight", 1),
    )
    for row, stored, new in zip(
        ones, found.rebuild(), found.assign(map(np.flatnonzero, ones)), strict=True
    ):
        given = found.column_factors[new.factors].any(axis=0)
        assert (new.missed, new.added) == (
            np.flatnonzero(row & ~given).tolist(),
            np.flatnonzero(given & ~row).tolist(),
        )
        assert len(new.factors) <= options.get("max_factors_per_row", 12)
        before = (row & ~stored).sum() + price * (stored & ~row).sum()
        assert len(new.missed) + price * len(new.added) <= before + 1e-9


def test_the_demos_default_taste_groups_are_its_shelves_by_title(sqlite_url):
    with Server(sqlite_url, "--demo", workers=1) as server:
        client = Client(server.url, dataset="demo")
        groups = client.summary(client.factorize(seed=0).job)
    shelves = {f"{book.title} (synthetic)": book.shelf for book in demo.catalogue()}
    counts = [Counter(map(shelves.get, group.columns)) for group in groups]
    pure = {shelf for c in counts for shelf, n in c.items() if n >= max(0.8 * c.total(), 15)}
    assert pure == set(demo.SHELVES) and len(groups) <= len(pure) + 2
