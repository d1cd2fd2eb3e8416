import asyncio
import json

import pytest
import sqlalchemy

from fairlib import (
    Agent,
    ApprovalExpiredError,
    ApprovalRule,
    ApproverNotAllowedError,
    CallableLifecycleHooks,
    Config,
    ConfigurationError,
    Context,
    HookResult,
    InMemoryStore,
    InputError,
    NotPendingError,
    SqlStore,
    WorkerAgentTool,
    load_agent,
    save_agent_config,
    tool,
)
from fairlib.testing import ScriptedModel, call

SAM = {"approve": True, "by": "sam", "roles": ["boss"]}
REFUND = call("refund", euros=90)


def refunds(paid, *roles, approval=None, **rule):
    @tool(approval=approval or ApprovalRule(roles, **rule))
    def refund(euros: int) -> str:
        paid.append(euros)
        return "refunded"

    return refund


async def ask(agent, user="ana"):
    run = await agent.session("s", user=user).astart("Refund.")
    return run, *(await run.aresult()).pending


async def finish(run):
    result = await (await run.aresume()).aresult()
    return [m.content for m in result.messages if m.role == "tool"]


async def users(agent, *roles, **more):
    found, after = [], None
    while True:
        page = await agent.aapprovals(roles or None, limit=2, after=after, **more)
        found += [item.request.user for item in page.items]
        if (after := page.next) is None:
            return found


async def test_a_supervisor_lists_corrects_and_is_named(process, tmp_path):
    paid, config = [], Config(authorization={"audit_log": tmp_path / "audit.jsonl"})
    for user, role in zip("abcde", ["boss", "Boss", "boss", "boss%", "boss"], strict=True):
        await ask(process(REFUND, "Fine.", tools=[refunds(paid, role)]), user)
    desk = process(*["Done."] * 3, tools=[refunds(paid, "boss")], config=config)
    assert (await users(desk), await users(desk, "boss")) == ([*"abcde"], [*"ace"])
    assert (await desk.aapprovals([])).items == []

    first = (await desk.aapprovals()).items[0]
    run, id = first.run, first.request.call_id
    for wrong in ({"euros": "many"}, {"euros": 1, "more": 2}, {"euros": object()}, [40]):
        with pytest.raises(InputError):
            await run.adecide(id, **SAM, arguments=wrong)
    await run.adecide(id, **SAM, arguments={"euros": 40})
    with pytest.raises(NotPendingError):
        await run.adecide(id, **SAM)
    (said,) = await finish(await desk.aget_run(run.id, user="a"))
    assert paid == [40] and '{"euros": 40}' in said and said.endswith("refunded")
    assert (await run.session.ahistory())[1].tool_calls[0].tool_input == {"euros": 90}
    line = json.loads((tmp_path / "audit.jsonl").read_text().splitlines()[-1])
    assert (line["user"], line["by"], line["decision"]) == ("a", "sam", "allowed")

    await desk.session("s", user="b").arun("Never mind.")
    await desk.session("s", user="c").adelete()
    await (await desk.session("s", user="d").alatest_run()).acancel()
    assert await users(desk) == ["e"]
    assert len(await desk.store.waiting.after(0, 10, None, False)) == 1


async def test_a_request_expires(process):
    paid = []
    agent = process(REFUND, "Too late.", tools=[refunds(paid, "boss", expires_in=0.05)])
    run, request = await ask(agent)
    await asyncio.sleep(0.06)
    assert (await users(agent), await users(agent, expired=True)) == ([], ["ana"])
    with pytest.raises(ApprovalExpiredError):
        await run.adecide(request.call_id, **SAM)
    assert "in time" in (await finish(run))[0]
    assert paid == [] == await users(agent, expired=True)


