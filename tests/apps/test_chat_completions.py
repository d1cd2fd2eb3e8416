"""OpenAI's own client, against our endpoint."""

import base64
import contextlib
import json
import typing

import openai
import pytest
from fastapi.testclient import TestClient
from openai.types.chat.completion_create_params import CompletionCreateParamsBase
from pydantic import BaseModel, Field

from fairlib import Agent, ApprovalRule, Message, SafetyModule, Verdict, create_app, tool
from fairlib.core.message import Source
from fairlib.testing import ScriptedModel, call
from tests.apps.served import serving
from tests.servers import ChatServer

HI = {"role": "user", "content": "Hi"}
LOOK = {"name": "look", "arguments": '{"town": "Oslo"}'}
PIXEL = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGA"
    "hKmMIQAAAABJRU5ErkJggg=="
)


@contextlib.contextmanager
def client_of(agent):
    with TestClient(create_app(agent), base_url="http://127.0.0.1") as http:
        yield openai.OpenAI(
            base_url="http://127.0.0.1/v1", api_key="x", http_client=http, max_retries=0
        )


def ask(model, messages=(HI,), agent=None, **fields):
    with client_of(Agent(model, **(agent or {}))) as client:
        reply = client.chat.completions.create(model="fair", messages=list(messages), **fields)
        if fields.get("stream"):
            return "".join(c.choices[0].delta.content or "" for c in reply if c.choices)
    return reply.choices[0].message.content


def seen(*messages, **agent):
    model = ScriptedModel(["Yes."])
    assert ask(model, messages, agent) == "Yes."
    return model.requests[0].messages


def said(*messages):
    return [(message.role, message.content) for message in seen(*messages)]


WITHOUT_EFFECT = {
    "metadata": {"chat": "7"},
    "prompt_cache_key": "chat-7",
    "prompt_cache_retention": "24h",
    "prompt_cache_options": {"ttl": "30m"},
    "safety_identifier": "u7",
    "user": "u7",
    "service_tier": "flex",
    "store": True,
    "prediction": {"type": "content", "content": "Yes"},
    "parallel_tool_calls": False,
    "stream_options": {"include_obfuscation": False, "include_usage": None},
}
HONOURED = {
    "temperature": 0,
    "top_p": 0.5,
    "max_tokens": 50,
    "seed": 7,
    "stop": ["END"],
    "presence_penalty": 1,
    "frequency_penalty": -1,
}
# A value that asks for nothing, and one that is refused.
REFUSED = {
    "n": (1, 2),
    "functions": ([], [{"name": "f"}]),
    "tool_choice": ("auto", "required"),
    "function_call": ("none", {"name": "f"}),
    "logprobs": (False, True),
    "top_logprobs": (0, 3),
    "logit_bias": ({}, {"7": 100}),
    "modalities": (["text"], ["text", "audio"]),
    "audio": (None, {"voice": "ash", "format": "wav"}),
    "verbosity": ("medium", "low"),
    "reasoning_effort": (None, "high"),
    "moderation": (None, {"model": "m"}),
    "web_search_options": (None, {}),
}


def test_every_field_of_the_sdk_is_accounted_for():
    tested_apart = {"model", "messages", "response_format", "max_completion_tokens"}
    known = {*WITHOUT_EFFECT, *HONOURED, *REFUSED, *tested_apart}
    assert set(typing.get_type_hints(CompletionCreateParamsBase)) == {*known, "tools"}


def test_fields_that_ask_for_nothing_leave_the_request_as_it_is():
    model, idle = ScriptedModel(["Yes."] * 3), {name: v[0] for name, v in REFUSED.items()}
    ask(model)
    ask(model, **WITHOUT_EFFECT, **idle, response_format={"type": "text"}, stop="", top_p=1)
    ask(model, **dict.fromkeys([*WITHOUT_EFFECT, *HONOURED, *REFUSED, "response_format"]))
    assert model.requests[0] == model.requests[1] == model.requests[2]


def test_generation_options_reach_the_model():
    model = ScriptedModel(["Yes."] * 2)
    ask(model, **HONOURED, extra_body={"top_k": 4})
    ask(model, max_completion_tokens=9, stop="END")
    assert model.requests[0].options == {**HONOURED, "top_k": 4}
    assert model.requests[1].options == {"max_tokens": 9, "stop": ["END"]}


