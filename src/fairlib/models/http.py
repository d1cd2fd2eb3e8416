"""Adapters that talk HTTP: shared connections, and failures that name their cause and cure."""

from __future__ import annotations

import asyncio
import contextlib
import email.utils
import functools
import json
import re
import ssl
import time
from abc import abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import httpx2

from fairlib.core.config import Config, current_settings
from fairlib.core.errors import ConfigurationError, DegradedResponse
from fairlib.core.interfaces.llm import ModelDescription
from fairlib.core.jsontext import loads
from fairlib.core.log_urls import keep_out_of_logs
from fairlib.core.message import Message
from fairlib.core.types import ToolSpec
from fairlib.models.base import Adapter
from fairlib.models.profiles import address_of, key_in, profile_for, provider_row
from fairlib.models.templates import alternating, with_images_after_results
from fairlib.models.wire import encoded, encoded_tool, with_valid_ids

Kind = DegradedResponse.Kind

# Loading a model and reading a long prompt take minutes on a laptop.
SELF_HOSTED_TIMEOUT = 600
_CONNECT_TIMEOUT = 10
_REFUSALS = {
    "tools": (
        r"not support(ed)? (tool|function)|(tool|function)[\w ]{0,20} not supported"
        r"|enable-auto-tool-choice|requires --jinja|support tool use"
    ),
    "response_schema": (
        r"response_format|output_config\.format|output format|json_schema|\bgrammar\b|in format\b"
    ),
    "logprobs": r"logprobs",
}
_STATUS_OF_CODE = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
}


@functools.cache
def _tls() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


