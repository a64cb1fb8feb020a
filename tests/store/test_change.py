import numpy as np

from heatlink.graph.links import Links
from heatlink.store.change import Change


def test_an_entry_holds_only_what_changed_and_absent_fields_have_their_defaults():
    added = Links.of(np.array([5, 1 << 40]), np.array([7, -9]))
    entry = Change(added=added, items=np.array([10])).encoded()
    assert entry.startswith(b'{"added.pairs":2,"added.last_at":2,"items":1}\n')
    change = Change.decoded(entry)
    assert not change.added.differs_from(added).any()
    assert (change.items.tolist(), len(change.removed), len(change.users)) == ([10], 0, 0)
