"""The public run. Two agents on one store stand for two processes."""

import asyncio
import dataclasses
import datetime
import itertools

import anyio
import pytest
from pydantic import BaseModel

from fairlib import (
    Action,
    Agent,
    AgentEvent,
    AuthorizationEvent,
    Config,
    DegradedResponse,
    Image,
    InMemoryStore,
    InputError,
    Message,
    ModelReasoningEvent,
    ModelStreamChunkEvent,
    RunCancelledError,
    RunFailedEvent,
    RunFinishedEvent,
    RunInterruptedError,
    RunStartedEvent,
    SafetyModule,
    ToolCallPreEvent,
    Usage,
    WorkerAgentTool,
    tool,
)
from fairlib.core import events
from fairlib.core.interfaces.store import SessionKey
from fairlib.core.records import End, Step
from fairlib.runtime.event_codec import JsonEventCodec
from fairlib.security.masking import Masker
from fairlib.testing import ScriptedModel, call

KEY = "sk-" + "a1B2" * 10


class Outcome(BaseModel):
    refunded: bool
    day: datetime.date | None = None


class Shop:
    """Its model does what the question's words say, one a step, and then answers."""

    def __init__(self, store):
        self.store, self.paid, self.models = store, [], []
        self.gate, self.waiting = asyncio.Event(), asyncio.Event()
        self.answers = itertools.repeat("Done.")

    def agent(self, **more):
        @tool(approval=True)
        def refund() -> str:
            self.paid.append(1)
            return "refunded"

        async def wait() -> str:
            self.waiting.set()
            await self.gate.wait()
            return "waited"

        def reply(request):
            asked = max(n for n, m in enumerate(request.messages) if m.is_question)
            done = sum(m.role == "tool" for m in request.messages[asked:])
            word = [*request.messages[asked].content.split(), ""][done]
            if word == "fail":
                return ValueError(f"broken {KEY}")
            return call(word) if word in ("refund", "wait", "write") else next(self.answers)

        self.models.append(ScriptedModel(itertools.repeat(reply)))
        tools = [refund, tool(wait, effect="read_only"), tool(wait, name="write")]
        return Agent(self.models[-1], tools=tools, store=self.store, **more)


@pytest.fixture(params=["memory", "sqlite", "postgresql"])
async def shop(request):
    places = {"memory": InMemoryStore(), "sqlite": "store"}
    shop = Shop(places.get(request.param) or request.getfixturevalue("postgres"))
    async with shop.agent() as shop.first, shop.agent() as shop.second, asyncio.timeout(60):
        shop.session = shop.first.session("s", user="ana")
        yield shop


async def read(run, after=0):
    return [event async for event in run.aevents(after)]


def numbers(events):
    return [event.sequence for event in events]


async def test_one_id_and_rising_numbers_across_an_approval_elsewhere(shop):
    run = await shop.session.astart("refund")
    before = await read(run)
    assert (await run.aresult()).pending == before[-1].result.pending
    other = await shop.second.aget_run(run.id, user="ana")
    assert (other.session_id, await other.astatus()) == ("s", "paused")
    await other.adecide((await other.apending())[0].call_id, approve=True)
    assert await run.astatus() == "paused"
    await other.aresume()
    whole = await read(run)
    assert numbers(whole) == list(range(1, len(whole) + 1)) == numbers(await read(other))
    assert {event.run_id for event in whole} == {run.id}
    assert [e.resumed for e in whole if isinstance(e, RunStartedEvent)] == [False, True]
    assert (whole[-1].result.output, len(whole[-1].result.messages)) == ("Done.", 4)
    for after in (1, len(before), len(whole) - 1, len(whole), 10**30):
        assert numbers(await read(other, after)) == numbers(whole)[after:]
    assert ((await run.aresult()).output, await run.astatus(), shop.paid) == (
        "Done.",
        "answered",
        [1],
    )
    assert [each.id for each in await shop.session.aruns()] == [run.id]


async def test_only_its_user_finds_a_run(shop):
    run = await shop.session.astart("hello")
    for id, user in ((run.id, None), (run.id, "ben"), ("run_0", "ana"), (7, "ana")):
        with pytest.raises(InputError, match="no run"):
            await shop.second.aget_run(id, user=user)
    await run.aresult()
    await shop.session.adelete()
    with pytest.raises(InputError, match="no run"):
        await shop.second.aget_run(run.id, user="ana")
    assert await shop.second.store.runs.events(SessionKey("ana", "s"), run.id, 0, None) == []


