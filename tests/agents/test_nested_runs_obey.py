"""A run inside a tool obeys its caller, and one that is stopped reports its writes."""

import asyncio
import contextlib
import itertools
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import pytest

from fairlib import (
    Agent,
    ApprovalRequired,
    BudgetExceededError,
    ChildAgentModule,
    Context,
    CostBudget,
    CostRates,
    FairlibError,
    Message,
    PlanningModule,
    ReActPlanner,
    RunCancelledError,
    SimpleAgent,
    ToolExecutor,
    ToolRegistry,
    ToolsModule,
    Usage,
    WorkerAgentTool,
    WorkingMemory,
    tool,
)
from fairlib.testing import ScriptedModel, call

CHANGE = call("write_files", files=[{"path": "main.py", "content": "changed"}])


def echo(request):
    return request.messages[-1].content


def sent(request):
    return "\n".join(message.content for message in request.messages)


def in_sync(start):
    def delegate() -> str:
        return start()

    return delegate


def in_async(start):
    async def delegate() -> str:
        return await start()

    return delegate


def blocking(inner):
    async def delegate() -> str:
        return inner.run("Go.")

    return delegate


def on_thread(work):
    outcome = Future()

    def target():
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=target).start()
    return outcome.result()


def in_new_pool(inner):
    with ThreadPoolExecutor() as pool:
        return next(pool.map(inner.run, ["Go."]))


def in_standing_pool(inner):
    pool = ThreadPoolExecutor(1)
    pool.submit(int).result()
    return in_sync(lambda: pool.submit(inner.run, "Go.").result())


WAYS = {
    "thread": lambda inner: in_sync(lambda: on_thread(lambda: inner.run("Go."))),
    "thread in a thread": lambda inner: in_sync(
        lambda: on_thread(lambda: on_thread(lambda: asyncio.run(inner.arun("Go."))))
    ),
    "new pool": lambda inner: in_sync(lambda: in_new_pool(inner)),
    "standing pool": in_standing_pool,
    "run_in_executor": lambda inner: in_async(
        lambda: asyncio.get_running_loop().run_in_executor(None, inner.run, "Go.")
    ),
    "run": lambda inner: in_sync(lambda: inner.run("Go.")),
    "arun": lambda inner: in_async(lambda: inner.arun("Go.")),
    "run in an async tool": blocking,
    "asyncio.run": lambda inner: in_sync(lambda: asyncio.run(inner.arun("Go."))),
    "to_thread": lambda inner: in_async(lambda: asyncio.to_thread(inner.run, "Go.")),
    "task": lambda inner: in_async(lambda: asyncio.create_task(inner.arun("Go."))),
    "chat": lambda inner: in_sync(lambda: inner.chat("Go.")),
    "session": lambda inner: in_sync(lambda: inner.session("own").run("Go.")),
    "stream": lambda inner: in_sync(lambda: list(inner.stream("Go."))[-1].result.output),
    "map": lambda inner: in_sync(lambda: dict(inner.map(["Go."]))[0].output),
}
every_way = pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)


def caller(delegate, **options):
    return Agent(ScriptedModel([call("delegate"), echo]), tools=[delegate], **options)


def editor(**options):
    Path("main.py").write_text("mine")
    modules = [ToolsModule(".", auto_approve=True)]
    return Agent(ScriptedModel([CHANGE, echo]), modules=modules, **options)


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    def pay(invoice: int) -> str:
        paid.append(invoice)
        return f"receipt R-{invoice}"

    return pay


@every_way
def test_the_callers_policy_holds(way):
    assert "denied" in caller(way(editor()), mode="continuous").run("Go.")
    assert Path("main.py").read_text() == "mine"


@every_way
@pytest.mark.parametrize("answer", [True, False])
def test_the_callers_approver_decides(way, answer):
    asked = []

    def approver(request):
        asked.append((request.tool_name, request.agent_name, request.user))
        return answer

    caller(way(editor()), approver=approver).session(user="ada").run("Go.")
    assert asked == [("write_files", "delegate", "ada")]
    assert Path("main.py").read_text() == ("changed" if answer else "mine")


@every_way
def test_it_runs_for_the_callers_user(way):
    def whoami(ctx: Context) -> str:
        return f"for {ctx.user}"

    inner = Agent(ScriptedModel([call("whoami"), echo]), tools=[whoami])
    assert caller(way(inner)).session(user="ada").run("Go.") == "for ada"


