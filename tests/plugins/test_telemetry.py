import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

from fairlib import Agent, Context, DegradedResponse, instrument
from fairlib.testing import ScriptedModel
from tests.servers import calls, error, wire_call


def traced(agent, **options):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    instrument(agent.events, tracer_provider=provider, **options)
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
        ("chat scripted", "invoke_agent"),
        ("invoke_agent", "execute_tool helper"),
        ("execute_tool helper", "invoke_agent"),
        ("chat gemini-3.6-flash", "invoke_agent"),
        ("invoke_agent", None),
    ]
    first = spans[0].attributes
    assert (first["gen_ai.provider.name"], first["gen_ai.usage.input_tokens"]) == ("gcp.gemini", 10)
    used = {key for span in spans for key in span.attributes} - {"fairlib.cost_usd"}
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