async def test_it_is_read_and_steered_from_elsewhere_while_it_goes(shop):
    run = await shop.session.astart("wait")
    other = await shop.second.aget_run(run.id, user="ana")
    async for event in other.aevents():
        if isinstance(event, ToolCallPreEvent):
            break
    assert await other.astatus() == "running"  # leaving did not cancel it
    assert await other.asend("Use euros.") and await run.asend("Be brief.")
    shop.gate.set()
    result = await other.aresult()
    said = [m.content for m in result.messages if m.role == "user"]
    assert said == ["wait", "Use euros.", "Be brief."] and not await other.asend("Too late.")


async def test_a_message_outlives_a_pause(shop):
    run = await shop.session.astart("refund")
    request = (await run.aresult()).pending[0]
    assert await run.asend("Order 8.") and not await shop.session.asend("No run is going.")
    other = await shop.second.aget_run(run.id, user="ana")
    await other.adecide(request.call_id, approve=False)
    result = await (await other.aresume()).aresult()
    assert [m.content for m in result.messages].count("Order 8.") == 1


async def test_a_message_is_heard_or_refused_however_late_it_comes(shop):
    for number in range(12):
        run = await shop.session.astart("hello")
        other = await shop.second.aget_run(run.id, user="ana")
        await asyncio.sleep(number / 1000)
        is_taken = await other.asend("Late.")
        assert is_taken == ("Late." in [m.content for m in (await run.aresult()).messages])


@pytest.mark.parametrize("prompt", ["wait", "refund"])
async def test_it_is_cancelled_from_elsewhere_going_or_paused(shop, prompt):
    run = await shop.session.astart(prompt)
    await (shop.waiting.wait() if prompt == "wait" else run.aresult())
    other = await shop.second.aget_run(run.id, user="ana")
    await other.acancel()
    for handle in (run, other):
        assert await handle.astatus() == "cancelled"
        with pytest.raises(RunCancelledError):
            await handle.aresult()
        assert isinstance((await read(handle))[-1], RunFailedEvent)
    assert await shop.session.apending() == [] == shop.paid
    await other.acancel()
    assert await shop.session.arun("hello") == "Done."


async def test_a_suspended_run_goes_on_elsewhere_and_no_write_is_broken_off(shop):
    run = await shop.session.astart("write wait")
    await shop.waiting.wait()
    other = await shop.second.aget_run(run.id, user="ana")
    suspending = asyncio.create_task(other.asuspend())
    assert not (await asyncio.wait([suspending], timeout=0.3))[0]
    shop.gate.set()
    shop.gate.clear()
    await suspending
    assert await run.astatus() == "interrupted"
    with pytest.raises(RunInterruptedError):
        await run.aresult()
    shop.gate.set()
    result = await (await other.aresume()).aresult()
    assert [m.content for m in result.messages if m.role == "tool"] == ["waited", "waited"]
    whole = await read(run)
    assert sorted(set(numbers(whole))) == numbers(whole)
    assert not any(isinstance(event, RunFailedEvent) for event in whole)


@pytest.mark.parametrize("output", [None, Outcome])
async def test_its_type_and_options_hold_in_any_resume(shop, output):
    shop.answers = iter(["All done!", '{"refunded": true, "day": "2027-01-02"}'])
    options = {"temperature": 0.2, "extra_headers": {"x-key": "of-the-gateway"}}
    run = await shop.session.astart("refund", output=Outcome, options=options)
    other = await shop.second.aget_run(run.id, user="ana")
    await other.adecide((await other.aresult()).pending[0].call_id, approve=True)
    result = await (await other.aresume(output=output)).aresult()
    typed = Outcome(refunded=True, day=datetime.date(2027, 1, 2))
    assert result.output == (typed if output else {"refunded": True, "day": "2027-01-02"})
    assert (await run.aresult()).output == typed
    assert shop.models[1].requests[0].options == {"temperature": 0.2}


async def test_the_same_id_gives_the_same_run(shop):
    again = shop.second.session("s", user="ana")
    shop.gate.set()
    starts = (session.astart("write", run_id="r1") for session in (shop.session, again) * 2)
    for run in await asyncio.gather(*starts):
        assert (run.id, (await run.aresult()).output) == ("r1", "Done.")
    await again.arun("hello")
    assert (await (await again.astart("write", run_id="r1")).aresult()).steps == 2
    assert len(await again.aruns()) == 2
    with pytest.raises(InputError, match="another session"):
        await shop.first.session("t", user="ana").astart("write", run_id="r1")