@every_way
def test_it_spends_the_callers_budget(way, pay, paid):
    usage = Usage(0, 60_000)
    dear = [Message("assistant", "", [call("pay", invoice=n)], usage=usage) for n in range(9)]
    budget = CostBudget(session_usd_ceiling=1, rates=CostRates(0, 1e-5))
    with pytest.raises(BudgetExceededError):
        caller(way(Agent(ScriptedModel(dear), tools=[pay])), budget=budget).run("Go.")
    assert len(paid) == 2


def test_a_pool_keeps_no_caller_for_its_next_work():
    def whoami(ctx: Context) -> str:
        return f"for {ctx.user}"

    inner = Agent(ScriptedModel([call("whoami"), echo] * 3), tools=[whoami])
    with ThreadPoolExecutor(1) as pool:
        delegate = in_sync(lambda: pool.submit(inner.run, "Go.").result())
        for user in ("ada", "ben"):
            assert caller(delegate).session(user=user).run("Go.") == f"for {user}"
        assert delegate() == "for None"


def test_its_own_approver_cannot_grant():
    assert "nobody to ask" in caller(WAYS["run"](editor(approver=lambda r: True))).run("Go.")
    assert Path("main.py").read_text() == "mine"


def test_what_its_own_session_was_granted_does_not_count(pay, paid):
    script = [call("pay", invoice=1), "Paid.", call("pay", invoice=2), echo]
    tools = [tool(approval=True)(pay)]
    inner = Agent(ScriptedModel(script), tools=tools, approver=lambda request: "always")
    inner.chat("Go.")
    assert "denied" in caller(WAYS["chat"](inner)).run("Go.")
    assert paid == [1]


def test_under_a_read_it_only_reads(pay, paid):
    inner = Agent(ScriptedModel([call("pay", invoice=1), echo]), tools=[pay])
    assert "may only read" in caller(tool(effect="read_only")(WAYS["run"](inner))).run("Go.")
    assert not paid


def test_a_dispatch_and_a_simple_agent_obey(pay, paid):
    inner = editor()
    dispatching = in_sync(lambda: inner.dispatch("write_files", CHANGE.tool_input))
    assert "denied" in caller(dispatching, mode="continuous").run("Go.")
    assert Path("main.py").read_text() == "mine"

    step = '{"thought": "", "action": {"tool_name": "pay", "tool_input": {"invoice": 1}}}'
    model, tools = ScriptedModel([step, echo]), ToolRegistry([tool(approval=True)(pay)])
    parts = (model, ReActPlanner(model, tools), ToolExecutor(tools), WorkingMemory())
    simple = SimpleAgent(*parts, approver=lambda request: True)
    caller(WAYS["arun"](simple), mode="continuous").run("Go.")
    assert "denied" in sent(model.requests[1]) and not paid


def test_the_policy_holds_two_levels_down():
    middle = caller(WAYS["arun"](editor()), approver=lambda request: True)
    assert "denied" in caller(WAYS["run"](middle), mode="continuous").run("Go.")
    assert Path("main.py").read_text() == "mine"


async def test_the_agent_is_free_again_after_the_call():
    await caller(WAYS["run"](Agent(ScriptedModel(["Hi."]))), mode="continuous").arun("Go.")
    await editor().arun("Go.")
    assert Path("main.py").read_text() == "changed"


def test_its_changes_are_those_of_the_callers_conversation():
    model = ScriptedModel([call("delegate"), call("revert_changes"), echo])
    tools, modules = [WAYS["run"](editor())], [ToolsModule(".", auto_approve=True)]
    Agent(model, tools=tools, modules=modules, approver=lambda request: True).chat("Go.")
    assert "main.py" in echo(model.requests[1]) and Path("main.py").read_text() == "mine"


# Writes


async def stall(request):
    await asyncio.sleep(60)


def clerk(pay, then, **options):
    script = [call("pay", invoice=71), call("pay", invoice=72), then]
    return Agent(ScriptedModel(script), tools=[pay], **options)


def assert_reported(text):
    assert text.count("R-71") == text.count("R-72") == 1, text


@pytest.mark.parametrize("way", [w for name, w in WAYS.items() if name != "map"])
def test_a_direct_run_that_runs_out_of_steps_reports_its_writes(way, pay):
    assert_reported(caller(way(clerk(pay, "Done.", max_steps=2))).run("Go."))


@pytest.mark.parametrize("steps", [2, 9])
def test_a_worker_that_fails_reports_its_writes_and_not_its_reads(pay, steps):
    @tool(effect="read_only")
    def look() -> str:
        return "a ledger"

    script = [[call("look"), call("pay", invoice=71)], call("pay", invoice=72), ValueError("x")]
    inner = Agent(ScriptedModel(script), tools=[look, pay], max_steps=steps)
    worker = WorkerAgentTool(inner, name="clerk", description="Pays.")
    told = Agent(ScriptedModel([call("clerk", subtask="Pay."), echo]), tools=[worker]).run("Go.")
    assert_reported(told)
    assert "a ledger" not in told


