"""What today's hosted models ask of a client, and what they report."""

import hashlib
import json

import pytest
from pydantic import BaseModel

from fairlib import (
    Agent,
    ConfigurationError,
    DegradedResponse,
    Message,
    ModelInvocationEvent,
    ModelStreamChunkEvent,
    ModelStreamResetEvent,
    OpenAIAdapter,
    Source,
    load_agent,
    save_agent_config,
    tool,
)
from fairlib.testing import ScriptedModel
from tests.clouds import frame, frames
from tests.providers import KEY, whole
from tests.servers import Raw, calls, error, wire_call

Kind = DegradedResponse.Kind
HI = [Message("user", "hi")]
CALL = calls(wire_call("stock", '{"sku": "K2"}', "abcdefgh1"))
streamed_or_not = pytest.mark.parametrize("streamed", [False, True])


def ask(runner, streamed, text="go", **more):
    if not streamed:
        return runner.run_result(text, **more)
    shown, events = "", list(runner.stream(text, **more))
    for event in events:
        shown = "" if isinstance(event, ModelStreamResetEvent) else shown
        shown += event.text if isinstance(event, ModelStreamChunkEvent) else ""
    assert shown.strip() == events[-1].result.messages[-1].content
    return events[-1].result


def ways(server):
    return [path.rpartition("/")[2] for path in server.paths]


@streamed_or_not
@pytest.mark.parametrize("model", [None, "gpt-5.6-luna", "gpt-6.3-astra"])
def test_a_new_openai_model_gets_its_tools_through_responses(provider, stock, model, streamed):
    thought = {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "SEALED"}
    server = provider("openai:both", {**CALL, "items": [thought]}, "41", "Bye")
    options = {"reasoning_effort": "low", "verbosity": "low", "max_tokens": 99}
    adapter = OpenAIAdapter(KEY, model, base_url=server.url, options=options)
    result = ask(Agent(adapter, tools=[stock]), streamed)
    assert adapter.invoke([*result.messages, *HI]).content == "Bye"
    assert ways(server) == ["responses", "responses", "completions"]
    sent = server.requests[1]
    assert thought in sent["input"] and result.cost > 0
    assert (sent["store"], sent["reasoning"]) == (False, {"effort": "low"})
    with pytest.raises(ConfigurationError, match="does not take seed"):
        adapter.invoke(HI, tools=[stock], seed=1)


def test_an_azure_deployment_shows_its_model_by_refusing(provider, stock):
    server = provider("openai:both", CALL, "41")
    server.deployments = {"mine": "gpt-6.1-sol"}
    adapter = OpenAIAdapter(KEY, "mine", base_url=server.host, provider="azure-openai")
    assert Agent(adapter, tools=[stock]).run("go") == "41"
    assert ways(server) == ["completions", "responses", "responses"]
    assert server.headers[-1]["api-key"] == KEY


def test_a_gateway_without_responses_gets_chat(chat_server, stock):
    server = chat_server(CALL, "41")
    assert Agent("openai:gpt-6.2-sol", base_url=server.url, tools=[stock]).run("go") == "41"


def test_a_model_that_the_account_lacks_is_asked_for_once(provider, stock):
    server = provider("openai:both", error(404, "The model `gpt-7` does not exist"))
    with pytest.raises(DegradedResponse, match="that the account has that model"):
        Agent(server.adapter("gpt-7"), tools=[stock]).run("go")
    assert ways(server) == ["responses"]


@pytest.mark.parametrize(("name", "most"), [("openai", 128), ("groq", 128), ("gemini", 512)])
def test_too_many_tools_are_refused_before_the_request(provider, name, most):
    server, tools = provider(name), [tool(lambda: 1, name=f"t{n}") for n in range(most + 1)]
    with pytest.raises(ConfigurationError, match=f"at most {most} tools, and {most + 1}"):
        server.adapter().invoke(HI, tools=tools)
    assert server.requests == []


