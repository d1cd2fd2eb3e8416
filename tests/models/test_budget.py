import asyncio
import json
import sqlite3
import subprocess
import sys

import pytest

from fairlib import (
    AbstractChatModel,
    Agent,
    AgentEventBus,
    BudgetEvent,
    BudgetExceededError,
    ConfigurationError,
    Context,
    CostBudget,
    CostRates,
    DegradedResponse,
    DoneReason,
    EvalCase,
    InMemoryStore,
    Message,
    ModelInvocationEvent,
    ReActPlanner,
    ResilienceModule,
    SimpleAgent,
    StoreError,
    ToolExecutor,
    ToolRegistry,
    Usage,
    WorkingMemory,
    evaluate,
)
from fairlib.testing import ScriptedModel, call
from tests.servers import calls, error, wire_call

# With these rates, each reply of `Flat` costs a dollar.
RATES = CostRates(0.0005, 0.005)
GPT_4O = (10 * 2.5 + 3 * 10) / 1e6


class Flat(AbstractChatModel):
    """Defines `ainvoke` alone, and skips `__init__`."""

    asked = 0
    text = json.dumps({"thought": "", "action": {"tool_name": "final_answer", "tool_input": "ok"}})

    async def ainvoke(self, messages, **options):
        self.asked += 1
        await asyncio.sleep(0.005)
        return Message("assistant", self.text, usage=Usage(1000, 100))


def simple_agent(model, budget):
    registry = ToolRegistry()
    parts = ReActPlanner(model, registry), ToolExecutor(registry), WorkingMemory()
    return SimpleAgent(model, *parts, stateless=True, budget=budget)


def test_cost_is_on_events_results_sessions_and_evaluations(provider, stock):
    server = provider("openai", error(500, "x"), calls(wire_call("stock", '{"sku": "K2"}')), *"abc")
    agent = Agent(server.adapter(), tools=[stock])
    session = agent.session()
    events = list(session.stream("go"))
    assert [e.cost for e in events if isinstance(e, ModelInvocationEvent)] == [0, GPT_4O, GPT_4O]
    assert events[-1].result.cost == 2 * GPT_4O
    assert (session.run_result("more").cost, session.usage().prompt_tokens) == (GPT_4O, 30)
    assert "$0.000055" in evaluate([EvalCase(input="go", text="c")], agent).table()


def test_an_unknown_price_is_never_free(provider):
    server = provider("openai", "ok", "ok")
    unlisted, budget = server.adapter("made-up"), CostBudget()
    assert Agent(unlisted, budget=budget).run_result("go").cost is None
    assert budget.unpriced_requests == 1
    assert (
        evaluate([EvalCase(input="go", text="ok")], Agent(unlisted)).table().endswith("unknown |")
    )
    with pytest.raises(BudgetExceededError, match="price of made-up is unknown"):
        Agent(unlisted, budget=CostBudget(day_usd_ceiling=5)).run("go")
    assert len(server.requests) == 2
    assert (Usage() + Usage(1, 1, cost=2) + Usage(1, 1)).cost is None


def test_ones_own_server_is_free_unless_it_is_given_a_price(provider):
    server, budget = (
        provider("vllm", "a", "b", "c"),
        CostBudget(day_usd_ceiling=50, rates={"m": RATES}),
    )
    assert Agent(server.adapter("x"), budget=budget).run_result("go").cost == 0
    assert Agent(server.adapter(), budget=budget).run_result("go").cost == pytest.approx(0.02)
    priced = server.adapter(profile={"rates": {"usd_per_prompt_token": 1}})
    assert Agent(priced).run_result("go").cost == 10


async def test_x7_a_custom_model_is_held_to_the_budget_and_reported():
    model, heard, charges = Flat(), [], []
    (bus := AgentEventBus()).subscribe(BudgetEvent, charges.append)
    budget = CostBudget(session_usd_ceiling=2.5, rates=RATES, events=bus)
    agents = [simple_agent(model, budget) for _ in range(3)]
    agents[0].events.subscribe(ModelInvocationEvent, heard.append)
    assert [await agent.arun("go") for agent in agents[:2]] == ["ok", "ok"]
    with pytest.raises(BudgetExceededError, match="session ceiling of \\$2.5"):
        await agents[2].arun("go")
    assert (model.asked, budget.session_spent_usd, heard[0].cost) == (2, 2, 1)
    assert [(e.cost, bool(e.refusal)) for e in charges] == [(1, False), (1, False), (None, True)]


