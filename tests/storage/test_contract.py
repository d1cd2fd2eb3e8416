"""What every store must do. A new store joins through `new_store`."""

import asyncio

import pytest

from fairlib import (
    Agent,
    ApprovalRequired,
    Context,
    InMemoryStore,
    Message,
    SessionConflictError,
    SqlStore,
    tool,
)
from fairlib.core.interfaces.store import AbstractStore, SessionKey
from fairlib.core.records import Input, Snapshot, decode_record, encode_record
from fairlib.memory.trimming import pair_calls
from fairlib.testing import ScriptedModel, call

KEY = SessionKey("ana", "s")


@pytest.fixture(params=["memory", "sqlite", "postgresql"])
def new_store(request, tmp_path):
    made = []

    def make():
        if request.param == "memory":
            return InMemoryStore()
        if request.param == "sqlite":
            made.append(SqlStore(tmp_path / str(len(made))))
        else:
            made.append(SqlStore(request.getfixturevalue("postgres_server")()))
        return made[-1]

    yield make
    for store in made:
        store.database.close()


async def test_records_load_in_order_from_the_last_snapshot(new_store):
    store = new_store()
    epoch = await store.acquire(KEY)
    written = [Input("1", None), Snapshot((Message("user", "hi"),)), Input("2", None)]
    assert [await store.append(KEY, epoch, record) for record in written] == [1, 2, 3]
    assert await store.load(KEY) == [(2, written[1]), (3, written[2])]
    assert await store.load(KEY, after=2) == [(3, written[2])]
    assert await store.load(SessionKey("bo", "s")) == []


async def test_an_old_epoch_cannot_append_or_release(new_store):
    store = new_store()
    old = await store.acquire(KEY)
    await store.release(KEY, old)
    new = await store.acquire(KEY)
    await store.release(KEY, old)
    with pytest.raises(SessionConflictError):
        await store.append(KEY, old, Input("1", None))
    assert await store.append(KEY, new, Input("1", None)) == 1


async def test_writers_take_turns_and_a_cancelled_one_blocks_nobody(new_store):
    store = new_store()
    first = await store.acquire(KEY)
    quitter, second = (asyncio.create_task(store.acquire(KEY)) for _ in range(2))
    await asyncio.sleep(0.01)
    assert not second.done()
    quitter.cancel()
    await store.release(KEY, first)
    assert await asyncio.wait_for(second, 5) > first


def test_sessions_are_listed_by_user_and_deleted_with_their_nested_runs(new_store):
    new_process, _, _ = world()
    agent, odd = new_process(new_store()), "a'\0%/\udc80"
    with pytest.raises(ApprovalRequired):
        agent.session(odd, user="ana").run("go \0\udc80")
    held = agent.session("s")
    asyncio.run(finish(agent))
    assert [(s.id, s.status) for s in agent.sessions("ana")] == [(odd, "paused")]
    assert [(s.id, s.status) for s in agent.sessions()] == [("s", "answered")] and held.history()
    assert agent.session("s").delete() and not agent.session("s").delete()
    assert held.history() == [] and asyncio.run(agent.store.sessions()) == []
    assert asyncio.run(finish(agent)) == "done"


def test_a_long_session_loads_only_its_tail_and_keeps_its_record(new_store):
    store = new_store()
    session = Agent(ScriptedModel(["word " * 50] * 120, context_window=1000), store=store).session(
        "s"
    )
    for number in range(120):
        session.run(f"question {number}")
    assert len(asyncio.run(store.load(SessionKey(None, "s")))) < 80
    again = Agent(ScriptedModel([]), store=store).session("s")
    assert len(again.history()) == 240 and again.usage() == session.usage()


class Crash(BaseException):
    pass


class Crashing(AbstractStore):
    """Dies at one append, before or after committing it. Records pass through their stored form."""

    def __init__(self, inner, at, committed):
        self.inner, self.left, self.committed = inner, at, committed

    async def acquire(self, key):
        return await self.inner.acquire(key)

    async def release(self, key, epoch):
        await self.inner.release(key, epoch)

    async def load(self, key, after=0, *, whole=False):
        return await self.inner.load(key, after, whole=whole)

    async def append(self, key, epoch, record):
        self.left -= 1
        if self.left > 0 or (self.left == 0 and self.committed):
            position = await self.inner.append(key, epoch, decode_record(encode_record(record)))
        if self.left <= 0:
            raise Crash
        return position


def following(plan, asked):
    """A model that goes by the history alone, as one in a new process would."""

    def reply(request):
        step = sum(bool(message.tool_calls) for message in request.messages)
        assert pair_calls(request.messages) == request.messages
        asked.append(step)
        return plan[step]

    return ScriptedModel([reply] * 50)


def world():
    effects, asked = [], []

    @tool(effect="read_only")
    def look(n: int) -> int:
        return n

    def send(to: str) -> str:
        effects.append(to)
        return "sent"

    @tool(approval=True)
    def pay() -> str:
        effects.append("pay")
        return "paid"

    @tool(effect="mutating", idempotent=True)
    async def delegate(ctx: Context) -> str:
        child = Agent(following([call("send", to="child"), "child done"], []), tools=[send])
        return await ctx.arun(child, "go")

    plan = [
        [call("look", n=1), call("look", n=2), call("send", to="a")],
        call("pay"),
        call("delegate"),
        "done",
    ]

    def new_process(store):
        return Agent(following(plan, asked), tools=[look, send, pay, delegate], store=store)

    return new_process, effects, asked


async def finish(agent):
    session = agent.session("s")
    while True:
        try:
            return await (session.aresume() if await session.ahistory() else session.arun("go"))
        except ApprovalRequired as pause:
            await session.adecide(pause.requests[0].call_id, approve=True)


@pytest.mark.parametrize("committed", [False, True])
async def test_a_crash_at_every_append_loses_no_step_and_repeats_no_effect(new_store, committed):
    new_process, effects, _ = world()
    counting = Crashing(store := new_store(), 1000, committed)
    assert await finish(new_process(counting)) == "done"
    assert effects == ["a", "pay", "child"]
    appends = 1000 - counting.left
    assert appends >= 18

    for at in range(1, appends + 1):
        new_process, effects, asked = world()
        await new_process(store).session("s").adelete()  # far quicker than a new database
        assert await store.sessions() == []
        with pytest.raises(Crash):
            await finish(new_process(Crashing(store, at, committed)))
        recorded = await new_process(store).session("s").ahistory()
        asked.clear()

        assert await finish(new_process(store)) == "done"
        history = await new_process(store).session("s").ahistory()
        assert len(effects) == len(set(effects)), f"an effect was repeated after append {at}"
        assert all(message in history for message in recorded)
        assert min(asked, default=4) >= sum(bool(message.tool_calls) for message in recorded)
        results = {m.name: m.content for m in history if m.role == "tool"}
        assert results["delegate"] == "child done"
        for name, effect in (("send", "a"), ("pay", "pay")):
            assert effect in effects or "outcome is unknown" in results[name]
