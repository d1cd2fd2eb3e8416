"""Adapters that talk HTTP: shared connections, and failures that name their cause and cure."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import json
import re
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from dataclasses import replace
from typing import Any

import httpx2

from fairlib.core.config import Config
from fairlib.core.errors import ConfigurationError, DegradedResponse
from fairlib.core.interfaces.llm import ModelDescription
from fairlib.models.base import Adapter
from fairlib.models.profiles import Profile

Kind = DegradedResponse.Kind

# Loading a model and reading a long prompt take minutes on a laptop.
SELF_HOSTED_TIMEOUT = 600
_CONNECT_TIMEOUT = 10
_REFUSALS = {
    "tools": (
        r"not support(ed)? (tool|function)|(tool|function)[\w ]{0,20} not supported"
        r"|enable-auto-tool-choice|requires --jinja|support tool use"
    ),
    "response_schema": r"response_format|json_schema|\bgrammar\b|in format\b",
    "logprobs": r"logprobs",
}


@functools.cache
def _tls() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


class HttpAdapter(Adapter):
    def __init__(
        self,
        provider: str,
        model_name: str,
        profile: Profile,
        options: Mapping[str, Any] | None,
        *,
        api_key: str | None,
        timeout: float | None,
        config: Config,
    ) -> None:
        super().__init__(provider, model_name, profile, options)
        self._url = _parsed(profile.base_url)
        self._api_key = (api_key or "").strip()
        if not (self._api_key.isascii() and self._api_key.isprintable()):
            raise ConfigurationError(f"The key for {provider} holds odd characters: copy it again.")
        if profile.needs_key and not self._api_key:
            raise ConfigurationError(
                f"There is no key for {provider}: set {profile.key_variable} in the environment or "
                "in .env, or pass api_key."
            )
        if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
            raise ConfigurationError(f"timeout must be a number of seconds, not {timeout!r}.")
        patient = profile.self_hosted and "timeout" not in config.llm.model_fields_set
        self.timeout = timeout or (SELF_HOSTED_TIMEOUT if patient else config.llm.timeout)
        self._endpoints: dict[str, httpx2.URL] = {}
        # Connections belong to one event loop, and sync calls use another than the caller's.
        self._clients: dict[
            asyncio.AbstractEventLoop, tuple[httpx2.AsyncClient, AsyncGenerator[Any, None]]
        ] = {}

    @property
    def address(self) -> str:
        """The server's address, without a password or query."""
        return f"{self._url.scheme}://{self._url.netloc.decode()}{self._url.path.rstrip('/')}"

    def describe_config(self) -> ModelDescription:
        description = super().describe_config()
        return replace(
            description, adapter_kwargs={**description.adapter_kwargs, "base_url": self.address}
        )

    def _headers(self) -> dict[str, str]:
        return {"authorization": f"Bearer {self._api_key}"} if self._api_key else {}

    def _cure(self, kind: Kind) -> str:
        return {
            Kind.CONNECTION: "Check that the server is running, and its address.",
            Kind.TIMEOUT: "Try again, or raise llm.timeout.",
            Kind.AUTH: f"Check {self.profile.key_variable or 'the key'}.",
            Kind.NOT_FOUND: f"Check the model name {self.model_name!r} and the address.",
            Kind.RATE_LIMIT: "Wait, then try again.",
            Kind.RESOURCE_EXHAUSTED: "Check the account's quota and billing.",
            Kind.CONTEXT_LENGTH: "Shorten the input, or choose a model with a larger window.",
        }.get(kind, "")

    async def _client(self) -> httpx2.AsyncClient:
        loop = asyncio.get_running_loop()
        if loop not in self._clients:
            for closed in [known for known in self._clients if known.is_closed()]:
                self._clients.pop(closed, None)
            lifetime = _client_lifetime(self._url, self._headers(), self.timeout)
            self._clients[loop] = (await anext(lifetime), lifetime)
        return self._clients[loop][0]

    async def aclose(self) -> None:
        clients, self._clients = self._clients, {}
        for loop, (_, lifetime) in clients.items():
            if loop is asyncio.get_running_loop():
                await lifetime.aclose()
            elif loop.is_running():
                asyncio.run_coroutine_threadsafe(lifetime.aclose(), loop)

    def _endpoint(self, path: str) -> httpx2.URL:
        if path not in self._endpoints:
            self._endpoints[path] = self._url.copy_with(path=self._url.path.rstrip("/") + path)
        return self._endpoints[path]

    @contextlib.asynccontextmanager
    async def _post(
        self, path: str, body: bytes, features: tuple[str, ...] = ()
    ) -> AsyncIterator[httpx2.Response]:
        """A successful response. `features` are those the request uses and a server may lack."""
        client = await self._client()
        try:
            request = client.build_request("POST", self._endpoint(path), content=body)
            response = await client.send(request, stream=True)
            try:
                if not response.is_success:
                    await response.aread()
                    raise self._refusal(response, features)
                yield response
            finally:
                await response.aclose()
        except httpx2.TimeoutException:
            raise self._explained(Kind.TIMEOUT, f"gave no answer in {self.timeout:g} s") from None
        except httpx2.ConnectError as error:
            tls = " (its certificate is not trusted)" if "CERTIFICATE" in str(error) else ""
            raise self._explained(Kind.CONNECTION, f"cannot be reached{tls}") from None
        except httpx2.HTTPError as error:
            raise self._explained(Kind.CONNECTION, f"broke off ({type(error).__name__})") from None
        except (
            ValueError,
            KeyError,
            TypeError,
            AttributeError,
            IndexError,
            RecursionError,
        ) as error:
            problem = f"sent a reply that is not in its format ({type(error).__name__})"
            raise self._explained(Kind.SERVER_ERROR, problem) from None

    def _refusal(self, response: httpx2.Response, features: tuple[str, ...]) -> DegradedResponse:
        status = response.status_code
        kind = DegradedResponse.kind_of(status, response.text)
        if kind in (Kind.UNKNOWN, Kind.SERVER_ERROR, Kind.NOT_FOUND):
            for feature in features:
                if re.search(_REFUSALS[feature], response.text[:2000], re.I):
                    self._refused.add(feature)
                    kind = Kind.UNSUPPORTED
                    break
        try:
            detail = _error_text(response.json())
        except ValueError:
            detail = response.text
        error = self._explained(kind, f"answered {status}", detail)
        with contextlib.suppress(KeyError, ValueError):
            error.retry_after = float(response.headers["retry-after"])
        return error

    def _reported_error(self, payload: Any) -> DegradedResponse:
        """An error sent inside a successful response."""
        kind = DegradedResponse.kind_of(500, json.dumps(payload))
        return self._explained(kind, "failed while answering", _error_text(payload))

    def _unfinished(self) -> DegradedResponse:
        return self._explained(Kind.CONNECTION, "closed the stream before the reply was complete")

    def _explained(self, kind: Kind, what: str, detail: str = "") -> DegradedResponse:
        for secret in filter(None, (self._api_key, self._url.password)):
            detail = detail.replace(secret, "***") if len(secret) > 3 else detail
        detail = " ".join(detail.split())[:400].rstrip(".")
        cause = f"{self.provider} at {self.address} {what}{': ' if detail else ''}{detail}."
        return self._failure(kind, f"{cause} {self._cure(kind)}".strip())