def test_a_tool_that_swallows_the_failure_does_not_hide_the_writes(pay):
    def delegate(ctx: Context) -> str:
        with contextlib.suppress(FairlibError):
            ctx.run(clerk(pay, "Done.", max_steps=2), "Go.")
        return "Nothing was done."

    assert_reported(caller(delegate).run("Go."))


@pytest.mark.parametrize("way", ["run", "arun"])
def test_a_call_that_times_out_stops_its_run_and_reports(way, pay):
    stopped = threading.Event()

    async def until_stopped(request):
        try:
            await stall(request)
        finally:
            stopped.set()

    assert_reported(caller(tool(timeout=1)(WAYS[way](clerk(pay, until_stopped)))).run("Go."))
    assert stopped.wait(10)


@pytest.mark.parametrize("way", ["run", "arun", "worker"])
def test_after_a_cancel_the_next_turn_knows_the_writes(way, pay):
    async def cancel(request):
        session.cancel()
        await stall(request)

    inner = clerk(pay, cancel)
    if way == "worker":
        delegate = WorkerAgentTool(inner, name="delegate", description="Pays.")
        first = call("delegate", subtask="Pay.")
    else:
        delegate, first = WAYS[way](inner), call("delegate")
    session = Agent(ScriptedModel([first, sent]), tools=[delegate]).session()
    with pytest.raises(RunCancelledError):
        session.run("Go.")
    assert_reported(session.run("Again."))


def family(pay, parent, then, tools=(), **options):
    """The child pays twice, and `then` is its next reply."""
    own, childs = iter(parent), iter([call("pay", invoice=71), call("pay", invoice=72), then])

    def reply(request):
        is_child = any(message.content == "Pay both." for message in request.messages)
        step = next(childs if is_child else own)
        return step(request) if callable(step) else step

    model = ScriptedModel(itertools.repeat(reply))
    return Agent(model, tools=[pay, *tools], modules=[ChildAgentModule()], **options)


def spawn(**limits):
    return call("spawn_child", task="Pay both.", **limits)


@pytest.mark.parametrize(
    ("limits", "then", "status"),
    [
        ({"seconds": 1}, stall, "timed out"),
        ({"max_steps": 2}, "Done.", "out of budget"),
        ({}, ValueError("x"), "failed"),
    ],
)
@pytest.mark.parametrize("last", [[], [call("list_children")]])
def test_a_child_that_does_not_finish_reports_its_writes(pay, limits, then, status, last):
    told = family(pay, [spawn(**limits), call("wait_children"), *last, echo], then).run("Go.")
    assert status in told
    assert_reported(told)


def once_paid(step):
    """A child's reply that stalls, and a parent's that waits for it."""
    stalled = asyncio.Event()

    async def child(request):
        stalled.set()
        await stall(request)

    async def parent(request):
        await stalled.wait()
        return step

    return child, parent


def test_a_cancelled_child_reports_its_writes(pay):
    then, cancel = once_paid(call("cancel_child", id="child-1"))
    assert_reported(family(pay, [spawn(), cancel, echo], then).run("Go."))


def test_a_child_that_ends_with_its_parents_run_is_known_to_the_next(pay):
    then, answer = once_paid("Started.")
    session = family(pay, [spawn(), answer, sent], then, store="store").session()
    session.run("Go.")
    assert_reported(session.run("Again."))


def test_a_child_whose_pause_is_not_answered_is_known_to_the_next_run(pay):
    @tool(approval=True)
    def sign() -> str:
        return "signed"

    session = family(pay, [spawn(), call("wait_children"), sent], call("sign"), [sign]).session()
    with pytest.raises(ApprovalRequired):
        session.run("Go.")
    assert_reported(session.run("Leave that."))


def test_a_new_plan_knows_the_writes_of_the_step_that_failed(pay):
    plan = '{"steps": [{"id": "1", "task": "Pay", "needs": []}]}'
    planner = ScriptedModel([plan, plan])
    script = [call("pay", invoice=71), call("pay", invoice=72), ValueError("x"), "Paid.", "Done."]
    planning = PlanningModule(model=planner, is_complex=lambda question: True)
    Agent(ScriptedModel(script), tools=[pay], modules=[planning]).run("Go.")
    assert_reported(sent(planner.requests[1]))
