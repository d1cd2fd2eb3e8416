import asyncio
import itertools
import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fairlib import (
    Agent,
    AgentEventBus,
    BudgetExceededError,
    CheckpointWorkRunner,
    CostBudget,
    CostRates,
    DuplicateJobError,
    FileWorkQueue,
    InputError,
    JobEvent,
    JsonSessionStore,
    LeaseLostError,
    ToolCallPostEvent,
)
from fairlib.testing import ScriptedModel
from tests.agents.test_teams import act, simple
from tests.apps.test_cli import fair, on
from tests.servers import error

NO_WAIT = {"base_backoff_seconds": 0}


@pytest.fixture(params=["sqlite", "postgresql"])
def root(request):
    return "q" if request.param == "sqlite" else request.getfixturevalue("postgres")


def held(job):
    return {"job_id": job.job_id, "worker_id": job.worker_id, "lease_token": job.lease_token}


def test_each_job_goes_to_one_worker(root):
    queue = FileWorkQueue(root)
    names = [queue.enqueue({"n": n}).job_id for n in range(40)]
    with pytest.raises(DuplicateJobError):
        queue.enqueue({}, job_id=names[0])

    def drain(name):
        own = FileWorkQueue(root)
        return [job.job_id for job in iter(lambda: own.claim(worker_id=name), None)]

    with ThreadPoolExecutor() as pool:
        assert sorted(itertools.chain(*pool.map(drain, "abcd"))) == sorted(names)


def test_a_stale_worker_is_fenced_and_attempts_run_out(root):
    bus, seen = AgentEventBus(), []
    bus.subscribe(JobEvent, lambda event: seen.append(event.change))
    queue = FileWorkQueue(root, events=bus, limits={"claim_lease_seconds": 0.01, "max_attempts": 2})
    queue.enqueue({}, job_id="j")
    stale = queue.claim(worker_id="w")
    time.sleep(0.03)
    assert queue.claim(worker_id="w").attempt == 2
    with pytest.raises(LeaseLostError):
        queue.complete(**held(stale), succeeded=True)
    time.sleep(0.03)
    assert queue.claim(worker_id="w") is None and seen == ["claimed", "reclaimed", "failed"]
    assert "stopped answering" in queue.list_jobs(status="failed")[0].last_error


def test_a_failed_attempt_waits_out_its_backoff(root):
    queue = FileWorkQueue(root, limits={"base_backoff_seconds": 20})
    queue.enqueue({})
    queue.release(**held(queue.claim(worker_id="w")))
    job = queue.release(**held(queue.claim(worker_id="w")), error="busy")
    assert (job.status, job.last_error, queue.claim(worker_id="w")) == ("pending", "busy", None)


async def test_x8_jobs_are_apart_and_a_retry_repeats_no_effect():
    sent = []

    def send() -> str:
        sent.append(1)
        return "sent"

    queue = FileWorkQueue("q", limits=NO_WAIT)
    runner = CheckpointWorkRunner(queue, worker_id="w", sessions=JsonSessionStore("q"))
    queue.enqueue({"goal": "secret one"}, job_id="1")
    assert (
        await runner.run_one(simple([act("send", {}), OSError("down")], send))
    ).status == "pending"
    agent = simple([act("final_answer", "a"), act("final_answer", "b")], send)
    queue.enqueue({"goal": "two"})
    assert [(await runner.run_one(agent)).status for _ in "12"] == ["succeeded"] * 2
    first, second = (str(request.messages) for request in agent.llm.requests)
    assert "Observation: sent" in first and "secret" not in second and sent == [1]
    assert runner.sessions.load("1").status == "completed" and await runner.run_one(agent) is None


def test_x8_a_shared_executor_reports_to_each_agents_own_bus(stock):
    agents = [simple([act("stock", sku), act("final_answer", "ok")], stock) for sku in "ab"]
    agents[1].tool_executor, seen = agents[0].tool_executor, [[], []]
    for agent, own in zip(agents, seen, strict=True):
        agent.events.subscribe(
            ToolCallPostEvent, lambda event, own=own: own.append(event.tool_input)
        )
    for agent in agents:
        agent.run("go")
    assert seen == [["a"], ["b"]]