async def test_two_that_resume_together_make_one_call(shop):
    run = await shop.session.astart("refund")
    await run.adecide((await run.aresult()).pending[0].call_id, approve=True)
    other = await shop.second.aget_run(run.id, user="ana")
    await asyncio.gather(run.aresume(), other.aresume())
    assert [(await each.aresult()).output for each in (run, other)] == ["Done."] * 2
    assert sum(isinstance(e, RunStartedEvent) for e in await read(run)) == 2 and shop.paid == [1]


async def test_a_failure_is_known_elsewhere_without_its_key(shop):
    run = await shop.session.astart("fail")
    with pytest.raises(ValueError, match="broken"):
        await run.aresult()
    other = await shop.second.aget_run(run.id, user="ana")
    with pytest.raises(Exception, match=r"^broken \[masked") as caught:
        await other.aresult()
    assert (type(caught.value).__name__, await other.astatus()) == ("ValueError", "failed")


async def test_a_new_message_ends_a_paused_run_but_keeps_its_yes(shop):
    decisions = []
    shop.first.events.subscribe(AuthorizationEvent, lambda event: decisions.append(event.decision))
    denied = await shop.session.astart("refund")
    await denied.aresult()
    approved = await shop.session.astart("refund")
    await approved.adecide((await approved.aresult()).pending[0].call_id, approve=True)
    await shop.session.arun("hello")
    assert (decisions, shop.paid) == (["asked", "denied", "asked", "allowed"], [1])
    assert await denied.astatus() == "cancelled" and not await denied.asend("Hello?")
    with pytest.raises(InputError, match="has gone on"):
        await denied.aresume()


async def test_a_runs_own_approver(shop):
    run = await shop.session.astart("refund", approver=lambda request: True)
    assert ((await run.aresult()).output, shop.paid) == ("Done.", [1])
    assert (await shop.session.arun_result("refund")).pending


async def test_a_stream_that_is_cancelled_again_and_again_still_records_its_end(shop):
    with anyio.CancelScope() as scope:
        async for event in shop.session.astream("wait"):
            if isinstance(event, ToolCallPreEvent):
                scope.cancel()
    while (status := await (await shop.session.alatest_run()).astatus()) == "running":
        await asyncio.sleep(0.01)
    assert status == "cancelled"


async def test_a_cancel_during_an_append_is_recorded(shop, monkeypatch):
    store, append = shop.first.store, type(shop.first.store).append

    async def cancelling(self, key, epoch, record):
        if isinstance(record, Step):
            shop.session.cancel()
        return await append(self, key, epoch, record)

    monkeypatch.setattr(type(store), "append", cancelling)
    with pytest.raises(RunCancelledError):
        await shop.session.arun("wait")
    assert await (await shop.session.alatest_run()).astatus() == "cancelled"


async def test_a_cancel_that_comes_with_the_answer_leaves_the_answer(shop, monkeypatch):
    store, append = shop.first.store, type(shop.first.store).append

    async def cancelling(self, key, epoch, record):
        if isinstance(record, End):
            shop.session.cancel()
        return await append(self, key, epoch, record)

    monkeypatch.setattr(type(store), "append", cancelling)
    run = await shop.session.astart("hello")
    assert ((await run.aresult()).output, await run.astatus()) == ("Done.", "answered")


async def test_a_cancel_reaches_a_resume_that_got_the_session_first(shop):
    run = await shop.session.astart("refund wait")
    await run.adecide((await run.aresult()).pending[0].call_id, approve=True)
    other = await shop.second.aget_run(run.id, user="ana")
    status = other.astatus

    async def outdated():
        monkeypatch.undo()
        found = await status()
        await run.aresume()
        return found

    monkeypatch = pytest.MonkeyPatch()
    monkeypatch.setattr(other, "astatus", outdated)
    await other.acancel()
    assert await run.astatus() == "cancelled"


async def test_a_message_from_elsewhere_comes_before_the_very_next_step(shop, monkeypatch):
    monkeypatch.setattr("fairlib.storage.runs.SqlRunStore._exchange", lambda self: None)
    run = await shop.session.astart("wait")
    await shop.waiting.wait()
    assert await (await shop.second.aget_run(run.id, user="ana")).asend("Use euros.")
    await asyncio.sleep(0.01)
    shop.gate.set()
    await run.aresult()
    assert [r.messages[-1].content for r in shop.models[0].requests] == ["wait", "Use euros."]