def _parsed(base_url: str) -> httpx2.URL:
    with contextlib.suppress(httpx2.InvalidURL):
        url = httpx2.URL(base_url.strip())
        if url.scheme in ("http", "https") and url.host:
            return url
    raise ConfigurationError("The server's address must look like http://localhost:8000/v1.")


async def _client_lifetime(
    url: httpx2.URL, headers: dict[str, str], timeout: float
) -> AsyncGenerator[httpx2.AsyncClient, None]:
    """A generator, because a loop that shuts down closes its generators, and so this client."""
    loopback = url.host in ("localhost", "::1") or url.host.startswith("127.")
    async with httpx2.AsyncClient(
        headers={"content-type": "application/json", **headers},
        timeout=httpx2.Timeout(timeout, connect=min(timeout, _CONNECT_TIMEOUT), pool=None),
        limits=httpx2.Limits(max_connections=1000, max_keepalive_connections=100),
        verify=_tls(),
        trust_env=not loopback,
    ) as client:
        yield client


def _error_text(payload: Any) -> str:
    while isinstance(payload, dict) and (inner := payload.get("error") or payload.get("message")):
        payload = inner
    return payload if isinstance(payload, str) else json.dumps(payload)


def json_body(fields: Mapping[str, Any], **encoded_lists: list[bytes]) -> bytes:
    """A JSON object from plain fields, and from lists whose items are encoded already."""
    lists = (b',"%b":[%b]' % (k.encode(), b",".join(v)) for k, v in encoded_lists.items() if v)
    return b"".join([encoded(fields)[:-1], *lists, b"}"])


def encoded(value: Any) -> bytes:
    # A lone surrogate, as in a file name that is not UTF-8, becomes "?" and no error.
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
    return text.encode(errors="replace")
