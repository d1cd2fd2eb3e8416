"""OpenAI's and Anthropic's own SDKs against the proxy, with a scripted model behind it."""

import asyncio
import base64
import contextlib
import json
import random
import threading

import anthropic
import httpx2
import openai
import pytest
from typer.testing import CliRunner

from fairlib import Agent, Config, InputError, Message
from fairlib.apps.cli import serve
from fairlib.apps.cli.app import app as cli
from fairlib.apps.proxy import app as proxy_app
from fairlib.apps.proxy import step
from fairlib.apps.proxy.app import create_proxy
from fairlib.core.config import LimitSettings
from fairlib.core.message import Action, DoneReason, Usage
from fairlib.memory.message_lists import from_anthropic, from_openai
from fairlib.testing import ScriptedModel, call
from tests.apps.served import serving
from tests.planners.guarded_model import Guarded, fields_of, held_to
from tests.servers import calls, wire_call

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
NAMES = ("get_weather", "final_answer")
OSLO = call("get_weather", city="Oslo")
ASK = [{"role": "user", "content": "Is it cold in Oslo or Rome?"}]
TOKEN = "a-token-of-16-chars"


class OpenAIClient:
    error = openai.APIError

    def __init__(self, url, stream, key=TOKEN):
        self.sdk = openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0)
        self.stream = stream

    def ask(self, messages=ASK, tools=NAMES, schema=SCHEMA, choice=None, **more):
        """The text, the calls, why it ended, and the messages that go on from there."""
        if tools:
            functions = [{"name": n, "parameters": schema} for n in tools]
            more["tools"] = [{"type": "function", "function": f} for f in functions]
        if choice:
            named = {"type": "function", "function": {"name": choice}}
            more["tool_choice"] = choice if choice in ("none", "required") else named
        api = self.sdk.chat.completions
        if self.stream:
            more["stream_options"] = {"include_usage": True}
            with api.stream(model="any", messages=messages, **more) as stream:
                stream.until_done()
                reply = stream.current_completion_snapshot
        else:
            reply = api.create(model="any", messages=messages, **more)
        said, self.tokens = reply.choices[0].message, reply.usage.prompt_tokens
        made = said.tool_calls or ()
        results = [{"role": "tool", "tool_call_id": c.id, "content": "-3"} for c in made]
        self.next = [*messages, said.model_dump(), *results]
        self.was_cut_off = reply.choices[0].finish_reason == "length"
        assert (reply.choices[0].finish_reason == "tool_calls") == bool(made)
        return said.content or "", [
            Action(c.function.name, json.loads(c.function.arguments)) for c in made
        ]


