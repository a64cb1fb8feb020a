import io
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from heatlink import ApiError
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
    with pytest.raises(ApiError, match="Set part"):
        api.result(found.job, "csv")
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
        summary={"false_negatives": 2},
    )
    matrix.widen(outcome)
    assert [side.tolist() for side in outcome.members] == [[[1, 0, 1]], [[0, 1, 0]]]
    assert outcome.errors.tolist() == [[0, 2, 1], [2, 2, 1], [1, 0, 1]]
    assert (outcome.summary["error"], outcome.summary["false_negatives"]) == (3, 3)
