import contextlib
import itertools
import json

import pytest

from fairlib import (
    Agent,
    ApprovalRule,
    BudgetExceededError,
    CallableLifecycleHooks,
    Config,
    ConfigurationError,
    CostBudget,
    CostRates,
    HandoffEvent,
    HookResult,
    InMemoryStore,
    InputError,
    Module,
    PlanningModule,
    RunInterruptedError,
    SafetyModule,
    load_agent,
    save_agent_config,
    tool,
)
from fairlib.testing import ScriptedModel, call

TO_REFUNDS, TO_TRIAGE = call("transfer_to_refunds"), call("transfer_to_triage")
KEY = "sk-" + "a1B2" * 10


def agent(name, *replies, **parts):
    return Agent(ScriptedModel(replies), name=name, **parts)


def paying(paid, **how):
    def pay() -> str:
        paid.append(1)
        return f"paid {KEY}"

    return tool(pay, **how)


def tools_of(agent):
    return [spec.name for spec in agent.model.requests[-1].tools]


async def test_it_keeps_the_conversation_across_a_pause_and_a_restart_and_hands_back(process):
    paid = []

    def team(first, second):
        pay = paying(paid, approval=True)
        refunds = agent("refunds", *second, tools=[pay], instructions="Refund.")
        triage = process(*first, name="triage", handoffs=[refunds], instructions="Sort.")
        refunds.add_handoff(triage)
        return triage, refunds

    triage, refunds = team([TO_REFUNDS], [call("pay")])
    run = await triage.session("s").astart("Money back.")
    (request,) = (await run.aresult()).pending
    assert (tools_of(triage), tools_of(refunds)) == (
        ["transfer_to_refunds"],
        ["pay", "transfer_to_triage"],
    )
    assert [m.content for m in refunds.model.requests[0].messages[:2]] == ["Refund.", "Money back."]

    triage, _ = team([], ["Paid."])
    same = await triage.aget_run(run.id)
    with pytest.raises(InputError):
        await same.adecide(request.call_id, approve=True, arguments={"unknown": 1})
    await same.adecide(request.call_id, approve=True)
    assert ((await (await same.aresume()).aresult()).output, paid) == ("Paid.", [1])
    moves = [(e.source, e.target) async for e in same.aevents() if isinstance(e, HandoffEvent)]
    assert moves == [("triage", "refunds")]

    session = team(["Hello."], ["Welcome.", TO_TRIAGE])[0].session("s")
    assert await session.arun("Thanks.") == "Welcome."
    forks = [await session.afork(), await session.afork(before=run.id)]
    assert [await fork.acurrent_agent() for fork in forks] == ["refunds", "triage"]
    with pytest.raises(ConfigurationError, match="handed to 'refunds'"):
        await process().session("s").arun("Hi.")
    assert await session.arun("Something else.") == "Hello."
    assert await session.acurrent_agent() == "triage"


def veto_pay(seen):
    return HookResult.veto("no") if seen.tool_name == "pay" else None


@pytest.mark.parametrize("middle", [False, True])
@pytest.mark.parametrize(
    "limit",
    [
        lambda: {"mode": "continuous"},
        lambda: {"approver": lambda request: False},
        lambda: {"lifecycle_hooks": CallableLifecycleHooks(pre_tool=veto_pay)},
        lambda: {"config": Config(tools={"disabled": ["pay"]})},
        lambda: {"modules": [SafetyModule(allowed_egress=[("other.example", 443)])]},
        dict,
    ],
)
def test_rights_only_narrow(limit, middle):
    paid, parts = [], limit()
    pay = paying(paid, approval=True)
    pay.network_egress = [("bank.example", 443)]
    free = {"approver": lambda request: True, "seed_scopes": [{"actions": "call"}]}
    refunds = agent("refunds", call("pay"), "Done.", tools=[pay], **free)
    first = agent("triage", TO_REFUNDS, handoffs=[refunds], **{"approver": bool, **parts})
    if middle:
        first = agent("door", TO_TRIAGE, handoffs=[first], **free | {"seed_scopes": None})
    assert first.run("Pay.") == "Done."
    assert paid == ([] if parts else [1])


def test_a_later_approver_cannot_grant():
    refunds = agent("refunds", call("pay"), tools=[paying([], approval=True)], approver=bool)
    assert agent("triage", TO_REFUNDS, handoffs=[refunds]).run_result("Pay.").pending


def test_the_first_agents_checks_and_masks_hold():
    refunds = agent("refunds", call("pay"), f"Here: {KEY}", tools=[paying([])])
    safety = SafetyModule(patterns=["forbidden"])
    session = agent("triage", TO_REFUNDS, handoffs=[refunds], modules=[safety]).session()
    assert KEY not in session.run("Pay.") + repr(session.history())
    with pytest.raises(InputError):
        session.run("forbidden")


@pytest.mark.parametrize("owner", ["triage", "refunds"])
def test_each_budget_holds_for_the_later_agent(owner):
    budget = {owner: CostBudget(session_usd_ceiling=0.002, rates=CostRates(1e-6, 1e-6))}
    refunds = agent("refunds", "Paid.", instructions="word " * 4000, budget=budget.get("refunds"))
    triage = agent("triage", TO_REFUNDS, handoffs=[refunds], budget=budget.get("triage"))
    with pytest.raises(BudgetExceededError):
        triage.run("Pay.")
    assert len(triage.model.requests) == 1


