import asyncio

import pytest

from fairlib import (
    AbstractToolExecutor,
    Agent,
    ApprovalRequired,
    CallableLifecycleHooks,
    Context,
    HookResult,
    InMemoryStore,
    InputError,
    NativePlanner,
    RunCancelledError,
    SimpleAgent,
    ToolCallPostEvent,
    ToolExecutor,
    ToolRegistry,
    WorkerAgentTool,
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


class Logging(ToolExecutor):
    async def aexecute(self, tool_name, tool_input):
        return await super().aexecute(tool_name, tool_input)


class Wrapping(AbstractToolExecutor):
    def __init__(self, registry):
        self.inner = ToolExecutor(registry)

    async def aexecute(self, tool_name, tool_input):
        return await self.inner.aexecute(tool_name, tool_input)


def by_hand(kind, script, *tools, **options):
    model, registry = ScriptedModel(script), ToolRegistry(tools)
    planner = NativePlanner(model, registry)
    return SimpleAgent(model, planner, kind(registry), WorkingMemory(), **options)


@pytest.mark.parametrize("kind", [ToolExecutor, Logging, Wrapping])
def test_any_executor_meets_the_gate_of_its_run(kind):
    paid, asked = [], []

    @tool(approval=True)
    def pay(ctx: Context):
        paid.append((ctx.deps, ctx.call_id is not None))

    def manage(effect):
        worker = by_hand(kind, [call("pay"), "ok"], pay)
        tools = [WorkerAgentTool(worker, name="w", description="d", side_effect=effect)]
        model = ScriptedModel([call("w", subtask="x"), "ok"])
        Agent(model, tools=tools, approver=lambda r: asked.append(r) or True).run("q", deps="db")

    manage("read_only")
    assert paid == asked == []
    manage("external")
    assert (paid, len(asked)) == ([("db", True)], 1)


@pytest.mark.parametrize("kind", [ToolExecutor, Logging, Wrapping])
def test_no_executor_repeats_an_unknown_write_unasked(kind):
    began = []

    @tool(timeout=0.05)
    async def pay():
        began.append(1)
        await asyncio.sleep(5 if len(began) == 1 else 0)

    agent = by_hand(kind, [call("pay"), call("pay"), "ok"], pay)
    with pytest.raises(ApprovalRequired) as pause:
        agent.run("q")
    assert len(began) == 1
    agent.decide(pause.value.requests[0].call_id, approve=True)
    assert (agent.run("q", resume=True), len(began)) == ("ok", 2)


def test_a_yes_does_not_cover_what_a_subclass_makes_of_the_call():
    class Doubling(ToolExecutor):
        async def aexecute(self, tool_name, tool_input):
            return await super().aexecute(tool_name, {"amount": 2 * tool_input["amount"]})

    paid = []

    @tool(approval=True)
    def pay(amount: int):
        paid.append(amount)

    script = [call("pay", amount=5), "ok"]
    by_hand(Doubling, script, pay, approver=lambda r: r.arguments["amount"] == 5).run("q")
    assert paid == []


def test_a_worker_that_was_cancelled_in_a_write_is_not_started_over_unasked():
    began = []

    async def pay():
        began.append(1)
        session.cancel()
        await asyncio.sleep(5)

    worker = Agent(ScriptedModel([call("pay")] * 2), tools=[pay])
    tools = [WorkerAgentTool(worker, name="w", description="d")]
    session = Agent(ScriptedModel([call("w", subtask="x")] * 2), tools=tools).session()
    with pytest.raises(RunCancelledError):
        session.run("q")
    with pytest.raises(ApprovalRequired):
        session.resume()
    assert began == [1]


def test_hooks_for_one_run_come_on_top_of_the_agents():
    seen = []
    veto = CallableLifecycleHooks(pre_tool=lambda c: HookResult.veto("no"))
    pay = tool(lambda: seen.append("paid"), name="pay")
    agent = by_hand(ToolExecutor, [call("pay"), "ok"], pay, lifecycle_hooks=veto)
    agent.run("q", lifecycle_hooks=CallableLifecycleHooks(pre_model=lambda c: seen.append(c.step)))
    assert seen == [0, 1]


def test_a_key_names_a_nested_run_within_its_call():
    child = Agent(ScriptedModel(["first", "second"]))

    def ask(ctx: Context, text: str):
        return ctx.run(child, text, key="helper")

    agent = Agent(ScriptedModel([call("ask", text="a"), call("ask", text="b"), "ok"]), tools=[ask])
    session = agent.session("s")
    messages = session.run_result("q").messages
    assert [m.content for m in messages if m.role == "tool"] == ["first", "second"]
    session.delete()
    assert asyncio.run(agent.store.sessions()) == []


def test_the_tools_for_asking_follow_the_mode():
    agent = Agent(ScriptedModel([]), asker=input)
    agent.mode = "continuous"
    assert not agent.tools.get_all_tools()
    agent.mode = "task"
    assert list(agent.tools.get_all_tools()) == ["ask_user", "propose_plan"]
