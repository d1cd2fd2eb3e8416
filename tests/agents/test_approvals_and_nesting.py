import asyncio

import pytest

from fairlib import (
    Agent,
    ApprovalRequired,
    Context,
    InMemoryStore,
    InputError,
    NativePlanner,
    SimpleAgent,
    ToolCallPostEvent,
    ToolExecutor,
    ToolRegistry,
    WorkingMemory,
    tool,
)
from fairlib.testing import ScriptedModel, call


@pytest.fixture
def done():
    return []


@pytest.fixture
def tools(done):
    def log():
        done.append("log")

    @tool(approval=lambda ctx, arguments: arguments["amount"] > 0)
    def pay(amount: int = 9):
        done.append(amount)

    return [log, pay]


def last(model):
    return model.requests[-1].messages[-1].content


def test_decisions_bind_to_calls_and_outlive_the_agent(tools, done):
    store, batch = InMemoryStore(), [call("log"), call("pay", amount=1), call("pay", amount=2)]
    with pytest.raises(ApprovalRequired) as caught:
        Agent(ScriptedModel([batch]), tools=tools, store=store).session("s").run("go")
    model = ScriptedModel(["ok"])
    session = Agent(model, tools=tools, store=store).session("s")
    first, second = session.pending()
    assert [first, second] == caught.value.requests and second.arguments == {"amount": 2}
    session.decide(first.call_id, approve=True, by="ana")
    with pytest.raises(InputError, match="not pending"):
        session.decide(first.call_id, approve=False)
    with pytest.raises(ApprovalRequired):
        session.resume()
    session.decide(second.call_id, approve=False, reason="too much")
    assert session.resume() == session.resume() == "ok"
    assert done == ["log", 1] and "too much" in last(model)


def test_a_new_message_denies_what_is_pending(tools, done):
    model = ScriptedModel([[call("pay"), call("log")], "ok"])
    session = Agent(model, tools=tools).session()
    assert session.run_result("go").pending[0].tool_name == "pay"
    assert session.run("never mind") == "ok"
    assert done == [] and session.pending() == []
    assert "denied" in model.requests[1].messages[2].content


def test_a_plain_run_can_be_resumed_through_its_error(tools, done):
    with pytest.raises(ApprovalRequired) as caught:
        Agent(ScriptedModel([call("pay"), "7"]), tools=tools).run("go", output=int)
    caught.value.session.decide(caught.value.requests[0].call_id, approve=True)
    assert caught.value.session.resume() == 7 and done == [9]


async def agree(request):
    return True


@pytest.mark.parametrize(
    ("approver", "paid"),
    [
        (lambda r: True, [9]),
        (agree, [9]),
        (lambda r: False, []),
        (lambda r: "no", []),
        (lambda r: 1 / 0, []),
    ],
)
def test_only_a_plain_yes_approves(tools, done, approver, paid):
    agent = Agent(ScriptedModel([call("pay"), "ok"]), tools=tools, approver=approver)
    assert agent.run("go") == "ok" and done == paid
    assert ("value" in agent.dispatch("pay", "{}")) is bool(paid)


def test_the_rule_sees_validated_arguments_and_fails_closed(tools, done):
    broken = tool(lambda: done.append("ran"), name="broken", approval=lambda ctx, arguments: 1 / 0)
    agent = Agent(ScriptedModel([]), tools=[*tools, broken])
    assert agent.dispatch("pay", {"amount": "0"}) == {"value": None}
    assert agent.dispatch("pay", {"amount": "5"})["error"]["code"] == "approval_required"
    assert agent.dispatch("broken")["error"]["code"] == "denied"
    assert done == [0]


def test_a_call_of_unknown_outcome_needs_approval_to_repeat():
    @tool(timeout=0.01)
    async def send(to: str):
        await asyncio.sleep(60 if to == "a" else 0)

    model = ScriptedModel([call("send", to="a"), call("send", to="b"), call("send", to="a")])
    (request,) = Agent(model, tools=[send]).run_result("go").pending
    assert request.arguments == {"to": "a"} and "unknown" in request.reason


def test_a_simple_agent_pauses_too(tools, done):
    model, registry = ScriptedModel([call("pay"), "ok"]), ToolRegistry(tools)
    agent = SimpleAgent(
        model, NativePlanner(model, registry), ToolExecutor(registry), WorkingMemory()
    )
    with pytest.raises(ApprovalRequired) as caught:
        agent.run("go")
    agent.decide(caught.value.requests[0].call_id, approve=True)
    assert agent.run("go", resume=True) == "ok" and done == [9]
    assert [message.role for message in agent.memory.history] == [
        "user",
        "assistant",
        "tool",
        "assistant",
    ]


def parent_of(child, **options):
    def delegate(ctx: Context):
        return ctx.run(child, "do it")

    return Agent(
        ScriptedModel([call("delegate"), "parent done"]), tools=[tool(delegate, **options)]
    )


def test_a_childs_approval_reaches_the_user_and_both_resume(tools, done):
    child = Agent(
        ScriptedModel([call("log"), call("pay"), "child done"]),
        tools=tools,
        approver=lambda r: True,
    )
    parent, heard = parent_of(child, idempotent=True), []
    parent.events.subscribe(ToolCallPostEvent, heard.append)
    session = parent.session("s")
    (request,) = session.run_result("go").pending
    assert request.session_id.startswith("s/call_")
    session.decide(request.call_id, approve=True)
    assert session.resume() == "parent done"
    assert done == ["log", 9] and last(parent.model) == "child done"
    assert [event.session_id == "s" for event in heard] == [False, False, True]


def test_a_call_that_cannot_be_repeated_cannot_wait(tools, done):
    child = Agent(ScriptedModel([call("pay"), "child done"]), tools=tools)
    assert parent_of(child).run("go") == "parent done"
    assert done == [] and "nobody to ask" in last(child.model)


def test_the_child_of_a_read_may_only_read(tools, done):
    child = Agent(ScriptedModel([call("log"), "child done"]), tools=tools)
    parent_of(child, effect="read_only").run("go")
    assert done == [] and "may only read" in last(child.model)


def test_nesting_is_limited():
    async def again(ctx: Context):
        return await ctx.arun(agent, "deeper")

    def reply(request):
        return (
            request.messages[-1].content if request.messages[-1].role == "tool" else call("again")
        )

    agent = Agent(ScriptedModel([reply] * 30), tools=[again])
    assert "nested 8 deep" in agent.run("go")


def test_a_paused_result_resumes_with_its_deps():
    @tool(approval=True)
    def use(ctx: Context):
        ctx.deps.append("used")

    deps = []
    result = Agent(ScriptedModel([call("use"), "ok"]), tools=[use]).run_result("go", deps=deps)
    result.session.decide(result.pending[0].call_id, approve=True)
    assert result.session.resume() == "ok" and deps == ["used"]


def test_a_childs_approver_can_refuse(tools, done):
    parent = parent_of(
        Agent(ScriptedModel([call("pay"), "no"]), tools=tools, approver=lambda r: False)
    )
    parent.approver = lambda request: True
    assert parent.run("go") == "parent done" and done == []
