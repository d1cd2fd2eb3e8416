"""OpenTelemetry spans and metrics for runs, requests and tool calls, by the GenAI conventions."""

from __future__ import annotations

import time
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from typing import Any

from fairlib.core import events
from fairlib.core.errors import ConfigurationError, require_extra
from fairlib.core.event_bus import AgentEventBus, Subscription
from fairlib.core.jsontext import dumps
from fairlib.core.message import DoneReason, Message, Usage

_PROVIDER_NAMES = {
    "openai-responses": "openai",
    "azure-openai": "azure.ai.openai",
    "azure-responses": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "vertex": "gcp.vertex_ai",
    "mistral": "mistral_ai",
    "x-ai": "x_ai",
}
# The buckets that the conventions advise.
_SECONDS = [0.01 * 2**n for n in range(14)]
_TOKENS = [4**n for n in range(14)]
_HISTOGRAMS = {
    "token.usage": ("{token}", "Number of input and output tokens used.", _TOKENS),
    "operation.duration": ("s", "GenAI operation duration.", _SECONDS),
    "operation.time_to_first_chunk": ("s", "Time to the first chunk of a stream.", _SECONDS),
}


def instrument(
    bus: AgentEventBus,
    *,
    tracer_provider: Any = None,
    meter_provider: Any = None,
    agent_name: str | None = None,
    include_content: bool = False,
) -> Subscription:
    """Trace and measure the runs on an agent's `events`, through your providers or the global ones.

    `agent_name` names the agent itself; a nested run has the name of its worker or tool.
    Messages, arguments and results are left out unless `include_content`.
    """
    if not isinstance(bus, AgentEventBus):
        raise ConfigurationError("Give an agent's events: instrument(agent.events).")
    require_extra("otel", "Tracing", "opentelemetry")
    tracer = _Tracer(tracer_provider, meter_provider, agent_name, include_content)
    return bus.subscribe(events.AgentEvent, tracer.note)


class _CurrentSpan:
    """The current span of the task that made it, and of the tasks and threads that it starts.

    Subscribers are called in the task that runs the tool or the loop, which is why this works.
    """

    def __init__(self, span: Any) -> None:
        from opentelemetry import context, trace

        self.span = span
        self._context = context
        self._key = context.create_key("fairlib.span")
        self.inside = context.set_value(self._key, True, trace.set_span_in_context(span))
        self._token = context.attach(self.inside)

    def encloses_caller(self) -> bool:
        return bool(self._context.get_value(self._key))

    def leave(self) -> None:
        if self.encloses_caller():  # another tracer on the bus may have left both of ours
            self._context.detach(self._token)


@dataclass
class _Run:
    # None for calls outside any run.
    own: _CurrentSpan | None = None
    calls: dict[str | None, _CurrentSpan] = field(default_factory=dict)
    usage: Usage = field(default_factory=Usage)
    has_model: bool = False
    first_chunk_ns: int | None = None