async def test_a_job_that_always_fails_ends_and_a_slow_one_keeps_its_lease():
    queue = FileWorkQueue("q", limits={**NO_WAIT, "claim_lease_seconds": 1})
    runner = CheckpointWorkRunner(queue, worker_id="w", sessions="q")
    queue.enqueue({"goal": "go"}, job_id="bad")
    while await runner.run_one(Agent(ScriptedModel([ValueError("never")]))):
        pass
    assert (queue.get("bad").status, queue.get("bad").last_error) == ("failed", "ValueError: never")

    async def slowly(request):
        await asyncio.sleep(1.5)
        return str(queue.claim(worker_id="thief"))

    queue.enqueue({"goal": "go"})
    assert (await runner.run_one(Agent(ScriptedModel([slowly])))).status == "succeeded"


def echoing(fails=""):
    def reply(request):
        text = request.messages[-1].content
        return ValueError("no") if text == fails else text

    return ScriptedModel(itertools.repeat(reply))


async def test_a_batch_reports_failures_and_a_rerun_skips_what_is_finished():
    prompts = {"a": "1", ("b", 2): "2", "c": " "}
    first = {
        k: r async for k, r in Agent(echoing("2"), store="s").amap(prompts, output=int, id="x")
    }
    assert first["a"].output == 1 and isinstance(first["b", 2].error, ValueError)
    assert isinstance(first["c"].error, InputError)
    agent = Agent(echoing(), store="s")
    again = dict(agent.map({**prompts, "c": "3"}, output=int, id="x", concurrency=1))
    assert [r.output for r in again.values()] == [1, 2, 3] and len(agent.model.requests) == 2
    assert again["a"].usage == first["a"].usage


@pytest.mark.parametrize("ceiling", ["session_usd_ceiling", "total_usd_ceiling"])
def test_a_rerun_remembers_what_was_spent(ceiling):
    for expected in (3, 0):
        budget = CostBudget(**{ceiling: 3}, rates=CostRates(0, 1))
        agent = Agent(echoing(), store="s", budget=budget)
        errors = [result.error for _, result in agent.map(list("abcde"), id="x")]
        assert len(agent.model.requests) == expected
        assert sum(isinstance(error, BudgetExceededError) for error in errors) == 2


def test_the_batch_command(chat_server):
    Path("p.txt").write_text("one\ntwo\n")
    server = chat_server("1", error(400, "oops"), "2")
    command = ("batch", "p.txt", "--concurrency", "1", *on(server))
    assert (run := fair(*command)).returncode == 1 and "oops" in run.stdout
    assert [json.loads(line)["output"] for line in fair(*command).stdout.splitlines()] == ["1", "2"]
    Path("p.jsonl").write_text('"one"\n{oops\n')
    assert "line 2" in fair("batch", "p.jsonl", *on(server)).stderr and len(server.requests) == 3


@pytest.mark.parametrize("by_hand", [False, True])
async def test_a_job_runs_though_its_session_has_had_another_run(by_hand):
    await Agent(ScriptedModel(["old"]), store="q").session("1").arun("other")
    (queue := FileWorkQueue("q")).enqueue({"goal": "x"}, job_id="1")
    agent = simple([act("final_answer", "new")]) if by_hand else Agent(ScriptedModel(["new"]))
    job = await CheckpointWorkRunner(queue, worker_id="w", sessions="q").run_one(agent)
    assert job.status == "succeeded"
    assert JsonSessionStore("q").load("1").messages[-1].content == "new"


async def test_the_runners_backoff_holds():
    (queue := FileWorkQueue("q", limits=NO_WAIT)).enqueue({"goal": "x"})
    limits = {"base_backoff_seconds": 600}
    runner = CheckpointWorkRunner(queue, worker_id="w", sessions="q", limits=limits)
    await runner.run_one(Agent(ScriptedModel([ValueError("down")])))
    assert queue.claim(worker_id="other") is None


def test_an_unknown_status_is_an_input_error():
    with pytest.raises(InputError, match="succeeded"):
        FileWorkQueue("q").list_jobs(status="done")
    with pytest.raises(InputError, match="completed"):
        JsonSessionStore("q").save("a", [], status="done")
