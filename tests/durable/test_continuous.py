import asyncio
import contextlib
import itertools
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from fairlib import (
    Agent,
    ConfigurationError,
    ContinuousRunner,
    FileTrigger,
    InputError,
    TimerTrigger,
    Trigger,
    WorkEvent,
    tool,
)
from fairlib.durable.triggers import Clock
from fairlib.testing import ScriptedModel, call
from tests.agents.test_teams import by_question


class FakeClock(Clock):
    def __init__(self, time):
        self.time = time

    def now(self):
        return self.time

    async def sleep(self, seconds):
        self.time += timedelta(seconds=seconds)


@contextlib.asynccontextmanager
async def going(runner):
    """Gives the (change, source) of each event so far."""
    seen = []
    runner.agent.events.subscribe(
        WorkEvent, lambda event: seen.append((event.change, event.source))
    )
    task = asyncio.create_task(runner.arun())
    try:
        yield seen
    finally:
        runner.stop()
        await asyncio.wait_for(task, 30)


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        (datetime(2026, 3, 28, tzinfo=UTC), ["28 02:30", "29 03:00", "30 02:30"]),
        (datetime(2026, 10, 24, tzinfo=UTC), ["24 02:30", "25 02:30", "26 02:30"]),
    ],
)
async def test_n11_a_daily_trigger_fires_once_a_day_over_clock_changes(start, expected):
    clock = FakeClock(start)
    firings = TimerTrigger("go", cron="30 2 * * *", timezone="Europe/Paris", clock=clock).firings(
        None
    )
    for wanted in expected:
        await anext(firings)
        assert f"{clock.time.astimezone(ZoneInfo('Europe/Paris')):%d %H:%M}" == wanted
    with pytest.raises(ConfigurationError):
        TimerTrigger("go", cron="61 * * * *")


async def test_n12_saves_by_rename_trigger_and_the_agents_own_writes_do_not():
    def tick() -> str:
        Path("todo.md").write_text("ticked")
        return "ok"

    Path("todo.md").write_text("0")
    agent = Agent(ScriptedModel(itertools.cycle([call("tick"), "done"])), tools=[tick])
    async with going(
        ContinuousRunner(agent, [FileTrigger("Look", "todo.md", settle_seconds=0.05)])
    ) as seen:
        for count in (1, 2):
            await asyncio.sleep(0.5)
            Path("draft").write_text("new")
            Path("draft").replace("todo.md")
            await until(lambda count=count: seen.count(("finished", "watch todo.md")) == count)
        await asyncio.sleep(0.5)
    assert seen.count(("queued", "watch todo.md")) == 2


class Burst(Trigger):
    async def firings(self, own_writes):
        if self.name == "broken":
            raise OSError("gone")
        for number in range(500):
            yield [f"n{number}"]


async def test_priority_coalescing_bounds_and_a_failing_trigger():
    release, order = asyncio.Event(), []

    async def reply(request):
        order.append(request.messages[-1].content.split()[0])
        await release.wait()
        return ValueError("no") if order[-1] == "burst" else "ok"

    runner = ContinuousRunner(
        Agent(ScriptedModel(itertools.repeat(reply))),
        [Burst("x", "broken"), Burst("burst", "burst")],
        max_queued=2,
    )
    runner.inject("first")
    last = runner.inject("normal")
    with pytest.raises(InputError, match="waiting"):
        runner.inject("too many")
    async with going(runner) as seen:
        await until(lambda: order)
        runner.inject("urgent", urgent=True)
        await asyncio.sleep(0.05)
        release.set()
        assert (await asyncio.wrap_future(last)).output == "ok"
    assert order == ["first", "urgent", "burst", "normal"]
    assert ("trigger_failed", "broken") in seen and seen.count(("coalesced", "burst")) == 499


async def test_an_urgent_message_suspends_interruptible_work_after_its_write():
    done, may_write, answered = [], asyncio.Event(), asyncio.Event()

    async def write() -> str:
        done.append("began")
        await may_write.wait()
        done.append("wrote")
        return "ok"

    @tool(effect="read_only")
    async def read() -> str:
        await answered.wait()
        return "read"

    def urgent(request):
        done.append("urgent")
        answered.set()
        return "now"

    model = by_question(
        long=[call("write"), call("read"), lambda r: r.messages[-1].content], now=[urgent]
    )
    runner = ContinuousRunner(Agent(model, tools=[write, read], store="s"))
    async with going(runner) as seen:
        work = runner.inject("long", interruptible=True)
        await until(lambda: done)
        runner.inject("now", urgent=True)
        await asyncio.sleep(0.05)
        may_write.set()
        assert (await asyncio.wrap_future(work)).output == "read"
    assert done == ["began", "wrote", "urgent"] and ("resumed", "message") in seen