def binding(server):
    """Makes a stand-in sign thinking over all that came before it, as Claude 5.1 does."""
    check = server.problem_with

    def signature(body, turns):
        text = json.dumps([body.get("system"), body["messages"][:turns]])
        return hashlib.sha256(text.encode()).hexdigest()

    def problem_with(body):
        for at, turn in enumerate(body["messages"]):
            if any(b.get("signature", 0) not in (0, signature(body, at)) for b in turn["content"]):
                return "Invalid `signature` in `thinking` block."
        return check(body)

    def reply(body):
        mark = signature(body, len(body["messages"]))
        thought = {"type": "thinking", "thinking": "Hm.", "signature": mark}
        return {"content": '{"name": "Oslo"}', "blocks": [thought]}

    server.problem_with, server.replies = problem_with, [reply] * 9
    return server


class City(BaseModel):
    name: str


@streamed_or_not
@pytest.mark.parametrize("name", ["anthropic", "vertex:claude"])
def test_thinking_that_claude_refuses_is_left_out_from_then_on(provider, name, streamed):
    server = binding(provider(name))
    session = Agent(server.adapter()).session()
    ask(session, streamed)
    for _ in range(3):  # the type changes the system prompt
        assert ask(session, streamed, output=City).output == City(name="Oslo")
    assert [json.dumps(body).count('"signature"') for body in server.requests] == [0, 1, 0, 1, 2]


@streamed_or_not
def test_bedrock_gets_signed_reasoning_back_until_it_refuses(provider, stock, streamed):
    refusal = error(400, "messages.1.content.0: Invalid `signature` in `thinking` block")
    server = provider("bedrock", {**CALL, "thinking": "Hm."}, refusal, "41")
    assert ask(Agent(server.adapter(), tools=[stock]), streamed).messages[1].reasoning == "Hm."
    first, second = (body["messages"][1]["content"] for body in server.requests[1:])
    assert first[0]["reasoningContent"]["reasoningText"]["text"] == "Hm." and second == first[1:]


def test_an_error_in_bedrocks_stream_is_tried_again(provider):
    throttled = frames(frame("throttlingException", {"message": "Slow"}, failure=True))
    damaged = frames(frame("messageStart", {})[:-1] + b"?")
    assert ask(Agent(provider("bedrock", throttled, damaged, "ok").adapter()), True).output == "ok"


def test_deepseek_gets_reasoning_back_on_every_turn(provider, stock):
    server = provider("deepseek", {"content": "Hi.", "reasoning_content": "A greeting."}, "ok")
    session = Agent(server.adapter(), tools=[stock]).session()
    assert (session.run("Hello"), session.run("And?")) == ("Hi.", "ok")
    assert server.requests[1]["messages"][-2]["reasoning_content"] == "A greeting."


def test_mistral_gets_its_thinking_back_with_its_signature(provider, stock):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}], "signature": "s"}
    said = [thought, {"type": "text", "text": "Looking."}]
    server = provider("mistral", {**CALL, "content": said}, "41")
    Agent(server.adapter(), tools=[stock]).run("go")
    assert server.requests[1]["messages"][-2]["content"] == said


@pytest.mark.parametrize(
    ("name", "model", "effort", "fields"),
    [
        ("anthropic", "claude-opus-5-6", "max", {"output_config": {"effort": "max"}}),
        ("anthropic", "claude-opus-5-6", "none", {"thinking": {"type": "disabled"}}),
        (
            "anthropic",
            "claude-haiku-4-5",
            "medium",
            {"thinking": {"type": "enabled", "budget_tokens": 4096}},
        ),
        ("openrouter", "a/b", "low", {"reasoning": {"effort": "low"}}),
        (
            "gemini",
            "gemini-2.5-flash",
            "none",
            {"generationConfig": {"thinkingConfig": {"thinkingBudget": 0}}},
        ),
        ("ollama", "qwen3", "none", {"think": False}),
    ],
)
def test_an_effort_follows_the_models_family(provider, name, model, effort, fields):
    server = provider(name, "ok")
    server.adapter(model).invoke(HI, reasoning_effort=effort)
    assert server.requests[0] | fields == server.requests[0]
    assert "reasoning_effort" not in server.requests[0]


