import numpy as np
import pytest

from heatlink.graph import rows
from heatlink.graph.adjacency import NO_KEYS, Graph, as_keys
from heatlink.graph.rows import RowStore
from heatlink.graph.versioned import VersionedArray, VersionedDict


def links_in(snapshot):
    by_user = set(zip(*(side.tolist() for side in snapshot.pairs()), strict=True))
    items = range(len(snapshot.items.spans))
    assert by_user == {(user, item) for item in items for user in snapshot.items.of(item).tolist()}
    assert len(by_user) == snapshot.links
    return by_user


def toggle(graph, links, chosen, shape):
    for change, part in (
        (graph.remove, chosen & links),
        (lambda *e: graph.add(shape, *e), chosen - links),
    ):
        change(*as_keys(np.array(sorted(part)).reshape(-1, 2).T))
    return links ^ chosen


@pytest.mark.parametrize("seed", range(5))
def test_snapshots_keep_their_links_through_writes_growth_and_compaction(seed, monkeypatch):
    monkeypatch.setattr(rows, "MIN_ARENA", 4)
    rng = np.random.default_rng(seed)
    graph = Graph((0, 0), NO_KEYS, NO_KEYS)
    links = set()
    held = []
    for step in range(200):
        size = 3 + step // 5
        chosen = set(map(tuple, rng.integers(size, size=(rng.integers(12), 2)).tolist()))
        links = toggle(graph, links, chosen, (size, size))
        if rng.random() < 0.05:
            graph.compact()
        if rng.random() < 0.2:
            held = [*held[-3:], (graph.snapshot, links)]
        assert links_in(graph.snapshot) == links
        assert all(links_in(snapshot) == then for snapshot, then in held)


@pytest.mark.parametrize("bulk", [3, 1000], ids=["repacked", "moved"])
def test_rows_stay_in_order_of_time_and_snapshots_stay_as_they_were(bulk, monkeypatch):
    def in_order(snapshot):
        return [
            [
                (int(side.seconds[cell]), int(side.cells[cell]))
                for cell in range(start, start + size)
            ]
            for side in snapshot[:2]
            for start, size in side.spans.tolist()
        ]

    monkeypatch.setattr(rows, "MIN_ARENA", 4)
    monkeypatch.setattr(rows, "BULK", bulk)
    rng, graph, links, held = np.random.default_rng(0), Graph((9, 9), NO_KEYS, NO_KEYS), {}, []
    for step in range(300):
        chosen = {(u, i): step // 3 + age for u, i, age in rng.integers(9, size=(6, 3)).tolist()}
        known = [pair for pair in chosen if pair in links]
        if new := [(*pair, at) for pair, at in chosen.items() if pair not in links]:
            graph.add((9, 9), *as_keys(np.transpose(new)))
        links |= chosen
        if known and step % 2:
            graph.retime(*as_keys(np.transpose([(*pair, chosen[pair]) for pair in known])))
        elif known:
            graph.remove(*as_keys(np.transpose(known)))
            links = {pair: at for pair, at in links.items() if pair not in known}
        if step % 40 == 0:
            graph.compact()
        expected = [
            sorted((at, pair[1 - side]) for pair, at in links.items() if pair[side] == node)
            for side in range(2)
            for node in range(9)
        ]
        held = [*held[-3:], (graph.snapshot, expected)]
        assert all(in_order(snapshot) == then for snapshot, then in held)


def test_a_compaction_gives_way_to_a_write_that_has_repacked_the_rows(monkeypatch):
    graph, packed = Graph((2, 3), *as_keys([[0, 1], [2, 2], [9, 9]])), RowStore.packed

    def pack_beside_a_write(copied):
        if graph.snapshot.links == 2:
            graph.add((2, 3), *as_keys([[0, 1], [0, 1], [1, 1]]))
        return packed(copied)

    monkeypatch.setattr(rows, "BULK", 1)
    monkeypatch.setattr(RowStore, "packed", pack_beside_a_write)
    graph.compact()
    assert links_in(graph.snapshot) == {(0, 0), (0, 2), (1, 1), (1, 2)}


def test_writes_during_a_compaction_survive_it(monkeypatch):
    graph = Graph((2, 2), as_keys([0, 0, 1]), as_keys([0, 1, 1]))
    links, packed = {(0, 0), (0, 1), (1, 1)}, RowStore.packed
    writes = [{(0, 0), (2, 1), (1, 3)}, {(1, 1), (3, 3), (0, 2)}]

    def pack_beside_a_write(copied):
        nonlocal links
        store = packed(copied)
        links = toggle(graph, links, writes.pop(), (4, 4))
        return store

    monkeypatch.setattr(RowStore, "packed", pack_beside_a_write)
    graph.compact()
    assert not writes
    assert links_in(graph.snapshot) == links


def test_a_write_copies_no_array_the_size_of_the_graph():
    versions, addresses = VersionedArray(np.zeros(1000)), set()
    for row in range(50):
        versions.edit(1000, np.array([row]))[row] = 1
        addresses.add(versions.current.ctypes.data)
    assert len(addresses) == 2
    assert versions.current.sum() == 50


def test_an_old_version_of_a_dict_keeps_its_values():
    first = VersionedDict([("a", 1)])
    second = first.updated({"a": None, "b": 2})
    third = second.updated({"a": 3})
    seen = [(v.get("a"), v.get("b"), v.size) for v in (first, second, third)]
    assert seen == [(1, None, 1), (None, 2, 1), (3, 2, 2)]
