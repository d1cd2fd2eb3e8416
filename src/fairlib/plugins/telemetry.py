"""OpenTelemetry spans for runs, model requests and tool calls, by the GenAI conventions."""

from __future__ import annotations

import time
from importlib.metadata import version
from typing import Any

from fairlib.core import events
from fairlib.core.errors import ConfigurationError, require_extra
from fairlib.core.event_bus import AgentEventBus, Subscription
from fairlib.core.jsontext import dumps
from fairlib.core.message import Message, Usage

_PROVIDER_NAMES = {
    "openai-responses": "openai",
    "azure-openai": "azure.ai.openai",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
}


def instrument(
    bus: AgentEventBus, *, tracer_provider: Any = None, include_content: bool = False
) -> Subscription:
    """Trace the runs on an agent's `events`. Spans go wherever your provider sends them.

    Messages, arguments and results are left out unless `include_content`.
    """
    if not isinstance(bus, AgentEventBus):
        raise ConfigurationError("Give an agent's events: instrument(agent.events).")
    require_extra("otel", "Tracing", "opentelemetry")
    return bus.subscribe(events.AgentEvent, _Tracer(tracer_provider, include_content).note)


class _Tracer:
    def __init__(self, provider: Any, include_content: bool) -> None:
        from opentelemetry import trace

        self._trace = trace
        self._tracer = trace.get_tracer("fairlib", version("fair-agents"), provider)
        self._include_content = include_content
        # For each run: its own span under None, and those of its open calls under their ids.
        self._open: dict[str | None, dict[str | None, Any]] = {}

    def note(self, event: events.AgentEvent) -> None:
        spans = self._open.get(event.run_id, {})
        match event:
            case events.RunStartedEvent():
                above = self._open.get(event.parent_run_id, {}).get(event.parent_call_id)
                self._open[event.run_id] = {None: self._start("invoke_agent", "", above, event)}
            case events.RunFinishedEvent() | events.RunFailedEvent():
                failed = type(event.error).__name__ if hasattr(event, "error") else None
                for span in reversed(self._open.pop(event.run_id, {}).values()):
                    self._end(span, failed)
            case events.ModelInvocationEvent():
                self._request(event, spans.get(None))
            case events.ToolCallPreEvent():
                span = self._start("execute_tool", event.tool_name, spans.get(None), event)
                known = {"name": event.tool_name, "call.id": event.call_id, "type": "function"}
                _set(span, "gen_ai.tool", known)
                if self._include_content:
                    _set(span, "gen_ai.tool.call", {"arguments": dumps(event.tool_input)})
                self._open.setdefault(event.run_id, spans)[event.call_id or ""] = span
            case events.ToolCallPostEvent() if (event.call_id or "") in spans:
                span = spans.pop(event.call_id or "")
                if self._include_content:
                    _set(span, "gen_ai.tool.call", {"result": event.observation})
                self._end(span, None if event.succeeded else type(event.error).__name__)
                if not spans:  # a call outside any run
                    del self._open[event.run_id]

    def _start(
        self, operation: str, subject: str, parent: Any, event: events.AgentEvent, **more: Any
    ) -> Any:
        context = self._trace.set_span_in_context(parent) if parent else None
        span = self._tracer.start_span(f"{operation} {subject}".strip(), context, **more)
        _set(span, "gen_ai", {"operation.name": operation, "conversation.id": event.session_id})
        return span

    def _end(self, span: Any, error_type: str | None) -> None:
        if error_type:  # its message may quote the conversation
            span.set_attribute("error.type", error_type)
            span.set_status(self._trace.StatusCode.ERROR)
        span.end()

    def _request(self, event: events.ModelInvocationEvent, parent: Any) -> None:
        began, kind = time.time_ns() - int(event.duration_ms * 1e6), self._trace.SpanKind.CLIENT
        span = self._start("chat", event.model_name, parent, event, kind=kind, start_time=began)
        usage = event.usage or Usage()
        reason = usage.done_reason and usage.done_reason.value
        known = {
            "provider.name": _PROVIDER_NAMES.get(event.provider, event.provider),
            "request.model": event.model_name,
            "response.model": usage.model,
            "response.finish_reasons": [reason] if reason else None,
            "usage.input_tokens": usage.prompt_tokens,
            "usage.output_tokens": usage.completion_tokens,
            "usage.cache_read.input_tokens": usage.cache_read_tokens,
            "usage.cache_creation.input_tokens": usage.cache_write_tokens,
        }
        if self._include_content:
            known["input.messages"] = dumps(list(map(_recorded, event.messages)))
            if event.reply:
                known["output.messages"] = dumps(
                    [_recorded(event.reply) | {"finish_reason": reason}]
                )
        _set(span, "gen_ai", known)
        _set(span, "fairlib", {"cost_usd": event.cost})
        self._end(span, event.error_type)


def _set(span: Any, prefix: str, values: dict[str, Any]) -> None:
    span.set_attributes({f"{prefix}.{key}": v for key, v in values.items() if v is not None})


def _recorded(message: Message) -> dict[str, Any]:
    parts: list[dict[str, Any]] = []
    if message.role == "tool":
        answer = {"id": message.tool_call_id, "response": message.content}
        parts.append({"type": "tool_call_response", **answer})
    elif message.content:
        parts.append({"type": "text", "content": message.content})
    for call in message.tool_calls or ():
        made = {"id": call.call_id, "name": call.tool_name, "arguments": call.tool_input}
        parts.append({"type": "tool_call", **made})
    return {"role": message.role, "parts": parts}