async def test_a_takeover_does_not_undo_a_cancel(postgres):
    shop = Shop(postgres)
    async with shop.agent() as first:
        run = await first.session("s").astart("wait", service="shop")
    async with shop.agent() as second, shop.agent() as third:
        (orphan,) = await second.aorphans("shop")
        await (await third.aget_run(run.id)).acancel()
        assert await (await orphan.aresume()).astatus() == "cancelled"


async def test_closing_an_agent_suspends_what_it_started(shop):
    async with shop.agent() as agent:
        run = await agent.session("t").astart("wait")
        await shop.waiting.wait()
    shop.gate.set()
    again = await shop.second.session("t").astart("wait", run_id=run.id)
    assert (await again.aresult()).output == "Done."


async def test_a_fork_copies_messages_and_no_right(shop):
    await shop.session.arun("hello")
    first = await shop.session.astart("refund")
    await first.adecide((await first.aresult()).pending[0].call_id, approve=True, remember=True)
    earlier, whole = await shop.session.afork(before=first.id), await shop.session.afork(id="copy")
    assert [m.content for m in await earlier.ahistory()] == ["hello", "Done."]
    assert [m.content for m in await whole.ahistory()] == ["hello", "Done.", "refund"]
    assert (whole.user, await whole.aruns()) == ("ana", [])
    assert (await whole.arun_result("refund")).pending and shop.paid == []
    for bad in ({"id": "copy"}, {"id": "s"}, {"before": "run_0"}):
        with pytest.raises(InputError):
            await shop.session.afork(**bad)


async def test_an_import_passes_the_checks_and_runs_nothing():
    shop = Shop(None)
    session = shop.agent(modules=[SafetyModule()]).session()
    open_call = Message("assistant", "", [Action("refund", {}, "a")])
    for bad in ("text", [{"role": "robot"}], [Message("user", "x" * 3_000_000)]):
        with pytest.raises(InputError):
            await session.aimport(bad)
    await session.aimport([{"role": "user", "content": "Hi"}, open_call])
    assert await session.arun("hello") == "Done."
    assert ([m.content for m in shop.models[0].requests[0].messages][-2:], shop.paid) == (
        ["Hi", "hello"],
        [],
    )
    with pytest.raises(InputError, match="has messages already"):
        await session.aimport([])


def test_each_call_has_a_sync_form():
    shop = Shop("store")
    with shop.agent() as agent:
        run = agent.session("s").start("refund")
        run.decide(run.result().pending[0].call_id, approve=True)
        assert run.send("Thanks.") and run.resume().result().output == "Done."
        assert isinstance(list(agent.get_run(run.id).events())[-1], RunFinishedEvent)
        run = agent.session("s").start("wait", on_event=lambda event: None)
        run.suspend()
        run.cancel()
        assert [each.status() for each in agent.session("s").runs()] == ["answered", "cancelled"]


async def test_a_workers_events_are_numbered_with_its_callers():
    worker = WorkerAgentTool(Agent(ScriptedModel(["41"])), name="clerk", description="Counts.")
    model = ScriptedModel([call("clerk", subtask="Count."), "Done."])
    async with Agent(model, tools=[worker], store="store") as agent:
        run = await agent.session().astart("go")
        here, stored = await read(run), await read(await agent.aget_run(run.id))
    assert [(type(e), e.sequence, e.agent_name) for e in here] == [
        (type(e), e.sequence, e.agent_name) for e in stored
    ]
    assert numbers(here) == list(range(1, len(here) + 1)) and "clerk" in {
        e.agent_name for e in here
    }


async def test_a_workers_pause_lasts_until_the_resume():
    shop = Shop(None)
    worker = WorkerAgentTool(shop.agent(), name="clerk", description="Refunds.")
    model = ScriptedModel([call("clerk", subtask="refund"), "Done."])
    async with Agent(model, tools=[worker]) as agent:
        run = await agent.session().astart("go")
        await run.adecide((await run.aresult()).pending[0].call_id, approve=True)
        assert (await run.astatus(), shop.paid) == ("paused", [])
        assert ((await (await run.aresume()).aresult()).output, shop.paid) == ("Done.", [1])


def test_a_batch_asks_again_for_another_image():
    with Agent(ScriptedModel(["100", "250"]), store="store") as agent:
        scans = (
            Message("user", "Total?", images=[Image(d, "image/png")]) for d in ("QQ==", "Qg==")
        )
        totals = [dict(agent.map({"a": scan}, output=int, id="b"))["a"].output for scan in scans]
    assert totals == [100, 250]