def test_what_would_change_the_answer_is_refused_by_name():
    with client_of(Agent(model := ScriptedModel([]))) as client:
        for name, (_, value) in {**REFUSED, "mirostat": (None, 2)}.items():
            with pytest.raises(openai.BadRequestError, match=f" {name} is not supported"):
                client.chat.completions.create(model="m", messages=[HI], extra_body={name: value})
    assert not model.requests


def test_reasoning_effort_goes_to_a_model_that_takes_it():
    with contextlib.closing(ChatServer(["Yes."] * 2)) as server:
        agent = {"base_url": server.url}
        for stream in (False, True):
            assert ask("vllm:m", agent=agent, reasoning_effort="low", stream=stream) == "Yes."
        with pytest.raises(openai.BadRequestError, match=r"It takes: .*low"):
            ask("vllm:m", agent=agent, reasoning_effort="huge")
    assert [body["reasoning_effort"] for body in server.requests] == ["low", "low"]


def test_other_servers_cache_hints_are_accepted():
    hints = {"cache_control": {"type": "ephemeral"}, "cache_prompt": True}
    assert ask(model := ScriptedModel(["Yes."]), extra_body=hints) == "Yes."
    assert not model.requests[0].options


def test_the_listed_model_can_be_retrieved():
    with client_of(Agent(ScriptedModel([]))) as client:
        assert [client.models.retrieve("fair")] == client.models.list().data
        with pytest.raises(openai.NotFoundError, match="fair"):
            client.models.retrieve("org/other")


@pytest.mark.parametrize("role", ["system", "developer", "user", "assistant"])
def test_a_message_that_holds_nothing_is_left_out(role):
    nothing = [{"content": None}, {"content": ""}, {"content": []}, {}]
    assert said(*({"role": role, **each} for each in nothing), HI) == [("user", "Hi")]


def test_a_reply_can_be_sent_back_as_the_sdk_dumps_it():
    with client_of(Agent(model := ScriptedModel(["One.", "Two."]))) as client:
        reply = client.chat.completions.create(model="m", messages=[HI]).choices[0].message
        client.chat.completions.create(model="m", messages=[HI, reply.model_dump(), HI])
    assert [message.content for message in model.requests[1].messages] == ["Hi", "One.", "Hi"]


def test_refusals_speakers_and_late_instructions_reach_the_model():
    assert said(
        {"role": "user", "name": "Ada", "content": [{"type": "text", "text": "A"}]},
        {"role": "assistant", "content": None, "refusal": "No."},
        {"role": "user", "name": "Ben", "content": "B"},
        {"role": "assistant", "content": [{"type": "refusal", "refusal": "Never."}]},
        HI,
        {"role": "developer", "content": "Be brief."},
        {"role": "assistant", "content": ""},
    ) == [
        ("user", "Ada: A"),
        ("assistant", "No."),
        ("user", "Ben: B"),
        ("assistant", "Never."),
        ("system", "Be brief."),
        ("user", "Hi"),
    ]


def calling(**fields):
    return {"role": "assistant", "content": None, "tool_calls": [{"id": "c", **fields}]}


RESULT = {"role": "tool", "tool_call_id": "c", "content": "Rain"}


@pytest.mark.parametrize(
    ("step", "result", "arguments"),
    [
        (calling(type="function", function=LOOK), RESULT, {"town": "Oslo"}),
        (calling(function={**LOOK, "arguments": "{oops"}), RESULT, {"input": "{oops"}),
        (calling(type="custom", custom={"name": "look", "input": "x"}), RESULT, {"input": "x"}),
        (
            {"role": "assistant", "function_call": LOOK},
            {"role": "function", "name": "look", "content": "Rain"},
            {"town": "Oslo"},
        ),
    ],
)
def test_earlier_calls_reach_the_model_and_are_not_run(step, result, arguments):
    looked = []

    def look(town: str) -> str:
        looked.append(town)
        return "Sun"

    _, made, told, *_ = seen(HI, step, result, HI, step, HI, tools=[look])
    assert [(c.tool_name, c.tool_input) for c in made.tool_calls] == [("look", arguments)]
    assert (told.tool_call_id, told.content) == (made.tool_calls[0].call_id, "Rain")
    assert not looked