class _Tracer:
    def __init__(
        self, tracers: Any, meters: Any, agent_name: str | None, include_content: bool
    ) -> None:
        from opentelemetry import metrics, trace

        self._trace = trace
        self._tracer = trace.get_tracer("fairlib", version("fair-agents"), tracers)
        meter = metrics.get_meter("fairlib", version("fair-agents"), meters)
        self._histograms = {
            name: meter.create_histogram(
                f"gen_ai.client.{name}", unit, text, explicit_bucket_boundaries_advisory=buckets
            )
            for name, (unit, text, buckets) in _HISTOGRAMS.items()
        }
        self._agent_name = agent_name
        self._include_content = include_content
        self._runs: dict[str | None, _Run] = {}

    def note(self, event: events.AgentEvent) -> None:
        run = self._runs.get(event.run_id) or _Run()
        match event:
            case events.ModelStreamChunkEvent(simulated=False) | events.ModelReasoningEvent():
                run.first_chunk_ns = run.first_chunk_ns or time.time_ns()
            case events.RunStartedEvent():
                self._begin_run(event)
            case events.RunFinishedEvent() | events.RunFailedEvent():
                failed = type(event.error).__name__ if hasattr(event, "error") else None
                self._end_run(self._runs.pop(event.run_id, run), failed)
            case events.ModelInvocationEvent():
                self._request(event, run)
            case events.ToolCallPreEvent():
                self._begin_call(event, self._runs.setdefault(event.run_id, run))
            case events.ToolCallPostEvent() if event.call_id in run.calls:
                call = run.calls.pop(event.call_id)
                call.leave()
                if self._include_content:
                    _set(call.span, {"gen_ai.tool.call.result": event.observation})
                self._end(call.span, None if event.succeeded else type(event.error).__name__)
                if not (run.own or run.calls):
                    self._runs.pop(event.run_id, None)

    def _start(
        self,
        operation: str,
        subject: str | None,
        context: Any,
        event: events.AgentEvent,
        attributes: dict[str, Any],
        **more: Any,
    ) -> Any:
        common = {"gen_ai.operation.name": operation, "gen_ai.conversation.id": event.session_id}
        name = f"{operation} {subject}" if subject else operation
        # Given at the start, where a sampler can see them.
        return self._tracer.start_span(
            name, context, attributes=_known(common | attributes), **more
        )

    def _end(self, span: Any, error_type: str | None) -> None:
        if error_type:  # its message may quote the conversation
            span.set_attribute("error.type", error_type)
            span.set_status(self._trace.StatusCode.ERROR)
        span.end()

    def _begin_run(self, event: events.RunStartedEvent) -> None:
        above = self._runs.get(event.parent_run_id) if event.parent_run_id else None
        context = _under(above.calls.get(event.parent_call_id) if above else None)
        name = event.agent_name or self._agent_name
        span = self._start("invoke_agent", name, context, event, {"gen_ai.agent.name": name})
        self._runs[event.run_id] = _Run(_CurrentSpan(span))

    def _end_run(self, run: _Run, error_type: str | None) -> None:
        for call in run.calls.values():  # paused, or broken off
            self._end(call.span, error_type)
        if run.own:
            run.own.leave()
            _set(run.own.span, _usage_attributes(run.usage))
            self._end(run.own.span, error_type)

    def _begin_call(self, event: events.ToolCallPreEvent, run: _Run) -> None:
        attributes = {
            "gen_ai.tool.name": event.tool_name,
            "gen_ai.tool.call.id": event.call_id,
            "gen_ai.tool.type": "function",
        }
        if self._include_content:
            attributes["gen_ai.tool.call.arguments"] = dumps(event.tool_input)
        # Not the current span, which may be that of a call that has paused.
        context = run.own.inside if run.own else None
        span = self._start("execute_tool", event.tool_name, context, event, attributes)
        run.calls[event.call_id] = _CurrentSpan(span)

    def _request(self, event: events.ModelInvocationEvent, run: _Run) -> None:
        began, usage = time.time_ns() - int(event.duration_ms * 1e6), event.usage or Usage()
        provider = _PROVIDER_NAMES.get(event.provider, event.provider)
        model: dict[str, Any] = {
            "gen_ai.provider.name": provider,
            "gen_ai.request.model": event.model_name,
        }
        if run.own and not run.has_model:  # later requests may be a tool's or a summary's
            _set(run.own.span, model)
            run.has_model = True
        run.usage += replace(usage, cost=event.cost)
        model["gen_ai.response.model"] = usage.model
        first, run.first_chunk_ns = run.first_chunk_ns, None
        waited = (first - began) / 1e9 if first and first >= began else None
        reason = _finish_reason(event)
        tier = "openai.response.service_tier" if provider == "openai" else "fairlib.service_tier"
        attributes = {
            **model,
            **_usage_attributes(usage),
            "gen_ai.response.id": usage.request_id,
            "gen_ai.response.finish_reasons": [reason] if reason else None,
            "gen_ai.response.time_to_first_chunk": waited,
            "fairlib.cost_usd": event.cost,
            tier: usage.service_tier,
        }
        if self._include_content:
            attributes["gen_ai.input.messages"] = dumps(list(map(_recorded, event.messages)))
            if event.reply:
                said = _recorded(event.reply) | {"finish_reason": reason or "stop"}
                attributes["gen_ai.output.messages"] = dumps([said])
        timing = {"kind": self._trace.SpanKind.CLIENT, "start_time": began}
        span = self._start("chat", event.model_name, _under(run.own), event, attributes, **timing)
        self._end(span, event.error_type)
        self._measure(event, {"gen_ai.operation.name": "chat", **model}, waited)

    def _measure(
        self, event: events.ModelInvocationEvent, labels: dict[str, Any], waited: float | None
    ) -> None:
        usage = event.usage or Usage()
        for name, value, more in (
            ("operation.duration", event.duration_ms / 1000, {"error.type": event.error_type}),
            ("operation.time_to_first_chunk", waited, {}),
            ("token.usage", usage.prompt_tokens, {"gen_ai.token.type": "input"}),
            ("token.usage", usage.completion_tokens, {"gen_ai.token.type": "output"}),
        ):
            if value is not None:
                self._histograms[name].record(value, _known(labels | more))


def _under(parent: _CurrentSpan | None) -> Any:
    """None, for the current context, if that is inside `parent`: it may hold the user's span."""
    return parent.inside if parent and not parent.encloses_caller() else None


def _known(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _set(span: Any, values: dict[str, Any]) -> None:
    span.set_attributes(_known(values))


def _usage_attributes(usage: Usage) -> dict[str, Any]:
    return {
        "gen_ai.usage.input_tokens": usage.prompt_tokens,
        "gen_ai.usage.output_tokens": usage.completion_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cache_read_tokens,
        "gen_ai.usage.cache_creation.input_tokens": usage.cache_write_tokens,
        "gen_ai.usage.reasoning.output_tokens": usage.reasoning_tokens,
        "fairlib.usage.long_cache_write_tokens": usage.long_cache_write_tokens,
        "fairlib.usage.web_searches": usage.web_searches,
        "fairlib.usage.code_sessions": usage.code_sessions,
        "fairlib.cost_usd": usage.cost,
    }


def _finish_reason(event: events.ModelInvocationEvent) -> str | None:
    usage = event.usage or Usage()
    if usage.done_reason in (None, DoneReason.OTHER):
        return "error" if event.error_type else usage.raw_done_reason
    return "tool_call" if usage.done_reason is DoneReason.TOOL_CALLS else str(usage.done_reason)


def _recorded(message: Message) -> dict[str, Any]:
    parts: list[dict[str, Any]] = []
    if message.reasoning:
        parts.append({"type": "reasoning", "content": message.reasoning})
    if message.role == "tool":
        answer = {"id": message.tool_call_id, "response": message.content}
        parts.append({"type": "tool_call_response", **answer})
    elif message.content:
        parts.append({"type": "text", "content": message.content})
    for call in message.tool_calls or ():
        made = {"id": call.call_id, "name": call.tool_name, "arguments": call.tool_input}
        parts.append({"type": "tool_call", **made})
    return {"role": message.role, "parts": parts}
