import json
import logging

import pytest

from fairlib import (
    Agent,
    AnthropicAdapter,
    Config,
    ConfigurationError,
    DegradedResponse,
    GeminiAdapter,
    Image,
    Message,
    Module,
    OpenAIAdapter,
    tool,
)
from fairlib.testing import ScriptedModel, call
from tests.pdfs import pdf_with
from tests.providers import KEY, events, whole
from tests.servers import calls, chunk, error, sse, wire_call

Kind = DegradedResponse.Kind
HI = [Message("user", "hi")]
TWO_CALLS = calls(
    wire_call("stock", '{"sku": "K2"}', "a"), wire_call("stock", '{"sku": "K3"}', "b")
)
streamed_or_not = pytest.mark.parametrize("streamed", [False, True])


def replayed_after_a_reload(server, stock, streamed):
    """The request that goes on from a run's history, once that has been through JSON."""
    agent = Agent(server.adapter(), tools=[stock])
    result = list(agent.stream("go"))[-1].result if streamed else agent.run_result("go")
    saved = json.dumps([message.to_dict() for message in result.messages[:-1]])
    server.adapter().invoke([Message.from_dict(item) for item in json.loads(saved)])
    key = next(key for key in ("messages", "contents", "input") if key in server.requests[0])
    assert server.requests[1][key] == server.requests[2][key]
    return server.requests[2][key]


@streamed_or_not
def test_p5_gemini_gets_its_signature_back_on_the_first_call(provider, stock, streamed):
    server = provider("gemini", TWO_CALLS, "ok", "ok")
    _, turn, results = replayed_after_a_reload(server, stock, streamed)
    assert [part["functionCall"]["args"] for part in turn["parts"]] == [
        {"sku": "K2"},
        {"sku": "K3"},
    ]
    assert [part.get("thoughtSignature") for part in turn["parts"]] == [server.signature, None]
    assert results["parts"][0]["functionResponse"]["response"] == {"output": "41"}


@streamed_or_not
def test_p6_anthropic_gets_its_thinking_back_in_order(provider, stock, streamed):
    blocks = [
        {"type": "thinking", "thinking": "Let me see.", "signature": "c2ln"},
        {"type": "text", "text": "First, "},
        {"type": "redacted_thinking", "data": "opaque"},
        {"type": "thinking", "thinking": "unsigned", "signature": ""},
    ]
    server = provider("anthropic", {**TWO_CALLS, "blocks": blocks, "content": "look."}, "ok", "ok")
    turn = replayed_after_a_reload(server, stock, streamed)[1]["content"]
    assert turn[:4] == [*blocks[:3], {"type": "text", "text": "look."}]
    assert [block["id"] for block in turn[4:]] == ["a", "b"]


@streamed_or_not
def test_responses_gets_its_reasoning_and_phase_back(provider, stock, streamed):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAA"}
    first = {
        **TWO_CALLS,
        "items": [thought],
        "content": "Looking.",
        "more": {"phase": "commentary"},
    }
    server = provider("openai-responses", first, "ok", "ok")
    items = replayed_after_a_reload(server, stock, streamed)
    assert (items[1], items[2]["phase"], items[3]["id"]) == (thought, "commentary", "fc_0")
    assert server.requests[0]["store"] is False
    assert server.requests[0]["include"] == ["reasoning.encrypted_content"]


def test_a_gateway_gets_its_streamed_reasoning_back_whole(provider, stock):
    def detail(**fields):
        return chunk(reasoning_details=[{"type": "reasoning.text", "index": 0, **fields}])

    made = chunk("tool_calls", tool_calls=[wire_call("stock", '{"sku": "K2"}')])
    first = sse(detail(text="Let "), detail(text="me."), detail(signature="c2ln"), made)
    turn = replayed_after_a_reload(provider("openrouter", first, "ok", "ok"), stock, True)[1]
    assert turn["reasoning_details"] == [
        {"type": "reasoning.text", "index": 0, "text": "Let me.", "signature": "c2ln"}
    ]


