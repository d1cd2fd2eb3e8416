import asyncio

import pytest

from fairlib import (
    Agent,
    CallableLifecycleHooks,
    Config,
    HookResult,
    Image,
    InputError,
    NotPendingError,
    ResultRequestedEvent,
    SafetyModule,
    tool,
)
from fairlib.testing import ScriptedModel, call

SCHEMA = {"type": "object", "properties": {"month": {"type": "integer"}}, "required": ["month"]}
PICK = {"name": "pick", "description": "Pick a day.", "parameters": SCHEMA}
KEY = "sk-" + "a1B2" * 10


@tool(approval=True)
def book() -> str:
    return "booked"


def results(agent):
    return [m.content for m in agent.model.requests[-1].messages if m.role == "tool"]


async def paused(agent, tools=(PICK,)):
    run = await agent.session("s", user="ana").astart("Go.", client_tools=tools)
    return run, (await run.aresult()).pending


async def test_another_process_gives_the_results_and_goes_on(process):
    first = process(call("pick", month="May"), [call("pick", month=5), call("pick", month=6)])
    run, (may, june) = await paused(first)
    assert "Invalid input" in results(first)[0]
    assert (may.kind, may.arguments, await run.astatus()) == ("result", {"month": 5}, "paused")

    second = process(call("pick", month=7), "Done.", "Hello.")
    same = await second.aget_run(run.id, user="ana")
    await same.aprovide(june.call_id, error="closed")
    assert (await (await same.aresume()).aresult()).pending == [may]
    await same.aprovide(may.call_id, {"day": 4})
    (july,) = (await (await same.aresume()).aresult()).pending
    await run.aprovide(july.call_id, "ninth")
    assert (await (await same.aresume()).aresult()).output == "Done."
    assert results(second)[1:] == ['{"day": 4}', "Error: closed", "ninth"]
    asked = [e.request async for e in run.aevents() if isinstance(e, ResultRequestedEvent)]
    assert asked == [may, june, july]
    await same.session.arun("Hi.")
    assert [len(request.tools) for request in second.model.requests] == [1, 1, 0]


async def test_a_result_that_nothing_waits_for_changes_nothing(process):
    agent = process([call("pick", month=5), call("book")], "Done.", tools=[book])
    run, (pick, booking) = await paused(agent)
    other = await process().aget_run(run.id, user="ana")
    both = [each.aprovide(pick.call_id, "same") for each in (run, other)]
    outcomes = await asyncio.gather(*both, return_exceptions=True)
    assert {type(outcome) for outcome in outcomes} == {type(None), NotPendingError}
    before = await agent.store.load(run.session._log.key)
    for call_id in (pick.call_id, booking.call_id, "call_x", None):
        with pytest.raises(NotPendingError):
            await run.aprovide(call_id, "late")
    with pytest.raises(NotPendingError):
        await run.adecide(pick.call_id, approve=True)
    assert await agent.store.load(run.session._log.key) == before


async def test_a_client_call_waits_for_the_write_before_it():
    agent = Agent(ScriptedModel([[call("book"), call("pick", month=5)]]), tools=[book])
    run, (booking,) = await paused(agent)
    await run.adecide(booking.call_id, approve=True)
    (pick,) = (await (await run.aresume()).aresult()).pending
    with pytest.raises(NotPendingError, match="use provide"):
        await run.adecide(pick.call_id, approve=True)


async def test_a_new_message_keeps_what_was_provided_and_closes_the_rest():
    agent = Agent(ScriptedModel([[call("pick", month=5), call("pick", month=6)], "Fine."]))
    run, (may, june) = await paused(agent)
    await run.aprovide(may.call_id, "fourth")
    assert await run.session.arun("Never mind.") == "Fine."
    assert results(agent)[0] == "fourth" and "not known" in results(agent)[1]
    with pytest.raises(NotPendingError):
        await run.aprovide(june.call_id, "late")


async def test_a_result_meets_the_hooks_and_is_stored_masked():
    hooks = CallableLifecycleHooks(
        post_tool=lambda seen: HookResult.modify_observation(f"seen {seen.observation}")
    )
    model = ScriptedModel([call("pick", month=5), "Done."])
    agent = Agent(model, lifecycle_hooks=hooks, modules=[SafetyModule()])
    run, (pick,) = await paused(agent)
    picture = Image.of(b"\x89PNG\r\n\x1a\n0000")
    await run.aprovide(pick.call_id, [f"key {KEY}", picture])
    await (await run.aresume()).aresult()
    result = model.requests[-1].messages[-1]
    assert result.content.startswith("seen key") and list(result.images) == [picture]
    assert KEY not in repr(await agent.store.load(run.session._log.key))


@pytest.mark.parametrize(
    "tools",
    [
        [{**PICK, "name": "book"}],
        [{**PICK, "name": "final_answer"}],
        [{**PICK, "name": "banned"}],
        [{**PICK, "name": "two\nlines"}],
        [PICK, PICK],
        [{**PICK, "parameters": {"type": "string"}}],
        [{**PICK, "parameters": {"properties": 3}}],
        [{**PICK, "parameters": {"default": object()}}],
        [{**PICK, "description": 3}],
        [{"type": "web_search"}],
        [{"name": f"t{n}"} for n in range(129)],
        ["pick"],
        PICK,
    ],
)
async def test_a_bad_definition_is_refused_and_nothing_is_recorded(tools):
    agent = Agent(ScriptedModel([]), tools=[book], config=Config(tools={"disabled": ["banned"]}))
    with pytest.raises(InputError):
        await paused(agent, tools)
    assert await agent.asessions("ana") == []


@pytest.mark.parametrize(
    "given", [{"type": "function", "function": PICK}, {"name": "pick", "input_schema": SCHEMA}]
)
async def test_the_providers_forms_serve_a_model_without_native_calls(given):
    written = '<tool_call>{"name": "pick", "arguments": {"month": 5}}</tool_call>'
    agent = Agent(ScriptedModel([written], tool_calling=False))
    _, (pick,) = await paused(agent, [given])
    assert pick.arguments == {"month": 5} and "month" in agent.model.requests[0].messages[0].content
