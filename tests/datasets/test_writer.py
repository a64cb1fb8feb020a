import asyncio
import threading

import pytest

from heatlink.datasets import edits, writer
from heatlink.datasets.edits import Event, VisibleOnly
from heatlink.datasets.live import MAX_AWAITED_LINKS
from heatlink.datasets.registry import Registry, share_budget
from heatlink.errors import Forbidden, Overloaded, Unavailable
from heatlink.settings import Settings
from heatlink.store.log import editing


def behind_a_slow_write(db, requests):
    """The outcomes of requests that all wait while the writer is busy."""
    registry = Registry(db, Settings())
    registry.create("shop")
    live, busy, release = registry.find("shop"), threading.Event(), threading.Event()

    async def run():
        writes = writer.Writer(db)
        slow = asyncio.ensure_future(writes.run(live, lambda edit: (busy.set(), release.wait())))
        await asyncio.to_thread(busy.wait)
        waiting = [asyncio.ensure_future(writes.add_links(live, links)) for links in requests]
        await asyncio.sleep(0)
        release.set()
        outcomes = await asyncio.gather(slow, *waiting, return_exceptions=True)
        writes.stop()
        return outcomes[1:]

    return asyncio.run(run()), live.current()


def test_waiting_requests_share_a_commit_and_a_link_is_added_by_only_one(db):
    outcomes, state = behind_a_slow_write(
        db, [[Event("a", "x", 0)], [Event("a", "x", 0), Event("b", "x", 0)], []]
    )
    assert outcomes == [(1, 1), (1, 1), (0, 1)]
    assert state.graph.links == 2


def test_a_failing_request_takes_no_other_with_it(db):
    outcomes, state = behind_a_slow_write(
        db, [[Event("a", "x", 0)], [Event("b", "y", 1 << 70)], [Event("c", "x", 0)]]
    )
    assert [isinstance(outcome, Exception) for outcome in outcomes] == [False, True, False]
    assert (state.graph.links, state.users.keys.get("b")) == (2, None)


def test_a_full_queue_refuses_further_writes(db, monkeypatch):
    monkeypatch.setattr(writer, "MAX_QUEUED_WRITES", 3)
    outcomes, state = behind_a_slow_write(db, [[Event(user, "x", 0)] for user in "abcd"])
    assert [isinstance(outcome, Overloaded) for outcome in outcomes] == [False, False, True, True]
    assert state.graph.links == 2


@pytest.mark.parametrize(
    ("wants", "shares"), [([10, 20], [10, 20]), ([500, 10, 500], [45, 10, 45]), ([], [])]
)
def test_datasets_share_one_cache_budget(wants, shares):
    assert share_budget(100, wants) == shares


def test_an_outage_is_waited_out_once_for_all_waiting_requests(db, monkeypatch):
    tried = []

    def fail(edit, requests):
        tried.append(len(requests))
        raise ValueError if len(requests) > 1 else Unavailable("down")

    monkeypatch.setattr(writer.edits, "add_links", fail)
    outcomes, _ = behind_a_slow_write(db, [[Event(user, "x", 0)] for user in "abc"])
    assert (tried, [type(outcome) for outcome in outcomes]) == ([3, 1], [Unavailable] * 3)


def test_a_refused_request_leaves_the_others_their_shared_commit(db):
    requests = [[Event("a", "x", 0)], VisibleOnly([Event("b", "y", 0)]), [Event("c", "x", 0)]]
    (first, refused, last), state = behind_a_slow_write(db, requests)
    assert (first, type(refused), last, state.items.names.keys.size) == (
        (1, 1),
        Forbidden,
        (1, 1),
        1,
    )


def test_a_write_does_not_wait_to_apply_an_import_but_the_next_read_does(db):
    (registry := Registry(db, Settings())).create("shop")
    (live := registry.find("shop")).current()
    with editing(db, live.key) as edit:
        edits.add_links(edit, [[Event(f"u{n}", "x", 0) for n in range(MAX_AWAITED_LINKS)]])

    async def write():
        writes = writer.Writer(db)
        answer = await writes.add_links(live, [Event("late", "y", 0)])
        writes.stop()
        return answer

    assert asyncio.run(write()) == (1, 2)
    assert (live.state.version, live.heard_of) == (0, 2)
    registry.sync()
    assert live.state.graph.links == MAX_AWAITED_LINKS + 1