def test_a_model_that_reports_no_usage_is_charged_by_estimate():
    budget = CostBudget(total_usd_ceiling=0.1, rates=RATES)
    agent = Agent(ScriptedModel([lambda _: Message("assistant", "ok")] * 9), budget=budget)
    with pytest.raises(BudgetExceededError):
        for _ in range(9):
            assert agent.run_result("go").usage.prompt_tokens is None
    assert 0.05 < budget.total_spent_usd <= 0.1


@pytest.mark.parametrize("ceiling", ["day_usd_ceiling", "total_usd_ceiling"])
async def test_ceilings_hold_under_concurrent_runs(ceiling):
    model, budget = Flat(), CostBudget(**{ceiling: 7.5}, rates=RATES)
    agent = Agent(model, budget=budget)
    ended = await asyncio.gather(*(agent.arun("go") for _ in range(40)), return_exceptions=True)
    assert sum(isinstance(outcome, BudgetExceededError) for outcome in ended) == 33
    assert (model.asked, budget.day_spent_usd, budget.total_spent_usd) == (7, 7, 7)


def test_each_session_has_its_ceiling_and_remembers_its_spending():
    store = InMemoryStore()

    def session(name):
        budget = CostBudget(session_usd_ceiling=1.0, rates=RATES)
        return Agent(Flat(), store=store, budget=budget).session(name)

    session("a").run("go"), session("b").run("go")
    with pytest.raises(BudgetExceededError):
        session("a").run("go")


def test_a_reply_is_limited_to_what_is_left():
    def as_long_as_allowed(request):
        usage = Usage(5, request.options["max_tokens"], done_reason=DoneReason.LENGTH)
        return Message("assistant", "It goes on and", usage=usage)

    budget = CostBudget(day_usd_ceiling=1, rates=RATES)
    with pytest.raises(BudgetExceededError, match="stopped at 199 tokens"):
        Agent(ScriptedModel([as_long_as_allowed]), budget=budget).run("go")
    assert 0.99 < budget.day_spent_usd <= 1


def test_nested_runs_and_a_tools_own_requests_count(provider):
    inner = provider("openai", "direct").adapter()

    async def delegate(ctx: Context):
        return [await ctx.arun(Agent(Flat()), "go"), inner.chat([Message("user", "hi")])]

    replies = [
        Message("assistant", "", [call("delegate")], usage=Usage(0, 0)),
        Message("assistant", "ok", usage=Usage(0, 0)),
    ]
    budget = CostBudget(session_usd_ceiling=50, rates=RATES)
    result = Agent(ScriptedModel(replies), tools=[delegate], budget=budget).run_result("go")
    assert result.cost == budget.session_spent_usd == pytest.approx(1.02)


def test_a_wrapped_adapter_and_a_fallback_are_charged_once_at_their_own_price(provider):
    first, second = provider("anthropic", error(401, "no")), provider("openai", "ok")
    adapter = second.adapter()

    class Wrapper(AbstractChatModel):
        describe_config = staticmethod(adapter.describe_config)

        async def astream(self, messages, **options):
            async for delta in adapter.astream(messages, **options):
                yield delta

    budget = CostBudget(day_usd_ceiling=5)
    agent = Agent(first.adapter(), modules=[ResilienceModule([Wrapper()])], budget=budget)
    assert agent.run_result("go").cost == pytest.approx(budget.day_spent_usd) == GPT_4O


