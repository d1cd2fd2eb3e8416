import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairlib import (
    Action,
    Agent,
    DegradedResponse,
    Message,
    NativePlanner,
    SimpleAgent,
    ToolExecutor,
    ToolRegistry,
    WorkingMemory,
    tool,
)
from fairlib.core.tokens import prompt_size
from fairlib.memory.trimming import fitted, pair_calls, trimmed
from fairlib.testing import ScriptedModel, call


@st.composite
def histories(draw):
    messages = [Message("system", "rules")]
    for turn in range(draw(st.integers(1, 3))):
        messages.append(Message("user", f"task {turn}"))
        for step in range(draw(st.integers(0, 3))):
            calls = [Action("t", {}, f"{turn}.{step}.{n}") for n in range(draw(st.integers(1, 3)))]
            messages.append(Message("assistant", "", calls))
            messages += [Message.result_of(c, "r" * draw(st.integers(0, 900))) for c in calls]
        messages.append(Message("assistant", "answer"))
    return messages


@given(histories(), st.integers(0, 1500))
def test_h1_calls_and_results_stay_or_go_together(history, budget):
    task = [message for message in history if message.is_question][-1]
    for kept in (
        fitted(history, budget),
        trimmed(history, budget % 20, lambda _: 1, keep_first=True),
    ):
        assert pair_calls(kept) == kept
        assert kept[0] is history[0] and task in kept
    assert prompt_size(fitted(history, budget)) <= max(budget, 40)


@given(histories(), st.data())
def test_h1_orphans_are_mended_both_ways(history, data):
    mended = pair_calls([message for message in history if data.draw(st.booleans())])
    called = [c.call_id for message in mended for c in message.tool_calls or ()]
    assert sorted(called) == sorted(m.tool_call_id for m in mended if m.role == "tool")
    assert pair_calls(mended) == mended


@pytest.mark.parametrize("max_size", [1, 4])
def test_x3_the_question_and_pinned_messages_stay(stock, max_size):
    memory, registry = WorkingMemory(max_size), ToolRegistry([stock])
    memory.add_message(Message("user", "I am Ana", importance="pinned"))
    model = ScriptedModel([*(call("stock", sku=str(n)) for n in range(10)), "done"])
    agent = SimpleAgent(model, NativePlanner(model, registry), ToolExecutor(registry), memory, 11)
    assert agent.run("count") == "done"
    for request in model.requests[1:]:
        assert [m.content for m in request.messages] == ["I am Ana", "count", "", "0"]
    assert len(memory.history) <= 4


def test_working_memory_keeps_the_first_and_the_newest():
    memory = WorkingMemory(3)
    for number in range(6):
        memory.add_message(Message("user", str(number)))
    assert [message.content for message in memory.history] == ["0", "4", "5"]


def test_a_long_result_is_cut_for_the_window_and_whole_in_the_record():
    model = ScriptedModel([call("big"), "ok"], context_window=2000)
    result = Agent(model, tools=[tool(lambda: "word " * 8000, name="big")]).run_result("go")
    assert prompt_size(model.requests[1].messages) < 2000
    assert "[truncated: " in model.requests[1].messages[-1].content
    assert len(result.messages[2].content) == 40_000


def test_a_question_that_cannot_fit_is_refused_and_not_cut():
    model = ScriptedModel(["ok"])
    session = Agent(model, context_window=500).session()
    with pytest.raises(DegradedResponse, match="context_window=500"):
        session.run("word " * 1000)
    assert session.run("short") == "ok"
    assert [message.content for message in model.requests[0].messages] == ["short"]


def test_an_overflow_sends_less():
    overflow = DegradedResponse.for_kind(DegradedResponse.Kind.CONTEXT_LENGTH, "too long")
    model = ScriptedModel(["a " * 500, overflow, "ok"])
    session = Agent(model).session()
    session.run("first")
    assert session.run("second") == "ok"
    assert [len(request.messages) for request in model.requests] == [1, 3, 1]