def test_stored_events_keep_their_types_and_lose_their_keys():
    codec, stream = JsonEventCodec(Config()), {"stream_id": "s", "step": 0}
    pieces = [KEY[:9], KEY[9:], " end"]
    chunks = [ModelStreamChunkEvent(text=t, chunk_index=n, **stream) for n, t in enumerate(pieces)]
    assert "".join(e.text for e in codec.decode(codec.encode(chunks))) == "[masked secret] end"
    samples = [
        events.ModelStreamEndEvent(
            finish_reason=events.StreamFinishReason.ERROR,
            **{"chunk_count": 1, "total_chars": 2, "usage": Usage(1, 2), **stream},
        ),
        events.PlanEvent(version=1, steps=(events.PlanStep("a", "re\udce7u", ("b",)),)),
        events.JobEvent(job_id="j", change="failed", worker_id=None, attempt=1, error="no"),
    ]
    assert [type(e) for e in codec.decode(codec.encode(samples))] == list(map(type, samples))
    assert codec.decode(codec.encode(samples[::2])) == samples[::2]
    (failed,) = codec.decode(codec.encode([RunFailedEvent(error=DegradedResponse("Down."))]))
    assert (type(failed.error), str(failed.error)) == (DegradedResponse, "Down.")


@pytest.mark.parametrize("size", [1, 2, 3, 7])
@pytest.mark.parametrize(
    "secret",
    [
        KEY,
        "ghp_" + "a1B2" * 9,
        "AKIA" + "B2C3" * 4,
        "eyJhbGciOiJI.eyJzdWIiOiIx.SflKxwRJSMeK",
        "open sesame now",
        "https://ana:hunter22@example.org",
        "-----BEGIN RSA PRIVATE KEY-----\nMIIB Ow\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_a_key_is_masked_however_its_pieces_fall_into_batches(secret, size, monkeypatch):
    monkeypatch.setenv("DOOR_PASSWORD", "open sesame now")
    codec, text = JsonEventCodec(Config()), f"Use {secret} today."
    for name, make in {
        "text": lambda t: ModelStreamChunkEvent(text=t, chunk_index=0, stream_id="s", step=0),
        "reasoning": lambda t: ModelReasoningEvent(reasoning=t, step=0),
    }.items():
        waiting, stored = [], []
        for start in range(0, len(text), size):
            waiting.append(make(text[start : start + size]))
            count = codec.ready(waiting)
            stored += codec.decode(codec.encode(waiting[:count]))
            del waiting[:count]
        assert not waiting
        assert "".join(getattr(e, name) for e in stored) == Masker().in_text(text) != text


async def test_a_key_streamed_slowly_is_not_stored():
    class Slow(ScriptedModel):
        async def astream(self, messages, **options):
            for piece in ("It is ", KEY[:12], KEY[12:]):
                yield Message("assistant", piece)
                await asyncio.sleep(0.12)

    async with Agent(Slow([]), store="store") as agent, Shop("store").agent() as other:
        run = await agent.session().astart("go")
        stored = await read(await other.aget_run(run.id))
    chunks = (event.text for event in stored if isinstance(event, ModelStreamChunkEvent))
    assert "".join(chunks) == "It is [masked secret]"


@pytest.mark.parametrize(
    "kind", [k for k in vars(events).values() if isinstance(k, type) and issubclass(k, AgentEvent)]
)
def test_every_kind_of_event_can_be_read_back(kind):
    from fairlib.runtime.event_codec import _readers

    stored = {field.name for field in dataclasses.fields(kind) if field.repr}
    required = {f.name for f in dataclasses.fields(kind) if f.default is dataclasses.MISSING}
    assert required <= stored and all(reader.core_schema for reader in _readers(kind).values())


async def test_a_request_that_is_stopped_before_a_word_is_not_asked_again():
    asked = asyncio.Event()

    async def hang(request):
        asked.set()
        await asyncio.Event().wait()

    model = ScriptedModel([hang, "Hello."])
    session = Agent(model).session()
    run = await session.astart("Delete everything.")
    await asked.wait()
    await run.acancel()
    await session.arun("Hi.")
    sent = model.requests[-1].messages
    assert [m.role for m in sent] == ["user", "assistant", "user"]
    assert "stopped" in sent[1].content
    assert [m.role for m in await session.ahistory()] == ["user", "user", "assistant"]
