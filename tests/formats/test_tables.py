import gzip
import io
from datetime import datetime

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from heatlink import times
from heatlink.errors import Invalid
from heatlink.formats.sql import session
from heatlink.formats.tables.items import read_items
from heatlink.formats.tables.links import read_links
from heatlink.formats.tables.opening import open_table
from heatlink.schemas.imports import ImportOptions

USERS, ITEMS = ["17850", "13047", "17850"], ["007", "café", "85123A"]
MOMENTS = [datetime(2024, 2, 1, 8, 26), datetime(2024, 2, 13, 17, 5), datetime(2024, 3, 2)]
LINKS = [
    (user, item, times.to_micros(at)) for user, item, at in zip(USERS, ITEMS, MOMENTS, strict=True)
]
FRAME = pd.DataFrame({"StockCode": ITEMS, "InvoiceDate": MOMENTS, "CustomerID": map(int, USERS)})


def text(header="user,item,timestamp", row="{user},{item},{at}", end="\n"):
    rows = [
        row.format(user=u, item=i, at=at, epoch=micros // 10**6)
        for (u, i, micros), at in zip(LINKS, MOMENTS, strict=True)
    ]
    return end.join([header, *rows, ""] if header else rows)


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(data, **given):
        (tmp_path / "upload").write_bytes(data.encode() if isinstance(data, str) else data)
        options = ImportOptions(**given)
        with session(tmp_path) as db:
            table = open_table(db, tmp_path / "upload", options)
            if options.table == "items":
                return read_items(table, options)
            found, report = read_links(table, options)
        rows = zip(found.users.tolist(), found.items.tolist(), found.last.tolist(), strict=True)
        return [(found.user_ids[user], found.item_ids[item], at) for user, item, at in rows], report

    return read


FORMS = {
    "clean": text(),
    "gzip": gzip.compress(text().encode()),
    "bom": text(end="\r\n").encode("utf-8-sig"),
    "utf-16": text("userId\tmovieId\tDate", "{user}\t{item}\t{at}", "\r\n").encode("utf-16"),
    "windows-1252": (
        text("User-ID;ISBN;Order Date", '"{user}";"{item}";{at:%d.%m.%Y %H:%M}', "\r").encode(
            "cp1252"
        )
    ),
    "title rows": 'Orders, "2024\n'.replace('"', "") + "Printed today\n\n" + text(),
    "excel's sep line": (
        "sep=;\n" + text("customer_id;SKU;date", "{user};{item};{at:%m/%d/%y %I:%M %p}")
    ),
    "blank rows": text(end="\n\n,,\n  \n"),
    "spaces": text(" User ID , Item ID , Timestamp", " {user} , {item} , {at}"),
    "pandas floats": text(",user,item,ts", "0,{user}.0,{item},{epoch}.0"),
    "decimal commas": text("user;item;ts", "{user},0;{item};{epoch}000"),
    "forced text": text(row='{user},"=""{item}""",{at:%Y-%m-%dT%H:%M:%SZ}'),
    "month names": text(row='{user},{item},"{at:%b %d, %Y %H:%M}"'),
    "trailing delimiter": text("user,item,timestamp,", "{user},{item},{at},"),
    "movielens": text(None, "{user}::{item}::5::{epoch}"),
    "pipes": text(None, "{user}|{item}|{at}"),
    "spaced": text(None, "{user}  {item} 5 {epoch}"),
    "json lines": text(None, '{{"user_id": {user}, "sku": "{item}", "timestamp": "{at}"}}'),
    "parquet": saved(
        pl.DataFrame(FRAME.astype({"CustomerID": float}).to_dict("list")).write_parquet
    ),
    "xlsx": saved(lambda file: FRAME.to_excel(file, index=False, startrow=2)),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_gives_the_links_of_the_clean_one(read, form):
    links, report = read(FORMS[form])
    assert (links, report.rows_read, report.skipped) == (LINKS, 3, {})


def test_repairs_and_damaged_ids_are_reported_and_raw_ids_makes_none(read):
    data = "user;item\n17850.0;9,78207E+12\n13047.0;0439\n"
    links, report = read(data)
    assert links == [("17850", "9,78207E+12", times.NO_TIME), ("13047", "0439", times.NO_TIME)]
    assert ["'17850.0' to '17850'" in report.warnings[0], "past repair" in report.warnings[1]] == [
        True,
        True,
    ]
    assert read(data, raw_ids=True)[0][0][0] == "17850.0"
    assert read("user,item\na,1.0\na,1.5\n")[0][0][1] == "1.0"


def test_skipped_rows_are_counted_by_reason_with_their_numbers(read):
    data = "user;item;rating\na;x;4,5\n\n;x;5\nNULL;y;5\nb;;5\nb;y;3,5\nb;z;\nc;z;4\n"
    links, report = read(data, min_rating=4)
    assert [link[:2] for link in links] == [("a", "x"), ("c", "z")]
    assert report.examples == {
        "no_user": [4, 5],
        "no_item": [6],
        "no_rating": [8],
        "below_min_rating": [7],
    }
    assert (report.rows_read, sum(report.skipped.values())) == (7, 5)


def test_options_settle_what_is_unclear(read):
    assert read("wer,was\n1,2\n3,4\n", user_column="was", item_column="1")[0][0][:2] == (
        "2",
        "1",
    )
    assert len(read("wer,was\n1,2\n3,4\n", user_column="1", item_column="2")[0]) == 2
    assert len(read("ann,tea\nbob,jam\n", header=False)[0]) == 2
    [(_, _, at)] = read("user,item,date\na,x,01/02/2024\n", timestamp_format="%d/%m/%Y")[0]
    assert at == times.to_micros(datetime(2024, 2, 1))
    [(_, _, at)] = read("user,item,date\na,x,2024-02-01 02:00:00 +0200\n")[0]
    assert at == times.to_micros(datetime(2024, 2, 1))


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        ("wer,was\n1,2\n3,4\n", {}, "'wer', 'was'.*user_column"),
        ("who,what\nann,tea\nbob,jam\n", {}, "header or data. Set header"),
        ("user,product_id,sku\na,1,2\n", {}, "'product_id', 'sku'.*item_column"),
        ("1,2024-01-05,7\n2,2024-01-06,8\n", {}, "item column is full of dates"),
        ("0 1 2 5\n1 7 9\n2 4 5 6 8\n", {}, "values than the"),
        ("user,item\na,x\nb,y\nc,z,9\n", {}, "Line 4 has more values"),
        ('user,item\na,"x\nb,y\n', {}, "quote"),
        ("user,item,date\na,x,01/02/2024\n", {}, "Row 2, column 'date'.*timestamp_format"),
        ("user,item,date\na,x,13/02/2024\nb,x,02/13/2024\n", {}, "not a time"),
        ("user,item,date\na,x,2024-01-01\nb,x,soon\n", {}, "Row 3, column 'date' holds 'soon'"),
        (
            "user,item,rating\na,x,good\n",
            {"min_rating": 1},
            "Row 2, column 'rating' holds 'good'",
        ),
        ("user,item,rating\na,x,1\n", {"min_rating": 3}, "no link: all 1 rows were skipped"),
        ("user,item\n", {}, "no link"),
        ("user,item\na,x\nb," + "y" * 300, {}, "Row 3.*256"),
        ("user,item\na,x\n", {"user_column": "buyer"}, "'user', 'item'"),
        ('{"user": 1, "item": 2}\n{"user": \n', {}, "cannot be read"),
        (b"\x89PNG\r\n\x1a\n\0\0", {}, "binary"),
    ],
    ids=range(17),
)
def test_an_unclear_or_bad_file_fails_with_the_cause_and_the_mend(read, data, options, cause):
    with pytest.raises(Invalid, match=cause):
        read(data, **options)


