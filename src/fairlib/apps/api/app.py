"""Puts the server together."""

from __future__ import annotations

import contextlib
import html
import json
from collections.abc import AsyncIterator, Mapping
from typing import Any

from fastapi import FastAPI
from fastapi.responses import HTMLResponse

import fairlib
from fairlib.agents.agent import Agent
from fairlib.apps.api import chat_completions, routes, shapes, socket
from fairlib.apps.api.errors import answer_errors
from fairlib.apps.api.service import Service
from fairlib.apps.guard import Guard
from fairlib.apps.terminal import note
from fairlib.apps.triggers import monitoring

_STYLE = "body{font:16px system-ui;max-width:52em;margin:2em auto;padding:0 1em}pre{overflow:auto}"


def _page(schema: dict[str, Any]) -> str:
    """FastAPI's own page would load its scripts from another site."""

    def entry(title: str, about: str, detail: Any) -> str:
        shown = html.escape(json.dumps(detail, indent=1))
        return (
            f"<details><summary><b>{html.escape(title)}</b> {html.escape(about)}</summary>"
            f"<pre>{shown}</pre></details>"
        )

    operations = [
        entry(f"{method.upper()} {path}", operation.get("description", ""), operation)
        for path, methods in schema["paths"].items()
        for method, operation in methods.items()
    ]
    bodies = [entry(name, "", shape) for name, shape in schema["components"]["schemas"].items()]
    return (
        f"<!doctype html><meta charset=utf-8><title>fair API</title><style>{_STYLE}</style>"
        "<h1>fair API</h1><p><a href=openapi.json>openapi.json</a></p>"
        f"{''.join(operations)}<h2>Bodies</h2>{''.join(bodies)}"
    )


def create_app(agent: Agent, tokens: Mapping[str, str] | None = None) -> Any:
    """An ASGI app. `tokens` is `{user: token}`. Without any, it answers only as loopback."""
    service = Service(agent, tokens or ())

    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with agent, monitoring(agent, note), service.runs.taking_over(agent):
            yield

    app = FastAPI(
        title="fair",
        version=fairlib.__version__,
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        default_response_class=shapes.AsciiJSON,
    )
    app.state.service = service
    for part in (routes, socket, chat_completions):
        app.include_router(part.router)

    @app.get("/docs", include_in_schema=False)
    async def docs() -> HTMLResponse:
        return HTMLResponse(_page(app.openapi()))

    answer_errors(app, service.masker)
    return Guard(app, tokens or {}, agent.config.server)