def test_an_effort_joins_the_providers_own_options(provider):
    claude, gemini = provider("anthropic", '{"name": "Oslo"}'), provider("gemini", "ok")
    own = {"type": "enabled", "budget_tokens": 2000}
    options = {"reasoning_effort": "low", "thinking": own}
    Agent(claude.adapter(), options=options).run("go", output=City)
    sent = claude.requests[0]
    assert (sent["output_config"].keys(), sent["thinking"]) == ({"effort", "format"}, own)
    gemini.adapter().invoke(HI, reasoning_effort="low", thinking_config={"include_thoughts": True})
    sent = gemini.requests[0]["generationConfig"]["thinkingConfig"]
    assert sent == {"thinkingLevel": "LOW", "includeThoughts": True}


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"extra_headers": {"a": "b\r\nc: d"}}, "one line"),
        ({"extra_headers": "a: b"}, "must be a mapping"),
        ({"extra_body": {"max_completion_tokens": 9}}, "cannot set max_completion_tokens"),
        ({"tool_choice": "stok"}, "stock"),
        ({"tools": ["web_search"]}, "groq has no tool 'web_search' of its own"),
    ],
)
def test_a_bad_option_is_refused_by_name(provider, stock, options, problem):
    server = provider("groq")
    with pytest.raises(ConfigurationError, match=problem):
        Agent(server.adapter(), tools=[stock], options=options).run("go")
    assert server.requests == []


def test_tool_choice_for_a_model_without_native_calls(provider, stock):
    server = provider("vllm", "ok")
    model = server.adapter(profile={"native_tools": False})
    Agent(model, tools=[stock], options={"tool_choice": "none"}).run("go")
    assert "stock" not in json.dumps(server.requests[0])
    with pytest.raises(ConfigurationError, match="native calls"):
        Agent(model, tools=[stock], options={"tool_choice": "required"}).run("go")


def test_a_saved_agent_holds_no_header(tmp_path):
    options = {"extra_headers": {"x-team": "of-the-gateway"}, "seed": 1}
    save_agent_config(Agent(ScriptedModel([]), options=options), "a.json")
    assert "gateway" not in (tmp_path / "a.json").read_text()
    with pytest.raises(ConfigurationError, match="options"):
        load_agent("a.json", ScriptedModel([]))


PAGE = Source("https://a.example/", "A")
SEARCH = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"q": "x"}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}
CITATION = {
    "type": "web_search_result_location",
    **{"url": PAGE.url, "title": "A", "cited_text": "", "encrypted_index": "e"},
}
CITED = {"type": "text", "text": "It is 42.", "citations": [CITATION]}
SEARCHED = {
    "anthropic": {
        "blocks": [SEARCH, FOUND, CITED],
        "usage": {"server_tool_use": {"web_search_requests": 1}},
    },
    "openai:both": {
        "content": "It is 42.",
        "items": [
            {"type": "web_search_call", "id": "ws", "status": "completed", "action": action}
            for action in ({"type": "search", "query": "x"}, {"type": "open_page", "url": PAGE.url})
        ],
        "annotations": [{"type": "url_citation", "url": PAGE.url, "title": "A"}],
    },
    "gemini": {
        "content": "It is 42.",
        "more": {
            "groundingMetadata": {
                "webSearchQueries": ["x"],
                "groundingChunks": [{"web": {"uri": PAGE.url, "title": "A"}}],
            }
        },
    },
}
SEARCHED |= {"vertex": SEARCHED["gemini"], "vertex:claude": SEARCHED["anthropic"]}


