import asyncio
import email.utils
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairlib import (
    AbstractChatModel,
    Agent,
    Config,
    ConfigurationError,
    DegradedResponse,
    LoadBalancerAdapter,
    Message,
    ModelFailoverEvent,
    ModelInvocationEvent,
    ModelManager,
    ModelSelector,
    ModelStreamChunkEvent,
    ModelStreamResetEvent,
    ResilienceModule,
    ResilientModel,
    settings,
)
from fairlib.core.interfaces.planner import StepRequest
from fairlib.planners.shown_text import ShownText
from fairlib.testing import ScriptedModel, call
from tests.servers import ChatServer, Raw, calls, error, wire_call

Kind = DegradedResponse.Kind
HI = [Message("user", "hi")]
DOWN = [error(500, "down")] * 20
STOCK = calls(wire_call("stock", '{"sku": "K2"}'))


def of_type(events, kind):
    return [event for event in events if isinstance(event, kind)]


class Wrapper(AbstractChatModel):
    def __init__(self, inner):
        self.inner = inner

    async def ainvoke(self, messages, **options):
        return await self.inner.ainvoke(messages, **options)


@pytest.mark.parametrize(
    "ask",
    [
        lambda model: model.invoke(HI),
        lambda model: list(model.stream(HI)),
        lambda model: Agent(model).run("go"),
        lambda model: Agent(Wrapper(model)).run("go"),
        lambda model: Agent(model, modules=[ResilienceModule()]).run("go"),
    ],
)
@pytest.mark.parametrize(
    ("response", "requests"),
    [
        (error(429, "slow down"), 3),
        (error(429, "insufficient_quota"), 1),
        (error(429, "slow down", retry_after="86400"), 1),
    ],
)
def test_p10_one_layer_of_retries(provider, waits, ask, response, requests):
    settings.llm.max_retries = 2
    server = provider("openai", *[response] * 20)
    with pytest.raises(DegradedResponse):
        ask(server.adapter())
    assert (len(server.requests), len(waits)) == (requests, requests - 1)


def test_waits_grow_with_jitter_and_honour_retry_after(provider, waits):
    soon = email.utils.formatdate(time.time() + 30, usegmt=True)
    in_body = Raw(b'{"error": {"details": [{"retryDelay": "12s"}]}}', 429)
    asking = [error(429, "x", retry_after="7"), error(503, "x", retry_after=soon), in_body]
    server = provider("openai", *DOWN[:3], "ok", *DOWN[:3], "ok", *asking, "ok")
    assert [Agent(server.adapter()).run("go") for _ in range(3)] == ["ok"] * 3
    assert all(0.25 * 2**n <= wait <= 0.5 * 2**n for n, wait in enumerate(waits[:3]))
    assert waits[:3] != waits[3:6]
    assert 7 <= waits[6] <= 7.5 and 20 <= waits[7] <= 31 and 12 <= waits[8] <= 14


def test_a_custom_models_own_transient_errors_are_retried():
    assert Agent(ScriptedModel([ConnectionError("reset"), "ok"])).run("go") == "ok"
    with pytest.raises(KeyError):
        Agent(ScriptedModel([KeyError("a bug"), "ok"])).run("go")


def test_a_direct_stream_is_not_repeated_once_it_has_begun(provider):
    server, shown = provider("openai"), []
    server.replies += [server.cut("The total is"), "The total is 5"]
    with pytest.raises(DegradedResponse):
        shown.extend(delta.content for delta in server.adapter().stream(HI))
    assert "".join(shown).strip() == "The total is"


@pytest.mark.parametrize("then", ["The sum is 5", "The", STOCK])
def test_a_retry_that_says_something_else_resets_the_stream(provider, stock, then):
    server = provider("openai")
    server.replies += [server.cut("The total is"), then, "41"]
    events = list(Agent(server.adapter(), tools=[stock]).stream("go"))
    (reset,) = of_type(events, ModelStreamResetEvent)
    kept = [
        e.text for e in of_type(events, ModelStreamChunkEvent) if e.stream_id != reset.stream_id
    ]
    assert "".join(kept) == events[-1].result.output
    assert len(stock.asked) == (then is STOCK)


@given(st.lists(st.lists(st.text("ab", max_size=3), max_size=4), min_size=1, max_size=4))
def test_readers_end_up_with_the_last_try_however_the_tries_went(tries):
    streams = {}

    def emit(kind, stream_id, **fields):
        if kind is ModelStreamChunkEvent:
            streams[stream_id] = streams.get(stream_id, "") + fields["text"]
        elif kind is ModelStreamResetEvent:
            del streams[stream_id]

    shown = ShownText(StepRequest(stream=True), emit)
    for chunks in tries:
        shown.take_back()
        for text in filter(None, chunks):
            shown.add(text)
    shown.finish("".join(tries[-1]))
    shown.end(None)
    assert "".join(streams.values()) == "".join(tries[-1])


