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
    first = VersionedDict({"a": 1})
    second = first.updated({"a": None, "b": 2})
    third = second.updated({"a": 3})
    seen = [(v.get("a"), v.get("b"), v.size) for v in (first, second, third)]
    assert seen == [(1, None, 1), (None, 2, 1), (3, 2, 2)]