def test_an_items_commonest_title_wins(read):
    data = (
        "StockCode,Description,Price,CustomerID\n1,damaged,2.5,7\n1,Mug"
        " ,2.5,7\n1,Mug,3,8\n1,,,8\n2,,1,9\n"
    )
    assert read(data, table="items")[0] == {"1": {"title": "Mug"}, "2": {"title": None}}
    assert read(data, table="items", attribute_columns="price")[0]["1"]["attributes"] == {
        "Price": 2.5
    }


def test_movielens_items_have_titles_and_genres_by_position(read):
    items, _ = read('1::"Cats", Live (1998)::Drama|Musical\n2::Up (2009)::\n', table="items")
    assert items["1"] == {"title": '"Cats", Live (1998)', "categories": ["Drama", "Musical"]}


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("ml-100k/u.data", (943, 1682, 100_000)),
        ("ml-1m/ratings.dat", (6040, 3706, 1_000_209)),
        ("ml-latest-small/ratings.csv", (610, 9724, 100_836)),
        ("gowalla/train.csv", (29_858, 40_981, 810_128)),
        ("online-retail/all.csv.gz", (4372, 3684, 267_615)),
        ("book-crossing/no-header.csv", (4287, 29_248, 39_268)),
        ("book-crossing/with-header.csv", (9424, 63_773, 99_978)),
        ("movietweetings/ratings.dat", (16_554, 10_506, 100_000)),
    ],
)
def test_public_link_files_need_no_options(read, data, name, counts):
    users, items, _ = zip(*read((data / "links" / name).read_bytes())[0], strict=True)
    assert (
        len(set(users)),
        len(set(items)),
        len(set(zip(users, items, strict=True))),
    ) == counts


