"""What every provider's adapter must do, against a stand-in that refuses what it refuses."""

import base64
import copy
import itertools
import json
from decimal import Decimal

import pytest
from pydantic import BaseModel, Field

from fairlib import (
    Action,
    Agent,
    Config,
    ConfigurationError,
    DegradedResponse,
    DoneReason,
    Image,
    Message,
    ModelInvocationEvent,
    ModelStreamChunkEvent,
    Pdf,
    PlannerParseError,
    ToolRegistry,
    tool,
)
from fairlib.models.providers import PROVIDERS
from tests.clouds import CLOUD_STAND_INS, frame, frames
from tests.pdfs import pdf_with
from tests.providers import KEY, STAND_INS
from tests.servers import Raw, calls, error, wire_call

Kind = DegradedResponse.Kind
HI = [Message("user", "hi")]
PNG = b"\x89PNG....pixels"
TWO_CALLS = calls(
    wire_call("stock", '{"sku": "K2"}', "a1"), wire_call("stock", '{"sku": "é"}', "b")
)

pytestmark = pytest.mark.parametrize("name", [*STAND_INS, *CLOUD_STAND_INS])
streamed_or_not = pytest.mark.parametrize("streamed", [False, True])


def ask(runner, streamed, text="go", **more):
    return (
        list(runner.stream(text, **more))[-1].result
        if streamed
        else runner.run_result(text, **more)
    )


def sent(server, index=-1):
    return json.dumps(server.requests[index], ensure_ascii=False)


def test_every_served_provider_is_covered(name):
    assert {*STAND_INS, *CLOUD_STAND_INS} >= set(PROVIDERS) - {"gguf", "hf", "load_balancer"}


def test_plain(provider, name):
    server = provider(name, "Hello é", "again")
    reply = server.adapter().invoke(
        [Message("system", "Be brief."), *HI], max_tokens=50, stop="END"
    )
    usage = reply.usage
    assert (reply.content, usage.prompt_tokens, usage.completion_tokens) == ("Hello é", 10, 3)
    assert usage.done_reason is DoneReason.STOP
    assert "Be brief." in sent(server) and "50" in sent(server)
    assert server.adapter().chat([{"role": "user", "content": "hi"}]) == "again"


def test_streamed(provider, name):
    deltas = list(provider(name, "Hello there").adapter().stream(HI))
    assert [delta.content for delta in deltas if delta.content] == ["Hel", "lo ", "the", "re"]
    assert (deltas[-1].usage.prompt_tokens, deltas[-1].usage.completion_tokens) == (10, 3)


@streamed_or_not
def test_parallel_calls_keep_the_prefix_stable(provider, stock, name, streamed):
    server = provider(name, TWO_CALLS, TWO_CALLS, "41 and 0")
    config = Config(guardrails={"disabled": ["repeats"]})  # the second step is the first again
    agent = Agent(server.adapter(), tools=[stock], instructions="Count.", config=config)
    result = ask(agent, streamed)
    assert (result.output, sorted(stock.asked)) == ("41 and 0", ["K2", "K2", "é", "é"])
    assert (result.usage.prompt_tokens, result.usage.completion_tokens) == (30, 9)
    key = next(key for key in ("messages", "contents", "input") if key in server.requests[0])
    # Bedrock's mark for the cache moves to the end of each request.
    mark = ', {"cachePoint": {"type": "default"}}'
    requests = [json.loads(json.dumps(body).replace(mark, "")) for body in server.requests]
    for earlier, later in itertools.pairwise(requests):
        assert {**later, key: later[key][: len(earlier[key])]} == earlier


class Order(BaseModel):
    sku: str = Field(max_length=9)
    units: int = Field(default=1, ge=1)
    note: str | None = None


@streamed_or_not
def test_typed_output(provider, stock, name, streamed):
    server = provider(name, '{"sku": "K2", "units": 2}', TWO_CALLS, "no", '{"sku": "K3"}')
    assert ask(Agent(server.adapter()), streamed, output=Order).output == Order(sku="K2", units=2)
    constraints = ("response_format", '"format"', "responseJsonSchema", "textFormat")
    assert any(key in sent(server) for key in constraints) == (name != "deepseek")
    assert ask(Agent(server.adapter(), tools=[stock]), streamed, output=Order).output.sku == "K3"
    assert not any(key in sent(server, 1) for key in constraints)


@pytest.mark.parametrize(
    ("response", "kind", "requests"),
    [
        (error(401, f"Bad key {KEY}"), Kind.AUTH, 1),
        (error(429, "slow down"), Kind.RATE_LIMIT, 4),
        (error(529, "Overloaded"), Kind.SERVER_ERROR, 4),
        (error(400, "prompt is too long"), Kind.CONTEXT_LENGTH, 1),
        (error(400, "bad field"), Kind.UNKNOWN, 1),
        (Raw(b"[]"), Kind.SERVER_ERROR, 4),
    ],
)
def test_errors(provider, name, response, kind, requests):
    server = provider(name, *[response] * 9)
    with pytest.raises(DegradedResponse) as caught:
        Agent(server.adapter()).run("go")
    assert (caught.value.kind, len(server.requests)) == (kind, requests)
    assert KEY not in str(caught.value)