@streamed_or_not
@pytest.mark.parametrize("name", SEARCHED)
def test_a_providers_search_runs_beside_the_users_tools(provider, stock, name, streamed):
    server = provider(name, CALL, SEARCHED[name], "Yes.")
    session = Agent(server.adapter(), tools=[stock], options={"tools": ["web_search"]}).session()
    result = ask(session, streamed)
    assert (result.output, result.sources, stock.asked) == ("It is 42.", [PAGE], ["K2"])
    assert result.usage.web_searches == 1 and len(server.requests[0]["tools"]) == 2
    assert ask(session, streamed).sources == []
    if "blocks" in SEARCHED[name]:
        assert server.requests[2]["messages"][-2]["content"] == [SEARCH, FOUND, CITED]


@pytest.mark.parametrize("name", ["anthropic", "openai-responses", "gemini"])
def test_code_execution_is_in_the_providers_own_words(provider, name):
    server = provider(name, "ok")
    server.adapter(options={"tools": ["code_execution"]}).invoke(HI)
    assert "code" in json.dumps(server.requests[0]["tools"])


@streamed_or_not
@pytest.mark.parametrize("before", ["I will search.", ""])
def test_a_paused_reply_goes_on_as_one(provider, before, streamed):
    said = [{"type": "text", "text": before}] * bool(before)
    server = provider("anthropic", {"blocks": [*said, SEARCH], "finish": "pause_turn"})
    server.replies += [server.cut("It was"), {"blocks": [FOUND, CITED]}, "Yes."]
    agent, paid = Agent(server.adapter(), options={"tools": ["web_search"]}), []
    agent.events.subscribe(ModelInvocationEvent, paid.append)
    result = ask(session := agent.session(), streamed)
    assert (result.output, result.sources) == (f"{before}\n\nIt is 42.".strip(), [PAGE])
    assert result.messages[-1].usage.completion_tokens == 6 and len(paid) == 3
    assert server.requests[1]["messages"][-1]["content"] == [*said, SEARCH]
    assert session.run("Sure?") == "Yes."
    assert server.requests[-1]["messages"][-2]["content"] == [*said, SEARCH, FOUND, CITED]


def test_pauses_have_a_limit(provider):
    server = provider("anthropic", *[{"blocks": [SEARCH], "finish": "pause_turn"}] * 20)
    with pytest.raises(DegradedResponse, match="paused its reply 16 times"):
        server.adapter().invoke(HI)


def test_a_long_claude_reply_is_streamed_though_nobody_reads_it(provider):
    server = provider("anthropic", "ok", "ok")
    for most in (16_000, 64_000):
        assert server.adapter().invoke(HI, max_tokens=most).content == "ok"
    assert [body.get("stream") for body in server.requests] == [None, True]


def chat_reply(usage, **top):
    choice = {"message": {"content": "ok"}, "finish_reason": "stop"}
    counts = {"prompt_tokens": 100, "completion_tokens": 10, **usage}
    return whole({"id": "c1", "choices": [choice], "usage": counts, **top})


@pytest.mark.parametrize(
    ("name", "reply", "wanted"),
    [
        (
            "openai",
            chat_reply({"completion_tokens_details": {"reasoning_tokens": 7}}, service_tier="flex"),
            {"reasoning_tokens": 7, "service_tier": "flex", "request_id": "c1"},
        ),
        ("mistral", chat_reply({"num_cached_tokens": 90}), {"cache_read_tokens": 90}),
        *(
            (
                "openrouter",
                chat_reply(
                    {"cost": fee, "is_byok": own, "cost_details": {"upstream_inference_cost": 2}}
                ),
                {"cost": cost},
            )
            for fee, own, cost in ((1, True, 3), (0, True, 2), (2, False, 2))
        ),
        (
            "litellm",
            Raw(chat_reply({}).body, headers={"x-litellm-response-cost": "1.5e-3"}),
            {"cost": 0.0015},
        ),
        (
            "anthropic",
            {
                "content": "ok",
                "usage": {
                    "cache_creation_input_tokens": 50,
                    "cache_creation": {"ephemeral_1h_input_tokens": 30},
                    "output_tokens_details": {"thinking_tokens": 2},
                    "speed": "fast",
                },
            },
            {"long_cache_write_tokens": 30, "reasoning_tokens": 2, "service_tier": "fast"},
        ),
        ("gemini", "ok", {"reasoning_tokens": 1, "completion_tokens": 3}),
        (
            "bedrock",
            {"content": "ok", "usage": {"cacheReadInputTokens": 5, "cacheWriteInputTokens": 7}},
            {"prompt_tokens": 22, "cache_read_tokens": 5, "cache_write_tokens": 7},
        ),
    ],
)
def test_usage_tells_all(provider, name, reply, wanted):
    usage = provider(name, reply).adapter().invoke(HI).usage
    assert {key: getattr(usage, key) for key in wanted} == wanted