class AnthropicClient:
    error = anthropic.APIError

    def __init__(self, url, stream, key=TOKEN):
        self.sdk = anthropic.Anthropic(base_url=url, api_key=key, max_retries=0)
        self.stream = stream

    def ask(self, messages=ASK, tools=NAMES, schema=SCHEMA, choice=None, **more):
        more = {"model": "any", "max_tokens": 99, "messages": messages, **more}
        more["tools"] = [{"name": name, "input_schema": schema} for name in tools]
        if choice:
            kind = {"none": "none", "required": "any"}.get(choice)
            more["tool_choice"] = {"type": kind} if kind else {"type": "tool", "name": choice}
        if self.stream:
            with self.sdk.messages.stream(**more) as stream:
                reply = stream.get_final_message()
        else:
            reply = self.sdk.messages.create(**more)
        made = [block for block in reply.content if block.type == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": b.id, "content": "-3"} for b in made]
        said = {"role": "assistant", "content": reply.content}
        self.next = [*messages, said, {"role": "user", "content": results}]
        self.tokens, self.was_cut_off = reply.usage.input_tokens, reply.stop_reason == "max_tokens"
        assert (reply.stop_reason == "tool_use") == bool(made)
        text = "".join(block.text for block in reply.content if block.type == "text")
        return text, [Action(block.name, block.input) for block in made]


class Script(ScriptedModel):
    def play(self, *replies):
        self.__init__(replies)
        return self.requests


MODEL = Script([])


@pytest.fixture(scope="module")
def url():
    with serving(create_proxy(MODEL, ["get_*"], {"ana": TOKEN}, Config())) as address:
        yield address


@pytest.fixture(scope="module", params=[OpenAIClient, AnthropicClient])
def either(request, url):
    return request.param(url, False)


@pytest.fixture(params=["whole", "streamed"])
def client(request, either):
    either.stream = request.param == "streamed"
    return either


def test_a_client_runs_its_own_tools(client):
    both = [OSLO, call("get_weather", city="Rome")]
    requests = MODEL.play(Message("assistant", "Let me see.", both), "Both: -3 °C.")
    assert client.ask() == ("Let me see.", both)
    assert client.ask(client.next) == ("Both: -3 °C.", [])
    _, said, *results = requests[1].messages[-4:]
    assert [r.tool_call_id for r in results] == [c.call_id for c in said.tool_calls]
    assert [r.content for r in results] == ["-3", "-3"]
    assert [(t.name, t.parameters) for t in requests[0].tools] == [(n, SCHEMA) for n in NAMES]


@pytest.mark.parametrize(
    ("unusable", "told"),
    [
        (call("get_wether", city="Oslo"), "Did you mean 'get_weather'"),
        (Message("assistant", "Oops.", [call("get_weather")]), "'city' is a required property"),
        ([OSLO, call("get_weather", city=[1, 2])], "is not of type 'string'"),
        (Action("get_weather", {"city": "Oslo"}, problem="it was cut off"), "it was cut off"),
        ("", "it is empty"),
    ],
)
def test_an_unusable_reply_goes_back_to_the_model(either, unusable, told):
    requests, either.stream = MODEL.play(unusable, OSLO), True
    assert either.ask() == ("", [OSLO])
    assert told in requests[1].messages[-1].content


@pytest.mark.parametrize("kind", [OpenAIClient, AnthropicClient])
def test_a_call_that_was_put_off_is_taken_up_in_the_next_request(kind):
    find, refund = call("get_order", name="Ann"), call("refund", order_id="A-77")
    model = Guarded([call("refund", order_id="12345"), find, refund])
    schemas = {"get_order": "name", "refund": "order_id"}
    schemas = {
        name: {"type": "object", "properties": {key: {"type": "string"}}, "required": [key]}
        for name, key in schemas.items()
    }
    if kind is OpenAIClient:
        tools = [
            {"type": "function", "function": {"name": n, "parameters": s}}
            for n, s in schemas.items()
        ]
    else:
        tools = [{"name": n, "input_schema": s} for n, s in schemas.items()]
    with serving(create_proxy(model, ["get_*"], {"ana": TOKEN}, Config())) as address:
        client = kind(address, False)
        ask = [{"role": "user", "content": "Refund Ann's kettle."}]
        assert client.ask(ask, (), extra_body={"tools": tools})[1] == [find]
        result = client.next[-1] if kind is OpenAIClient else client.next[-1]["content"][0]
        result["content"] = '[{"id": "A-77", "item": "kettle"}]'
        assert client.ask(client.next, (), extra_body={"tools": tools})[1] == [refund]
    assert held_to(model.requests[2]) == ["refund"]
    assert fields_of(model.requests[2]) == {"order_id": {"enum": ["A-77"]}}


def test_the_tries_are_bounded_and_all_are_counted(client):
    requests = MODEL.play(*[call("nothing")] * 9)
    with pytest.raises(client.error, match="no usable reply in 4 tries") as raised:
        client.ask()
    assert raised.value.status_code == 502 and len(requests) == step.MAX_TRIES
    usage = Usage(10, 1, done_reason=DoneReason.LENGTH)
    MODEL.play(Message("assistant", "", usage=usage), Message("assistant", "It is", usage=usage))
    assert client.ask() == ("It is", []) and client.tokens == 20 and client.was_cut_off


def test_tool_choice_is_enforced(client):
    final = call("final_answer", city="Oslo")
    MODEL.play("No need.", OSLO)
    assert client.ask(choice="required") == ("", [OSLO])
    MODEL.play(OSLO, final)
    assert client.ask(choice="final_answer") == ("", [final])
    requests = MODEL.play(OSLO, "Cold.")
    assert client.ask(choice="none") == ("Cold.", []) and not requests[0].tools


def test_options_instructions_and_an_answer_s_schema(client):
    if isinstance(client, OpenAIClient):
        system = [{"role": "developer", "content": "Be brief."}]
        form = {"type": "json_schema", "json_schema": {"name": "a", "schema": SCHEMA}}
        more = {"messages": system + ASK, "stop": "END", "max_completion_tokens": 99}
        more |= {"response_format": form, "parallel_tool_calls": False}
    else:
        more = {"system": [{"type": "text", "text": "Be brief."}], "stop_sequences": ["END"]}
        more["output_config"] = {"format": {"type": "json_schema", "schema": SCHEMA}}
        more["tool_choice"] = {"type": "auto", "disable_parallel_tool_use": True}
    requests = MODEL.play([OSLO, OSLO], '{"town": 1}', '```json\n{"city": "Oslo"}\n```')
    assert client.ask(**more) == ('{"city": "Oslo"}', [])
    assert requests[0].options == {"max_tokens": 99, "stop": ["END"]}
    assert "Be brief." in requests[0].messages[0].content


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"tools": ["a", "a"]}, "same name"),
        ({"schema": {"type": "string"}}, "must have the type 'object'"),
        ({"schema": {"properties": {"a": {"$ref": "#/absent"}}}}, "not a usable JSON Schema"),
        ({"choice": "absent"}, "not in tools"),
        ({"messages": [*ASK, {"role": "assistant", "content": "It"}]}, "must end with"),
        ({"extra_body": {"logprobs": True}}, "logprobs"),
    ],
)
def test_a_bad_request_never_reaches_the_model(either, bad, message):
    requests, either.stream = MODEL.play(), True
    with pytest.raises(either.error, match=message) as raised:
        either.ask(**bad)
    assert raised.value.status_code == 400 and not requests


