import gzip
import io
import zipfile

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import xlsxwriter

from heatlink.errors import Invalid, TooLarge
from heatlink.formats.matrices.layouts import read_matrix
from heatlink.schemas.factorizations import MatrixLayout

CELLS = np.array([[1, 0, 1], [0, 1, 1], [1, 1, 0]])
LABELLED = [
    ["", "é", "b", "c"],
    *([name, *row] for name, row in zip("rst", CELLS.tolist(), strict=True)),
]


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


def workbook(sheets):
    def write(file):
        with xlsxwriter.Workbook(file) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for number, row in rows.items() if isinstance(rows, dict) else enumerate(rows):
                    sheet.write_row(number, 0, row)

    return saved(write)


@pytest.fixture
def read(tmp_path):
    def read(data, name="matrix", adds_no_ones=False, **layout):
        (tmp_path / "upload").write_bytes(data.encode() if isinstance(data, str) else data)
        matrix = read_matrix(tmp_path / "upload", name, MatrixLayout(**layout), adds_no_ones)
        cells = np.zeros(matrix.shape, int)
        cells[matrix.ones] = 1
        if matrix.unknown is not None:
            cells[matrix.unknown] = -1
        return cells.tolist(), matrix.row_labels, matrix.column_labels

    return read


PLAIN = {
    "csv": "1,0,1\n0,1,1\n1,1,0\n",
    "tsv": "1\t0\t1\r\n0\t1\t1\r\n1\t1\t0",
    "words": "TRUE;no;Yes\rfalse;true;yes\ryes;yes;No\r",
    "marks": "x,,X\n,x,x\nx,x,\n,,\n",
    "short marks": "x,,x\n,x,x\nx,x\n",
    "decimal commas": "1,0;0,0;1,0\n0,0;1,0;1,0\n1,0;1,0;0,0\n",
    "title and gaps": "Survey, spring\n\n1,0,1\n\n0,1,1\n1,1,0\n,,\n",
    "savetxt": saved(lambda file: np.savetxt(file, CELLS)),
    "json": "[[1, 0, true], [0, 1, 1], [1, 1, false]]",
    "npy": saved(lambda file: np.save(file, CELLS.astype(bool))),
    "npz": saved(lambda file: scipy.sparse.save_npz(file, scipy.sparse.csr_array(CELLS))),
    "dense npz": saved(lambda file: np.savez(file, a=CELLS)),
    "mtx": saved(lambda file: scipy.io.mmwrite(file, scipy.sparse.coo_array(CELLS))),
    "dense mtx": saved(lambda file: scipy.io.mmwrite(file, CELLS)),
    "xlsx": workbook({"Notes": [["Read me"]], "Data": CELLS.tolist()}),
}
NAMED = {
    "csv": ",é,b,c\nr,1,0,1\ns,0,1,1\nt,1,1,0\n",
    "utf-16": "name\té\tb\tc\nr\t1\t0\t1\ns\t0\t1\t1\nt\t1\t1\t0\n".encode("utf-16"),
    "windows": "Title;;;\r\n;;;\r\nname;é;b;c\r\nr;x;;x\r\ns;;x;x\r\nt;x;x;\r\n".encode("cp1252"),
    "r": '"é","b","c"\n"r",1,0,1\n"s",0,1,1\n"t",1,1,0\n',
    "cxt": "B\n\n3\n3\n\nr\ns\nt\né\nb\nc\nX.X\n.XX\nXX.\n",
    "records": (
        '[{"n":"r","é":1,"b":0,"c":1},{"n":"s","é":0,"b":1,"c":1},{"n":"t","é":1,"b":1,"c":0}]'
    ),
    "json": '{"rows":[[1,0,1],[0,1,1],[1,1,0]],"row_labels":["r","s","t"],"column_labels":["é","b","c"]}',  # noqa: E501
    "xlsx": workbook({"Data": LABELLED}),
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
@pytest.mark.parametrize(("files", "name"), [(0, n) for n in PLAIN] + [(1, n) for n in NAMED])
def test_every_form_gives_the_same_matrix(read, files, name, pack):
    data, labels = (PLAIN, NAMED)[files][name], ((None, None), (list("rst"), list("ébc")))[files]
    assert read(pack(data.encode() if isinstance(data, str) else data)) == (
        CELLS.tolist(),
        *labels,
    )


def test_pairs_and_transactions(read):
    wide = "item,note,user\ntea,hot,ann\n"
    assert read(wide, layout="pairs", ignore_columns="note") == ([[1]], ["ann"], ["tea"])
    assert read("user,item\nann,tea\nbob,jam\nann,jam\nann,jam\n") == (
        [[1, 1], [0, 1]],
        ["ann", "bob"],
        ["tea", "jam"],
    )
    assert read("10 2\n2 3 10\n3\n") == (
        [[1, 0, 1], [1, 1, 1], [0, 1, 0]],
        None,
        ["2", "3", "10"],
    )
    assert read("tea,jam\njam\n", layout="transactions") == (
        [[1, 1], [0, 1]],
        None,
        ["tea", "jam"],
    )


def test_the_numbering_that_pandas_writes_is_taken_for_labels(read):
    assert read(",0,1\n0,1,0\n1,0,1\n2,1,1\n") == (
        [[1, 0], [0, 1], [1, 1]],
        list("012"),
        list("01"),
    )


def test_a_blank_is_unknown_only_beside_spelled_zeros(read):
    assert read("1,,0\n?,NA,1\n")[0] == [[1, -1, 0], [-1, -1, 1]]
    assert read("1,,0\n?,NA,1\n", blank="zero")[0] == [[1, 0, 0], [-1, -1, 1]]
    assert read("x,,x\n,,\n?,x,\n")[0] == [[1, 0, 1], [0, 0, 0], [-1, 1, 0]]


@pytest.mark.parametrize(
    "data",
    [
        "1,,\n,1,\n0,,1\n",
        "1,NA,NA\nNA,1,\nNA,NA,1\n",
        "[[1,null,null],[null,1,null],[null,null,1]]",
        saved(lambda file: np.save(file, np.where(np.eye(3), 1, np.nan))),
    ],
    ids=["blanks", "NA", "null", "NaN"],
)
def test_gaps_that_outnumber_the_zeros_need_the_option(read, data):
    with pytest.raises(Invalid, match="Set blank"):
        read(data)
    assert read(data, blank="zero")[0] == np.eye(3).tolist()
    assert read(data, blank="unknown")[0][0] == [1, -1, -1]


def test_a_job_that_may_add_no_ones_asks_about_even_one_blank_beside_zeros(read):
    with pytest.raises(Invalid, match="Set blank"):
        read("1,,0\n0,0,1\n", adds_no_ones=True)
    assert read("1,,\n,?,1\n", adds_no_ones=True)[0] == [[1, 0, 0], [0, -1, 1]]


def test_options_settle_labels_and_further_columns(read):
    text = "age,who,a,b\n31,ann,1,0\n45,bob,0,1\n"
    assert read(text, label_column="who", ignore_columns="age") == (
        [[1, 0], [0, 1]],
        ["ann", "bob"],
        ["a", "b"],
    )


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("1,0,1\n\n0,2,1\n1,1,0\n", "Row 3, column 2 holds '2'"),
        ("1,maybe,1\n0,1,1\n1,1,0\n", "Row 1, column 2 holds 'maybe'"),
        ("1,0,1\n7,1,1\n1,1,0\n", "Row 2, column 1 holds '7'"),
        ("1,0,1\n0,1,1\n1,1\n", "Row 3 has 2 cells"),
        ("1 5\n2 7\n3 5\n", "layout to pairs or transactions"),
        ("a,1\nb,0\nc,1\n", "layout to pairs or matrix"),
        ("who,what\nann,tea\nbob,jam\n", "Set header"),
        (saved(lambda file: np.save(file, CELLS * 0.5)), "Row 1, column 1 holds '0.5'"),
        (saved(lambda file: np.save(file, np.array([[None]]))), "cannot be read"),
        (workbook({"A": CELLS.tolist(), "B": CELLS.tolist()}), "Set sheet"),
        (gzip.compress(b"1,0\n" * 999)[:-20], "damaged|cut short"),
        ("%%MatrixMarket matrix coordinate pattern general\n9 9 999999999\n1 1\n", "too short"),
        ("", "empty"),
    ],
    ids=range(13),
)
def test_a_bad_or_ambiguous_file_names_the_cause(read, data, cause):
    with pytest.raises(Invalid, match=cause):
        read(data)


