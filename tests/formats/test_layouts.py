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


def upload(tmp_path, text):
    (path := tmp_path / "upload").write_text(text)
    return path


@pytest.mark.parametrize(
    ("text", "given", "expected"),
    [
        ("#\tuser\titem\n1\tann\ta\n2\tbob\tb\n", {}, "ann:a bob:b"),
        ("# user item\n1 ann a\n2 bob b\n", {}, "ann:a bob:b"),
        ("user,item\nann,{abc}\nbob,abc\n", {}, "ann:{abc} bob:abc"),
        ("user,item\nann,{a}\nbob,{b}\n", {}, "ann:a bob:b"),
        ("user,item,ts\n1,a,1709287200\nuser,item,ts\n2,b,1709287200\n", {}, "1:a 2:b"),
        ("USER ITEM\n---- ----\n1 10\n\nUSER ITEM\n---- ----\n3 11\n", {}, "1:10 3:11"),
        ("user,sku\nann,'0042\nbob,(not set)\n", {}, "ann:0042"),
        ("customer_id,sku\n5,a\n0,b\n0,c\n0,d\n", {}, "5:a"),
        ("customer_id,sku\n0,a\n1,b\n", {}, "0:a 1:b"),
        ("user_id,user_pseudo_id,item\n7,p,a\n,q,b\n,r,c\n", {}, "p:a q:b r:c"),
        ("# Shop\nEffective user ID,Item ID,N\n,,5,Grand total\np,a,5\n", {}, "p:a"),
        (",0,1\n0,10,20\n", {"header": True, "user_column": "2", "item_column": "3"}, "10:20"),
        ('user item\n"a" b' + " " * 50_000 + '\n"c" d\n', {}, "a:b c:d"),
        ('{"user":"a","item":"b"}' + "\n" * 200_000, {}, "a:b"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_what_stands_around_links_is_not_taken_for_one(text, given, expected, tmp_path):
    found = links_in(upload(tmp_path, text), ImportOptions(**given))
    assert " ".join(f"{user}:{item}" for user, item, _ in found) == expected


@pytest.mark.parametrize(
    ("text", "limit", "expected"),
    [
        ("user,item,rating\nann,a,-1\nann,b,9\nann,c,2\n", 4, [None, None, "block"]),
        ("user,item,rating\nann,a,0\nann,b,5\n", 1, ["block", None]),
        ("user,item,qty\nx,a,9\nx,a,-2\nx,b,2\nx,b,-2\n", 1, [None, None, "block"]),
    ],
)
def test_neither_a_missing_rating_nor_a_partial_return_blocks(text, limit, expected, tmp_path):
    options = ImportOptions(block_below=limit)
    with session(tmp_path) as db:
        _, report = read_links(open_table(db, upload(tmp_path, text), options), options)
    assert [link["kind"] for link in report.preview] == expected


@pytest.mark.parametrize(
    ("text", "given", "labels", "expected"),
    [
        ("user,books,music\nann,1,0\nbob,0,1\ncat,1,1\n", {}, "books music", "10 01 11"),
        ("#\ta\tb\n1\t1\t0\n2\t0\t1\n3\t1\t1\n", {}, "a b", "10 01 11"),
        ("# id,a,b\nx,1,0\ny2,0,1\n", {"header": True}, "a b", "10 01"),
        ('{"ann":["a","b"],"bob":["b"]}', {}, "a b", "11 01"),
        ('user,rights\nann,"{a,b}"\nbob,{b}\n', {}, "a b", "11 01"),
        ("user,right\nann,a\nann,b\nbob,NULL\ncat,\n", {"layout": "pairs"}, "a b", "11 00 00"),
        ("#TYPE X\nuser,Groups\nann,a;b\nbob,b\n", {"item_separator": ";"}, "a b", "11 01"),
        ("acid,salt\n0.7,0.1\n0.2,0.9\n", {"threshold": 0.5}, "acid salt", "10 01"),
        ("q1,q2\n1,5\n2,2\n3,5\n", {"threshold": 3}, "q1 q2", "01 00 11"),
        ("who,a,b\nJo,1,5\nAll,5,1\nMo,5,5\nTotal,11,11\n", {"threshold": 3}, "a b", "01 10 11"),
        ("T,F\n1,0\n0,1\n", {}, "T F", "10 01"),
    ],
)
def test_matrices_that_resemble_another_layout(text, given, labels, expected, tmp_path):
    matrix = read_matrix(upload(tmp_path, text), "upload", MatrixLayout(**given))
    cells = np.zeros(matrix.shape, int)
    cells[matrix.ones] = 1
    assert matrix.column_labels == labels.split()
    assert " ".join("".join(map(str, row)) for row in cells) == expected


@pytest.mark.parametrize(
    ("text", "option"),
    [
        ("user,item,v\nann,a,1\nann,b,0\nbob,a,2\nbob,b,1\n", "threshold"),
        ("user,Groups\nann,a;b\nbob,b;c\n", "item_separator"),
    ],
)
def test_doubtful_pairs_ask(text, option, tmp_path):
    with pytest.raises(Invalid, match=option):
        read_matrix(upload(tmp_path, text), "upload", MatrixLayout())


@pytest.mark.parametrize(
    "text",
    [
        "Survey,,\n\nid,diet,way\n7,café,car\n9,café,bike\n",
        ",Habits,\nid,diet,way\n7,café,car\n9,café,bike\n",
        "id,diet,way\n7,café,car\n9,cafe\u0301,bike\nTotal,2,2\n",
        "diet,way,id\ncafé,car,7\ncafé,bike,9\n",
    ],
)
def test_a_survey_is_read_alike_however_it_was_saved(text, tmp_path):
    matrix = read_matrix(upload(tmp_path, text), "upload", MatrixLayout(layout="categorical"))
    assert matrix.row_labels == ["7", "9"]
    assert matrix.column_labels == ["diet=café", "way=bike", "way=car"]
    assert matrix.ones.tolist() == [[True, False, True], [True, True, False]]


def test_a_surveys_header_may_leave_a_field_unnamed(tmp_path):
    path = upload(tmp_path, "id,,way\n7,tea,car\n9,tea,bike\n")
    matrix = read_matrix(path, "upload", MatrixLayout(layout="categorical"))
    assert matrix.row_labels == ["7", "9"]
