"""Lets a route of the user's own app answer with one of the server's."""

from __future__ import annotations

from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from fairlib.apps.guard import IDENTITY
from fairlib.apps.identity import Identity
from fairlib.core.errors import ConfigurationError

_KEPT = ("type", "asgi", "http_version", "method", "scheme", "headers", "client", "server")


class Forwarded(Response):
    """The request meets the same limits and checks as any other, but for the sign-in."""

    def __init__(self, app: Any, request: Request, identity: Identity, path: str) -> None:
        if not (isinstance(identity, Identity) and identity.user):
            raise ConfigurationError("Give an Identity with the name of the user who is signed in.")
        super().__init__()
        self._app, self._body = app, request.stream()  # also if the route has read it
        self._scope = {key: request.scope[key] for key in _KEPT if key in request.scope}
        self._scope |= {"path": path, "root_path": "", "query_string": b"", IDENTITY: identity}

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        async def body_first() -> Any:
            if (piece := await anext(self._body, None)) is None:
                return await receive()
            return {"type": "http.request", "body": piece, "more_body": bool(piece)}

        async def with_own_headers(message: Any) -> None:
            if message["type"] == "http.response.start":
                added = [pair for pair in self.raw_headers if pair[0] != b"content-length"]
                message["headers"] = [*message["headers"], *added]
            await send(message)

        await self._app(self._scope, body_first, with_own_headers)
        if self.background:
            await self.background()
