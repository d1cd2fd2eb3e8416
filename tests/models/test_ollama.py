import json

import pytest

from fairlib import (
    Action,
    Agent,
    DegradedResponse,
    DoneReason,
    MaxStepsExceeded,
    Message,
    Module,
    OllamaAdapter,
    OpenAIAdapter,
    tool_from_schema,
)
from fairlib.core.message import join_deltas
from fairlib.models.adapters.ollama import ollama_url
from tests.servers import Raw

HI = [Message("user", "Tell me a long story.")]


def card(window, *capabilities):
    return {
        "/api/show": {
            "capabilities": ["completion", *capabilities],
            "model_info": {"x.context_length": window},
        }
    }


@pytest.mark.parametrize(
    ("host", "url"),
    [
        (None, "http://localhost:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":11500", "http://localhost:11500"),
        ("box:80", "http://box:80"),
        ("[::1]", "http://[::1]:11434"),
        ("https://box/v1/", "https://box"),
    ],
)
def test_every_form_of_host(host, url):
    assert ollama_url(host) == url


def test_native_calls_thinking_and_options(ollama_server, stock):
    made = [{"function": {"name": "stock", "arguments": {"sku": "K2"}}}]
    server = ollama_server(
        {"thinking": "hm", "tool_calls": made}, "4\u20281", routes=card(8192, "tools")
    )
    agent = Agent(
        "ollama:qwen3",
        base_url=server.host,
        tools=[stock],
        options={"max_tokens": 9, "think": True},
    )
    assert list(agent.stream("go"))[-1].result.output == "4\u20281"
    request = server.requests[1]
    assert (request["options"]["num_predict"], request["think"]) == (9, True)
    assert request["messages"][1]["thinking"] == "hm"
    assert request["messages"][2] == {"role": "tool", "content": "41", "tool_name": "stock"}


@pytest.mark.parametrize(("name", "count"), [("qwen3:4b", 3), ("qwen3:32b", 9)])
def test_a_small_models_reply_ends_when_it_repeats_a_call(ollama_server, name, count):
    made = {"message": {"tool_calls": [{"function": {"name": "a", "arguments": {}}}]}}
    lines = [*[made] * 9, {"done": True}]
    body = "".join(f"{json.dumps(line)}\n" for line in lines).encode()
    server = ollama_server(Raw(body), routes=card(8192, "tools"))
    reply = join_deltas(list(OllamaAdapter(name, host=server.host).stream(HI)))
    assert len(reply.tool_calls) == count


def test_a_model_without_the_tools_capability_gets_them_in_its_prompt(ollama_server, stock):
    server = ollama_server("hello", routes=card(8192))
    Agent("ollama:m", base_url=server.host, tools=[stock]).run("go")
    assert (
        "tools" not in server.requests[0]
        and "Units of one" in server.requests[0]["messages"][0]["content"]
    )


def test_p8_the_window_is_set_or_the_prompt_refused_first(ollama_server):
    long = "word " * 9000
    roomy, small = ollama_server("ok", "ok", routes=card(131_072)), ollama_server(routes=card(4096))
    agent = Agent("ollama:m", base_url=roomy.host)
    agent.run(long)
    agent.run("short")
    assert 9000 < roomy.requests[0]["options"]["num_ctx"] == roomy.requests[1]["options"]["num_ctx"]
    with pytest.raises(DegradedResponse) as caught:
        Agent("ollama:m", base_url=small.host).run(long)
    assert caught.value.should_compress and small.requests == []


@pytest.mark.parametrize("ending", [b"", b'{"error": "runner died"}\n'])
def test_p3_a_broken_stream(ollama_server, ending):
    server = ollama_server(
        Raw(b'{"message": {"content": "The total is"}, "done": false}\n' + ending)
    )
    with pytest.raises(DegradedResponse) as caught:
        list(OllamaAdapter("m", server.host).stream(HI))
    assert caught.value.retryable


def test_a_model_without_vision_refuses_images(ollama_server):
    with pytest.raises(DegradedResponse, match="cannot read images"):
        OllamaAdapter("m", ollama_server(routes=card(4096)).host).invoke(
            [Message("user", "", images=[b"\x89PNG"])]
        )


@pytest.fixture(params=["ollama", "llamacpp"])
def route(request, real_ollama):
    """The real Ollama, over its own API and over its OpenAI-style one."""
    return request.param, real_ollama + ("" if request.param == "ollama" else "/v1")


@pytest.mark.real_model
class TestRealOllama:
    def test_streaming_usage_and_finish_reason(self, route):
        model = Agent(f"{route[0]}:smollm2-135m", base_url=route[1]).model
        deltas = list(model.stream(HI, max_tokens=8))
        usage = join_deltas(deltas).usage
        assert len(deltas) > 4 and usage.prompt_tokens > 5
        assert (usage.completion_tokens, usage.done_reason) == (8, DoneReason.LENGTH)
        assert model.invoke(HI, max_tokens=8).content == join_deltas(deltas).content

    def test_a_refusal_of_native_tools_is_survived(self, route, stock):
        agent = Agent(
            f"{route[0]}:tiny",
            base_url=route[1],
            tools=[stock],
            options={"temperature": 0, "max_tokens": 40},
        )
        assert agent.run("Hello!")
        assert not agent.model.get_model_capabilities().tool_calling

    def test_a_constrained_call_runs_before_the_steps_end(self, route):
        asked = []
        schema = {
            "properties": {"city": {"enum": ["Oslo", "Rome"], "pattern": "^(?=.)"}},
            "required": ["city"],
        }
        weather = tool_from_schema(
            "geo.weather", "The weather.", schema, lambda city: asked.append(city), "read_only"
        )

        def dress() -> None:
            """Choose clothes."""
            raise ValueError("call geo.weather first")

        class Opening(Module):
            """The guardrails then hold the model to the tool that the error names."""

            def next_calls(self, ctx):
                return [Action("dress", {})] if len(ctx.messages) == 1 else []

        agent = Agent(
            f"{route[0]}:smollm2-135m",
            base_url=route[1],
            tools=[weather, dress],
            modules=[Opening()],
            max_steps=2,
        )
        with pytest.raises(MaxStepsExceeded):
            agent.run("What is the weather in Oslo?")
        assert asked and set(asked) <= {"Oslo", "Rome"}

    def test_odds_are_reported(self, route):
        model = Agent(f"{route[0]}:smollm2-135m", base_url=route[1]).model
        reply = model.invoke(HI, max_tokens=3, logprobs=True)
        chances = reply.metadata["first_tokens"]
        assert reply.content.startswith(max(chances, key=chances.get))
        assert len(reply.metadata["token_logprobs"]) == 3

    def test_a_prompt_that_does_not_fit_is_never_cut_silently(self, real_ollama):
        question = [Message("user", json.dumps(list(range(230))))]
        with pytest.raises(DegradedResponse) as caught:
            OllamaAdapter("smollm2-135m", real_ollama, options={"num_ctx": 768}).invoke(question)
        assert caught.value.should_compress
        turns = [Message("user", "word " * 9000), Message("assistant", "ok"), *HI]
        with pytest.raises(DegradedResponse, match="use 'ollama:tiny'"):
            OpenAIAdapter(model_name="tiny", base_url=f"{real_ollama}/v1").invoke(
                turns, max_tokens=1
            )

    def test_an_unknown_model(self, real_ollama):
        with pytest.raises(DegradedResponse, match="ollama pull nope"):
            Agent("ollama:nope", base_url=real_ollama).run("hi")