def test_an_edited_answer_is_what_goes_back_and_is_stored(provider):
    class Masking(Module):
        def on_output(self, text, ctx):
            return text.replace("hunter2", "***")

    blocks = [{"type": "thinking", "thinking": "hm", "signature": "c2ln"}]
    server = provider("anthropic", {"content": "It is hunter2.", "blocks": blocks}, "ok")
    session = Agent(server.adapter(), modules=[Masking()]).session()
    session.run("one"), session.run("two")
    assert server.requests[1]["messages"][1]["content"] == [
        *blocks,
        {"type": "text", "text": "It is ***."},
    ]
    assert "hunter2" not in json.dumps([message.to_dict() for message in session.history()])


@pytest.mark.parametrize(
    ("reply", "named", "requests"),
    [
        (whole({}), "no candidates", 4),
        (whole({"candidates": []}), "no candidates", 4),
        ({"finish": "MALFORMED_FUNCTION_CALL"}, "MALFORMED_FUNCTION_CALL", 4),
        ({"finish": "BRAND_NEW", "content": "Half"}, "BRAND_NEW", 1),
        (whole({"promptFeedback": {"blockReason": "OTHER"}}), "refused", 1),
    ],
)
def test_p11_gemini_without_a_usable_reply(provider, reply, named, requests):
    server = provider("gemini", *[reply] * 9)
    with pytest.raises(DegradedResponse, match=named):
        Agent(server.adapter()).run("go")
    assert len(server.requests) == requests


@streamed_or_not
def test_gemini_is_asked_for_the_rest_of_a_long_reply(provider, streamed):
    begun = {"content": "One, ", "finish": "CONTINUATION", "more": {"continuationToken": "dG9r"}}
    server = provider("gemini", begun, "two.")
    agent = Agent(server.adapter())
    result = list(agent.stream("go"))[-1].result if streamed else agent.run_result("go")
    assert (result.output, result.usage.prompt_tokens) == ("One, two.", 20)
    assert server.requests[1]["continuationToken"] == "dG9r"


def test_v4_the_key_travels_in_a_header_alone(provider, monkeypatch, caplog):
    server = provider("gemini", error(400, f"API key not valid: {KEY}"))
    monkeypatch.setenv("GOOGLE_API_KEY", KEY)
    agent = Agent("gemini:gemini-flash-latest", base_url=server.host)
    # The `isolated` fixture fails the test on a connection to any other address.
    with caplog.at_level(logging.DEBUG), pytest.raises(DegradedResponse) as caught:
        agent.run("go")
    assert (caught.value.kind, server.headers[0]["x-goog-api-key"]) == (Kind.AUTH, KEY)
    assert server.paths == ["/v1beta/models/gemini-flash-latest:generateContent"]
    assert KEY not in f"{caught.value!r} {caplog.text} {agent.model.describe_config()}"


def test_anthropic_sampling_options_go_under_the_version_that_takes_them(provider):
    server = provider("anthropic", "a", "b")
    server.adapter().chat(HI), server.adapter().chat(HI, 0.2)
    assert [request.get("temperature") for request in server.requests] == [None, 0.2]
    assert [sent["anthropic-version"] for sent in server.headers] == ["2026-10-21", "2023-06-01"]
    with pytest.raises(ConfigurationError, match="does not take seed"):
        server.adapter().invoke(HI, seed=1)


def test_anthropic_caches_the_prompt_and_prices_the_cache(provider):
    usage = {"cache_read_input_tokens": 1000, "cache_creation_input_tokens": 100}
    server = provider("anthropic", {"content": "ok", "usage": usage}, "ok")
    result = Agent(server.adapter(), instructions="Rules.").run_result("go")
    assert server.requests[0]["cache_control"] == server.requests[0]["system"][0]["cache_control"]
    assert (result.usage.prompt_tokens, result.usage.cache_read_tokens) == (1110, 1000)
    assert result.cost == pytest.approx((10 * 3 + 1000 * 0.3 + 100 * 3.75 + 3 * 15) / 1e6)
    Agent(server.adapter(), instructions="Rules.", options={"cache_control": None}).run("go")
    assert "cache_control" not in json.dumps(server.requests[1])


def test_anthropic_calls_that_broke_their_schema_never_run(provider, stock):
    server = provider("anthropic", {**TWO_CALLS, "finish": "schema_enforcement_failed"}, "ok")
    result = Agent(server.adapter(), tools=[stock]).run_result("go")
    assert (result.output, stock.asked, result.usage.prompt_tokens) == ("ok", [], 20)


