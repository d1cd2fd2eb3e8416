import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from fairlib import AbstractChatModel, Agent, Message, ModelStreamChunkEvent, tool_from_schema
from fairlib.testing import ScriptedModel
from tests.servers import calls, error, wire_call

CALL = '{"name":"stock","arguments":{"sku":"K2"}}'


class Count(BaseModel):
    units: int


def streamed_text(agent):
    events = list(agent.stream("go"))
    return "".join(e.text for e in events if isinstance(e, ModelStreamChunkEvent)), events[
        -1
    ].result


@pytest.mark.parametrize("native", [True, False])
@pytest.mark.parametrize(
    "text",
    [
        CALL,
        f"<tool_call>\n{CALL}\n</tool_call>",
        f"<tool_call>[{CALL}]</tool_call>",
        f"```json\n{CALL}\n```",
    ],
)
def test_r4_a_written_call_runs_and_is_not_shown(stock, text, native):
    shown, _ = streamed_text(Agent(ScriptedModel([text, "41"], tool_calling=native), tools=[stock]))
    assert (shown, stock.asked) == ("41", ["K2"])


@pytest.mark.parametrize("native", [True, False])
@pytest.mark.parametrize(
    "text",
    [
        CALL.replace("stock", "other"),
        f"Send {CALL} to me",
        f"{CALL} is how",
        f"Write <tool_call>{CALL}</tool_call>",
        f"So:\n```\n<tool_call>{CALL}\n```",
    ],
)
def test_r4_otherwise_it_stays_text(stock, text, native):
    shown, result = streamed_text(Agent(ScriptedModel([text], tool_calling=native), tools=[stock]))
    assert (shown, result.output, stock.asked) == (text, text, [])


@pytest.mark.parametrize("native", [True, False])
def test_r5_a_written_call_that_breaks_off_never_runs(stock, native):
    model = ScriptedModel([f"<tool_call>{CALL[:-4]}", "sorry"], tool_calling=native)
    assert Agent(model, tools=[stock]).run("go") == "sorry"
    assert stock.asked == [] and "cut off" in model.requests[1].messages[-1].content


@given(st.lists(st.integers(1, 20), max_size=6))
def test_r3_reasoning_is_kept_apart_however_it_is_chunked(cuts):
    text, edges = "<think>hm</think>Yes", [0, *sorted(cuts), 20]

    class Chunked(AbstractChatModel):
        async def astream(self, messages, **kwargs):
            for start, end in zip(edges, edges[1:], strict=False):  # noqa: RUF007
                yield Message("assistant", text[start:end])

    shown, result = streamed_text(Agent(Chunked()))
    assert (shown, result.output, result.messages[-1].reasoning) == ("Yes", "Yes", "hm")


def test_r3_an_unopened_think_block(stock):
    result = Agent(ScriptedModel([f"{CALL}</think>Yes"]), tools=[stock]).run_result("go")
    assert (result.output, result.messages[-1].reasoning, stock.asked) == ("Yes", CALL, [])


def test_a_server_without_tools_still_gets_them_under_a_constraint(chat_server, stock):
    server = chat_server(
        error(400, "m does not support tools"), "<tool_call>[{garbage", f"[{CALL}]", "41", "hi"
    )
    agent = Agent("llamacpp:m", base_url=server.url, tools=[stock])
    assert agent.run("go") == "41" and stock.asked == ["K2"]
    assert agent.run("hello") == "hi"
    assert ["tools" in request for request in server.requests] == [True, False, False, False, False]
    assert ["response_format" in r for r in server.requests] == [False, False, True, False, False]
    assert server.requests[3]["messages"][-1]["role"] == "user"


def test_a_server_without_constraints_either(chat_server, stock):
    tagged = f"<tool_call>[{CALL}]</tool_call>"
    server = chat_server(
        error(400, "m does not support tools"),
        tagged,
        error(400, "unknown response_format"),
        tagged,
        "41",
    )
    assert Agent("vllm:m", base_url=server.url, tools=[stock]).run("go") == "41"
    assert stock.asked == ["K2"]


def test_p12_tools_are_never_offered_under_the_answer_schema(chat_server, stock):
    server = chat_server(calls(wire_call("stock", '{"sku": "K2"}')), "41 units", '{"units": 41}')
    assert Agent("vllm:m", base_url=server.url, tools=[stock]).run("go", output=Count) == Count(
        units=41
    )
    assert stock.asked == ["K2"]
    offered = [("tools" in request, "response_format" in request) for request in server.requests]
    assert offered == [(True, False), (True, False), (False, True)]


def test_p12_on_ollama(ollama_server, stock):
    made = {
        "content": "",
        "tool_calls": [{"function": {"name": "stock", "arguments": {"sku": "K2"}}}],
    }
    server = ollama_server(made, '{"units": 41}')
    assert (
        Agent("ollama:m", base_url=server.host, tools=[stock]).run("go", output=Count).units == 41
    )
    assert stock.asked == ["K2"] and not any("format" in request for request in server.requests)


def test_n8_the_constraint_is_loosened_and_the_original_still_checked(chat_server):
    field = {"type": "string", "pattern": "^(?=K)", "maxLength": 50_000}
    find = tool_from_schema(
        "find", "", {"properties": {"q": field}}, lambda q: pytest.fail("it ran")
    )
    bad = '[{"name": "find", "arguments": {"q": "x"}}]'
    server = chat_server(error(400, "does not support tools"), "<tool_call>[", bad, "no")
    result = Agent("llamacpp:m", base_url=server.url, tools=[find]).run_result("go")
    sent = json.dumps(server.requests[2]["response_format"])
    assert '"q"' in sent and "pattern" not in sent and "maxLength" not in sent
    assert "does not match" in result.messages[2].content