@pytest.mark.parametrize(
    ("name", "count", "id_", "title"),
    [
        ("ml-100k/u.item", 1682, "543", "Misérables, Les (1995)"),
        ("ml-1m/movies.dat", 3883, "1", "Toy Story (1995)"),
        ("ml-latest-small/movies.csv", 9742, "1", "Toy Story (1995)"),
        ("movietweetings/movies.dat", 10_506, "0004936", "The Bank (1915)"),
    ],
)
def test_public_item_files_need_no_options(read, data, name, count, id_, title):
    items, _ = read((data / "links" / name).read_bytes(), table="items")
    assert (len(items), items[id_]["title"]) == (count, title)


def test_a_stray_byte_is_named_and_never_garbles_the_other_lines(read):
    data = text().encode() + b"7,th\xe9,\n"
    with pytest.raises(Invalid, match=r"line 5 is not.*set encoding"):
        read(data)
    links, report = read(data, encoding="utf-8")
    assert (links[:3], "1 characters are not valid" in report.warnings[0]) == (LINKS, True)
    assert read("user,item\na,чай\n".encode("cp1251"), encoding="cp1251")[0][0][1] == "чай"


@pytest.mark.parametrize("name", ["klingon", "hex", "idna"])
def test_an_unknown_encoding_is_refused(name):
    with pytest.raises(ValueError, match="no known encoding"):
        ImportOptions(encoding=name)


@pytest.mark.parametrize("delimiter", "\t|")
def test_a_quote_that_opens_a_title_swallows_no_rows_and_real_quoting_still_holds(read, delimiter):
    def titles(data):
        items, _ = read(data.replace(",", delimiter), table="items")
        return [fields["title"] for fields in items.values()]

    assert titles('id,title\n1,"Big\n2,Mug\n3,Plate 12"\n') == ['"Big', "Mug", 'Plate 12"']
    assert titles('id,title\n1,"Two\nlines"\n2,"12"" plate"\n') == ["Two\nlines", '12" plate']


@pytest.mark.parametrize("last", ["Umsatz 2024", "Sales_2024", "2024", "FY2024"])
@pytest.mark.parametrize(
    "rows",
    [
        "17;4711;12,5\n18;4712;3\n",
        "anna;Tee;12,5\nbob;Brot;3\n",
        "anna;Tee;5 EUR\nbob;Brot;3 EUR\n",
    ],
)
def test_a_header_with_a_year_in_it_is_never_a_link(read, last, rows):
    data = f"Kunde;Artikel;{last}\n{rows}"
    with pytest.raises(Invalid, match=r"Set (user_column|header)"):
        read(data)
    assert len(read(data, user_column="Kunde", item_column="Artikel")[0]) == 2


@pytest.mark.parametrize(
    ("written", "options", "utc"),
    [
        ("2019", {}, "2019-01-01"),
        ("2019.0", {}, "2019-01-01"),
        ("201903", {}, "2019-03-01"),
        ("2019-03", {}, "2019-03-01"),
        ("2024-07-01 12:00 PST", {"timezone": "Asia/Manila"}, "2024-07-01 04:00"),
        (
            "5 10:00 CST 2024",
            {"timestamp_format": "%m %H:%M %Z %Y", "timezone": "Asia/Shanghai"},
            "2024-05-01 02:00",
        ),
        ("201903041230", {}, "2019-03-04 12:30"),
        ("2024-07-01 12:00:00 BST", {}, "2024-07-01 11:00"),
        ("2024-07-01 12:00:00 PST", {}, "2024-07-01 20:00"),
        ("13/07/2024 12:00 CEST", {}, "2024-07-13 10:00"),
        ("07/13/2024 1:00 PM EDT", {}, "2024-07-13 17:00"),
        ("13/07/2024 12:00 UTC", {"timezone": "Asia/Kolkata"}, "2024-07-13 12:00"),
        ("2024-07-01 12:00:00 IST", {"timezone": "Asia/Kolkata"}, "2024-07-01 06:30"),
        ("2024-07-01 12:00", {"timezone": "Europe/London"}, "2024-07-01 11:00"),
        ("45474.5", {"timezone": "Europe/London"}, "2024-07-01 11:00"),
        ("2024-07-01 12:00:00 Europe/London", {}, "2024-07-01 11:00"),
        ("Jul 1 12:00 BST 2024", {"timestamp_format": "%b %d %H:%M %Z %Y"}, "2024-07-01 11:00"),
    ],
)
def test_a_time_is_read_as_its_writer_meant_it(read, written, options, utc):
    [(_, _, at)], _ = read(f"user,item,date\na,x,{written}\n", **options)
    assert at == times.to_micros(datetime.fromisoformat(utc))