def test_the_rest_of_the_step_is_the_old_agents_and_one_hand_off_counts():
    paid, others = [], [agent("refunds", "Refunds here."), agent("sales")]
    step = [TO_REFUNDS, call("transfer_to_sales"), call("pay")]
    result = agent(None, step, tools=[paying(paid)], handoffs=others).run_result("Go.")
    assert (result.output, paid) == ("Refunds here.", [1])
    assert "Only the first" in result.messages[3].content


def test_a_vetoed_hand_off_does_not_happen():
    hooks = CallableLifecycleHooks(post_tool=lambda seen: HookResult.veto("no"))
    triage = agent(
        None, TO_REFUNDS, "Still me.", handoffs=[agent("refunds")], lifecycle_hooks=hooks
    )
    assert triage.run("Go.") == "Still me."


def test_modules_and_client_tools_go_with_it_and_a_compaction_keeps_it():
    seen = []

    class Shortening(Module):
        @contextlib.contextmanager
        def around_run(self, ctx):
            seen.append("in")
            yield
            seen.append("out")

        def compact(self, messages, room, ctx):
            return messages[:1]

    refunds = agent("refunds", "One.", "Two.", modules=[Shortening()], tools=[paying([])])
    triage = agent("triage", TO_REFUNDS, handoffs=[refunds])
    for taken in ("pay", "transfer_to_refunds"):
        with pytest.raises(InputError):
            triage.start("Go.", client_tools=[{"name": taken}])
    triage.session("s").start("Go.", client_tools=[{"name": "pick"}]).result()
    assert tools_of(refunds) == ["pay", "pick"]
    assert (triage.session("s").run("More."), seen) == ("Two.", ["in", "out"] * 2)


def test_a_planned_step_gets_neither_hand_offs_nor_client_tools():
    plan = json.dumps({"steps": [{"id": id, "task": "Pay.", "needs": []} for id in "12"]})
    parts = {
        "tools": [paying([])],
        "handoffs": [agent("refunds")],
        "modules": [PlanningModule(is_complex=bool)],
    }
    triage = agent("triage", plan, "Paid.", "Told.", "Done.", **parts)
    triage.start("Go.", client_tools=[{"name": "pick"}]).result()
    assert [spec.name for spec in triage.model.requests[1].tools] == ["pay"]


def test_a_saved_agent_asks_for_its_hand_offs():
    refunds = agent("refunds", "Paid.")
    save_agent_config(agent("triage", handoffs=[refunds], description="Sorts."), "agent.json")
    with pytest.raises(ConfigurationError, match="handoffs="):
        load_agent("agent.json", ScriptedModel([]))
    loaded = load_agent("agent.json", ScriptedModel([TO_REFUNDS]), handoffs=[refunds])
    assert (loaded.name, loaded.description, loaded.run("Go.")) == ("triage", "Sorts.", "Paid.")


@pytest.mark.parametrize(
    "make",
    [
        lambda: agent("two words"),
        lambda: agent("a", handoffs=[agent(None)]),
        lambda: agent("a", handoffs=agent("b")),
        lambda: agent("a", handoffs=["b"]),
        lambda: agent("a", handoffs=[agent("b"), agent("b")]),
        lambda: agent("a", handoffs=[agent("b", handoffs=[agent("a")])]).run("Go."),
        lambda: list(agent("a", handoffs=[agent("b")]).map(["Go."], id="x", batch=True)),
    ],
)
def test_what_cannot_work_is_refused(make):
    with pytest.raises(ConfigurationError):
        make()


class Crash(BaseException):
    pass


class Crashing(InMemoryStore):
    """Dies at one append, before or after it is committed."""

    def __init__(self, at, is_committed):
        super().__init__()
        self.left, self.is_committed = at, is_committed

    async def append(self, key, epoch, record):
        self.left -= 1
        if self.left == 0 and not self.is_committed:
            raise Crash
        position = await super().append(key, epoch, record)
        if self.left == 0:
            raise Crash
        return position


@pytest.mark.parametrize("is_committed", [False, True])
async def test_a_crash_at_any_append_of_a_hand_off_a_client_call_and_a_correction(is_committed):
    @tool(approval=ApprovalRule(["boss"]), idempotent=True)
    def refund(euros: int) -> str:
        return f"paid {euros}"

    def next_step(request):
        done = sum(message.role == "tool" for message in request.messages)
        return [None, call("pick"), call("refund", euros=90), "Done."][done]

    async def drive(store):
        refunds = agent("refunds", *[next_step] * 9, tools=[refund])
        triage = agent("triage", TO_REFUNDS, handoffs=[refunds], store=store)
        run = await triage.session("s").astart("Go.", run_id="r", client_tools=[{"name": "pick"}])
        while (result := await (await run.aresume()).aresult()).pending:
            if result.pending[0].kind == "result":
                await run.aprovide(result.pending[0].call_id, "picked")
            else:
                (item,) = (await triage.aapprovals()).items
                how = {"approve": True, "by": "sam", "roles": "boss", "arguments": {"euros": 4}}
                await item.run.adecide(item.request.call_id, **how)
        assert (await triage.aapprovals()).items == []
        return [m.content[-6:] for m in result.messages if m.content][2:]

    for at in itertools.count(1):
        store, answer = Crashing(at, is_committed), None
        with contextlib.suppress(Crash, RunInterruptedError):
            answer = await drive(store)
        assert (answer or await drive(store)) == ["picked", "paid 4", "Done."]
        if store.left > 0:
            break
    assert at > 15
