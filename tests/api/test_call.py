import asyncio
import threading
import time
from types import SimpleNamespace

import pytest

from heatlink.api import allowances
from heatlink.api.access import ADMIN, Caller, Role
from heatlink.api.call import Call
from heatlink.datasets.service import Lane
from heatlink.errors import Overloaded, Problem

TOKEN = Caller(Role.USER, "dataset", "ann")


@pytest.fixture
def new_call():
    service = SimpleNamespace(computing=Lane("keys", 1), computing_for_tokens=Lane("tokens", 1))
    shared = {"type": "http", "access": None, "allowances": allowances.Allowances()}
    return lambda caller, has_hung_up=bool: Call(
        shared | {"caller": caller, "state": {"service": service, "has_hung_up": has_hung_up}},
        receive=None,
    )


def test_slow_work_is_skipped_once_its_caller_has_hung_up_and_tokens_hold_up_no_key(new_call):
    async def run():
        release, hung_up, done = threading.Event(), threading.Event(), []
        first = asyncio.ensure_future(new_call(TOKEN).compute(release.wait))
        second = asyncio.ensure_future(
            new_call(TOKEN, hung_up.is_set).compute(lambda: done.append(2))
        )
        await new_call(ADMIN).compute(lambda: done.append(3))
        hung_up.set()
        release.set()
        with pytest.raises(Problem, match="hung up"):
            await asyncio.gather(first, second)
        return done

    assert asyncio.run(run()) == [3]


def test_a_token_pays_for_the_time_that_its_lists_take(new_call, monkeypatch):
    readings = iter([0, 60])
    monkeypatch.setattr(time, "thread_time", lambda: next(readings))

    async def run():
        await new_call(TOKEN).compute(list)
        await new_call(TOKEN).compute(list)

    with pytest.raises(Overloaded, match="slow"):
        asyncio.run(run())