@pytest.mark.parametrize(
    ("values", "options", "cause"),
    [
        (["5"], {}, "'5'.*1980"),
        (["190304"], {}, "'190304'"),
        (["1706702400", "1706702401", "2019"], {}, "'2019'"),
        (["2024-07-01 12:00:00 CST"], {}, "CST names no single time zone. Set timezone"),
        (["2024-07-01"], {"timezone": "BST"}, "Europe/London"),
    ],
)
def test_a_time_that_cannot_be_known_is_never_guessed(read, values, options, cause):
    with pytest.raises(Invalid, match=cause):
        read("user,item,date\n" + "".join(f"a,x,{value}\n" for value in values), **options)


def test_unix_times_of_the_1990s_are_found_with_no_header_and_future_ones_are_skipped(read):
    assert read("196\t242\t3\t881250949\n")[0] == [("196", "242", 881250949 * times.SECOND)]
    assert read("196\t242\t450012345\n")[0] == [("196", "242", times.NO_TIME)]
    links, report = read("user,item,date\na,x,2024-01-01\na,y,9999-12-31\na,z,0\n")
    assert (len(links), report.skipped, report.examples) == (
        2,
        {"future_time": 1},
        {"future_time": [3]},
    )


@pytest.mark.parametrize("lead", [0, 2000])
def test_a_long_value_in_an_unused_column_is_passed_over_up_to_a_stated_limit(read, lead):
    start = "user,item,notes\n" + "a,x,\n" * lead
    assert len(read(f'{start}b,y,"{"word, " * 200_000}"\n\n,z,\n')[0]) == lead + 1
    with pytest.raises(Invalid, match=f"{lead + 2} is longer than the limit of 2 MB"):
        read(f"{start}b,y,{'x' * 2_100_000}\nc,z,\n")


def test_a_date_that_makes_the_workbook_reader_panic_is_a_clear_error(read):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        book.add_worksheet().write(0, 0, -1e15, book.add_format({"num_format": "yyyy-mm-dd"}))
    with pytest.raises(Invalid, match="date or time that is out of range"):
        read(file.getvalue())


def test_a_quote_is_judged_by_whole_rows_in_any_column(read):
    def count(data):
        return len(read(data.replace(",", "\t"), table="items")[0])

    assert count('id,title,category\na,Tea,food\nb,"Red mug\nlarge",home\nc,Jam,food\n') == 3
    assert count('id,title\na,"Big mug\n\nb,Tea\nc,Plate 12"\nd,Jam\n') == 4
    with pytest.raises(Invalid, match="Line 3 has fewer values"):
        count('id,title,category\na,"Big mug,home\nb,Tea\nc,12 inch",home\nd,Jam,food\n')


@pytest.mark.parametrize(
    "cell",
    [
        "[7, 8]",
        "['7', '8']",
        "['7' '8']",
        "[7 8]",
        "{7,8}",
        'c(""7"", ""8"")',
        '[{""sku"": 7}, {""sku"": 8}]',
    ],
)
def test_a_list_in_a_cell_gives_a_link_for_each_member(read, cell):
    assert [link[:2] for link in read(f'user,item\na,"{cell}"\n')[0]] == [("a", "7"), ("a", "8")]


def test_text_that_only_resembles_a_list_or_a_total_stays_an_id(read):
    ids = ["[deleted]", "{3F2504E0-4F89-11D3-9A0C-0305E82C3301}", "Total"]
    links, _ = read("user,item\n" + "".join(f"a,{id_}\n" for id_ in ids))
    assert [item for _, item, _ in links] == ids


def test_joined_items_and_commas_in_categories_are_split_only_on_evidence(read):
    with pytest.raises(Invalid, match="item_separator"):
        read('user,products\na,"7,8"\n')
    assert len(read('user,products\na,"7,8"\n', item_separator=",")[0]) == 2
    items, _ = read('id,category\n1,"Clothing, Shoes & Jewelry"\nTotal,1\n', table="items")
    assert items == {"1": {"categories": ["Clothing, Shoes & Jewelry"]}}