def test_tools_are_writes_unless_a_pattern_names_them(either, monkeypatch):
    seen = {}

    class Spy(step.AutoPlanner):
        async def anext_step(self, messages, request):
            tools = self.tool_registry.get_all_tools()
            seen.update({name: tool.side_effect.is_read for name, tool in tools.items()})
            return await super().anext_step(messages, request)

    monkeypatch.setattr(step, "AutoPlanner", Spy)
    MODEL.play("Yes.")
    either.ask()
    assert seen == {"get_weather": True, "final_answer": False}


def test_the_guards_of_the_server_hold(either, url):
    assert [model.id for model in either.sdk.models.list()] == ["scripted"]
    assert either.sdk.models.retrieve("scripted").id == "scripted"
    with pytest.raises(either.error) as raised:
        type(either)(url, False, key="not-the-token").ask()
    assert raised.value.status_code == 401
    large = [{"role": "user", "content": "x" * 4_000_001}]
    for status, more in ((403, {"extra_headers": {"origin": "http://site.test"}}), (413, {})):
        with pytest.raises(either.error) as raised:
            either.ask(ASK if more else large, **more)
        assert raised.value.status_code == status


def test_tokens_are_counted(url):
    def count(text):
        messages = [{"role": "user", "content": text}]
        return api.count_tokens(model="any", messages=messages).input_tokens

    api = AnthropicClient(url, False).sdk.messages
    assert 0 < count("word") < 50 < count("word " * 100)


def test_a_slow_stream_is_kept_alive_and_can_still_fail(either, monkeypatch):
    async def slow(request):
        await asyncio.sleep(0.05)
        return OSLO

    monkeypatch.setattr(proxy_app, "KEEP_ALIVE_SECONDS", 0.005)
    either.stream = True
    MODEL.play(slow, slow, *[call("nothing")] * 3)
    assert either.ask() == ("", [OSLO])
    with pytest.raises(either.error, match="no usable reply"):
        either.ask(tools=["other"])


@pytest.mark.parametrize("stream", [False, True])
def test_text_streams_as_it_comes_and_a_client_that_leaves_stops_the_model(stream):
    stopped = threading.Event()

    class Endless(ScriptedModel):
        async def ainvoke(self, messages, **options):
            try:
                await asyncio.Event().wait()
            finally:
                stopped.set()

        async def astream(self, messages, **options):
            yield Message("assistant", "Once upon a time there was")
            await self.ainvoke(messages)

    with serving(create_proxy(Endless([]))) as url:
        api = OpenAIClient(url, stream).sdk.chat.completions
        if stream:
            with api.create(model="any", messages=ASK, stream=True) as chunks:
                assert (
                    next(filter(None, (c.choices[0].delta.content for c in chunks)))[:4] == "Once"
                )
        else:
            with pytest.raises(openai.APITimeoutError):
                api.create(model="any", messages=ASK, timeout=0.5)
        assert stopped.wait(10)


