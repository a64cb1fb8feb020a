"""An import counts as of the moment when it was accepted, however late it runs."""

from contextlib import closing

from harness.server import Process, Server
from heatlink.datasets.state import NEW_SETTINGS
from heatlink.jobs import auto_tuning
from heatlink.store import datasets, jobs
from heatlink.store.database import Database

LINKS = b"""user,item,date
visitor,x,2024-01-01
visitor,y,2024-01-01
passer,x,2024-01-01
ann,z,2024-01-01
ann,secret,2024-01-01
bob,x,2020-01-01
bob,y,2024-01-01
bob,z,2024-01-01
"""
ITEMS = b"id,title,price,stock\nsecret,Secret,1,1\nx,Old,1,1\ny,Y,1,1\n"


def edit(api):
    api.merge("visitor", "guest")
    api.merge("guest", "ann")
    api.delete_links([("ann", "y"), ("bob", "z")])
    api.merge("passer", "erased")
    api.delete_user("erased")
    api.delete_item("secret")
    api.delete_links(before="2021-01-01")
    api.update_items([{"id": "x", "title": "New", "attributes": {"stock": 0}}])


def contents(api):
    links = sorted(api.export().splitlines())
    return links, sorted(api.items(), key=lambda item: item.id)


def test_edits_made_while_imports_wait_end_as_if_the_imports_had_run_first(url):
    with Server(url) as server, server.api() as late, server.api() as prompt:
        files = [(LINKS, {}), (ITEMS, {"table": "items", "attribute_columns": "price,stock"})]
        for api in (late, prompt):
            api.update_items([{"id": "secret", "hidden": True}])
        waiting = [late.submit("import", file, **options) for file, options in files]
        edit(late)
        with Process(url, "worker"):
            for file, options in files:
                prompt.import_file(file, **options)
            late.wait(waiting[1].id)
        edit(prompt)
        assert contents(late) == contents(prompt)
        assert [user.id for user in late.users()] == ["ann", "bob"]
        skipped = server.http.get(f"/v1/jobs/{waiting[0].id}/result").json()["skipped"]
        assert skipped == {"user_deleted": 1, "item_deleted": 1, "link_deleted": 3}


def submitted(db, kind, queue, dataset):
    with db.writing() as conn:
        jobs.accept(conn, id_ := jobs.create(conn, kind, queue, dataset, {}))
    return id_


def test_no_job_overtakes_an_interrupted_import_of_its_dataset(db):
    tuning = submitted(db, "tuning", jobs.AUTOMATIC_QUEUE, 1)
    first, second = (submitted(db, "import", jobs.IMPORT_QUEUE, 1) for _ in range(2))
    evaluation = submitted(db, "evaluation", "analysis", 1)
    free = [submitted(db, "import", "quick", 1), submitted(db, "import", jobs.IMPORT_QUEUE, 2)]
    assert jobs.claim(db, first, 0, "worker")
    jobs.mark_dead(db, "worker")
    with db.snapshot() as conn:
        assert [job.id for job in jobs.startable(conn)] == [first, *free]
    assert [jobs.claim(db, id_, 0, "other") for id_ in (tuning, second, evaluation)] == [None] * 3
    jobs.discard(db, first)
    assert jobs.claim(db, second, 0, "other")


def test_automatic_tunings_wait_for_every_import_and_take_no_callers_room(sqlite_url):
    with closing(Database(sqlite_url)) as db:
        db.migrate()
        for number in range(200):
            datasets.create(db, f"shop-{number}", NEW_SETTINGS)
        with db.writing() as conn:
            conn.exec_driver_sql("UPDATE datasets SET link_count = 5000")
        submitted(db, "import", jobs.IMPORT_QUEUE, 1)
        jobs.cancel(db, submitted(db, "import", jobs.IMPORT_QUEUE, 1))
        for _ in range(2):
            auto_tuning.schedule(db)
        with db.snapshot() as conn:
            jobs.check_room(conn, 2)
            tuned = [job.dataset for job in jobs.unfinished(conn) if job.kind == "tuning"]
    assert (len(tuned), 1 in tuned) == (auto_tuning.MAX_WAITING, False)