def zeros(open_stream):
    def write(file):
        with open_stream(file) as stream:
            for _ in range(300):
                stream.write(bytes(1 << 20))

    return saved(write)


def zipped_zeros():
    file = io.BytesIO()
    with (
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("a.npy", "w") as out,
    ):
        for _ in range(300):
            out.write(bytes(1 << 20))
    return file.getvalue()


HUGE = {
    "mtx": lambda: "%%MatrixMarket matrix coordinate pattern general\n1000000 1000000 1\n1 1\n",
    "cxt": lambda: "B\n\n900000\n900000\n",
    "npy": lambda: saved(
        lambda file: np.lib.format.write_array_header_1_0(
            file, {"descr": "|b1", "fortran_order": False, "shape": (10**6, 10**6)}
        )
    ),
    "npz": lambda: saved(
        lambda file: scipy.sparse.save_npz(file, scipy.sparse.coo_array((10**9, 10**9)))
    ),
    "xlsx": lambda: workbook({"Data": {0: [1] * 999, 1_000_000: [1]}}),
    "gzip": lambda: zeros(lambda file: gzip.open(file, "wb", 1)),  # noqa: SIM115
    "zip": zipped_zeros,
}


@pytest.mark.parametrize("name", HUGE)
def test_a_small_file_that_stands_for_a_huge_matrix_is_refused(read, name):
    with pytest.raises(TooLarge, match="limit"):
        read(HUGE[name]())


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("zoo.csv", (101, 17)),
        ("votes.csv", (435, 16)),
        ("apj.mtx", (2044, 1164)),
        ("mushroom.fimi", (8124, 119)),
    ],
)
def test_public_matrices_need_no_options(read, data, name, shape):
    assert np.shape(read((data / "matrices" / name).read_bytes())[0]) == shape