def test_failover_lasts_for_the_turn_and_no_longer(provider, stock):
    first, second = provider("openai", *DOWN[:2], "back"), provider("anthropic", STOCK, "41")
    module = ResilienceModule([second.adapter()], max_retries=1)
    agent = Agent(first.adapter(), tools=[stock], modules=[module])
    events = list(agent.stream("go"))
    assert (events[-1].result.output, len(first.requests), stock.asked) == ("41", 2, ["K2"])
    assert [e.provider for e in of_type(events, ModelInvocationEvent)] == ["openai"] * 2 + [
        "anthropic"
    ] * 2
    assert [e.following for e in of_type(events, ModelFailoverEvent)] == [
        "anthropic:claude-sonnet-4-6"
    ]
    assert agent.run("again") == "back"


def test_a_model_that_cooled_down_is_the_last_resort_and_all_failing_raises(provider, stock):
    first = provider("openai", error(401, "no"), "41", *DOWN)
    second = provider("gemini", STOCK, *DOWN)
    agent = Agent(ResilientModel(first.adapter(), [second.adapter()], max_retries=0), tools=[stock])
    assert agent.run("go") == "41"
    with pytest.raises(DegradedResponse, match="gemini"):
        agent.run("go")
    assert (len(first.requests), len(second.requests)) == (3, 3)


def test_failover_to_a_model_without_native_calls_is_planned_afresh(provider, stock, dead_host):
    written = '<tool_call>[{"name": "stock", "arguments": {"sku": "K2"}}]</tool_call>'
    standby = ScriptedModel([written, "41"], tool_calling=False)
    agent = Agent(
        "ollama:m", base_url=dead_host, tools=[stock], modules=[ResilienceModule(standby)]
    )
    assert (agent.run("go"), stock.asked) == ("41", ["K2"])
    assert not standby.requests[0].tools and "<tools>" in standby.requests[0].messages[0].content


@pytest.mark.parametrize(
    "reply", [error(400, "bad field"), {"content": "", "finish": "content_filter"}]
)
def test_a_bad_or_refused_request_is_not_taken_elsewhere(provider, reply):
    standby = ScriptedModel(["ok"])
    with pytest.raises(DegradedResponse):
        Agent(provider("openai", reply).adapter(), modules=[ResilienceModule([standby])]).run("go")
    assert not standby.requests


def test_an_overflow_shrinks_the_history_under_the_wrapper(provider):
    server = provider("anthropic", "a" * 900, "b" * 900, error(400, "prompt is too long"), "ok")
    session = Agent(server.adapter(), modules=[ResilienceModule([ScriptedModel([])])]).session()
    assert [session.run(text)[:2] for text in "123"] == ["aa", "bb", "ok"]
    assert len(server.requests[3]["messages"]) < len(server.requests[2]["messages"])


def test_simple_questions_go_to_the_cheap_model_until_it_has_trouble(stock):
    cheap = ScriptedModel([call("stock", sku="K2"), "cheap", call("stok"), ValueError("broken")])
    main = ScriptedModel(["main 1", "main 2", "main 3"])
    agent = Agent(main, tools=[stock], modules=[ResilienceModule(cheap_model=cheap)])
    questions = ["Any K2 left?", "K2 sells well. Explain why.", "Any K3 left?", "Hello"]
    assert list(map(agent.run, questions)) == ["cheap", "main 1", "main 2", "main 3"]


def test_fallbacks_by_name_are_checked_at_once():
    with pytest.raises(ConfigurationError, match="Unknown provider 'antropic'.*anthropic"):
        Agent(ScriptedModel([]), modules=[ResilienceModule(["antropic:x"])])


@pytest.fixture
def manager_server():
    class Manager(ChatServer):
        path = "/chat"

    routes = {
        "/health": {"node1": {"status": "idle", "model": "m"}},
        "/supported_models": {"supported_models": ["m", "n"]},
    }
    yield (server := Manager(["warm", "one", "two"], routes))
    server.close()


def test_the_manager_protocol(manager_server):
    port = int(manager_server.host.rpartition(":")[2])
    model = LoadBalancerAdapter("127.0.0.1", "m", port, generation_options={"top_p": 0.5}, seed=1)
    assert model.invoke(HI, max_tokens=9).content == "one"
    assert "".join(delta.content for delta in model.stream(HI)) == "two"
    asked = {"model": "m", "messages": [{"role": "user", "content": "hi"}], "top_p": 0.5, "seed": 1}
    assert manager_server.requests[1:] == [{**asked, "max_tokens": 9}, asked]
    assert model.get_health_status()["node1"]["status"] == "idle"
    assert model.get_supported_models() == ["m", "n"]
    assert not model.get_model_capabilities().tool_calling