class HttpAdapter(Adapter):
    """`provider` picks a row of the profile table, and `profile` overrides fields of it."""

    default_provider: ClassVar[str]
    default_model: ClassVar[str]

    def __init__(
        self,
        api_key: str | None = None,
        model_name: str | None = None,
        timeout: float | None = None,
        options: Mapping[str, Any] | None = None,
        *,
        base_url: str | None = None,
        provider: str | None = None,
        profile: Mapping[str, Any] | None = None,
        config: Config | None = None,
    ) -> None:
        self.retry_settings = config.llm if config else None
        config, provider = config or current_settings(), provider or self.default_provider
        model_name = self.default_model if model_name is None else model_name
        if provider_row(provider).get("wire") != provider_row(self.default_provider).get("wire"):
            raise ConfigurationError(f"{type(self).__name__} does not speak {provider}'s format.")
        row = profile_for(provider, model_name, base_url or address_of(provider, config), profile)
        super().__init__(provider, model_name, row, options)
        if not row.base_url:
            raise ConfigurationError(
                f"There is no address for {provider}: set {row.address_variable}, or pass base_url."
            )
        api_key = api_key or key_in(row.key_variable, config)
        self._url = self._located(_parsed(row.base_url))
        if self._url.query or self._url.userinfo:
            keep_out_of_logs(str(self._url))
        self._encoding = (provider, row.reasoning_key, row.takes_names)
        self._api_key = (api_key or "").strip()
        if not (self._api_key.isascii() and self._api_key.isprintable()):
            raise ConfigurationError(f"The key for {provider} holds odd characters: copy it again.")
        if row.needs_key and not self._api_key:
            raise ConfigurationError(
                f"There is no key for {provider}: set {row.key_variable} in the environment or "
                "in .env, or pass api_key."
            )
        if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
            raise ConfigurationError(f"timeout must be a number of seconds, not {timeout!r}.")
        patient = row.self_hosted and "timeout" not in config.llm.model_fields_set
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
        if self._api_key and self.profile.key_header:
            return {self.profile.key_header: self._api_key}
        return {"authorization": f"Bearer {self._api_key}"} if self._api_key else {}

    def _located(self, url: httpx2.URL) -> httpx2.URL:
        """The address under which the format's paths lie."""
        return url

    def _sendable(self, messages: Sequence[Message]) -> Sequence[Message]:
        """The history in an order, and with ids, that this provider takes."""
        if not self.profile.images_in_results:
            messages = with_images_after_results(messages)
        if self.profile.strict_roles:
            messages = alternating(messages)
        return with_valid_ids(messages, self.profile.call_id_pattern)

    @abstractmethod
    def _parts(self, message: Message) -> list[Any]:
        """What one message becomes on the wire."""

    def _encoded(self, message: Message) -> bytes:
        return message.derived(self._encoding, self._encode)

    def _encode(self, message: Message) -> bytes:
        return encoded(self._parts(message))[1:-1]

    def _encoded_tools(self, tools: Sequence[ToolSpec]) -> list[bytes]:
        row = self.profile
        return [encoded_tool(t, row.wire, row.portable_schema, row.strict_tools) for t in tools]

    def _cure(self, kind: Kind) -> str:
        return {
            Kind.CONNECTION: "Check that the server is running, and its address.",
            Kind.TIMEOUT: "Try again, or raise llm.timeout.",
            Kind.AUTH: f"Check {self.profile.key_variable or 'the key'}.",
            Kind.NOT_FOUND: f"Check the model name {self.model_name!r} and the address.",
            Kind.RATE_LIMIT: "Wait, then try again.",
            Kind.QUOTA: "Check the account's quota and billing.",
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
            name, _, query = path.partition("?")
            url = self._url.copy_with(path=self._url.path.rstrip("/") + name)
            self._endpoints[path] = url.copy_merge_params(query) if query else url
        return self._endpoints[path]

    async def fetch(self, path: str, body: Any = None) -> dict[str, Any]:
        """The JSON object at a path under the server's address. A body is posted as JSON."""
        async with self._post(path, None if body is None else encoded(body)) as response:
            return {**json.loads(await response.aread())}

    @contextlib.asynccontextmanager
    async def _post(
        self,
        path: str,
        body: bytes | None,
        features: Sequence[str] = (),
        headers: Mapping[str, str] | None = None,
    ) -> AsyncIterator[httpx2.Response]:
        """A successful response, to a GET if there is no body.

        `features` are those that the request uses and a server may lack.
        """
        client, method = await self._client(), "GET" if body is None else "POST"
        try:
            request = client.build_request(
                method, self._endpoint(path), content=body, headers=headers
            )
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

    def _refusal(self, response: httpx2.Response, features: Sequence[str]) -> DegradedResponse:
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
        error.retry_after = _asked_wait(response)
        return error

    def _reported_error(self, payload: Any) -> DegradedResponse:
        """An error sent inside a successful response."""
        inner = payload.get("error") if isinstance(payload.get("error"), dict) else payload
        code = inner.get("code") or inner.get("type")
        status = code if isinstance(code, int) else _STATUS_OF_CODE.get(code, 500)
        kind = DegradedResponse.kind_of(status, json.dumps(inner))
        return self._explained(kind, "failed while answering", _error_text(payload))

    def _unusable(self, kind: Kind, reply: Message) -> DegradedResponse:
        """For a reply that was paid for, and ended in a way that rules out using it."""
        reason = reply.usage and reply.usage.raw_done_reason
        error = self._explained(kind, "gave no usable reply", reason or "no candidates")
        error.usage = reply.usage
        return error

    def _unfinished(self) -> DegradedResponse:
        return self._explained(Kind.CONNECTION, "closed the stream before the reply was complete")

    def _explained(self, kind: Kind, what: str, detail: str = "") -> DegradedResponse:
        for secret in filter(None, (self._api_key, self._url.password)):
            detail = detail.replace(secret, "***") if len(secret) > 3 else detail
        detail = " ".join(detail.split())[:400].rstrip(".")
        cause = f"{self.provider} at {self.address} {what}{': ' if detail else ''}{detail}."
        return self._failure(kind, f"{cause} {self._cure(kind)}".strip())


def is_loopback(host: str) -> bool:
    """No proxy is used for these."""
    return host in ("localhost", "::1") or host.startswith("127.")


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
    async with httpx2.AsyncClient(
        headers={"content-type": "application/json", **headers},
        timeout=httpx2.Timeout(timeout, connect=min(timeout, _CONNECT_TIMEOUT), pool=None),
        limits=httpx2.Limits(max_connections=1000, max_keepalive_connections=100),
        verify=_tls(),
        trust_env=not is_loopback(url.host),
    ) as client:
        yield client


def _error_text(payload: Any) -> str:
    while isinstance(payload, dict) and (inner := payload.get("error") or payload.get("message")):
        payload = inner
    return payload if isinstance(payload, str) else json.dumps(payload)


def _asked_wait(response: httpx2.Response) -> float | None:
    """Seconds, from a header as a number or a date, or from the body as Gemini gives them."""
    header = response.headers.get("retry-after", "")
    in_body = re.search(r'"retryDelay":\s*"([\d.]+)s"', response.text)
    readings: list[Callable[[], float]] = [
        lambda: float(response.headers.get("retry-after-ms", "")) / 1000,
        lambda: float(header),
        lambda: email.utils.parsedate_to_datetime(header).timestamp() - time.time(),
        lambda: float(in_body[1] if in_body else ""),
    ]
    for reading in readings:
        with contextlib.suppress(ValueError):
            return max(0.0, reading())
    return None


async def payloads(response: httpx2.Response) -> AsyncIterator[dict[str, Any] | None]:
    """Each JSON object of a response, and None for the end marker of a stream."""
    if "text/event-stream" not in response.headers.get("content-type", ""):
        yield {**loads(await response.aread())}
        return
    async for event in httpx2.EventSource(response, max_event_size=64 * 2**20):
        if event.data.strip() == "[DONE]":
            yield None
        elif event.event == "error" and '"error"' not in event.data:
            yield {"type": "error", "error": event.data or "error"}
        elif event.data:
            yield {**loads(event.data)}
