"""Signs a browser in. It gets a cookie that no script can read, and that is not the token."""

from __future__ import annotations

import hmac
import time
from collections.abc import Mapping
from typing import Any

from starlette.applications import Starlette
from starlette.requests import HTTPConnection, Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from fairlib.apps.guard import IDENTITY, Guard, refusal
from fairlib.apps.identity import Identity
from fairlib.apps.web.rendering import ASSETS, html_response
from fairlib.core.server_settings import ServerSettings

_SECONDS_SIGNED_IN = 30 * 86_400
_MEDIA_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


def _cookie_name(connection: HTTPConnection) -> str:
    """A browser sends a host's cookies to all its ports."""
    return f"fair_{connection.headers.get('host', '').rpartition(':')[2].encode().hex()[:16]}"


def _is_page(path: str) -> bool:
    return path == "/" or path.startswith("/c/")


async def _asset(request: Request) -> Response:
    name = request.url.path.rpartition("/")[2]
    kept = {"cache-control": "max-age=31536000, immutable"}  # its address has a digest
    return Response(ASSETS[name], 200, kept, _MEDIA_TYPES[name.rpartition(".")[2]])


class CookieSignIn:
    """Stands before the server, and serves what a visitor needs in order to sign in."""

    def __init__(self, app: Any, tokens: Mapping[str, str], limits: ServerSettings) -> None:
        self._app = app
        self._tokens = {user: token.strip().encode() for user, token in tokens.items()}
        self.limits = limits
        routes = [Route(f"/page/static/{name}", _asset) for name in ASSETS]
        routes += [Route("/sign-in", self._sign_in, methods=["GET", "POST"])]
        routes += [Route("/sign-out", self._sign_out, methods=["POST"])]
        self._open_paths = {route.path for route in routes}
        self._open = Guard(Starlette(routes=routes), tokens, limits, probes=self._open_paths)

    def _cookie(self, user: str, until: str) -> str:
        """It ends when the user's token is changed."""
        signature = hmac.new(self._tokens[user], f"page {until}".encode(), "sha256").hexdigest()
        return f"{user.encode().hex()}.{until}.{signature}"

    def _user(self, connection: HTTPConnection) -> str | None:
        headers, cookie = connection.headers, connection.cookies.get(_cookie_name(connection), "")
        # Another site, or another port of this host, may link to a chat and do no more.
        is_link = headers.get("sec-fetch-mode") == "navigate" and _is_page(connection.scope["path"])
        if headers.get("sec-fetch-site") in ("same-site", "cross-site") and not is_link:
            return None
        try:
            name, until, _ = cookie.split(".")
            user = bytes.fromhex(name).decode()
            is_ours = hmac.compare_digest(cookie.encode(), self._cookie(user, until).encode())
            return user if is_ours and int(until) > time.time() else None
        except (ValueError, KeyError):
            return None

    async def _sign_in(self, request: Request) -> Response:
        if request.method != "POST":
            return RedirectResponse("/", 303)
        async with request.form(max_files=0) as form:
            given, then = str(form.get("token", "")).strip().encode(), str(form.get("then", ""))
        then = then if _is_page(then) else "/"
        users = [user for user, token in self._tokens.items() if hmac.compare_digest(token, given)]
        if not users:
            return html_response("sign_in.html", 401, then=then, is_wrong=True)
        response = RedirectResponse(then, 303)
        response.set_cookie(
            _cookie_name(request),
            self._cookie(users[0], str(int(time.time()) + _SECONDS_SIGNED_IN)),
            _SECONDS_SIGNED_IN,
            httponly=True,
            samesite="lax",
            secure=request.headers.get("origin", request.url.scheme).startswith("https"),
        )
        return response

    async def _sign_out(self, request: Request) -> Response:
        (response := RedirectResponse("/", 303)).delete_cookie(_cookie_name(request))
        return response

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        app, path = self._app, scope.get("path", "")
        if path in self._open_paths:
            app = self._open
        elif self._tokens and scope["type"] != "lifespan":
            connection = HTTPConnection(scope)
            if user := self._user(connection):
                scope[IDENTITY] = Identity(user, self.limits.roles.get(user, ()))
            elif scope["type"] == "http" and "authorization" not in connection.headers:
                if _is_page(path):
                    app = html_response("sign_in.html", then=path, is_wrong=False)
                elif path.startswith("/page/"):  # the server's own 401 opens a password box
                    app = refusal(401, "You are signed out: reload the page.")
        await app(scope, receive, send)
