import asyncio
import itertools
import json

import pytest
from openai.types.chat import completion_create_params
from pydantic import TypeAdapter

from fairlib import (
    Agent,
    AgentEventBus,
    ConfigurationError,
    DegradedResponse,
    DoneReason,
    InputError,
    Message,
    ModelInvocationEvent,
    OpenAIAdapter,
    ReActPlanner,
    SafeCalculatorTool,
    SimpleAgent,
    ToolExecutor,
    ToolRegistry,
    WorkingMemory,
    settings,
    tool,
)
from fairlib.core.message import join_deltas
from fairlib.models.adapters.templates import alternating
from tests.servers import Raw, calls, chunk, error, sse, wire_call

HI = [Message("user", "hi")]
Kind = DegradedResponse.Kind


def adapter(server, model_name="m", **more):
    return OpenAIAdapter("TESTKEY9", model_name, base_url=server.url, **more)


def streamed(model, **options):
    return join_deltas(list(model.stream(HI, **options)))


def fragment(name=None, arguments="", **keys):
    return chunk(tool_calls=[{**keys, "function": {"name": name, "arguments": arguments}}])


async def test_the_compatible_program_runs_as_written(chat_server, monkeypatch):
    server = chat_server(
        '{"thought": "sum", "action": {"tool_name": "safe_calculator", "tool_input": "2+2"}}',
        '{"thought": "done", "action": {"tool_name": "final_answer", "tool_input": "4"}}',
    )
    monkeypatch.setenv("OPENAI_API_KEY", "TESTKEY9")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    llm = OpenAIAdapter(
        api_key=settings.api_keys.openai_api_key,
        model_name=settings.models["openai_gpt4"].model_name,
    )
    registry = ToolRegistry()
    registry.register_tool(SafeCalculatorTool())
    agent = SimpleAgent(
        llm=llm,
        planner=ReActPlanner(llm, registry),
        tool_executor=ToolExecutor(registry),
        memory=WorkingMemory(),
    )
    assert await agent.arun("What is 2+2?") == "4"
    assert server.requests[1]["messages"][-1]["content"] == "Observation: The result of '2+2' is 4"
    assert server.headers[0]["authorization"] == "Bearer TESTKEY9"


def test_requests_fit_the_official_sdks_types(chat_server, stock, tmp_path):
    (tmp_path / "a.png").write_bytes(b"\x89PNG....")
    server = chat_server(calls(wire_call("stock", '{"sku": "K2"}')), "41")
    Agent(adapter(server), tools=[stock], instructions="Count.").run("go", files=["a.png"])
    body = server.requests[1]
    sdk = TypeAdapter(completion_create_params.CompletionCreateParamsNonStreaming)
    checked = sdk.validate_python(body)
    assert json.loads(json.dumps(checked, default=list)) == body
    assert body["messages"][1]["content"][1]["image_url"]["url"].startswith(
        "data:image/png;base64,"
    )
    assert body["messages"][-1] == {"role": "tool", "content": "41", "tool_call_id": "call_0"}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"index": 0, "id": "x"}, {"index": 0, "id": "y"}),
        ({"id": "x"}, {"id": "y"}),
        ({"index": 0}, {"index": 1}),
        ({"index": 0}, {"index": 0}),
        ({}, {}),
        ({"index": 1, "id": "x"}, {"index": 2, "id": "y"}),
        ({"index": 0, "id": "x"}, {"index": 1, "id": "x"}),
    ],
)
@pytest.mark.parametrize("names", ["ab", "aa"])
def test_p1_streamed_calls_stay_apart(chat_server, first, second, names):
    chunks = []
    for number, keys in enumerate((first, second)):
        index = {key: value for key, value in keys.items() if key == "index"}
        chunks += [
            fragment(names[number], **keys),
            fragment(None, '{"n":', **index),
            fragment(None, f"{number}}}", **index),
        ]
    made = streamed(
        adapter(chat_server(sse(*chunks, fragment(index=7), chunk("tool_calls"))))
    ).tool_calls
    assert [(c.tool_name, c.tool_input) for c in made] == [
        (names[0], {"n": 0}),
        (names[1], {"n": 1}),
    ]
    assert len({c.call_id for c in made} - {None}) == 2


