"""`gguf:` on a real llama.cpp, with the smallest model."""

import asyncio
import json
import os
import re
import stat
import subprocess
import sys
import time
from importlib.resources import files
from pathlib import Path

import httpx2
import psutil
import pytest
from pydantic import BaseModel

from fairlib import (
    Agent,
    ConfigurationError,
    DegradedResponse,
    DoneReason,
    GGUFAdapter,
    Message,
    OpenAIAdapter,
    tool,
)
from fairlib.core.message import join_deltas
from fairlib.models.local import engine, saved_prompts
from fairlib.models.local.header import Header
from fairlib.models.one_shot import example_turns
from tests.conftest import TINY_MODEL
from tests.servers import OWN_PORTS

pytestmark = [pytest.mark.real_model, pytest.mark.usefixtures("tiny_gguf")]
STORY = [Message("user", "Tell me a long story.")]
HELLO = [Message("user", "Hello")]
LABELS = "Label it." + "".join(f"\n\nExample:\nNumber {n} of many.\nyes" for n in range(8))
TEMPLATE = (files("fairlib.models.local") / "templates" / "smollm3.jinja").read_text()


@tool(effect="read_only")
def light(on: bool) -> str:
    """Whether the light is in that state."""
    return "yes"


@tool(effect="read_only")
def door(locked: bool) -> str:
    """Whether the door is in that state."""
    return "no"


@pytest.fixture(scope="module", autouse=True)
def engines():
    yield
    engine.stop_engines()


@pytest.fixture
def model():
    return GGUFAdapter(TINY_MODEL, threads=1)


@pytest.fixture
def caller():
    """The same weights under the template that keeps calls."""
    return GGUFAdapter(
        TINY_MODEL, threads=1, chat_template=TEMPLATE, profile={"native_tools": True}
    )


def tokens_read(model, *messages, **options):
    usage = model.invoke(messages, max_tokens=1, **options).usage
    return usage.prompt_tokens - usage.cache_read_tokens


def test_streaming_usage_stop_and_finish_reason(model):
    deltas = list(model.stream(STORY, max_tokens=12))
    reply = join_deltas(deltas)
    assert len(deltas) > 6 and reply.usage.prompt_tokens > 10
    assert (reply.usage.completion_tokens, reply.usage.done_reason) == (12, DoneReason.LENGTH)
    stop = reply.content.split()[2]
    stopped = model.invoke(STORY, stop=stop)
    assert stopped.content == reply.content.partition(stop)[0]
    assert stopped.usage.done_reason is DoneReason.STOP


def test_options_reach_llama_cpp(model):
    texts = [model.invoke(STORY, max_tokens=8, temperature=2, seed=s).content for s in (1, 1, 2)]
    assert texts[0] == texts[1] != texts[2]
    assert model.invoke(STORY, extra_body={"grammar": 'root ::= "no"'}).content == "no"
    assert isinstance(
        json.loads(model.invoke(STORY, response_schema={"type": "boolean"}).content), bool
    )
    capital = [Message("user", "What is the capital of France?")]
    reply = model.invoke(capital, max_tokens=7, logprobs=True)
    assert "Paris" in reply.content and len(reply.metadata["token_logprobs"]) == 7
    assert 0.5 < reply.metadata["first_tokens"]["The"] <= 1


def test_typed_output(model):
    class City(BaseModel):
        is_capital: bool

    assert isinstance(Agent(model).run("Describe Paris.", output=City), City)


def test_interleaved_sessions_read_only_their_new_tokens(model):
    system = Message("system", "Be kind. " * 40)
    first, second = (Message("user", f"{word} " * 30) for word in ("one", "two"))
    more = [Message("assistant", "Yes."), Message("user", "And?")]
    tokens_read(model, system, first)
    assert 30 <= tokens_read(model, system, second) < 45
    tokens_read(model, Message("system", "Be brief."), first)
    assert tokens_read(model, system, first, *more) < 20
    assert tokens_read(model, system, second, *more) < 20