async def test_failed_and_cancelled_requests_give_their_holds_back():
    budget, began = CostBudget(day_usd_ceiling=1, rates=RATES), asyncio.Event()

    async def hang(request):
        began.set()
        await asyncio.sleep(60)

    refusal = DegradedResponse.for_kind(DegradedResponse.Kind.AUTH, "no")
    agent = Agent(ScriptedModel([refusal, hang, "ok"]), budget=budget)
    with pytest.raises(DegradedResponse):
        await agent.arun("go")
    assert budget.day_spent_usd == 0
    task = asyncio.create_task(agent.arun("go"))
    await began.wait()
    task.cancel()
    await asyncio.wait([task])
    assert 0 < budget.day_spent_usd < 0.01  # its prompt was sent
    assert await agent.arun("go") == "ok"


def test_the_ledger_is_shared_by_processes_and_days_roll_over(tmp_path, monkeypatch):
    script = (
        "from fairlib import *; from fairlib.testing import ScriptedModel;"
        "model = ScriptedModel([Message('assistant', 'ok', usage=Usage(2000, 0))]);"
        "budget = CostBudget(rates=CostRates(0.0005), day_ledger_path='spent/ledger.db');"
        "Agent(model, budget=budget).run('go')"
    )
    limits = {"day_usd_ceiling": 1, "total_usd_ceiling": 2, "rates": RATES}
    agent = Agent(Flat(), budget=CostBudget(**limits, day_ledger_path="spent/ledger.db"))
    subprocess.run([sys.executable, "-c", script], check=True)
    with pytest.raises(BudgetExceededError, match="day ceiling"):
        agent.run("go")
    monkeypatch.setattr("fairlib.models.ledger.today", lambda: "2999-01-01")
    agent.run("go")
    monkeypatch.setattr("fairlib.models.ledger.today", lambda: "2999-01-02")
    with pytest.raises(BudgetExceededError, match="total ceiling"):
        agent.run("go")


def test_a_file_that_is_no_ledger_is_left_alone(tmp_path):
    (tmp_path / "notes.json").write_text(text := '{"spent": 3}' * 20)
    with pytest.raises(StoreError, match="notes.json as a spending ledger"):
        CostBudget(day_ledger_path="notes.json")
    assert (tmp_path / "notes.json").read_text() == text
    CostBudget(day_ledger_path="new.db")
    sqlite3.connect("new.db").execute("PRAGMA user_version = 2").connection.close()
    with pytest.raises(StoreError, match="upgrade fairlib"):
        CostBudget(day_ledger_path="new.db")


@pytest.mark.parametrize(
    "make",
    [
        lambda: CostBudget(day_usd_ceiling=-1),
        lambda: CostBudget(session_usd_ceiling=float("nan")),
        lambda: CostBudget(total_usd_ceiling="5"),
        lambda: CostBudget(rates={"m": 0.1}),
        lambda: CostRates(-1),
        lambda: Agent(Flat(), budget=5),
    ],
)
def test_bad_amounts(make):
    with pytest.raises(ConfigurationError):
        make()


@pytest.mark.parametrize(
    ("name", "option"),
    [("openai-responses", "max_output_tokens"), ("openai", "max_completion_tokens")],
)
def test_a_budget_never_raises_a_limit_of_the_users(provider, name, option):
    server = provider(name, "ok")
    Agent(server.adapter(options={option: 100}), budget=CostBudget(session_usd_ceiling=0.02)).run(
        "hi"
    )
    assert {k: v for k, v in server.requests[0].items() if "tokens" in k} == {option: 100}


def test_thinking_stays_within_a_lowered_limit(provider):
    server, thinking = provider("anthropic", "ok"), {"type": "enabled", "budget_tokens": 8000}
    Agent(
        server.adapter(options={"thinking": thinking}), budget=CostBudget(day_usd_ceiling=0.05)
    ).run("hi")
    assert (
        1024
        <= server.requests[0]["thinking"]["budget_tokens"]
        < server.requests[0]["max_tokens"]
        < 4000
    )


async def test_another_processes_hold_is_waited_for():
    budgets = [CostBudget(day_usd_ceiling=5, rates=RATES, day_ledger_path="l.db") for _ in range(3)]
    await asyncio.gather(*(Agent(Flat(), budget=budget).arun("go") for budget in budgets))
    assert budgets[0].day_spent_usd == 3
