"""One session with a server. The SDK must open and close it in one task, so a task owns it."""

from __future__ import annotations

import asyncio
import contextlib
import os
import re
import shutil
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from importlib.metadata import version
from typing import Any, TextIO, TypeVar, cast

import anyio
import httpx2
import mcp
from mcp.client import NotificationFilter
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.client.subscriptions import SubscriptionLost

from fairlib.core.config_sources import variables
from fairlib.core.errors import ConfigurationError, MCPError, describe
from fairlib.core.log_urls import keep_out_of_logs
from fairlib.core.mcp_settings import MCPServerConfig
from fairlib.core.sync import cancel_and_wait
from fairlib.mcp.listing import mended_listing
from fairlib.models.adapters.http import is_loopback

T = TypeVar("T")

# The SDK starts a server in a process group of its own, and ends the group only if the server
# hangs. This ends it in any case, also after our own process was killed.
_THEN_END_THE_GROUP = '"$@"; kill -s KILL -- -$$'
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
_LARGEST_EVENT = 64 * 2**20
_RESUBSCRIBE_SECONDS = 5


class Lost(Exception):
    """The connection ended before the reply came."""


class Connection:
    def __init__(self, config: MCPServerConfig, on_tools_changed: Callable[[], None]) -> None:
        self._config = config
        self._on_tools_changed = on_tools_changed
        self._secrets: set[str] = set()
        self._refusal: int | None = None
        self._ended = asyncio.Event()
        # Cancelled while it spawns, asyncio kills only the shell and waits for ever on the pipes.
        self._spawning = asyncio.Lock()
        self._client: asyncio.Future[mcp.Client] = asyncio.get_running_loop().create_future()
        self._owner = asyncio.create_task(self._own())

    @property
    def is_open(self) -> bool:
        return not self._ended.is_set()

    async def opened(self) -> None:
        """Wait for the handshake. Raises `MCPError`, once all is cleaned up, if it fails."""
        waited: list[asyncio.Future[Any]] = [self._client, self._owner]
        await asyncio.wait(waited, timeout=self._config.timeout, return_when="FIRST_COMPLETED")
        if self._client.done():
            return
        failure = self._owner.result() if self._owner.done() else None
        await self.close()
        if isinstance(failure, ConfigurationError):
            raise failure
        cause = self.explained(failure) if failure else f"no answer in {self._config.timeout:g} s"
        if self._refusal:
            cause = f"it answered {self._refusal}: check the url and headers"
        raise MCPError(f"Cannot connect to the MCP server {self._config.name!r} ({cause}).")

    async def request(self, send: Callable[[mcp.Client], Awaitable[T]]) -> T:
        reply = asyncio.ensure_future(send(self._client.result()))
        try:
            waited: list[asyncio.Future[Any]] = [reply, self._owner]
            await asyncio.wait(waited, return_when="FIRST_COMPLETED")
            if not reply.done():
                raise Lost
            return reply.result()
        finally:
            await cancel_and_wait(reply)

    async def close(self) -> None:
        self._ended.set()
        async with self._spawning:
            if not self._client.done():
                self._owner.cancel()
        await asyncio.wait([self._owner])

    def explained(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, httpx2.HTTPError):  # its text may hold the URL, and a key in that
            return type(error).__name__
        text = str(error) if isinstance(error, mcp.MCPError) else describe(error)
        return self.masked(text)[:2000]

    def masked(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text

    async def _own(self) -> Exception | None:
        try:
            async with mcp.Client(
                self._watched_transport(),
                read_timeout_seconds=self._config.timeout,
                client_info=mcp.types.Implementation(
                    name="fairlib", version=version("fair-agents")
                ),
                # A call that ran must not look failed because its result is off its schema.
                validate_tool_results=False,
                cache=None,
                middleware=[self._mend_listing, NotificationFilter(self._note_change)],
            ) as client:
                subscribed = asyncio.Event()
                listening = asyncio.create_task(self._listen(client, subscribed))
                try:
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(subscribed.wait(), self._config.timeout / 4)
                    self._client.set_result(client)
                    await self._ended.wait()
                finally:
                    await cancel_and_wait(listening)
        except Exception as error:
            causes = (
                error.subgroup(ConfigurationError) if isinstance(error, ExceptionGroup) else None
            )
            return causes.exceptions[0] if causes else error
        finally:
            self._ended.set()
        return None

    async def _mend_listing(self, message: Any, send: Any) -> dict[str, Any]:
        result: dict[str, Any] = await send(message)
        is_listing = message.method == "tools/list"
        return mended_listing(result, self._config.name) if is_listing else result

    def _note_change(self, message: Any) -> Any:
        """As a filter, it is called before any reply that the server sent later."""
        if message.method == "notifications/tools/list_changed":
            self._on_tools_changed()
        return message

    async def _listen(self, client: mcp.Client, subscribed: asyncio.Event) -> None:
        """From the protocol of 2026 on, a server announces changes only to a client that asks."""
        tools = client.server_capabilities.tools
        with contextlib.suppress(Exception):  # an older server, or one that refuses
            while tools and tools.list_changed:
                with contextlib.suppress(SubscriptionLost):
                    async with client.listen(tools_list_changed=True) as changes:
                        if subscribed.is_set():  # one may have been missed in between
                            self._on_tools_changed()
                        subscribed.set()
                        async for _ in changes:
                            pass
                await asyncio.sleep(_RESUBSCRIBE_SECONDS)
        subscribed.set()

    @contextlib.asynccontextmanager
    async def _watched_transport(self) -> AsyncIterator[Any]:
        """Notices a server that ends while idle, so that the next call is known not to be sent."""
        forward, incoming = anyio.create_memory_object_stream[Any]()

        async def relay(source: Any) -> None:
            with forward, contextlib.suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for message in source:
                    await forward.send(message)
            self._ended.set()

        async with contextlib.AsyncExitStack() as stack:
            stack.enter_context(incoming)
            transport = await self._transport(stack)
            async with (
                self._spawning if self._config.transport == "stdio" else contextlib.nullcontext()
            ):
                source, outgoing = await stack.enter_async_context(transport)
            stack.push_async_callback(cancel_and_wait, asyncio.create_task(relay(source)))
            yield incoming, outgoing

    async def _transport(self, stack: contextlib.AsyncExitStack) -> Any:
        config = self._config
        if config.transport == "stdio":
            return stdio_client(self._process(), errlog=cast(TextIO, sys.__stderr__))
        url, headers = self._expanded(config.url or ""), self._secret_values(config.headers)
        keep_out_of_logs(url)

        async def note_refusal(response: httpx2.Response) -> None:
            if response.status_code in (401, 403, 404) and response.request.method != "DELETE":
                self._refusal = response.status_code

        def client(**given: Any) -> httpx2.AsyncClient:
            return httpx2.AsyncClient(
                headers=headers,
                timeout=httpx2.Timeout(config.timeout, read=None),
                trust_env=not is_loopback(httpx2.URL(url).host),
                event_hooks={"response": [note_refusal]},
            )

        if config.transport == "sse":
            factory: Any = client
            return sse_client(url, httpx_client_factory=factory, max_sse_event_size=_LARGEST_EVENT)
        http = await stack.enter_async_context(client())
        return streamable_http_client(url, http_client=http, max_sse_event_size=_LARGEST_EVENT)

    def _process(self) -> mcp.StdioServerParameters:
        config = self._config
        env, cwd = self._secret_values(config.env), config.cwd and os.path.expanduser(config.cwd)  # noqa: PTH111
        command = os.path.expanduser(self._expanded(config.command or ""))  # noqa: PTH111
        located = os.path.join(cwd or "", command) if os.sep in command else command  # noqa: PTH118
        if not shutil.which(located, path=env.get("PATH")):
            raise MCPError(f"there is no program {command!r}")
        line = [command, *map(self._expanded, config.args or ())]
        if os.name == "posix":
            line = ["/bin/sh", "-c", _THEN_END_THE_GROUP, "sh", *line]
        return mcp.StdioServerParameters(command=line[0], args=line[1:], env=env, cwd=cwd)

    def _secret_values(self, given: dict[str, str] | None) -> dict[str, str]:
        values = {name: self._expanded(value) for name, value in (given or {}).items()}
        self._secrets |= {word for v in values.values() for word in v.split() if len(word) > 7}
        return values

    def _expanded(self, text: str) -> str:
        def value_of(reference: re.Match[str]) -> str:
            value = variables().get(reference[1], reference[2])
            if value is None:
                raise ConfigurationError(
                    f"The MCP server {self._config.name!r} needs {reference[1]}: set it in the "
                    "environment or in .env."
                )
            return value

        return _VARIABLE.sub(value_of, text)