async def test_a_resume_does_not_extend_a_request():
    run, request = await ask(Agent(ScriptedModel([REFUND]), tools=[refunds([], expires_in=60)]))
    assert (await (await run.aresume()).aresult()).pending == [request]


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(
    "parts",
    [
        {},
        {"approver": lambda request: "always"},
        {"seed_scopes": [{"actions": "call"}]},
        {"mode": "task"},
    ],
)
async def test_the_asker_cannot_approve_by_any_path(parts, nested):
    paid = []
    model = ScriptedModel([REFUND, REFUND, "Done."])
    agent = Agent(model, tools=[refunds(paid, "boss")], **parts)
    if nested:
        worker = WorkerAgentTool(agent, name="clerk", description="Refunds.")
        script = ScriptedModel([call("clerk", subtask="Refund."), "Done."])
        agent = Agent(script, tools=[worker], **parts)
    run, request = await ask(agent)
    own_session = agent.session(request.session_id, user="ana")
    for who in ({}, {"by": "sam"}, {"roles": "boss"}, {"by": "ana", "roles": ["boss"]}):
        for holder in (run, own_session):
            with pytest.raises(ApproverNotAllowedError):
                await holder.adecide(request.call_id, approve=True, **who)
    assert await users(agent) == ["ana"]
    await run.adecide(request.call_id, **SAM, remember=True)
    (again,) = (await (await run.aresume()).aresult()).pending
    assert paid == [90]
    await run.adecide(again.call_id, **SAM, arguments={"euros": 5})
    await finish(run)
    assert paid == [90, 5]


async def test_where_a_run_cannot_pause_the_call_is_denied():
    paid, allowed = [], {"seed_scopes": [{"actions": "call"}], "approver": lambda request: True}
    parts = {"tools": [refunds(paid, "boss")], **allowed}
    inner = Agent(ScriptedModel([REFUND, "No."] * 2), **parts)

    async def directly() -> str:
        return await inner.arun("Refund.")

    async def through_context(ctx: Context) -> str:
        return await ctx.arun(inner, "Refund.")

    model = ScriptedModel([call("directly"), call("through_context"), "No."])
    await Agent(model, tools=[directly, through_context], **allowed).arun("Refund.")
    await Agent(ScriptedModel([REFUND, "No."]), mode="continuous", **parts).arun("Refund.")
    assert "error" in await inner.adispatch("refund", {"euros": 1})
    assert paid == []


async def test_a_correction_meets_hooks_and_rules_again():
    def cap(seen):
        return HookResult.veto("too much") if seen.tool_input["euros"] > 900 else None

    paid, store = [], InMemoryStore()
    ruled = refunds(paid, "boss", when=lambda ctx, arguments: arguments["euros"] > 100)
    hooks = CallableLifecycleHooks(pre_tool=cap)
    later = Agent(ScriptedModel(["No."] * 2), tools=[ruled], lifecycle_hooks=hooks, store=store)
    for euros, refusal in ((500, "role boss"), (1000, "too much")):
        earlier = Agent(ScriptedModel([REFUND]), tools=[refunds(paid)], store=store)
        run, request = await ask(earlier)
        await run.adecide(request.call_id, approve=True, by="ana", arguments={"euros": euros})
        assert refusal in (await finish(await later.aget_run(run.id, user="ana")))[0]
    assert paid == []


@pytest.mark.parametrize("place", ["sqlite", "postgresql"], indirect=True)
async def test_a_store_of_format_2_lists_what_waited(process, place):
    agent = process(REFUND, REFUND, "No.", tools=[refunds([])])
    await ask(agent)
    await ask(agent, "bo")
    await agent.session("s", user="bo").arun("Never mind.")
    drops = ["TABLE fair_waiting", "TABLE fair_counter", "INDEX fair_sessions_by_age"]
    for statement in [*(f"DROP {what}" for what in drops), "UPDATE fair_format SET version = 2"]:
        agent.store.database.rows(sqlalchemy.text(statement))
    reopened = process()
    assert isinstance(reopened.store, SqlStore) and await users(reopened) == ["ana"]


def test_a_saved_agent_is_not_loaded_with_a_weaker_rule():
    save_agent_config(Agent(ScriptedModel([]), tools=[refunds([], "boss")]), "agent.json")
    assert load_agent("agent.json", ScriptedModel([]), tools=[refunds([], "boss")])
    with pytest.raises(ConfigurationError, match="approval rule"):
        load_agent("agent.json", ScriptedModel([]), tools=[refunds([], approval=True)])


@pytest.mark.parametrize("more", [{"limit": 0}, {"limit": 1001}, {"after": "x"}, {"roles": [1]}])
def test_a_bad_page_is_refused(more):
    with pytest.raises(InputError):
        Agent(ScriptedModel([])).approvals(**more)