@streamed_or_not
def test_a_refusal_or_a_cut_off_is_no_empty_success(provider, name, streamed):
    cut_off = {"content": "", "finish": "length"}
    server = provider(name, *[cut_off] * 3, {"content": "", "finish": "content_filter"})
    with pytest.raises(PlannerParseError, match="cut off"):
        ask(Agent(server.adapter()), streamed)
    with pytest.raises(DegradedResponse) as caught:
        ask(Agent(server.adapter()), streamed)
    assert caught.value.kind is Kind.CONTENT_FILTER


def test_a_cut_stream_is_tried_again_and_shown_once(provider, name):
    server = provider(name)
    server.replies += [server.cut("The total is"), "The total is   5."]
    events = list(Agent(server.adapter()).stream("go"))
    shown = "".join(e.text for e in events if isinstance(e, ModelStreamChunkEvent))
    assert shown == events[-1].result.output == "The total is   5."
    outcomes = [e.outcome.value for e in events if isinstance(e, ModelInvocationEvent)]
    assert outcomes == ["failed", "completed"]


@pytest.mark.parametrize("before", ["anthropic", "gemini", "openai-responses", "mistral"])
def test_a_switch_of_provider_with_calls_in_the_history(provider, stock, name, before):
    signed = {
        "blocks": [{"type": "thinking", "thinking": "hm", "signature": "SIGNED"}],
        "items": [{"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "SIGNED"}],
    }
    first = {**TWO_CALLS, **(signed if before != "mistral" else {})}
    agent = Agent(provider(before, first, "41").adapter(), tools=[stock])
    session, server = agent.session(), provider(name, TWO_CALLS, "still 41")
    session.run("How many?")
    with agent.override(model=server.adapter()):
        assert session.run("And now?") == "still 41"
    assert "How many?" in sent(server, 0) and "K2" in sent(server, 0)
    assert ("SIGNED" in sent(server, 0)) == (name == before in ("anthropic", "openai-responses"))


def test_h3_h4_odd_ids_and_odd_turns(provider, stock, name):
    def step(text, *ids):
        made = [Action("stock", {"sku": "K2"}, call_id) for call_id in ids]
        return [Message("assistant", text, made), *(Message.result_of(call, "") for call in made)]

    history = [
        Message("system", "rules"),
        Message("assistant", "Welcome"),
        Message("user", "one", name="Ana B."),
        Message("user", "two"),
        *step("\n", "fn.look:0", "call_0"),
        Message("system", "a summary"),
        Message("user", "three"),
        *step("", "call_0", "x" * 70),
        Message("user", "four"),
    ]
    before, server = copy.deepcopy(history), provider(name, "ok")
    assert server.adapter().invoke(history, tools=[stock.tool_spec]).content == "ok"
    assert history == before
    assert all(word in sent(server) for word in ("rules", "Welcome", "two", "a summary", "four"))


def test_images_in_questions_and_results(provider, tmp_path, name):
    chart = PNG + b"of a chart"
    (tmp_path / "a.png").write_bytes(PNG)
    draw = tool(lambda: ["Here:", Image.of(chart)], name="draw")
    server = provider(name, calls(wire_call("draw", "{}", "a"), wire_call("draw", "{}", "b")), "ok")
    assert Agent(server.adapter(), tools=[draw]).run("go", files=["a.png"]) == "ok"
    assert f'{base64.b64encode(PNG).decode()}"' in sent(server, 0)
    assert sent(server).count(base64.b64encode(chart).decode()) == 2


def test_a_pdf_goes_whole_or_as_its_text(provider, tmp_path, name):
    (tmp_path / "fees.pdf").write_bytes(data := pdf_with("The fee is 40"))
    server = provider(name, "40")
    Agent(server.adapter()).run("What fee?", files="fees.pdf")
    whole = name in ("openai", "anthropic", "gemini", "openrouter", *CLOUD_STAND_INS)
    whole |= name.endswith("-responses")
    assert (base64.b64encode(data).decode() in sent(server)) is whole
    assert ("The fee is 40" in sent(server)) is not whole


@streamed_or_not
def test_a_decimal_keeps_its_digits(provider, name, streamed):
    seen = []

    def pay(amount: Decimal):
        seen.append(amount)

    def with_a_long_number(body):
        reply = server.encode(calls(wire_call("pay", '{"amount": 7}')), body)
        if "eventstream" in reply.content_type:  # its frames have checksums
            call = {
                "toolUseId": "a",
                "name": "pay",
                "input": {"amount": "0.12345678901234567890120"},
            }
            unquoted = json.dumps(call["input"]).replace(' "', " ").replace('"}', "}")
            at = {"contentBlockIndex": 0}
            return frames(
                frame("contentBlockStart", {**at, "start": {"toolUse": {**call, "input": ""}}}),
                frame("contentBlockDelta", {**at, "delta": {"toolUse": {"input": unquoted}}}),
                frame("messageStop", {"stopReason": "tool_use"}),
                frame("metadata", {"usage": {"inputTokens": 1, "outputTokens": 1}}),
            )
        digits = b"0.12345678901234567890120"
        return Raw(reply.body.replace(b" 7", b" " + digits), 200, reply.content_type)

    server = provider(name, with_a_long_number, "ok")
    ask(Agent(server.adapter(), tools=[pay]), streamed)
    assert list(map(str, seen)) == ["0.12345678901234567890120"]


def test_plain_use_with_exported_tools_and_a_nameless_result(provider, stock, name):
    server = provider(name, TWO_CALLS, "ok", "ok")
    model = server.adapter(options={"temperature": 0})
    reply = model.invoke(HI, tools=ToolRegistry([stock]).for_provider(server.provider))
    assert "sku" in sent(server)
    results = [Message("tool", "41", tool_call_id=call.call_id) for call in reply.tool_calls]
    assert model.invoke([*HI, reply, *results], tools=[stock]).content == model.chat(HI) == "ok"
    assert "0.7" not in sent(server)


def test_a_pdf_in_a_result_is_not_dropped(provider, stock, name):
    server = provider(name, "ok")
    model, call = server.adapter(), Action("stock", {"sku": "K2"}, "abcdefgh1")
    pdfs = [Pdf(base64.b64encode(b"%PDF-1.4 " + end).decode(), "a.pdf") for end in (b"a", b"b")]
    result = Message("tool", "", tool_call_id=call.call_id, name="stock", pdfs=pdfs)
    history = [*HI, Message("assistant", "", [call]), result]
    if model.profile.pdfs:
        model.invoke(history, tools=[stock])
        assert all(pdf.data in sent(server) for pdf in pdfs)
    else:
        with pytest.raises(DegradedResponse, match="cannot read PDFs"):
            model.invoke(history, tools=[stock])


def test_extra_headers_and_fields_go_where_they_belong(provider, name):
    refusal = error(400, "No team token-of-the-gateway")
    server = provider(name, "ok", refusal)
    server.problem_with = lambda body: None
    model = server.adapter(options={"extra_headers": {"X-Team": "token-of-the-gateway"}})
    agent = Agent(model, options={"extra_headers": {"x-b": "2"}, "extra_body": {"novel": {"a": 1}}})
    agent.run("go")
    assert (server.headers[0]["x-team"], server.headers[0]["x-b"]) == ("token-of-the-gateway", "2")
    assert server.requests[0]["novel"] == {"a": 1} and "extra" not in sent(server).lower()
    with pytest.raises(DegradedResponse) as caught:
        agent.run("go")
    assert "token-of" not in f"{caught.value} {model.describe_config()}"


def test_a_key_function_is_asked_for_each_request(provider, name):
    server, keys = provider(name, "ok", "ok", error(401, "Expired: key-3")), itertools.count(1)
    model = server.adapter(api_key=lambda: f"key-{next(keys)}")
    model._inspected = True  # or Ollama's would first ask about its model
    for number in (1, 2):
        model.invoke(HI)
        assert f"key-{number}" in str(server.headers[-1])
    with pytest.raises(DegradedResponse, match=r"Expired: \*\*\*\. Check the function"):
        model.invoke(HI)


def test_reasoning_effort_has_one_spelling(provider, name):
    server = provider(name, "ok")
    server.adapter().invoke(HI, reasoning_effort="high")
    places = ('"reasoning_effort": "high"', '"effort": "high"', '"HIGH"', '"think": "high"')
    assert sum(place in sent(server) for place in places) == 1
    with pytest.raises(ConfigurationError, match="reasoning_effort='utmost'. It takes: .*high"):
        server.adapter().invoke(HI, reasoning_effort="utmost")


@pytest.mark.parametrize("choice", ["required", "stock", {"type": "tool", "name": "stock"}])
def test_a_call_is_forced_only_until_there_has_been_one(provider, stock, name, choice):
    server = provider(name, TWO_CALLS, "41", TWO_CALLS, "41")
    session = Agent(server.adapter(), tools=[stock], options={"tool_choice": choice}).session()
    if name == "ollama":
        with pytest.raises(ConfigurationError, match="does not take tool_choice"):
            session.run("go")
        return
    assert (session.run("go"), session.run("again")) == ("41", "41")
    marks = ("tool_choice", "toolChoice", "functionCallingConfig")
    forced = [any(mark in sent(server, index) for mark in marks) for index in range(4)]
    assert forced == [True, False, True, False]


def test_calls_can_be_forbidden(provider, stock, name):
    server = provider(name, TWO_CALLS, "41", "ok")
    model = server.adapter()
    history = Agent(model, tools=[stock]).run_result("go").messages
    model.invoke([*history, *HI], tools=[stock], tool_choice="none")
    assert '"none"' in sent(server).lower() or '"tools"' not in sent(server)
    assert "41" in sent(server)


def test_the_requests_id_is_kept(provider, name):
    def with_an_id(body):
        reply = server.encode({"content": "ok"}, body)
        reply.headers["x-amzn-RequestId" if name == "bedrock" else "x-request-id"] = "req_7"
        return reply

    server = provider(name, with_an_id)
    assert Agent(server.adapter()).run_result("go").usage.request_id == "req_7"