async def test_the_least_busy_endpoint_is_asked(chat_server):
    first, second = chat_server(*["first"] * 5), chat_server(*["second"] * 5)
    model = LoadBalancerAdapter(endpoints=[first.url, second.url], model="m")
    held = model.astream(HI)
    await anext(held)
    assert [(await model.ainvoke(HI)).content for _ in range(2)] == ["second"] * 2
    await held.aclose()
    replies = await asyncio.gather(model.ainvoke(HI), model.ainvoke(HI))
    assert {reply.content for reply in replies} == {"first", "second"}


def test_a_failed_endpoint_waits_for_its_health_check(chat_server, stock, waits):
    sick, well = chat_server(DOWN[0], "healed"), chat_server(STOCK, *["well"] * 9)
    model = LoadBalancerAdapter([sick.url, well.url], "m", health_interval=0)
    agent = Agent(model, tools=[stock])
    assert [agent.run("go"), agent.run("go")] == ["well", "well"]
    assert (len(sick.requests), waits) == (1, [])
    assert model.get_health_status()[sick.url] == {"status": "down", "model": None}
    sick.routes["/v1/models"] = {"data": [{"id": "m"}]}
    assert (agent.run("go"), model.get_supported_models()) == ("healed", ["m"])


def test_all_endpoints_down(dead_host, chat_server, waits):
    server = chat_server(*DOWN)
    alias = {
        "provider": "load_balancer",
        "model_name": "m",
        "kwargs": {"endpoints": [dead_host, server.url]},
    }
    with pytest.raises(DegradedResponse):
        Agent("pool", config=Config(models={"pool": alias}, llm={"max_retries": 1})).run("go")
    assert (len(server.requests), len(waits)) == (2, 1)


def test_the_manager_builds_each_role_once(chat_server):
    server = chat_server("ok")
    role = {
        "provider": "vllm",
        "model_name": "m",
        "max_tokens": 7,
        "kwargs": {"base_url": server.url},
    }
    manager = ModelManager(Config(models={"tutor": role, "judge": role}, default_model="judge"))
    assert manager.get_model() is manager.get_model("judge") is not manager.get_model("tutor")
    assert (manager.get_model("tutor").chat(HI), server.requests[0]["max_tokens"]) == ("ok", 7)
    assert {"tutor", "judge"} < set(manager.list_models())
    with pytest.raises(ConfigurationError, match="Did you mean 'tutor'"):
        manager.get_model("tuter")


def test_the_selector_tries_each_and_then_weighs_success_cost_and_time():
    def chosen(**histories):
        selector = ModelSelector(histories)
        for alias, (successes, seconds, cost) in histories.items():
            assert selector.select() == alias
            for run in range(10):
                selector.record(alias, success=run < successes, seconds=seconds, cost=cost)
        return selector.select()

    assert chosen(weak=(4, 1, 0.001), strong=(10, 2, 0.01)) == "strong"
    assert chosen(dear=(10, 1, 0.01), cheap=(9, 1, 0.001)) == "cheap"
    assert chosen(slow=(9, 9, 0), quick=(9, 1, 0)) == "quick"
    assert chosen(unpriced=(9, 1, None), free=(9, 1, 0)) == "free"


def test_the_selector_learns_from_an_agents_runs(provider):
    selector, agent = (
        ModelSelector(["a"]),
        Agent(provider("openai", "ok", error(401, "no")).adapter()),
    )
    selector.watch("a", agent.events)
    cost = agent.run_result("go").cost
    with pytest.raises(DegradedResponse):
        agent.run("go")
    record = selector.records["a"]
    assert (record.runs, record.successes, record.dollars) == (2, 1, cost)


def test_a_round_is_retried_if_any_endpoint_may_recover(chat_server):
    flaky, wrong = chat_server(error(503, "x"), "ok"), chat_server(*[error(404, "x")] * 9)
    assert LoadBalancerAdapter([flaky.url, wrong.url], "m").chat(HI) == "ok"
    resting, other = chat_server(error(429, "x", retry_after="86400")), chat_server(*DOWN[:2], "ok")
    assert LoadBalancerAdapter([resting.url, other.url], "m").chat(HI) == "ok"
    assert len(resting.requests) == 1


def test_a_fallback_that_cannot_take_the_request_is_passed_over(provider):
    first, *rest = (
        provider(*given).adapter()
        for given in [("openai", *DOWN), ("anthropic",), ("gemini", "ok")]
    )
    assert ResilientModel(first, rest).invoke(HI, seed=1).content == "ok"


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Write 3.5 in words.", "cheap"),
        ("Сколько стоит стол?", "cheap"),
        ("桌子多少钱？", "cheap"),
        ("桌子很贵。为什么？", "main"),
        ("मेज़ महँगी है। क्यों?", "main"),
        ("请详细说明这两种数据库在高并发写入时的性能差别", "main"),
        ("Fix `f`", "main"),
    ],
)
def test_the_shape_of_a_question_decides_on_the_cheap_model(question, expected):
    module = ResilienceModule(cheap_model=ScriptedModel(["cheap"]))
    assert Agent(ScriptedModel(["main"]), modules=[module]).run(question) == expected
