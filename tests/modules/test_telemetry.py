import asyncio

import pytest
from opentelemetry import trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes
from opentelemetry.semconv._incubating.metrics import gen_ai_metrics

from fairlib import Agent, Context, DegradedResponse, DoneReason, Message, Usage, instrument, tool
from fairlib.testing import ScriptedModel, call
from tests.servers import calls, error, wire_call


def traced(agent, **options):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    instrument(agent.events, tracer_provider=provider, **options)
    exporter.tracer = provider.get_tracer("test")
    return exporter


@pytest.mark.parametrize("include_content", [False, True])
def test_spans_nest_and_follow_the_conventions(provider, include_content):
    async def helper(ctx: Context, task: str):
        return await ctx.arun(Agent(ScriptedModel(["private reply"])), task)

    server = provider(
        "gemini", calls(wire_call("helper", '{"task": "private task"}')), "private end"
    )
    agent = Agent(server.adapter(), tools=[helper])
    exporter = traced(agent, include_content=include_content)
    agent.run("private question")
    spans = exporter.get_finished_spans()
    names = {span.context.span_id: span.name for span in spans}
    assert [(span.name, span.parent and names[span.parent.span_id]) for span in spans] == [
        ("chat gemini-3.6-flash", "invoke_agent"),
        ("chat scripted", "invoke_agent helper"),
        ("invoke_agent helper", "execute_tool helper"),
        ("execute_tool helper", "invoke_agent"),
        ("chat gemini-3.6-flash", "invoke_agent"),
        ("invoke_agent", None),
    ]
    first = spans[0].attributes
    assert (first["gen_ai.provider.name"], first["gen_ai.usage.input_tokens"]) == ("gcp.gemini", 10)
    used = {key for span in spans for key in span.attributes}
    used = {key for key in used if not key.startswith("fairlib.")}
    assert used <= {value for value in vars(gen_ai_attributes).values() if isinstance(value, str)}
    assert ("private" in "".join(span.to_json() for span in spans)) is include_content


def test_a_failure_is_marked_without_its_words(provider):
    agent = Agent(provider("openai", error(400, "cannot read: private")).adapter())
    exporter = traced(agent)
    with pytest.raises(DegradedResponse):
        agent.run("go")
    for span in exporter.get_finished_spans():
        assert not span.status.is_ok and "private" not in span.to_json()
    assert [s.attributes["error.type"] for s in exporter.get_finished_spans()] == [
        "DegradedResponse"
    ] * 2


def paths(exporter):
    spans = {span.context.span_id: span for span in exporter.get_finished_spans()}

    def path(span):
        return f"{path(spans[span.parent.span_id])} > {span.name}" if span.parent else span.name

    return {path(span) for span in spans.values()}


def test_a_span_opened_in_a_tool_is_its_child(provider):
    both = asyncio.Barrier(2)

    @tool(effect="read_only")
    def plain():
        with exporter.tracer.start_as_current_span("in plain"):
            return 1

    def waiting(name):
        async def wait():
            await both.wait()
            with exporter.tracer.start_as_current_span(f"in {name}"):
                return await both.wait()

        return tool(wait, name=name, effect="read_only")

    def ask(ctx: Context):
        with exporter.tracer.start_as_current_span("in ask"):
            return ctx.run(Agent(ScriptedModel([call("plain"), "ok"]), tools=[plain]), "go")

    made = [wire_call(name, "{}", name) for name in ("plain", "a", "b", "ask")]
    server = provider("vllm", calls(*made), "done")
    agent = Agent(server.adapter(), tools=[plain, waiting("a"), waiting("b"), ask])
    exporter = traced(agent, agent_name="shop")
    with exporter.tracer.start_as_current_span("page"):
        agent.run("go")
    top = "page > invoke_agent shop"
    assert paths(exporter) >= {
        f"{top} > chat m",
        *(f"{top} > execute_tool {name} > in {name}" for name in ("plain", "a", "b", "ask")),
        f"{top} > execute_tool ask > in ask > invoke_agent ask > execute_tool plain > in plain",
    }