@pytest.mark.parametrize(
    "numbers", [(0, 1, 1, 1, 2, 2), (1, 0, 0, 2, 0, 0), (0, 0, 0, 1, 0, 0), (0, 1, 2, 3, 4, 5)]
)
@pytest.mark.parametrize("later", [{}, {"id": "own"}, {"id": "new"}, {"id": "own", "name": True}])
def test_a_call_survives_later_chunks_with_other_numbers(chat_server, numbers, later):
    chunks = []
    for position, index in enumerate(numbers):
        name, part = "ab"[position // 3], position % 3
        call_id = {"own": name, "new": f"c{position}"}.get(later.get("id")) if part else name
        named = name if not part or later.get("name") else None
        arguments = ["", '{"n":', f'"{name}"}}'][part]
        chunks.append(fragment(named, arguments, index=index, id=call_id))
    made = streamed(adapter(chat_server(sse(*chunks, chunk("tool_calls"))))).tool_calls
    assert [(c.tool_name, c.tool_input) for c in made] == [("a", {"n": "a"}), ("b", {"n": "b"})]


@pytest.mark.parametrize(("small", "count"), [(True, 5), (False, 20)])
def test_a_small_models_reply_ends_when_its_calls_go_round(chat_server, small, count):
    pieces = [
        fragment(name, arguments, index=index)
        for index in range(20)
        for name, arguments in (("a", '{"n":'), (None, f"{index % 2}}}"))
    ]
    server = chat_server(sse(*pieces, chunk("tool_calls")))
    reply = streamed(adapter(server, profile={"small": small}))
    assert [call.tool_input for call in reply.tool_calls] == [{"n": n % 2} for n in range(count)]
    assert reply.usage.done_reason is DoneReason.TOOL_CALLS


def test_p1_interleaved_calls_with_repeated_names(chat_server):
    parts = [("a", '{"n":', 0), ("b", '{"n":', 1), ("a", "0}", 0), ("b", "1}", 1)]
    reply = streamed(adapter(chat_server(sse(*(fragment(n, a, index=i) for n, a, i in parts)))))
    assert [c.tool_input for c in reply.tool_calls] == [{"n": 0}, {"n": 1}]


@pytest.mark.parametrize("finish", ["tool_calls", "stop"])
@pytest.mark.parametrize("arguments", ["", " ", None, "null"])
def test_p2_blank_arguments_run_once_as_an_empty_object(chat_server, arguments, finish):
    ran = []
    server = chat_server(calls(wire_call("now", arguments), finish=finish), "ok")
    assert Agent(adapter(server), tools=[tool(lambda: ran.append(1), name="now")]).run("go") == "ok"
    assert ran == [1]
    assert server.requests[1]["messages"][1]["tool_calls"][0]["function"]["arguments"] == "{}"


@pytest.mark.parametrize("ending", [[], [{"error": {"message": "overloaded"}}], [chunk("error")]])
def test_p3_a_broken_stream_is_a_retryable_error(chat_server, stock, no_retries, ending):
    begun = [chunk(content="The total is"), fragment("stock", '{"sku": "K2"}', index=0, id="x")]
    session = Agent(
        adapter(chat_server(sse(*begun, *ending, done=False), "ok")), tools=[stock]
    ).session()
    with pytest.raises(DegradedResponse) as caught:
        list(session.stream("go"))
    assert caught.value.retryable and stock.asked == []
    assert [message.role for message in session.history()] == ["user"]
    assert session.resume() == "ok"


def test_p4_sse_byte_by_byte_and_usage(chat_server):
    events = [
        {**chunk(content="é\u2028"), "usage": {"completion_tokens": 4}},
        chunk("stop", content="!"),
        {"choices": [], "usage": {"completion_tokens": 9}},
    ]
    text = ": ping\r\n\r\n" + "".join(
        f"data: {json.dumps(e, ensure_ascii=False)}\r\n\r\n" for e in events
    )
    model = adapter(
        chat_server(
            Raw(text.encode(), 200, "text/event-stream", True), sse(chunk("length", content="a"))
        )
    )
    reply = streamed(model)
    assert (reply.content, reply.usage.completion_tokens, reply.usage.prompt_tokens) == (
        "é\u2028!",
        9,
        None,
    )
    usage = streamed(model).usage
    assert (usage.completion_tokens, usage.done_reason) == (None, DoneReason.LENGTH)


@pytest.mark.parametrize("key", ["reasoning_content", "reasoning"])
@pytest.mark.parametrize(
    ("name", "profile", "returned"),
    [
        ("deepseek-reasoner", None, "hm"),
        ("deepseek-reasoner", {"reasoning_key": None}, None),
        ("qwen", None, None),
    ],
)
def test_p7_reasoning_is_read_and_goes_back_where_wanted(
    chat_server, stock, key, name, profile, returned
):
    server = chat_server(calls(wire_call("stock", '{"sku": "K2"}'), **{key: "hm"}), "41")
    result = list(Agent(adapter(server, name, profile=profile), tools=[stock]).stream("go"))[
        -1
    ].result
    assert (result.output, result.messages[1].reasoning) == ("41", "hm")
    assert server.requests[1]["messages"][1].get("reasoning_content") == returned


@pytest.mark.parametrize("name", ["o3-2025-04-16", "gpt-5-2025-08-07", "gpt-6.2-sol"])
def test_p9_reasoning_models_get_their_own_cap_and_a_local_stop(chat_server, name):
    server = chat_server(*["Action: a\nObservation: 5"] * 2)
    model = adapter(server, name, options={"max_tokens": 200, "stop": "\nObservation:"})
    assert model.invoke(HI).content == streamed(model).content == "Action: a"
    assert server.requests[0]["max_completion_tokens"] == 200


@pytest.mark.parametrize("finish", ["length", "stop", "tool_calls"])
def test_r5_cut_off_arguments_never_run(chat_server, tmp_path, finish):
    def write(path: str, text: str = ""):
        (tmp_path / path).write_text(text)

    server = chat_server(
        calls(wire_call("write", '{"path":"a.md","text":"Intro'), finish=finish), "sorry"
    )
    assert Agent(adapter(server), tools=[write]).run("go") == "sorry"
    assert not (tmp_path / "a.md").exists()
    assert "cut off" in server.requests[1]["messages"][-1]["content"]


def test_r5_a_call_cut_off_before_its_arguments_never_runs(chat_server):
    server = chat_server(calls(wire_call("wipe", ""), finish="length"), "sorry")
    Agent(adapter(server), tools=[tool(lambda only="": pytest.fail("it ran"), name="wipe")]).run(
        "go"
    )
    assert "cut off" in server.requests[1]["messages"][-1]["content"]


def test_odd_names_and_reused_ids_stay_valid_on_the_wire(chat_server):
    def use_it(body):
        return calls(wire_call(body["tools"][0]["function"]["name"], "{}"))

    server = chat_server(use_it, use_it, "ok")
    result = Agent(adapter(server), tools=[tool(lambda: 1, name="crm.notes/add")]).run_result("go")
    assert [(m.name, m.content) for m in result.messages if m.role == "tool"] == [
        ("crm.notes/add", "1")
    ] * 2


def test_h4_strict_templates_get_one_system_message_and_alternating_roles(chat_server):
    server = chat_server("ok")
    turns = [
        ("system", "rules"),
        ("assistant", "hello"),
        ("user", "a"),
        ("system", "summary"),
        ("user", "b"),
    ]
    adapter(server, provider="llamacpp").invoke([Message(*turn) for turn in turns])
    sent = server.requests[0]["messages"]
    assert [message["role"] for message in sent] == ["system", "user", "assistant", "user"]
    assert (sent[0]["content"], sent[-1]["content"]) == ("rules\n\nsummary", "a\n\nb")


@pytest.mark.parametrize(
    ("response", "kind", "words"),
    [
        (error(401, "Bad key TESTKEY9"), Kind.AUTH, "Check OPENAI_API_KEY"),
        (error(404, "no such model"), Kind.NOT_FOUND, "model name 'm'"),
        (error(429, "insufficient_quota"), Kind.QUOTA, "billing"),
        (error(400, "maximum context length is 8"), Kind.CONTEXT_LENGTH, "Shorten"),
        (Raw(b"<html>\nBad gateway", 502, "text/html"), Kind.SERVER_ERROR, "502"),
        (Raw(b"<html>"), Kind.SERVER_ERROR, "not in its format"),
        ({"content": None, "finish": "content_filter"}, Kind.CONTENT_FILTER, "refused"),
    ],
)
def test_failures_are_typed_and_name_the_cure(chat_server, no_retries, response, kind, words):
    with pytest.raises(DegradedResponse, match=words) as caught:
        Agent(adapter(chat_server(response))).run("go")
    assert caught.value.kind is kind
    assert "TESTKEY9" not in str(caught.value) and "\n" not in str(caught.value)


def test_retry_after_is_reported(chat_server, no_retries):
    with pytest.raises(DegradedResponse) as caught:
        adapter(chat_server(error(429, "slow down", retry_after="7"))).invoke(HI)
    assert (caught.value.retryable, caught.value.retry_after) == (True, 7)


def test_a_missing_key_and_an_option_that_is_not_taken():
    with pytest.raises(ConfigurationError, match="set OPENAI_API_KEY"):
        OpenAIAdapter()
    with pytest.raises(ConfigurationError, match="top_k"):
        OpenAIAdapter("key").invoke(HI, top_k=3)


def test_the_openai_key_goes_to_no_other_provider(chat_server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "TESTKEY9")
    server = chat_server("ok")
    Agent("vllm:m", base_url=server.url).run("go")
    assert "authorization" not in server.headers[0]


def test_l4_sync_and_async_calls_mix_and_share_connections(chat_server):
    server = chat_server(*"abcdefg")
    agent = Agent(adapter(server))
    assert [agent.run("go"), agent.session().run("go")] == ["a", "b"]
    assert len(server.peers) == 1

    async def inside_a_loop():
        return [agent.run("go"), await agent.arun("go")]

    assert asyncio.run(inside_a_loop()) + asyncio.run(inside_a_loop()) == ["c", "d", "e", "f"]
    agent.model.close()
    assert agent.model.chat(HI) == "g"


def test_a_bound_bus_hears_each_request_once(chat_server):
    bus, heard = AgentEventBus(), []
    bus.subscribe(ModelInvocationEvent, heard.append)
    model = adapter(chat_server("a", "b"))
    model.bind_event_bus(bus)
    model.invoke(HI)
    Agent(model, events=bus).run("go")
    assert [(e.outcome.value, e.usage.prompt_tokens) for e in heard] == [("completed", 10)] * 2


def test_a_listed_window_is_learnt_at_the_first_overflow(chat_server):
    model = adapter(chat_server(error(400, "maximum context length is 8"), "ok"), "gpt-4o")
    assert model.get_model_capabilities().max_context_window is None
    with pytest.raises(DegradedResponse, match="maximum context"):  # it has nothing to drop
        Agent(model).run("go")
    assert model.get_model_capabilities().max_context_window == 128_000


def test_text_in_place_of_messages_is_an_input_error(chat_server):
    with pytest.raises(InputError, match="list of messages"):
        adapter(chat_server()).astream("hello")


def test_a_key_in_the_address_reaches_no_log(chat_server, caplog):
    caplog.set_level("DEBUG")
    url = chat_server().url.replace("://", "://me:PASSWORD@") + "/nowhere?key=SECRET"
    with pytest.raises(DegradedResponse, match="404"):
        Agent("llamacpp:any", base_url=url).run("go")
    assert "HTTP Request" in caplog.text
    assert "SECRET" not in caplog.text and "PASSWORD" not in caplog.text


def test_any_order_of_roles_comes_out_in_turn():
    for length in range(1, 7):
        for roles in itertools.product(("system", "user", "assistant", "tool"), repeat=length):
            sent = [m.role for m in alternating([Message(role, "x") for role in roles])]
            pairs = set(itertools.pairwise(sent))
            assert "system" not in sent[1:] and sent[0] != "assistant"
            assert not pairs & {("user", "user"), ("assistant",) * 2, ("tool", "user")}
            assert ("system", "assistant") not in pairs
