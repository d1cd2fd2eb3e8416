"""What every request to the server or the page must pass: host, origin, token, rate and size."""

from __future__ import annotations

import base64
import contextlib
import hashlib
import time
from collections.abc import Collection, Mapping
from typing import Any
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse

from fairlib.apps.identity import Identity, SignIn, identity_from
from fairlib.core.config_sources import variables
from fairlib.core.errors import ConfigurationError
from fairlib.core.listening import LOOPBACK, checked_token
from fairlib.core.server_settings import ServerSettings

USER, IDENTITY = "fairlib.user", "fairlib.identity"
# For a response that has none of its own. Nothing is loaded, whatever a model writes.
_POLICY = (
    b"content-security-policy",
    b"default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'; form-action 'none'",
)
_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
]


def _users_of(tokens: Mapping[str, str]) -> dict[bytes, str]:
    """By the digest of their token. No error names a user, who may be a token out of place."""
    users = {
        _digest(checked_token(token, "Each user's token").encode()): user
        for user, token in tokens.items()
    }
    if len(users) < len(tokens) or not all(isinstance(user, str) and user for user in tokens):
        raise ConfigurationError("Each user needs a name, and a token of their own.")
    return users


def tokens_for(host: str) -> dict[str, str]:
    """The token of each user in `FAIR_TOKENS`, which reads `ana:TOKEN,bo:TOKEN`."""
    pairs = [
        entry.strip().partition(":")[::2]
        for entry in variables().get("FAIR_TOKENS", "").split(",")
        if entry.strip()
    ]
    tokens = {user.strip(): token for user, token in pairs}
    try:
        if len(_users_of(tokens)) < len(pairs):
            raise ConfigurationError("A user stands twice.")
    except ConfigurationError as error:
        raise ConfigurationError(f"FAIR_TOKENS must read user:token,user:token. {error}") from None
    if not tokens and host not in LOOPBACK:
        raise ConfigurationError(f"Serving on {host} needs a token: set FAIR_TOKENS=user:token.")
    return tokens


def refusal(
    status: int, message: str, headers: Mapping[str, str] | None = None, **more: Any
) -> JSONResponse:
    """In the shape that OpenAI's clients read."""
    text = message.encode(errors="backslashreplace").decode()
    return JSONResponse({"error": {"message": text, **more}}, status, headers)


def _digest(token: bytes) -> bytes:
    return hashlib.sha256(token).digest()  # so the time of a look-up tells nothing of a token


class Guard:
    """A token comes as a bearer's, as `x-api-key`, or as the password of HTTP Basic."""

    def __init__(
        self,
        app: Any,
        tokens: Mapping[str, str],
        limits: ServerSettings,
        sign_in: SignIn | None = None,
        origins: Collection[str] = (),
        probes: Collection[str] = ("/health",),
    ) -> None:
        self._sign_in = sign_in
        self._origins = origins
        self._probes = probes
        self._app = app
        self._users = _users_of(tokens)
        self._limits = limits
        self._allowances: dict[str | None, tuple[float, float]] = {}
        self._next_pruning = 0.0

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        headers, limits = dict(scope["headers"]), self._limits
        is_upload = scope["path"].endswith("/uploads")
        room = limits.max_upload_bytes if is_upload else limits.max_body_bytes
        too_large = f"The body is larger than {room:,} bytes."
        length = headers.get(b"content-length", b"0")
        refused = await self._check(scope, headers)
        if refused is None and length.isdigit() and int(length[:20]) > room:
            refused = refusal(413, too_large)

        async def counted() -> Any:
            nonlocal room
            message = await receive()
            if (room := room - len(message.get("body", b""))) < 0:
                raise HTTPException(413, too_large)
            return message

        async def with_headers(message: Any) -> None:
            if message["type"] == "http.response.start":
                own = list(message.get("headers", ()))
                policy = [] if _POLICY[0] in dict(own) else [_POLICY]
                message["headers"] = [*own, *policy, *_HEADERS]
            await send(message)

        if refused and scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await (refused or self._app)(scope, counted, with_headers)

    async def _check(self, scope: Any, headers: dict[bytes, bytes]) -> JSONResponse | None:
        host, origin = (
            headers.get(name, b"").decode("latin-1").lower() for name in (b"host", b"origin")
        )
        try:
            local = urlsplit(f"//{host}").hostname in LOOPBACK
            foreign = origin not in ("", *self._origins) and urlsplit(origin).netloc != host
        except ValueError:
            local, foreign = False, True
        if foreign or not (local or self._users or self._sign_in or IDENTITY in scope):
            return refusal(403, "This Host or Origin is not served.")
        if scope["path"].removeprefix(scope.get("root_path", "")) in self._probes:
            scope[USER] = None
            return None
        try:
            identity = scope.get(IDENTITY) or await self._identify(scope, headers)
        except HTTPException as error:
            return refusal(error.status_code, str(error.detail), error.headers)
        if identity is None and self._sign_in:
            return refusal(401, "Sign in.")
        if identity is None:
            return refusal(
                401, "Send your token.", {"www-authenticate": 'Basic realm="fair", Bearer'}
            )
        scope[USER], scope[IDENTITY] = identity.user, identity
        most = identity.requests_per_minute or self._limits.requests_per_minute
        if wait := self._wait(identity.user, most):
            return refusal(
                429, f"The limit is {most:,} requests a minute.", {"retry-after": str(wait)}
            )
        return None

    async def _identify(self, scope: Any, headers: dict[bytes, bytes]) -> Identity | None:
        if self._sign_in:
            connection = Request(scope) if scope["type"] == "http" else HTTPConnection(scope)
            return await identity_from(self._sign_in, connection)
        if not self._users:
            return Identity(None)
        as_anthropic_sends_it = self._user(b"bearer " + headers.get(b"x-api-key", b""))
        user = self._user(headers.get(b"authorization", b"")) or as_anthropic_sends_it
        return Identity(user, self._limits.roles.get(user, ())) if user else None

    def _user(self, authorization: bytes) -> str | None:
        scheme, _, token = authorization.partition(b" ")
        if scheme.lower() == b"basic":
            with contextlib.suppress(ValueError):
                token = base64.b64decode(token).partition(b":")[2]
        return self._users.get(_digest(token.strip()))

    def _wait(self, user: str | None, most: int) -> int:
        """The seconds until this user may ask again, or 0."""
        if (now := time.monotonic()) > self._next_pruning:  # in a minute, any is full again
            recent = {name: kept for name, kept in self._allowances.items() if now - kept[1] < 60}
            self._allowances, self._next_pruning = recent, now + 60
        left, then = self._allowances.get(user, (most, now))
        left = min(most, left + (now - then) * most / 60)
        self._allowances[user] = (left - 1 if left >= 1 else left, now)
        return 0 if left >= 1 else int((1 - left) * 60 / most) + 1