def test_the_command_fronts_a_server_and_forces_its_call(chat_server, monkeypatch):
    made = []

    async def listen(app, host, port, announcement):
        made.append((app, host))

    monkeypatch.setattr(serve, "listen", listen)
    server = chat_server(
        calls(wire_call("get_weather", '{"city": ')),
        calls(wire_call("get_weather", '{"city": "Oslo"}')),
        "Cold.",
        "Cold.",
    )
    command = ["proxy", "--model", "vllm:m", "--base-url", server.url]
    assert CliRunner().invoke(cli, [*command, "--host", "0.0.0.0"]).exit_code and not made
    assert CliRunner().invoke(cli, command).exit_code == 0
    ((app, host),) = made
    with serving(app) as url:
        client = AnthropicClient(url, True)
        assert client.ask(choice="required") == ("", [OSLO]) and host == "127.0.0.1"
        history = client.next
        assert client.ask(history) == client.ask(history) == ("Cold.", [])
        foreign = httpx2.get(f"{url}/v1/models", headers={"host": "site.test"}, trust_env=False)
    assert foreign.status_code == 403 and server.requests[0]["tool_choice"] == "required"
    assert server.requests[-1] == server.requests[-2], "the server's prompt cache would be missed"


def test_a_server_that_cannot_force_a_call_is_asked_again(ollama_server):
    made = {
        "content": "",
        "tool_calls": [{"function": {"name": NAMES[0], "arguments": OSLO.tool_input}}],
    }
    server = ollama_server("No need.", made)
    with serving(create_proxy(Agent("ollama:m", base_url=server.host).model)) as url:
        assert OpenAIClient(url, False).ask(choice="required") == ("", [OSLO])


PNG = base64.b64encode(b"\x89PNG....").decode()


def damaged(value, chance):
    def part(item):
        return (
            damaged(item, chance)
            if chance.random() > 0.04
            else chance.choice([None, "", 7, [], {}])
        )

    if isinstance(value, dict):
        return {key: part(item) for key, item in value.items()}
    return list(map(part, value)) if isinstance(value, list) else value


def test_both_lists_read_alike_and_a_damaged_one_is_read_or_refused():
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
    use = {"type": "tool_use", "id": "t1", "name": "f", "input": {"a": 1}}
    result = {"type": "tool_result", "tool_use_id": "t1", "content": [image]}
    theirs = [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}, use]},
        {"role": "user", "content": [result, {"type": "text", "text": "And?"}]},
    ]
    picture = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}
    others = [
        {"role": "system", "content": "Rules."},
        theirs[0],
        {"role": "assistant", "tool_calls": [wire_call("f", '{"a": 1}')]},
        {"role": "tool", "tool_call_id": "call_0", "content": [picture]},
        {"role": "user", "content": "And?"},
    ]
    read = from_anthropic(theirs, LimitSettings(), "Rules.")
    assert read == from_openai(others, LimitSettings()) and read[3].images
    result["is_error"] = True
    assert from_anthropic(theirs, LimitSettings())[2].metadata["failed"]
    for reader, whole in ((from_anthropic, theirs), (from_openai, others)):
        chance, read = random.Random(1), 0
        for _ in range(300):
            with contextlib.suppress(InputError):
                messages = reader(damaged(whole, chance), LimitSettings())
                made = {c.call_id for m in messages for c in m.tool_calls or ()}
                assert {m.tool_call_id for m in messages if m.role == "tool"} <= made
                read += 1
        assert 30 < read < 270


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ({"type": "tool_result", "tool_use_id": "t1"}, "must follow"),
        ({"type": "tool_use", "id": "t1", "name": "f"}, "not supported"),
        ({"type": "image", "source": {"type": "url", "url": "x"}}, "Nothing is fetched"),
        ({"type": "image", "source": {"type": "base64", "data": "?"}}, "base64"),
        ({"text": "no type"}, "type"),
    ],
)
def test_a_bad_block_is_named(block, message):
    with pytest.raises(InputError, match=f"messages.1: .*{message}"):
        from_anthropic([*ASK, {"role": "user", "content": [block]}], LimitSettings())
