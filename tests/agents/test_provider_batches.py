"""Batches through the providers' batch APIs, against stand-ins that count what they bill."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from fairlib import (
    Agent,
    BudgetExceededError,
    ConfigurationError,
    CostBudget,
    CostRates,
    DegradedResponse,
    InputError,
    Message,
    StoreError,
    ToolsModule,
    tool,
)
from fairlib.models import ledger
from fairlib.provider_batches import apis as batch_apis
from fairlib.provider_batches.journal import submissions_in
from fairlib.testing import ScriptedModel
from tests.batch_providers import HANG_UP, AnthropicBatches, OpenAIBatches
from tests.providers import KEY
from tests.servers import calls, error, wire_call

PROMPTS = ["item1", "item2", "item3"]
ANSWERS = ["done item1", "done item2", "done item3"]
RATES = CostRates(0.001, 0.01)
A_REPLY = (10 * 0.001 + 3 * 0.01) / 2


def item_in(body):
    return re.search(r"item\d+", json.dumps(body))[0]


def echo(body):
    return f"done {item_in(body)}"


def using(name, **arguments):
    """Calls the tool, and then answers."""

    def answer(body):
        if "call_0" in json.dumps(body) or not body.get("tools"):
            return echo(body)
        return calls(wire_call(name, json.dumps(arguments)))

    return answer


@pytest.fixture(autouse=True)
def polls(monkeypatch):
    asked = []

    async def note(seconds):
        asked.append(seconds)
        await asyncio.sleep(0)

    monkeypatch.setattr("fairlib.provider_batches.submitter.sleep", note)
    return asked


@pytest.fixture(params=[OpenAIBatches, AnthropicBatches])
def server(request):
    yield (started := request.param(echo))
    started.close()


only_openai = pytest.mark.parametrize("server", [OpenAIBatches], indirect=True)
only_anthropic = pytest.mark.parametrize("server", [AnthropicBatches], indirect=True)


def mapped(agent, prompts=PROMPTS, **options):
    results = dict(agent.map(prompts, **{"batch": True, **options}))
    return [results[index] for index in range(len(prompts))]


def outputs(results):
    return [result.error or result.output for result in results]


def at(server, event, act, nth=1):
    seen = []

    def hook(happening):
        seen.append(happening)
        return act() if happening == event and seen.count(event) == nth else None

    server.hook = hook


def interrupt(agent, server, event, nth=1, **options):
    async def run():
        task, loop = asyncio.current_task(), asyncio.get_running_loop()
        at(server, event, lambda: loop.call_soon_threadsafe(task.cancel) and HANG_UP, nth)
        async for _ in agent.amap(PROMPTS, batch=True, **options):
            pass

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(run())


def test_one_batch_at_half_price_whatever_the_concurrency(server):
    prompts = [f"item{n}" for n in range(20)]
    agent = Agent(server.adapter())
    results = mapped(agent, prompts, concurrency=2)
    assert outputs(results) == [f"done {prompt}" for prompt in prompts]
    assert (server.sizes, server.direct, server.files) == ([20], [], {})
    full = agent.run_result("item0")
    assert {result.usage.service_tier for result in results} == {"batch"}
    assert results[0].cost == pytest.approx(full.cost / 2) and full.cost > 0
    assert server.direct[0] == server.requests[0]


def test_tools_run_between_batches_and_their_own_requests_go_the_ordinary_way(server):
    model, busy, most = server.adapter(), [], []

    @tool(effect="read_only")
    async def ask() -> str:
        """Asks."""
        most.append(len(busy) + 1)
        busy.append(1)
        reply = await model.ainvoke([Message("user", "item8")])
        reply = reply.content + await Agent(model).arun("item9")
        busy.pop()
        return reply

    server.answer = using("ask")
    assert outputs(mapped(Agent(model, tools=[ask]), concurrency=2)) == ANSWERS
    assert (server.sizes, len(server.direct), max(most), server.files) == ([3, 3], 6, 2, {})
    assert "done item8done item9" in json.dumps(server.requests[-1])


def test_a_reply_keeps_its_line_separators(server):
    server.answer = lambda body: "a\u2028b\x85c\nd é"
    assert outputs(mapped(Agent(server.adapter()), ["x"])) == ["a\u2028b\x85c\nd é"]


@only_anthropic
def test_a_long_reply_is_not_streamed(server):
    assert outputs(mapped(Agent(server.adapter(), options={"max_tokens": 60_000}))) == ANSWERS


@only_openai
@pytest.mark.parametrize("restarts", [False, True])
def test_a_model_that_turns_out_to_need_responses(server, stock, restarts):
    server.deployments, server.answer = {"gpt-5": "gpt-6"}, using("stock", sku="K2")

    def agent():
        return Agent(server.adapter("gpt-5"), tools=[stock], store="store")

    if restarts:
        interrupt(agent(), server, "after create", 2, id="job")
    assert outputs(mapped(agent(), id="job")) == ANSWERS
    ways = [batch["endpoint"] for batch in server.batches.values()]
    assert ways == ["/v1/chat/completions", "/v1/responses", "/v1/responses"]


@pytest.mark.parametrize(("limit", "sizes"), [("max_requests", [2, 1]), ("max_bytes", [1, 1, 1])])
def test_it_is_split_at_the_limits(server, monkeypatch, limit, sizes):
    monkeypatch.setattr(batch_apis._APIS[server.provider], limit, 2)
    assert outputs(mapped(Agent(server.adapter()))) == ANSWERS
    assert server.sizes == sizes


@pytest.mark.parametrize("name", ["gemini", "azure-openai", "groq", "ollama"])
def test_another_provider_is_refused_by_name(provider, name):
    server = provider(name)
    with pytest.raises(ConfigurationError, match=f"{name}:.* has no batch API.*openai"):
        mapped(Agent(server.adapter()))
    assert server.requests == []


def test_another_model_is_refused_by_name(provider):
    with pytest.raises(ConfigurationError, match="ScriptedModel"):
        mapped(Agent(ScriptedModel(["a"])))
    with pytest.raises(ConfigurationError, match="openai:llama3 at http"):
        mapped(Agent(provider("openai").adapter("llama3")))


def test_a_request_fails_or_is_retried_by_itself(server):
    faults = {"item1": [error(500, "Try later")], "item2": [error(400, "Bad image")]}
    server.answer = lambda body: (faults.get(item_in(body)) or [echo(body)]).pop()
    agent = Agent(server.adapter())
    first, second, third = outputs(mapped(agent, id="job"))
    assert (first, third, server.sizes) == (ANSWERS[0], ANSWERS[2], [3, 1])
    assert isinstance(second, DegradedResponse) and "Bad image" in str(second)
    assert outputs(mapped(agent, id="job")) == ANSWERS
    assert (len(server.billed), server.files) == (3, {})


def test_what_expired_goes_in_the_next_batch(server):
    server.endings = ["expired"]
    results = mapped(Agent(server.adapter(), budget=CostBudget(rates=RATES)))
    assert (outputs(results), server.sizes) == (ANSWERS, [3, 2])
    assert sum(result.cost for result in results) == pytest.approx(3 * A_REPLY)


def test_what_was_cancelled_is_not_submitted_again_until_a_rerun(server):
    server.endings, agent = ["cancelled"], Agent(server.adapter())
    assert sum("was cancelled" in str(r.error) for r in mapped(agent, id="job")) == 2
    assert (outputs(mapped(agent, id="job")), server.sizes) == (ANSWERS, [3, 2])


@only_openai
def test_a_failed_batch_says_why(server):
    server.endings = ["failed"]
    assert all("Enqueued token limit" in str(r.error) for r in mapped(Agent(server.adapter())))
    assert (server.sizes, server.files) == ([3], {})


@pytest.mark.parametrize("event", ["before create", "after create", "before retrieve"])
@pytest.mark.parametrize("fault", [HANG_UP, error(500, "Oops")])
def test_a_lost_reply_does_not_submit_twice(server, event, fault):
    at(server, event, lambda: fault)
    assert outputs(mapped(Agent(server.adapter()))) == ANSWERS
    assert (server.sizes, server.files) == ([3], {})


def test_a_refused_submit_is_each_items_error(server):
    at(server, "before create", lambda: error(401, f"Wrong key {KEY}"))
    errors = outputs(mapped(Agent(server.adapter())))
    assert {e.kind for e in errors} == {DegradedResponse.Kind.AUTH} and KEY not in str(errors)
    assert (server.sizes, server.files) == ([], {})


def test_a_batch_is_found_among_others_of_its_size(server):
    agent = Agent(server.adapter(), store="store")
    mapped(agent, ["item4", "item5", "item6"])
    interrupt(agent, server, "before create", id="unsent")
    interrupt(agent, server, "after create", id="job")
    for _ in range(3):
        mapped(agent, ["item7", "item8", "item9"])
    assert (outputs(mapped(agent, id="job")), len(server.batches)) == (ANSWERS, 5)
    assert (outputs(mapped(agent, id="unsent")), len(server.batches)) == (ANSWERS, 6)


def test_a_batch_that_is_listed_late_is_waited_for(server):
    agent = Agent(server.adapter())
    interrupt(agent, server, "after create", id="job")
    hidden, server.batches = server.batches, {}
    at(server, "before list", lambda: server.batches.update(hidden), nth=4)
    assert (outputs(mapped(agent, id="job")), server.sizes) == (ANSWERS, [3])


def test_polling_backs_off(server, polls):
    server.polls_needed = 15
    mapped(Agent(server.adapter()))
    assert polls == sorted(polls) and polls[0] < 0.1 and polls[-1] == 60


def test_an_interrupted_batch_is_kept_though_the_request_would_now_differ(server, caplog):
    clock = iter(range(100))
    agent = Agent(server.adapter(), instructions=lambda ctx: f"It is {next(clock)}.")
    interrupt(agent, server, "before retrieve", id="job")
    assert "is kept. Run job again" in caplog.text
    refused = outputs(mapped(agent, id="job", batch=False))
    assert all(isinstance(e, InputError) and "batch=True" in str(e) for e in refused)
    assert (outputs(mapped(agent, id="job")), server.sizes, server.direct) == (ANSWERS, [3], [])


def test_a_file_that_changes_during_the_wait_does_not_lose_the_first_step(server, project):
    with Agent(server.adapter(), modules=[ToolsModule(project)]) as agent:
        interrupt(agent, server, "before retrieve", id="job")
        (project / "notes.txt").write_text("Written meanwhile.")
        for _ in range(2):
            assert (outputs(mapped(agent, id="job")), server.sizes) == (ANSWERS, [3])


def test_a_corrected_step_is_another_request(server):
    server.answer = lambda body: "7" if "no number" in json.dumps(body) else "no number"
    agent = Agent(server.adapter())
    interrupt(agent, server, "after create", 2, id="job", output=int)
    assert (outputs(mapped(agent, id="job", output=int)), server.sizes) == ([7] * 3, [3, 3])


def test_without_an_id_an_interrupted_batch_is_cancelled(server, caplog):
    interrupt(Agent(server.adapter()), server, "before retrieve")
    assert [batch["was_cancelled"] for batch in server.batches.values()] == [True]
    assert "is cancelled" in caplog.text


def test_a_batch_that_the_key_cannot_see_is_not_submitted_again(server):
    agent = Agent(server.adapter())
    interrupt(agent, server, "before retrieve", id="job")
    hidden, server.batches = server.batches, {}
    with pytest.raises(DegradedResponse, match="Use the key that submitted it"):
        mapped(agent, id="job")
    server.batches = hidden
    assert (outputs(mapped(agent, id="job")), server.sizes) == (ANSWERS, [3])


async def test_two_runs_of_one_id_submit_once(server):
    async def run():
        agent = Agent(server.adapter(), store="store")
        return sorted([r.output async for _, r in agent.amap(PROMPTS, batch=True, id="job")])

    assert (await asyncio.gather(run(), run()), server.sizes) == ([ANSWERS] * 2, [3])


@pytest.mark.parametrize("poll_seconds", [0, 3600])
@pytest.mark.parametrize("ceiling", ["session_usd_ceiling", "total_usd_ceiling"])
def test_a_ceiling_makes_batches_smaller_and_is_not_passed(
    server, monkeypatch, polls, ceiling, poll_seconds
):
    clock = SimpleNamespace(time=lambda: len(polls) * poll_seconds)
    monkeypatch.setattr(ledger, "time", clock)
    budget = CostBudget(rates=CostRates(0, 1), **{ceiling: 20})
    agent = Agent(server.adapter(), budget=budget, options={"max_tokens": 8})
    results = mapped(agent, [f"item{n}" for n in range(16)])
    # Each holds 4 dollars, and costs 1.5.
    assert server.sizes[:2] == [5, 3] and len(server.billed) == 13
    assert budget.total_spent_usd == pytest.approx(19.5)
    assert sum(isinstance(result.error, BudgetExceededError) for result in results) == 3


def test_a_tools_request_finds_room_under_a_ceiling(server):
    model = server.adapter()

    @tool(effect="read_only", timeout=20)
    async def ask() -> str:
        """Asks."""
        return (await model.ainvoke([Message("user", "item8")], max_tokens=3)).content

    server.answer, budget = using("ask"), CostBudget(rates=CostRates(0, 1), total_usd_ceiling=30)
    agent = Agent(model, tools=[ask], budget=budget, options={"max_tokens": 20})
    assert (outputs(mapped(agent)), len(server.direct)) == (ANSWERS, 3)
    assert budget.total_spent_usd == pytest.approx(6 * 1.5 + 3 * 3)


@only_openai
def test_under_a_ceiling_each_reply_has_a_limit(server):
    mapped(Agent(server.adapter(), budget=CostBudget(total_usd_ceiling=100)))
    assert {body["max_completion_tokens"] for body in server.requests} == {16_000}


@pytest.mark.parametrize("event", ["before create", "after create", "before results"])
def test_a_hold_outlives_the_run_and_is_settled_once(server, monkeypatch, event):
    def agent():
        budget = CostBudget(rates=CostRates(0, 1), total_usd_ceiling=12, day_ledger_path="ledger")
        return Agent(server.adapter(), budget=budget, options={"max_tokens": 8}, store="store")

    interrupt(agent(), server, event, id="job")
    assert ledger.Ledger("ledger").held() == 12
    later = ledger.time.time() + 3600
    monkeypatch.setattr(ledger, "time", SimpleNamespace(time=lambda: later))
    assert (outputs(mapped(agent(), id="job")), server.sizes) == (ANSWERS, [3])
    assert (ledger.Ledger("ledger").spent(), ledger.Ledger("ledger").held()) == (4.5, 0)


def test_the_stored_format():
    entry = {"path": "/responses", "names": ["run_1-0-0"], "count": 2, "token": "ab", "at": 1.5}
    entry |= {"after": ["batch_1", 1], "file": "file-1", "is_sent": True, "id": "batch_2"}
    assert vars(submissions_in({"version": 1, "submissions": [entry]})[0]) == entry
    with pytest.raises(StoreError, match="newer"):
        submissions_in({"version": 2})


@only_openai
def test_openais_sdk_can_use_the_stand_in(server):
    import openai

    body = {"model": server.model, "input": "item1"}
    line = json.dumps({"custom_id": "a", "method": "POST", "url": "/v1/responses", "body": body})
    with openai.OpenAI(base_url=server.url, api_key=KEY) as sdk:
        file = sdk.files.create(file=("in.jsonl", line.encode()), purpose="batch")
        asked = {"input_file_id": file.id, "endpoint": "/v1/responses", "completion_window": "24h"}
        made = [sdk.batches.create(**asked).id for _ in range(3)]
        assert [batch.id for batch in sdk.batches.list()] == made[::-1]
        batch = [sdk.batches.retrieve(made[0]) for _ in range(2)][-1]
        assert "done item1" in sdk.files.content(batch.output_file_id).text
        assert sdk.batches.cancel(made[1]).status == "cancelled"
        assert sdk.files.delete(file.id).deleted


@only_anthropic
def test_anthropics_sdk_can_use_the_stand_in(server):
    import anthropic

    messages = [{"role": "user", "content": "item1"}]
    params = {"model": server.model, "max_tokens": 9, "messages": messages}
    with anthropic.Anthropic(base_url=server.host, auth_token=KEY) as sdk:
        api, requests = sdk.messages.batches, [{"custom_id": "a", "params": params}]
        made = [api.create(requests=requests).id for _ in range(3)]
        assert [batch.id for batch in api.list()] == made[::-1]
        api.retrieve(made[0])
        assert [r.result.message.content[0].text for r in api.results(made[0])] == ["done item1"]


def test_a_process_that_is_stopped_again_and_again_pays_once(server):
    Path("prompts.txt").write_text("\n".join(PROMPTS))
    server.answer = using("safe_calculator", expression="1+1")
    name = server.provider.upper()
    environment = {**os.environ, f"{name}_BASE_URL": server.base_url, f"{name}_API_KEY": KEY}
    command = [sys.executable, "-m", "fairlib", "batch", "prompts.txt", "--provider-batch"]
    command += ["--model", f"{server.provider}:{server.model}", "--concurrency", "1"]

    def run(event=None, how=signal.SIGKILL):
        with subprocess.Popen(
            command,
            env=environment,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            at(server, event, lambda: process.send_signal(how) or HANG_UP)
            try:
                out, err = process.communicate(timeout=100)
            finally:
                process.kill()
        assert process.returncode == (0 if not event else 130 if how == signal.SIGINT else -9), err
        return out, err

    has_files = server.provider == "openai"
    if has_files:
        run("after upload")
    run("after create")
    assert "is kept. Run prompts-" in run("after retrieve", signal.SIGINT)[1]
    run("after results")
    assert server.sizes == [3]
    run("after create")  # the second step
    run("after retrieve")
    if has_files:
        run("after delete")
    assert [json.loads(line)["output"] for line in run()[0].splitlines()] == ANSWERS
    assert (server.sizes, len(set(server.billed)), len(server.billed)) == ([3, 3], 6, 6)
    assert (server.direct, server.files) == ([], {})


def test_a_kill_after_some_replies_are_recorded(server):
    Path("job.py").write_text(
        f"""
import os, pathlib, signal, fairlib

@fairlib.tool(effect="read_only")
def look() -> str:
    "Looks."
    with open(".calls", "a") as file:
        if file.write("x") and file.tell() == 2:
            os.kill(os.getpid(), signal.SIGKILL)
    return "seen"

agent = fairlib.Agent(
    "{server.provider}:{server.model}", base_url="{server.base_url}", tools=[look], store="store"
)
print(sorted(r.output for _, r in agent.map({PROMPTS}, batch=True, id="job", concurrency=1)))
"""
    )
    server.answer = using("look")
    environment = {**os.environ, f"{server.provider.upper()}_API_KEY": KEY}
    first, second = (
        subprocess.run([sys.executable, "job.py"], env=environment, capture_output=True, text=True)
        for _ in range(2)
    )
    assert (first.returncode, second.stdout) == (-9, f"{ANSWERS}\n"), second.stderr
    assert (server.sizes, len(server.billed), server.files) == ([3, 3], 6, {})
