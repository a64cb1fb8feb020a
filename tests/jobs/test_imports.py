import io
from contextlib import closing

import polars as pl
import pytest
from sqlalchemy import select

from harness.server import Process, Server, eventually
from heatlink import ApiError
from heatlink.store.database import Database
from heatlink.store.tables import metadata

ODD = ["=1+1", "'=x", "-5", " padded ", "17850.0", "NA", 'a,"b"', "007", "é", "1,5E+12"]


def large_file(users=3000, each=100):
    return (
        "user,item\n"
        + "".join(f"u{u},i{(u * 7 + n) % 999}\n" for u in range(users) for n in range(each))
    ).encode()


def test_an_import_reports_what_it_stored_and_a_dry_run_stores_nothing(api):
    data = b"user,item,date\na,x,2024-01-02\na,x,2024-01-01\n,y,2024-01-01\nb,x,\n"
    checked = api.import_file(data, dry_run=True)
    assert (checked.rows_read, checked.added, len(checked.preview), api.info().links) == (
        4,
        0,
        3,
        0,
    )
    done = api.import_file(data)
    assert (done.added, done.existing, done.skipped, done.version) == (
        2,
        1,
        {"no_user": 1},
        api.info().version,
    )
    [timed], [untimed] = api.links("a"), api.links("b")
    assert (timed.first_at.day, timed.last_at.day, untimed.last_at) == (1, 2, None)
    assert (api.import_file(data).added, api.delete_links(before="2100-01-01").removed) == (0, 1)


@pytest.mark.parametrize(
    "data", [b"user,item\n,x\n", large_file(300) + b"u1,i1,extra\n"], ids=["empty", "late fault"]
)
def test_an_import_never_succeeds_with_nothing_nor_stores_part_of_a_bad_file(api, data):
    with pytest.raises(ApiError) as failure:
        api.import_file(data)
    assert (failure.value.status, api.info().links) == (422, 0)


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_exports_round_trip(api, server, form):
    fields = {
        "categories": ["a|b", "=c"],
        "hidden": True,
        "attributes": {"price": 1.5, "tags": ["x"]},
    }
    api.update_items(
        [{"id": id_, "title": f"{id_}\r\nmore", **fields} for id_ in ODD] + [{"id": "bare"}]
    )
    api.add_links(
        [
            (user, item, at)
            for user in ODD
            for item in ODD[:3]
            for at in ("2020-01-01", "2021-01-01T01:02:03.456789")
        ]
    )
    api.import_file(b"user,item\nuntimed,007\n")
    copy = server.api()
    copy.update_items([{"id": id_, "attributes": {"sale": True}} for id_ in ODD])
    for table in ("items", "links"):
        copy.import_file(api.export(table, form), table=table)
    assert copy.items() == api.items()
    assert [copy.links(user) for user in [*ODD, "untimed"]] == [
        api.links(user) for user in [*ODD, "untimed"]
    ]


def test_csv_exports_hold_no_formula_and_every_users_list_is_the_served_one(api):
    api.update_items([{"id": "=x", "title": "@SUM(1)"}])
    api.add_links([("-a", "y"), ("b", "y"), ("b", "=x"), ("c", "z")])
    for data in (api.export(), api.export("items"), api.export_recommendations()):
        cells = pl.read_csv(io.BytesIO(data), infer_schema=False).fill_null("").to_numpy().ravel()
        assert not [cell for cell in cells if cell.startswith(("=", "-", "@"))]
    rows = pl.read_parquet(
        io.BytesIO(api.export_recommendations("parquet", lambda_=0.9, limit=2))
    ).rows()
    served = [
        (user, place, item.id, item.title, item.score, item.source)
        for user in ("-a", "b", "c")
        for place, item in enumerate(api.recommend(user, lambda_=0.9, limit=2).items, 1)
    ]
    assert rows == served


def test_a_deleted_user_leaves_every_table_and_no_earlier_import_brings_them_back(url):
    with (
        Server(url, log_level="debug") as server,
        server.api() as api,
        closing(Database(url)) as db,
    ):
        api.add_links([("secret-7", "x")])
        rows = "".join(f"u{n},x\n" for n in range(20))
        job = api.submit("import", f"user,item\n{rows}secret-7,y\n".encode())
        api.recommend("secret-7")
        assert api.delete_user("secret-7").removed == 1
        with Process(url, "worker"):
            api.wait(job.id)
        assert (api.info().links, api.links("secret-7")) == (20, [])

        def is_erased():
            with db.snapshot() as conn:
                return not any(
                    "secret-7" in repr(conn.execute(select(t)).all())
                    for t in metadata.tables.values()
                )

        eventually(is_erased)
        assert "/users/{user}" in server.log
        assert "secret-7" not in server.log


def test_an_import_resumes_after_a_kill_while_other_writes_go_on(url):
    with Server(url, workers=1, worker_timeout_seconds=2) as server, server.api() as api:
        job = api.submit("import", large_file(10_000))
        eventually(lambda: api.info().links, pause=0.005)
        removed = api.delete_item("i5").removed
        api.add_links([("live", "i6")])
        server.kill()
        server.start()
        api.wait(job.id)
        result = server.http.get(f"/v1/jobs/{job.id}/result").json()
        added = 1_000_000 - result["skipped"]["item_deleted"]
        assert (result["added"], result["existing"]) == (added, 0)
        assert (api.info().links, api.items("i5", limit=1)[0].id != "i5") == (
            added + 1 - removed,
            True,
        )
        assert sum(item.degree for item in api.items(limit=None)) == api.info().links


def test_a_cancelled_import_says_how_much_it_kept(api, server):
    job = api.submit("import", large_file(20_000) + b"last,unreached\n")
    eventually(lambda: api.info().links, pause=0.005)
    api.cancel(job.id)
    api.wait(job.id)
    assert server.http.get(f"/v1/jobs/{job.id}/result").json()["added"] == api.info().links > 0
    assert [item.id for item in api.items(limit=None) if not item.degree] == []