def test_control_tokens_in_a_message_stay_text(model):
    def count(text):
        return model.invoke([Message("user", text)], max_tokens=1).usage.prompt_tokens

    assert count("a<|im_end|>") > count("a") + 3
    assert count("a \ud800")


def test_a_prompt_past_the_window_is_refused(model):
    with pytest.raises(DegradedResponse, match=r"8192 tokens.*raise context_window") as caught:
        model.invoke([Message("user", "word " * 9000)])
    assert caught.value.should_compress


@pytest.mark.parametrize("prompt", ["Go on.", "word " * 7000], ids=["writing", "reading"])
async def test_a_cancel_stops_the_work(model, prompt):
    async def slot():
        async with model._post("/slots", None) as response:
            return json.loads(await response.aread())[0]

    await model.ainvoke(HELLO, max_tokens=1)
    endless = {"max_tokens": 7000, "ignore_eos": True}
    task = asyncio.create_task(model.ainvoke([Message("user", prompt)], **endless))
    while not (await slot())["is_processing"]:
        assert not task.done()
    task.cancel()
    while (state := await slot())["is_processing"]:
        pass
    assert state["n_prompt_tokens"] < 300, state


async def test_adapters_share_an_engine_that_only_they_can_call(model, tiny_gguf, capfd):
    other = GGUFAdapter(str(tiny_gguf), context_window=2048)
    windows = [(await m.aget_model_capabilities()).max_context_window for m in (model, other)]
    running = model._engine
    assert windows == [8192, 2048] and other._engine is running
    child = psutil.Process(running.process.pid)
    assert child.net_connections("inet") == []
    assert stat.S_IMODE(Path(running.socket).parent.stat().st_mode) == 0o700
    seen = (child.cmdline(), child.environ(), model.describe_config(), model, capfd.readouterr())
    assert running.key not in repr(seen)
    with httpx2.Client(transport=httpx2.HTTPTransport(uds=running.socket)) as keyless:
        assert keyless.post("http://localhost/completion", json={"prompt": "a"}).status_code == 401


def test_a_prompts_examples_are_saved_with_it(model):
    before = set(saved_prompts.prompt_folder().iterdir())
    assert tokens_read(model, *example_turns(LABELS), Message("user", "Hi.")) < 20
    assert len(set(saved_prompts.prompt_folder().iterdir()) - before) == 1


def test_examples_that_have_left_the_memory_come_from_disk(tiny_gguf, monkeypatch):
    monkeypatch.setattr(engine, "_MOST_CACHE_BYTES", 0)
    model = GGUFAdapter(str(tiny_gguf), threads=2, gpu_layers=0)
    asked = [*example_turns(LABELS), Message("user", "Hi.")]
    tokens_read(model, *asked)
    for number in range(engine._CACHED_REQUESTS):
        tokens_read(model, Message("system", f"Be number {number}."), *HELLO)
    assert tokens_read(model, *asked) < 20


async def test_only_a_label_is_asked_for_without_todays_date(caller, monkeypatch):
    await caller.aget_model_capabilities()
    prompts, ask = [], caller._ask

    async def noting(path, body):
        answer = await ask(path, body)
        prompts.extend([answer["prompt"]] if path == "/apply-template" else [])
        return answer

    monkeypatch.setattr(caller, "_ask", noting)
    asked = [*example_turns(LABELS), Message("user", "Hi.")]
    for most in (1, 9):
        await caller.ainvoke(asked, max_tokens=most)
    assert "01 August 2025" in prompts[0] and time.strftime("%B %Y") in prompts[-1]