@pytest.mark.parametrize(
    ("name", "event", "kind"),
    [
        ("anthropic", {"error": {"type": "overloaded_error", "message": "x"}}, Kind.SERVER_ERROR),
        ("anthropic", {"error": {"type": "invalid_request_error", "message": "x"}}, Kind.UNKNOWN),
        ("openai-responses", {"code": "rate_limit_exceeded", "message": "x"}, Kind.RATE_LIMIT),
        ("gemini", {"error": {"code": 429, "message": "x"}}, Kind.RATE_LIMIT),
    ],
)
def test_an_error_inside_a_stream(provider, no_retries, name, event, kind):
    with pytest.raises(DegradedResponse) as caught:
        list(provider(name, events({"type": "error", **event})).adapter().stream(HI))
    assert caught.value.kind is kind


def test_azure_by_its_variables(provider, monkeypatch):
    with pytest.raises(ConfigurationError, match="AZURE_OPENAI_ENDPOINT"):
        Agent("azure-openai:mine")
    server = provider("azure-openai", "ok")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.host + "/")
    with pytest.raises(DegradedResponse, match="AZURE_OPENAI_API_KEY"):
        Agent("azure-openai:mine").run("go")
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)
    assert Agent("azure-openai:mine").run("go") == "ok"
    assert server.paths == ["/openai/v1/chat/completions"]


@pytest.mark.parametrize(
    ("variable", "kind"),
    [
        ("ANTHROPIC_API_KEY", AnthropicAdapter),
        ("GEMINI_API_KEY", GeminiAdapter),
        ("GROQ_API_KEY", OpenAIAdapter),
    ],
)
def test_a_key_alone_chooses_its_provider(monkeypatch, variable, kind):
    monkeypatch.setenv(variable, KEY)
    model = Agent(Config()).model
    assert (type(model), model.profile.key_variable) == (kind, variable)


def test_a_gateways_own_cost_is_believed(provider):
    reply = {"choices": [{"message": {"content": "ok"}}], "usage": {"cost": 0.25}}
    assert Agent(provider("openrouter", whole(reply)).adapter()).run_result("go").cost == 0.25


def test_images_that_a_model_cannot_take_become_a_note(provider):
    small, huge = Image.of(b"\x89PNG.."), Image.of(b"\x89PNG" + b"." * 2**22)
    server = provider("vllm", calls(wire_call("draw", "{}")), "ok")
    blind = server.adapter(profile={"vision": False})
    Agent(blind, tools=[tool(lambda: [small, huge], name="draw")]).run("go")
    assert server.requests[1]["messages"][-1]["content"] == (
        "[image/png]\n[image/png, left out: it is too large]\n[an image was left out]"
    )


@pytest.mark.parametrize(
    ("data", "cause"), [(b"%PDF-1.4 junk %%EOF", "damaged"), (pdf_with(""), "no text")]
)
def test_a_pdf_without_text_is_refused_and_the_session_goes_on(tmp_path, data, cause):
    (tmp_path / "a.pdf").write_bytes(data)
    session = Agent(ScriptedModel([call("none"), "ok"])).session()
    with pytest.raises(DegradedResponse, match=cause):
        session.run("Read it.", files="a.pdf")
    assert session.run("Never mind.") == "ok"


@pytest.mark.real_model
@pytest.mark.parametrize("name", ["openai", "openai-responses", "anthropic", "ollama"])
def test_four_formats_on_a_real_ollama(real_ollama, name):
    url = real_ollama + ("/v1" if name.startswith("openai") else "")
    agent = Agent(f"{name}:tiny", base_url=url, options={"max_tokens": 16, "temperature": 0})
    session = agent.session()
    first = session.run_result("What is the capital of France?")
    assert "Paris" in first.output and first.usage.prompt_tokens > 5
    later = list(session.stream("And of Italy?"))
    assert "".join(getattr(event, "text", "") for event in later).strip() == later[-1].result.output
    assert later[-1].result.usage.completion_tokens > 0
    # The server refuses native calls for this model, so the tools go into the prompt.
    with_tools = Agent(agent.model, tools=[tool(lambda: 1, name="now")], options=agent.options)
    assert with_tools.run("Say hello.") and not agent.model.get_model_capabilities().tool_calling
