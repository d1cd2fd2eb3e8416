"""Counts for Prometheus. Every label comes from a fixed set, so none holds a user's text."""

from __future__ import annotations

import time
from http import HTTPMethod
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from fairlib.agents.agent import Agent
from fairlib.core import events
from fairlib.core.errors import RunCancelledError
from fairlib.core.sync import suspends

_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)


class Metrics:
    def __init__(self, agent: Agent) -> None:
        self.registry = CollectorRegistry()
        self._agent = agent
        ProcessCollector(registry=self.registry)

        def make(kind: Any, name: str, about: str, *labels: str, **more: Any) -> Any:
            return kind(f"fair_{name}", about, labels, registry=self.registry, **more)

        self._requests = make(Counter, "http_requests", "Requests.", "method", "route", "status")
        self._waits = make(Histogram, "http_response_seconds", "Until the headers.", "route")
        self._streams = make(Gauge, "open_streams", "Streams of events that clients hold open.")
        make(Gauge, "runs_going", "Runs on this server.").set_function(lambda: agent.run_count)
        self._runs = make(Counter, "runs", "Runs that stopped on this server.", "status")
        self._models = make(
            Histogram, "model_request_seconds", "Requests to models.", "outcome", buckets=_SECONDS
        )
        self._tokens = make(Counter, "model_tokens", "Tokens.", "kind")
        self._cost = make(Counter, "model_cost_dollars", "Cost, where the price is known.")
        self._calls = make(Counter, "tool_calls", "Calls of tools.", "tool", "outcome")
        self.takeovers = make(Counter, "takeovers", "Runs taken over from another server.")
        agent.events.subscribe(events.RunFinishedEvent, self._count_stop)
        agent.events.subscribe(events.RunFailedEvent, self._count_stop)
        agent.events.subscribe(events.ModelInvocationEvent, self._count_model_request)
        agent.events.subscribe(events.ToolCallPostEvent, self._count_call)

    def _count_stop(self, event: events.RunFinishedEvent | events.RunFailedEvent) -> None:
        if isinstance(event, events.RunFinishedEvent):
            status = "paused" if event.result.pending else "answered"
        elif isinstance(event.error, Exception) and not isinstance(event.error, RunCancelledError):
            status = "failed"
        else:
            status = "interrupted" if suspends(event.error) else "cancelled"
        if not event.agent_name:
            self._runs.labels(status).inc()

    def _count_model_request(self, event: events.ModelInvocationEvent) -> None:
        self._models.labels(event.outcome).observe(event.duration_ms / 1000)
        self._cost.inc(event.cost or 0)
        if event.usage:
            self._tokens.labels("prompt").inc(event.usage.prompt_tokens or 0)
            self._tokens.labels("completion").inc(event.usage.completion_tokens or 0)

    def _count_call(self, event: events.ToolCallPostEvent) -> None:
        # A model or a client can make up any other name.
        name = event.tool_name if event.tool_name in self._agent.tools.get_all_tools() else "other"
        self._calls.labels(name, "succeeded" if event.succeeded else "failed").inc()

    async def observe(self, app: Any, scope: Any, receive: Any, send: Any) -> None:
        """Pass an HTTP request to `app`, and count it."""
        began, status, is_stream = time.perf_counter(), 500, False
        scope.pop("route", None)  # that of an app around this one

        def route() -> str:
            return getattr(scope.get("route"), "path", "none")

        async def watched(message: Any) -> None:
            nonlocal status, is_stream
            if message["type"] == "http.response.start":
                status = message["status"]
                self._waits.labels(route()).observe(time.perf_counter() - began)
                kind = dict(message.get("headers", ())).get(b"content-type", b"")
                self._streams.inc(is_stream := kind.startswith(b"text/event-stream"))
            await send(message)

        try:
            await app(scope, receive, watched)
        finally:
            self._streams.dec(is_stream)
            method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
            self._requests.labels(method, route(), status).inc()