@pytest.mark.parametrize(
    ("status", "text", "kind"),
    [
        (429, "Request too large for gpt-5.4 on tokens per min (TPM)", Kind.CONTEXT_LENGTH),
        (413, "request_too_large", Kind.CONTEXT_LENGTH),
        (400, "The prompt is longer than the maximum model length of 8192.", Kind.CONTEXT_LENGTH),
        (400, "Input is too long for requested model.", Kind.CONTEXT_LENGTH),
        (400, "You have reached your specified workspace API usage limits.", Kind.QUOTA),
        (429, "quotaId: GenerateRequestsPerDayPerProjectPerModel-FreeTier", Kind.QUOTA),
        (403, "Key limit exceeded", Kind.QUOTA),
        (400, "code: model_not_found", Kind.NOT_FOUND),
        (403, "You don't have access to the model with the specified model ID.", Kind.NOT_FOUND),
        (400, "API key expired. reason: API_KEY_INVALID", Kind.AUTH),
        (400, "API key expired. Please renew the API key.", Kind.AUTH),
    ],
)
def test_a_failure_that_no_retry_mends_is_known_as_such(provider, status, text, kind):
    server = provider("openai", *[error(status, text)] * 4)
    with pytest.raises(DegradedResponse) as caught:
        server.adapter().invoke(HI)
    assert (caught.value.kind, len(server.requests)) == (kind, 1)


def test_a_session_is_kept_within_a_minutes_tokens(provider):
    def reply(body):
        too_large = error(413, "Request too large (TPM): Limit 2000, Requested 2500")
        return too_large if len(json.dumps(body)) > 8000 else "ok"

    server = provider("groq", *[reply] * 20)
    session = Agent(server.adapter()).session()
    assert [session.run("word " * 400) for _ in range(8)] == ["ok"] * 8
    assert len(server.requests) == 9


@pytest.mark.parametrize(("status", "hint", "requests"), [(500, "false", 1), (409, "true", 4)])
def test_the_servers_word_on_retrying_holds(provider, status, hint, requests):
    server = provider("anthropic", *[error(status, "No.", x_should_retry=hint)] * 4)
    with pytest.raises(DegradedResponse):
        server.adapter().invoke(HI)
    assert len(server.requests) == requests


def test_a_failures_cause_is_shown(provider):
    raw = json.dumps({"error": {"message": "image exceeds 5 MB"}})
    body = {"error": {"message": "Provider returned error", "metadata": {"raw": raw}}}
    with pytest.raises(DegradedResponse, match="image exceeds 5 MB"):
        provider("openrouter", Raw(json.dumps(body).encode(), 400)).adapter().invoke(HI)
    details = {"type": "refusal", "explanation": "It asks for malware."}
    refusal = whole({"content": [], "stop_reason": "refusal", "stop_details": details})
    with pytest.raises(DegradedResponse, match="It asks for malware"):
        Agent(provider("anthropic", refusal).adapter()).run("go")


@streamed_or_not
def test_a_reply_that_the_server_broke_off_is_asked_for_again(provider, streamed):
    broken = {"content": "The total is", "finish": "insufficient_system_resource"}
    result = ask(Agent(provider("deepseek", broken, "It is 5.").adapter()), streamed)
    assert (result.output, result.usage.completion_tokens) == ("It is 5.", 6)
