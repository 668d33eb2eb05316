"""Concurrent calls take their stages in turn, and none affects another."""

import asyncio

import pytest

from plserve.runtime import lockstep
from plserve.runtime.lockstep import Lockstep


def stages(name, trace, pause=None):
    trace.append(f"read {name}")
    yield pause
    trace.append(f"answer {name}")
    return 1 / name


def test_calls_that_arrive_in_successive_turns_take_each_stage_together():
    async def main():
        together, trace = Lockstep(), []
        first = together.run(stages(1, trace))
        await asyncio.sleep(0)
        assert await asyncio.gather(first, together.run(stages(2, trace))) == [1, 0.5]
        return trace

    assert asyncio.run(main()) == ["read 1", "read 2", "answer 1", "answer 2"]


def test_a_fault_or_a_cancellation_ends_only_its_own_call():
    async def main():
        together, trace = Lockstep(), []
        failing, cancelled, sound = (together.run(stages(name, trace)) for name in (0, 1, 2))
        cancelled.cancel()
        assert await sound == 0.5
        with pytest.raises(ZeroDivisionError):
            await failing
        return trace

    assert asyncio.run(main()) == ["read 0", "read 2", "answer 0", "answer 2"]


def test_a_call_that_waits_for_a_future_holds_up_no_other():
    async def main():
        together, trace, disk = Lockstep(), [], asyncio.Future()
        waiting = together.run(stages(1, trace, disk))
        assert await together.run(stages(2, trace)) == 0.5
        assert "answer 1" not in trace
        disk.set_result(None)
        assert await waiting == 1

    asyncio.run(main())


def test_a_call_whose_future_is_cancelled_strands_no_other():
    def needing(disk):
        yield disk
        return disk.result()

    async def main():
        together, lost, written = Lockstep(), asyncio.Future(), asyncio.Future()
        lost.cancel()
        written.set_result("on disk")
        calls = (together.run(needing(disk)) for disk in (lost, written))
        return await asyncio.wait_for(asyncio.gather(*calls, return_exceptions=True), 10)

    failure, answer = asyncio.run(main())
    assert isinstance(failure, asyncio.CancelledError) and answer == "on disk"


def test_endless_arrivals_do_not_keep_the_first_call_waiting():
    async def main():
        together, calls = Lockstep(), []
        while not (calls and calls[0].done()) and len(calls) < 1000:
            calls.append(together.run(stages(1, [])))
            await asyncio.sleep(0)
        return len(calls)

    assert asyncio.run(main()) <= lockstep._ENOUGH_CALLS + 1