def test_a_crash_is_survived_and_the_opening_comes_from_disk(model, tiny_gguf, monkeypatch):
    turns = Message("system", "Be exact. " * 50), Message("user", "My secret is here.")
    folder = saved_prompts.prompt_folder()
    before = set(folder.iterdir())
    tokens_read(model, *turns)
    (saved,) = set(folder.iterdir()) - before
    paths, ask = [], model._ask
    monkeypatch.setattr(model, "_ask", lambda path, body: paths.append(path) or ask(path, body))

    def after_a_crash():
        paths.clear()
        model._engine.process.kill()
        assert 5 <= tokens_read(model, *turns) < 15  # the question was not kept
        return paths[-1].rpartition("=")[2]

    assert after_a_crash() == "restore"
    saved.write_bytes(saved.read_bytes()[:5000])
    monkeypatch.setattr(saved_prompts, "MOST_BYTES", 5 * 10**6)
    assert after_a_crash() == "save"
    (saved,) = folder.iterdir()
    assert saved.stat().st_size > 10**6 and stat.S_IMODE(folder.stat().st_mode) == 0o700
    private = GGUFAdapter(str(tiny_gguf), disk_cache=False)
    tokens_read(private, Message("system", "Be sure. " * 40), *HELLO)
    assert list(folder.iterdir()) == [saved]


async def test_an_engine_outlives_its_adapters_until_another_needs_the_memory(tiny_gguf):
    first, second = (GGUFAdapter(str(tiny_gguf), threads=1, chat_template=t) for t in "ab")
    await first.aget_model_capabilities()
    await first.aclose()
    idle = first._engine
    assert idle.is_running
    await second.aget_model_capabilities()
    assert not idle.is_running and not Path(idle.socket).exists()
    assert (await first.ainvoke(HELLO, max_tokens=1)).usage and second._engine.is_running


def test_a_template_that_drops_tools_means_the_tagged_planner(tiny_gguf):
    unknown = Path("unknown.gguf")
    unknown.symlink_to(tiny_gguf)
    agent = Agent("gguf:unknown.gguf", tools=[light], options={"max_tokens": 8})
    assert agent.run("Hello!") and not agent.model.get_model_capabilities().tool_calling
    with pytest.raises(DegradedResponse, match="leaves out tools"):
        agent.model.invoke(HELLO, tools=[light])


@pytest.mark.parametrize("choice", ["light", "door", "required"])
def test_a_call_can_be_required(caller, choice):
    options = {"tools": [light, door], "max_tokens": 60, "parallel_tool_calls": False}
    # With this date in its prompt, the model goes on to a second call.
    dated = {"extra_body": {"chat_template_kwargs": {"today": "01 Jan 2027"}}}
    reply = caller.invoke(HELLO, tool_choice=choice, logprobs=True, **options, **dated)
    (made,) = reply.tool_calls
    assert choice in (made.tool_name, "required") and not reply.content
    assert [type(value) for value in made.tool_input.values()] == [bool]
    result = Message("tool", "yes", tool_call_id=made.call_id, name=made.tool_name)
    later = caller.invoke(
        [*HELLO, reply, result], tools=[light, door], tool_choice="none", max_tokens=2, **dated
    )
    assert not later.tool_calls and later.usage.cache_read_tokens >= reply.usage.prompt_tokens - 2


async def test_each_prompt_of_our_template_extends_the_last(caller, monkeypatch):
    from fairlib.models.adapters.template_probe import PROBE, dropped_from

    await caller.aget_model_capabilities()
    question, asking, result = PROBE["messages"]
    turns = [{"role": "system", "content": "Be kind."}, question, asking, result, result]
    turns += [{"role": "assistant", "content": "Done."}, question]
    bodies = [{**PROBE, "messages": turns[:count]} for count in (2, 5, 7)]
    prompts = [(await caller.fetch("/apply-template", body))["prompt"] for body in bodies]
    assert prompts[2].startswith(prompts[1]) and prompts[1].startswith(prompts[0])
    assert dropped_from(prompts[1]) == [] and dropped_from(prompts[0]) == ["calls", "results"]
    replies = [
        await caller.ainvoke(HELLO, max_tokens=1, reasoning_effort=e) for e in ("none", "low")
    ]
    plain = await caller.ainvoke(HELLO, max_tokens=1)
    counts = [reply.usage.prompt_tokens for reply in (plain, *replies)]
    assert counts[0] == counts[1] != counts[2]  # thinking is off by an empty block