@pytest.mark.parametrize("ending", ["answer", "pause", "cancel"])
@pytest.mark.parametrize("tracers", [1, 2])
async def test_no_span_stays_current_or_open_after_a_run(ending, tracers, caplog):
    @tool(effect="read_only")
    async def work(ctx: Context):
        if ending == "cancel":
            limit.reschedule(0)
            await asyncio.sleep(60)
        guarded = tool(lambda: 1, name="pay", effect="read_only", approval=ending == "pause")
        return await ctx.arun(Agent(ScriptedModel([call("pay"), "ok"]), tools=[guarded]), "go")

    agent = Agent(ScriptedModel([call("work"), "done"]), tools=[work])
    exporters = [traced(agent) for _ in range(tracers)]
    try:
        async with asyncio.timeout(None) as limit:
            ended = "pause" if (await agent.session().arun_result("go")).pending else "answer"
    except TimeoutError:
        ended = "cancel"
    assert ended == ending and trace.get_current_span() is trace.INVALID_SPAN
    for exporter in exporters:
        assert {"invoke_agent", "execute_tool work"} <= {
            span.name for span in exporter.get_finished_spans()
        }
    assert not caplog.records


def test_usage_is_on_each_request_and_summed_on_the_run():
    used = {"reasoning_tokens": 4, "web_searches": 1, "cost": 0.5, "service_tier": "flex"}
    usage = Usage(10, 5, done_reason=DoneReason.TOOL_CALLS, request_id="req_1", **used)
    first = Message("assistant", "", [call("now")], usage=usage)
    last = Message("assistant", "ok", usage=Usage(20, 1, done_reason=DoneReason.STOP, cost=0.25))
    agent = Agent(ScriptedModel([first, last]), tools=[tool(lambda: 1, name="now")])
    exporter = traced(agent, agent_name="shop")
    agent.run("go")
    request, *_, run = (dict(span.attributes) for span in exporter.get_finished_spans())
    assert (
        request.items()
        >= {
            "gen_ai.response.finish_reasons": ("tool_call",),
            "gen_ai.response.id": "req_1",
            "gen_ai.usage.reasoning.output_tokens": 4,
            "fairlib.service_tier": "flex",
        }.items()
    )
    assert (
        run.items()
        >= {
            "gen_ai.agent.name": "shop",
            "gen_ai.provider.name": "scripted",
            "gen_ai.usage.input_tokens": 30,
            "fairlib.usage.web_searches": 1,
            "fairlib.cost_usd": 0.75,
        }.items()
    )


def test_the_conventions_metrics(provider):
    agent = Agent(provider("anthropic", "Hello there", error(400, "no")).adapter())
    reader = InMemoryMetricReader()
    instrument(agent.events, meter_provider=MeterProvider([reader]))
    list(agent.session().stream("go"))
    with pytest.raises(DegradedResponse):
        agent.run("go")
    (scope,) = reader.get_metrics_data().resource_metrics[0].scope_metrics
    points = {metric.name: metric.data.data_points for metric in scope.metrics}
    tokens = points[gen_ai_metrics.GEN_AI_CLIENT_TOKEN_USAGE]
    assert {p.attributes["gen_ai.token.type"]: p.sum for p in tokens} == {"input": 10, "output": 3}
    assert {p.attributes["gen_ai.provider.name"] for p in tokens} == {"anthropic"}
    durations = points[gen_ai_metrics.GEN_AI_CLIENT_OPERATION_DURATION]
    assert [p.attributes.get("error.type") for p in durations] == [None, "DegradedResponse"]
    (first,) = points[gen_ai_metrics.GEN_AI_CLIENT_OPERATION_TIME_TO_FIRST_CHUNK]
    assert first.count == 1
