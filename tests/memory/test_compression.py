import itertools
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairlib import (
    Action,
    Agent,
    AgentEventBus,
    CompressionModule,
    MemorySummarizedEvent,
    Message,
    SummarizingMemory,
    Usage,
    tool,
)
from fairlib.core.sync import run_sync
from fairlib.core.tokens import prompt_size
from fairlib.memory.compression import compressed
from fairlib.memory.summaries import is_summary
from fairlib.memory.trimming import pair_calls
from fairlib.testing import ScriptedModel, call


@tool(effect="read_only")
def fetch(size: int) -> str:
    """A long text."""
    return f"start {'word ' * size}the end"


def summariser(window=8000):
    return ScriptedModel((f"summary {n}" for n in itertools.count(1)), context_window=window)


def compactions(agent):
    seen = []
    agent.events.subscribe(MemorySummarizedEvent, seen.append)
    return seen


def history_of(sizes):
    messages = [Message("user", "Keep this", importance="pinned")]
    for number, size in enumerate(sizes):
        made = [Action("fetch", {}, f"{number}{letter}") for letter in "ab"]
        messages += [Message("user", f"task {number}"), Message("assistant", "", made)]
        messages += [Message.result_of(each, "word " * size, failed=False) for each in made]
        messages.append(Message("assistant", "done " * (size // 4), reasoning="hm"))
    return messages[:-1]


@given(st.lists(st.integers(0, 900), min_size=1, max_size=6), st.integers(0, 4000), st.data())
def test_h1_calls_and_results_stay_together_at_every_budget(sizes, room, data):
    history = history_of(sizes)
    policy = data.draw(st.sampled_from(["keep", "head", "placeholder", "summary"]))
    made = run_sync(compressed(history, room, policy, summariser()))
    memory = SummarizingMemory(summariser(), 6, data.draw(st.integers(0, 5)))
    memory.history += history
    for shorter in (made.messages if made else history, memory.get_history()):
        assert pair_calls(shorter) == shorter
        assert {"Keep this", f"task {len(sizes) - 1}"} <= {m.content for m in shorter}


def test_a_thousand_turns_never_pass_the_window_and_the_record_is_whole():
    turns = ([call("fetch", size=300 + n % 7 * 900), f"answer {n}"] for n in range(1000))
    model, writer = ScriptedModel(itertools.chain(*turns), context_window=8000), summariser()
    agent = Agent(model, tools=[fetch], modules=[CompressionModule(model=writer)])
    seen, session = compactions(agent), agent.session()
    for number in range(1000):
        session.run(f"question {number}")
    assert max(prompt_size(r.messages, r.tools) for r in model.requests + writer.requests) < 8000
    assert not any("[truncated" in m.content for m in model.requests[-1].messages)
    assert 10 < len(writer.requests) < 200 and len(seen) < 1000
    assert len(history := session.history()) == 4000 and history[2].content.endswith("the end")


@pytest.mark.parametrize(
    ("policy", "left"), [("head", "start word"), ("placeholder", "[short"), ("summary", "summary")]
)
def test_old_results_shrink_old_thinking_goes_and_the_model_can_read_again(policy, left):
    def read_again(request):
        note = next(m.content for m in request.messages if m.role == "tool")
        assert note.startswith(left) and not any(m.reasoning for m in request.messages)
        return call("read_result", id=re.search(r'id="(\w+)"', note)[1], start=3000)

    turn = [call("fetch", size=700), Message("assistant", "ok " * 60, reasoning="hm")]
    model = ScriptedModel([*turn * 4, read_again, "done"], context_window=8000)
    module = CompressionModule(policy, model=summariser())
    session = Agent(model, tools=[fetch], modules=[module]).session()
    for question in ("a", "b", "c", "d", "e " * 100):
        session.run(question)
    assert [spec.name for spec in model.requests[0].tools] == ["fetch"]
    assert model.requests[-1].messages[-1].content.endswith("the end")


def test_h2_a_huge_result_and_a_failing_summariser_lose_nothing():
    failing = ScriptedModel(itertools.repeat(RuntimeError("summariser down")), context_window=2000)
    model = ScriptedModel([call("fetch", size=400_000), *["ok " * 1500] * 6], context_window=8000)
    session = Agent(model, tools=[fetch], modules=[CompressionModule(model=failing)]).session()
    with pytest.warns(UserWarning, match="summariser down"):
        for number in range(6):
            session.run(f"question {number}")
    assert "shortened" in model.requests[1].messages[-1].content
    assert all(prompt_size(request.messages) < 2000 for request in failing.requests)
    assert all(prompt_size(request.messages) < 8000 for request in model.requests)
    assert "summariser" not in str(model.requests) and len(session.history()) == 14


def test_n7_the_old_count_is_dropped_and_each_summary_replaces_the_last():
    full = Message("assistant", "long " * 150, usage=Usage(7500, 10))
    model = ScriptedModel(["first " * 90, *[full, "a", "b"] * 5], context_window=8000)
    writer = ScriptedModel(f"summary {n} " + "word " * 5000 for n in range(1, 6))
    agent = Agent(model, modules=[CompressionModule(model=writer)])
    seen, session = compactions(agent), agent.session()
    session.run("begin")
    for round_number in range(1, 6):
        for question in ("fill", "compact", "ok"):
            session.run(question)
        assert len(seen) == round_number
        (summary,) = filter(is_summary, model.requests[-1].messages)
        assert summary.role == "user" and f"summary {round_number}" in summary.content
        assert prompt_size([summary]) < 900
    assert "summary 4" in writer.requests[4].messages[-1].content


async def test_summarizing_memory_reports_and_keeps_all_when_its_model_fails():
    bus, seen = AgentEventBus(), []
    bus.subscribe(MemorySummarizedEvent, seen.append)
    memory = SummarizingMemory(ScriptedModel([RuntimeError("down"), "So far"]), 4, 2, events=bus)
    for number in range(7):
        memory.add_message(Message("assistant" if number % 2 else "user", f"m{number}"))
    with pytest.warns(UserWarning, match="down"):
        assert len(await memory.aget_history()) == 4 and len(memory.history) == 7
    summary, *rest = await memory.aget_history()
    assert summary.content.endswith("So far") and rest[-1].content == "m6"
    assert [event.reason for event in seen] == [
        "adapter_failure_fallback",
        "max_history_length_exceeded",
    ]
    assert len(seen[1].dropped) + len(seen[1].kept) == 7
