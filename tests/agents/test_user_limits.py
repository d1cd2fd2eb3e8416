import asyncio
import time
from types import SimpleNamespace

import pytest

from fairlib import (
    Agent,
    BudgetExceededError,
    ConfigurationError,
    CostBudget,
    CostRates,
    Message,
    Usage,
    UserLimitError,
    UserLimits,
    UserLimitsModule,
    WorkerAgentTool,
    tool,
)
from fairlib.modules import user_limits
from fairlib.testing import ScriptedModel, call

BILLED = Message("assistant", "Done.", usage=Usage(10, 90))


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Noon of a day to come, so that no minute ends during a test."""
    now = [(time.time() // 86_400 + 1.5) * 86_400]
    monkeypatch.setattr(user_limits, "time", SimpleNamespace(time=lambda: now[0]))
    return now


def limited(**limits):
    return [UserLimitsModule(UserLimits(**limits))]


async def outcomes(agents, count, user="ana"):
    asking = (agents[n % len(agents)].session(user=user).arun("Hi") for n in range(count))
    results = await asyncio.gather(*asking, return_exceptions=True)
    assert all(isinstance(result, str | UserLimitError) for result in results), results
    return sum(isinstance(result, str) for result in results)


async def test_runs_are_counted_across_processes(process, clock):
    limits = {"runs_per_minute": 3, "runs_per_day": 5}
    agents = [process(*[BILLED] * 9, modules=limited(**limits)) for _ in "ab"]
    assert (await outcomes(agents, 8), await outcomes(agents, 1, "bo")) == (3, 1)
    assert len(await agents[0].asessions("ana")) == 3
    await agents[0].aerase_user("ana")
    with pytest.raises(UserLimitError) as refusal:
        await agents[1].session(user="ana").astart("Hi")
    assert refusal.value.retry_after == 60
    clock[0] += 60
    assert await outcomes(agents, 3) == 2
    counts = (await agents[1].aexport_user("ana"))["modules"]["user_limits"]
    assert (counts["runs_per_minute"], counts["runs_per_day"]) == (2, 5)
    clock[0] += 86_400
    assert await outcomes(agents, 1) == 1


@pytest.mark.parametrize(
    ("place", "limit"),
    [
        ("memory", {"usd_per_day": 0.42}),
        ("sqlite", {"tokens_per_day": 420}),
        ("postgresql", {"usd_per_day": 0.42}),
    ],
    indirect=["place"],
)
async def test_requests_at_once_cannot_pass_the_limit(process, limit):
    async def reply(request):
        await asyncio.sleep(0.01)
        billed.append(5 + request.options["max_tokens"])
        return Message("assistant", "Done.", usage=Usage(5, request.options["max_tokens"]))

    billed, budget = [], CostBudget(rates=CostRates(0.001, 0.001))
    parts = {"options": {"max_tokens": 90}, "budget": budget}
    agents = [process(*[reply] * 9, modules=limited(**limit), **parts) for _ in "ab"]
    assert await outcomes(agents, 8) >= 4
    assert 380 <= sum(billed) <= 420
    counts = (await agents[0].aexport_user("ana"))["modules"]["user_limits"]
    assert counts["tokens_per_day"] + 1000 * counts["usd_per_day"] == pytest.approx(sum(billed))


@pytest.mark.parametrize("place", ["sqlite"], indirect=True)
async def test_a_resume_is_free_and_a_worker_counts_once(process, clock):
    @tool(approval=True)
    def pay() -> str:
        return "paid"

    limits = {"runs_per_day": 1, "tokens_per_day": 9000}
    worker = Agent(ScriptedModel([BILLED] * 3), modules=limited(**limits))
    clerk = WorkerAgentTool(worker, name="clerk", description="Looks.", side_effect="read_only")
    script = [call("pay"), [call("clerk", subtask="Look.")] * 3, BILLED]
    agent = process(*script, tools=[pay, clerk], modules=limited(**limits))
    run = await agent.session(user="ana").astart("Go.")
    await run.adecide((await run.aresult()).pending[0].call_id, approve=True)
    usage = (await (await run.aresume()).aresult()).usage
    assert len(worker.model.requests) == 3
    counts = (await agent.aexport_user("ana"))["modules"]["user_limits"]
    assert counts["tokens_per_day"] == usage.prompt_tokens + usage.completion_tokens


def test_a_run_that_ran_out_after_a_hand_off_goes_on_the_next_day(clock):
    later = Agent(ScriptedModel([BILLED]), name="later")
    spent = Message("assistant", "", [call("transfer_to_later")], usage=Usage(100, 400))
    agent = Agent(ScriptedModel([spent]), handoffs=[later], modules=limited(tokens_per_day=500))
    session = agent.session(user="ana")
    with pytest.raises(UserLimitError, match="tokens_per_day=500"):
        session.run("Go.")
    with pytest.raises(UserLimitError):
        session.start("Again.")
    clock[0] += 86_400
    assert session.resume() == "Done." and later.model.requests[0].options["max_tokens"] < 500


def test_an_agent_without_a_store_counts_its_runs_too():
    agent = Agent(ScriptedModel([BILLED] * 2), modules=limited(runs_per_day=1))
    agent.run("Hi")
    with pytest.raises(UserLimitError):
        agent.run("Hi")


def test_what_cannot_hold_is_refused():
    with pytest.raises(BudgetExceededError, match="price"):
        Agent(ScriptedModel([BILLED]), modules=limited(usd_per_day=1)).run("Hi")
    with pytest.raises(ConfigurationError):
        Agent(ScriptedModel([BILLED]), modules=[UserLimitsModule(lambda ctx: None)]).run("Hi")
    for wrong in (-1, "3", float("nan"), True):
        with pytest.raises(ConfigurationError):
            UserLimits(runs_per_day=wrong)