def with_part(**part):
    return {"role": "user", "content": [part]}


def test_files_and_images_reach_the_model():
    data = base64.b64encode("Fee: 40 €".encode()).decode()
    *files, picture = seen(
        with_part(type="file", file={"filename": "a.txt", "file_data": data}),
        with_part(type="file", file={"file_data": f"data:text/plain;base64,{data}"}),
        with_part(type="image_url", image_url={"url": PIXEL, "detail": "auto"}),
    )
    assert [m.content for m in files] == ["File a.txt:\nFee: 40 €", "File file:\nFee: 40 €"]
    assert [image.media_type for image in picture.images] == ["image/png"]


@pytest.mark.parametrize(
    ("messages", "words"),
    [
        ([with_part(type="input_audio", input_audio={})], "messages.0: input_audio is not"),
        ([HI, with_part(type="file", file={"file_id": "f"})], "messages.1: file_id is not"),
        ([with_part(type="file", file={"file_data": "?"})], "must be base64"),
        ([with_part(type="image_url", image_url={"url": "a.png"})], "data: URL"),
        ([with_part(type="image_url")], "image_url is missing"),
        ([{"role": "assistant", "audio": {"id": "a"}}, HI], "audio is not"),
        ([HI, RESULT, HI], "messages.1: This result must follow"),
        ([HI, calling(function=LOOK), RESULT], "must end with one from the user"),
        ([HI, {"role": "assistant", "content": "Well,"}], "must end with one from the user"),
        ([HI, {"role": "user", "content": None}], "question is empty"),
    ],
)
def test_a_message_that_cannot_be_used_is_refused_with_its_cause(messages, words):
    with pytest.raises(openai.BadRequestError, match=words):
        ask(ScriptedModel([]), messages)


class Town(BaseModel):
    name: str
    people: int = Field(ge=0)
    near: list["Town"]


def test_parse_gives_the_clients_type_after_a_wrong_try():
    right = {"name": "Oslo", "people": 7, "near": [{"name": "Ås", "people": 1, "near": []}]}
    wrong = json.dumps(right).replace("1", "-1")
    model = ScriptedModel([wrong, f"Here:\n```json\n{json.dumps(right)}\n```"])
    with client_of(Agent(model)) as client:
        reply = client.chat.completions.parse(model="m", messages=[HI], response_format=Town)
    assert reply.choices[0].message.parsed == Town(**right)
    assert '"people"' in model.requests[0].messages[0].content
    assert "near.0.people" in model.requests[1].messages[-1].content


def test_a_stream_holds_nothing_but_the_checked_json():
    def look() -> str:
        return "7"

    script = [call("look"), "It has seven.", '{"name": "Oslo", "people": 7, "near": []}']
    with (
        serving(create_app(Agent(ScriptedModel(script), tools=[look]))) as url,
        openai.OpenAI(base_url=f"{url}/v1", api_key="x") as client,
        client.chat.completions.stream(model="m", messages=[HI], response_format=Town) as stream,
    ):
        assert stream.get_final_completion().choices[0].message.content == script[-1]


def fitting(schema, **more):
    return {"type": "json_schema", "json_schema": {"name": "a", "schema": schema, **more}}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("wanted", "wrong", "right"),
    [
        ({"type": "json_object"}, "[1]", '{"a": null, "b": [1.5, "é"]}'),
        ({"type": "json_object", "schema": {"required": ["a"]}}, "{}", '{"a": 1}'),
        (fitting({"type": "array", "items": {"enum": ["x"]}}), '["y"]', '["x"]'),
        (fitting({"type": "object", "additionalProperties": False}), '{"a": 1}', "{}"),
        (fitting({"type": "integer"}), "many", "7"),
    ],
)
def test_the_answer_fits_the_format_or_is_an_error(wanted, wrong, right, stream):
    assert ask(ScriptedModel([wrong, right]), response_format=wanted, stream=stream) == right
    with pytest.raises(openai.APIError, match="No acceptable answer"):
        ask(ScriptedModel([wrong] * 3), response_format=wanted, stream=stream)