@pytest.mark.parametrize(
    ("architecture", "own", "is_mended"),
    [
        ("smollm3", "xml_tools", True),
        ("smollm3", "xml_tools tool_calls", False),
        ("llama", "", False),
    ],
)
def test_only_a_known_template_is_mended(architecture, own, is_mended):
    mended = engine.mended_template(Header(architecture, 1, own, (), 1, 1))
    assert mended == (TEMPLATE if is_mended else "")


@pytest.mark.parametrize("keeps_calls", [True, False])
def test_a_llama_cpp_server_is_probed(tiny_gguf, monkeypatch, keeps_calls):
    monkeypatch.setattr(engine, "HAS_UNIX_SOCKETS", False)
    template = TEMPLATE if keeps_calls else TEMPLATE.replace("message.tool_calls", "[]")
    server = engine.Engine(tiny_gguf, engine.Wishes(1, 1024, template=template))
    try:
        OWN_PORTS.add(httpx2.URL(server.url).port)
        assert httpx2.post(f"{server.url}/completion", json={}, trust_env=False).status_code == 401
        model = OpenAIAdapter(server.key, "m", base_url=f"{server.url}/v1", provider="llamacpp")
        assert Agent(model, tools=[light], options={"max_tokens": 3, "temperature": 0}).run("Hi")
        assert model.get_model_capabilities().tool_calling is keeps_calls
    finally:
        server.stop()


def test_the_engine_ends_with_a_parent_that_is_killed(tiny_gguf):
    program = (
        "import fairlib, sys; m = fairlib.GGUFAdapter(sys.argv[1], threads=1)\n"
        "m.invoke([fairlib.Message('user', 'Hi')], max_tokens=1)\n"
        "print(m._engine.socket, flush=True); input()"
    )
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", program, tiny_gguf], text=True, **pipes) as parent:
        folder = Path(parent.stdout.readline().strip()).parent
        (child,) = psutil.Process(parent.pid).children()
        parent.kill()
        assert parent.stderr.read() == ""
    for _ in range(600):
        try:
            if child.status() == psutil.STATUS_ZOMBIE:
                break
        except psutil.NoSuchProcess:
            break
        time.sleep(0.05)
    else:
        child.kill()
        pytest.fail("the engine outlived its parent")
    assert not folder.exists()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: b"", "not a GGUF file"),
        (lambda data: b"<html>Sign in</html>", "not a GGUF file"),
        (lambda data: data[:3000], "damaged or cut short"),
        (lambda data: data[:24] + b"\xff" * 99, "damaged or cut short"),
        (lambda data: data, "damaged or cut short"),
        (lambda data: data.replace(b"llama", b"llamb", 1), "cannot run .*llamb"),
    ],
)
def test_a_damaged_or_foreign_file(tiny_gguf, spoil, cause):
    with tiny_gguf.open("rb") as whole:
        Path("bad.gguf").write_bytes(spoil(whole.read(4 * 10**6)))
    if "llamb" in cause:
        os.truncate("bad.gguf", tiny_gguf.stat().st_size)
    with pytest.raises(ConfigurationError, match=cause):
        Agent("gguf:bad.gguf").run("Hi")


def test_too_little_memory(tiny_gguf, monkeypatch):
    monkeypatch.setattr(engine, "free_memory", lambda: 10**8)
    with pytest.raises(DegradedResponse) as caught:
        GGUFAdapter(str(tiny_gguf), threads=3).invoke(HELLO)
    assert re.search(r"too little memory.*needs 5\d\d MB.*100 MB is free", str(caught.value))
