"""Our MCP server on a port: open on loopback alone, and anywhere else only with a token."""

from __future__ import annotations

import secrets
import socket
import sys
from typing import Any

from fairlib.core.errors import ConfigurationError

# The names for which the SDK checks the Host and Origin headers.
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_SECONDS_TO_FINISH = 3


async def serve(server: Any, host: str, port: int, token: str | None) -> None:
    import uvicorn

    if not token and (host not in _LOOPBACK or token is not None):
        raise ConfigurationError(
            f"Serving on {host} needs a token: set FAIR_MCP_TOKEN for `fair mcp`, or pass token."
        )
    app = server.streamable_http_app(stateless_http=True, host=host)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise ConfigurationError(f"Cannot listen on {host}:{port} ({error}).") from None
    settings = uvicorn.Config(
        _behind_token(app, token) if token else app,
        log_level="warning",
        ws="none",
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    web = uvicorn.Server(settings)
    with listener:
        name = f"[{host}]" if ":" in host else host
        print(f"Serving MCP at http://{name}:{listener.getsockname()[1]}/mcp", file=sys.stderr)
        try:
            await web.serve([listener])
        finally:
            if web.started and not web.should_exit:  # cancelled
                await web.shutdown([listener])


def _behind_token(app: Any, token: str) -> Any:
    from starlette.responses import PlainTextResponse

    async def guarded(scope: Any, receive: Any, send: Any) -> None:
        scheme, _, given = dict(scope.get("headers", ())).get(b"authorization", b"").partition(b" ")
        right = (
            secrets.compare_digest(given.strip(), token.encode()) and scheme.lower() == b"bearer"
        )
        refusal = PlainTextResponse("Send the token.", 401, {"www-authenticate": "Bearer"})
        await (app if right or scope["type"] == "lifespan" else refusal)(scope, receive, send)

    return guarded