def test_categories_thresholds_and_named_columns_of_pairs(read):
    survey = "id,diet,age,pets\n7,vegan,31,\"['cat','dog']\"\n9,any,17,[]\n4,,40,['cat']\n"
    assert read(survey, layout="categorical", threshold=18) == (
        [[0, 1, 1, 1, 1], [1, 0, 0, 0, 0], [-1, -1, 1, 1, 0]],
        ["7", "9", "4"],
        ["diet=any", "diet=vegan", "age>=18", "pets=cat", "pets=dog"],
    )
    assert read("userId,a,b\n7,5,2\n9,3,4\n", threshold=4) == (
        [[1, 0], [0, 1]],
        ["7", "9"],
        ["a", "b"],
    )
    long = "day,what,stars,who\n1,tea,5,ann\n2,jam,1,ann\n3,jam,4,bob\n"
    named = {"row_column": "who", "column_column": "what", "value_column": "stars"}
    assert read(long, threshold=4, **named) == ([[1, 0], [0, 1]], ["ann", "bob"], ["tea", "jam"])
    with pytest.raises(Invalid, match=r"holds '5'.*set threshold"):
        read(long, **named)


def test_single_letters_that_can_be_cells_may_still_be_names(read):
    assert read("x,y\n1,0\n0,1\n1,1\n", layout="matrix")[2] == ["x", "y"]
    assert read("total,sum\n1,0\n0,1\n1,1\n")[2] == ["total", "sum"]


@pytest.mark.parametrize(
    ("last", "rows"), [("Total,3", 3), ("Total,car", 4), ("Total,1\nTotal,2", 5)]
)
def test_a_surveys_last_row_goes_only_if_it_is_one_of_totals(read, last, rows):
    survey = f"damage,what\nlight,car\nlight,van\nheavy,car\n{last}\n"
    assert len(read(survey, layout="categorical")[0]) == rows


@pytest.mark.parametrize("name", ["Respondent", "user", "emp_id"])
def test_a_surveys_respondents_may_stand_in_any_column(read, name):
    survey = f"diet,{name}\nany,ann\nvegan,bob\nany,cy\n"
    assert read(survey, layout="categorical")[1:] == (
        ["ann", "bob", "cy"],
        ["diet=any", "diet=vegan"],
    )
