"""Our MCP server on a port: open on loopback alone, and anywhere else only with a token."""

from __future__ import annotations

import secrets
from typing import Any

from fairlib.core.errors import ConfigurationError
from fairlib.core.listening import LOOPBACK, checked_token, listen


async def serve(server: Any, host: str, port: int, token: str | None) -> None:
    if not token and (host not in LOOPBACK or token is not None):
        raise ConfigurationError(
            f"Serving on {host} needs a token: set FAIR_MCP_TOKEN for `fair mcp`, or pass token."
        )
    token = token and checked_token(token, "The token of an MCP server")
    app = server.streamable_http_app(stateless_http=True, host=host)
    await listen(
        _behind_token(app, token) if token else app, host, port, "Serving MCP at {}/mcp", ws="none"
    )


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