@pytest.mark.parametrize(
    "wanted",
    [
        {"type": "json_schema"},
        {"type": "grammar"},
        fitting({"type": "town"}),
        fitting({"$schema": []}),
        fitting({"$ref": "#"}),
        fitting({"properties": {"a": {"$ref": "#/$defs/gone"}}}),
        fitting({"properties": {"a": {"$ref": "other.json"}}}),
    ],
)
def test_an_unusable_format_is_refused_before_the_agent_runs(wanted):
    with pytest.raises(openai.APIStatusError, match="response_format") as caught:
        ask(model := ScriptedModel(["{}"]), response_format=wanted)
    assert caught.value.status_code in (400, 422) and not model.requests


def test_a_format_or_a_result_does_not_get_past_the_agents_checks():
    def validator(text):
        return Verdict.reject("No zebras.") if "zebra" in text else Verdict.approve()

    model = ScriptedModel(['{"a": "zebra"}', '{"a": "horse"}'])
    agent = {"validator": validator}
    assert ask(model, agent=agent, response_format={"type": "json_object"}) == '{"a": "horse"}'
    agent = {"modules": [SafetyModule(patterns=["zebra"])]}
    with pytest.raises(openai.BadRequestError, match="response_format did not pass"):
        ask(model, agent=agent, response_format=fitting({}, description="a zebra"))
    with pytest.raises(openai.BadRequestError, match=r"messages\.2: The input was refused"):
        ask(model, [HI, calling(function=LOOK), {**RESULT, "content": "a zebra"}, HI], agent)


PICK = [{"type": "function", "function": {"name": "pick", "parameters": {"type": "object"}}}]


def turn(agent, messages, stream=False, **fields):
    """On a server of its own. Gives the assistant's message, and results for its calls."""
    with client_of(agent) as client:
        given = {"model": "m", "messages": messages, "tools": PICK, **fields}
        if stream:
            with client.chat.completions.stream(**given) as chunks:
                message = chunks.get_final_completion().choices[0].message
        else:
            message = client.chat.completions.create(**given).choices[0].message
    results = [
        {"role": "tool", "tool_call_id": made.id, "content": f"got {made.function.arguments}"}
        for made in message.tool_calls or ()
    ]
    return [message.model_dump(exclude_none=True), *results]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("parallel", [True, False])
def test_the_clients_tools_go_on_after_a_restart_and_nothing_is_done_twice(stream, parallel):
    booked = []
    book = tool(lambda: booked.append(1) or "booked", name="book")
    model = ScriptedModel([call("book"), [call("pick", n=1), call("pick", n=2)], "Both."])
    messages = [HI]
    for _ in range(2 if parallel else 3):
        agent = Agent(model, tools=[book], store="store")
        messages += turn(agent, messages, stream, parallel_tool_calls=parallel)
    assert (messages[-1]["content"], booked) == ("Both.", [1])
    told = [m.content.replace(" ", "") for m in model.requests[-1].messages if m.role == "tool"]
    assert told == ["booked", 'got{"n":1}', 'got{"n":2}']
    with Agent(model, store="store") as agent:
        assert agent.sessions() == []


def test_results_of_a_run_that_is_gone_are_history_but_only_for_the_clients_own_tools():
    def after(name):
        made = {"id": "x", "type": "function", "function": {"name": name, "arguments": "{}"}}
        result = {"role": "tool", "tool_call_id": "x", "content": "May 4"}
        return [HI, {"role": "assistant", "tool_calls": [made]}, result]

    model = ScriptedModel(["Booked."])
    assert turn(Agent(model), after("pick"))[0]["content"] == "Booked."
    assert model.requests[0].messages[-2].content == "May 4"
    with pytest.raises(openai.BadRequestError):
        turn(Agent(model), after("refund"))


def test_a_supervisors_call_is_denied_and_sources_are_returned():
    refund = tool(lambda: "paid", name="refund", approval=ApprovalRule(["supervisor"]))
    cited = Message("assistant", "No.", sources=[Source("https://example.invalid", "Terms", "")])
    model = ScriptedModel([call("refund"), cited])
    with client_of(Agent(model, tools=[refund])) as client:
        reply = client.chat.completions.create(model="m", messages=[HI])
    assert "denied" in model.requests[-1].messages[-1].content
    assert (reply.choices[0].message.content, reply.sources[0]["title"]) == ("No.", "Terms")
