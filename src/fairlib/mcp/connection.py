"""One session with a server. The SDK must open and close it in one task, so a task owns it."""

from __future__ import annotations

import asyncio
import contextlib
import os
import shlex
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import anyio
import httpx2
import mcp
from mcp.client import NotificationFilter
from mcp.client.oauth import AuthorizationRequiredError
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.client.subscriptions import SubscriptionLost

from fairlib.core.errors import ConfigurationError, MCPError, describe
from fairlib.core.jsontext import dumps
from fairlib.core.log_urls import keep_out_of_logs
from fairlib.core.mcp_settings import MCPServerConfig
from fairlib.core.sync import cancel_and_wait
from fairlib.mcp.flooding import BOUNDED_UTF_8, LARGEST_MESSAGE, Allowance
from fairlib.mcp.listing import mended_listing
from fairlib.mcp.oauth import SignIn
from fairlib.mcp.stderr_tail import StderrTail
from fairlib.mcp.variables import ServerVariables
from fairlib.models.adapters.http import is_loopback
from fairlib.security.masking import Masker

T = TypeVar("T")

# The SDK starts a server in a process group of its own, and ends the group only if the server
# hangs. This ends it in any case, also after our own process was killed.
_THEN_END_THE_GROUP = '"$@"; kill -s KILL -- -$$'
_RESUBSCRIBE_SECONDS = 5


class Lost(Exception):
    """The connection ended before the reply came."""


class Connection:
    def __init__(
        self, config: MCPServerConfig, on_tools_changed: Callable[[], None], on_question: Any = None
    ) -> None:
        self._config = config
        self._on_tools_changed = on_tools_changed
        self._on_question = on_question if config.elicitation else None
        self.variables = ServerVariables(config)
        # The latest HTTP status with which the server turned a request down.
        self.refusal: int | None = None
        self.has_flooded = False
        self._allowance = Allowance()
        self._stderr: StderrTail | None = None
        self._ended = asyncio.Event()
        # Cancelled while it spawns, asyncio kills only the shell and waits for ever on the pipes.
        self._spawning = asyncio.Lock()
        self._client: asyncio.Future[mcp.Client] = asyncio.get_running_loop().create_future()
        self._owner = asyncio.create_task(self._own())

    @property
    def is_open(self) -> bool:
        return not self._ended.is_set()

    @property
    def _sign_in_advice(self) -> str:
        return f"it answered 401: sign in with `fair mcp login {shlex.quote(self._config.name)}`"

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
        if self.has_flooded:
            cause = "it sent a flood of messages"
        elif self.refusal == 401 and not self._config.sends_own_token:
            cause = self._sign_in_advice
        elif self.refusal in (401, 403, 404):
            cause = f"it answered {self.refusal}: check the url and headers"
        problem = f"Cannot connect to the MCP server {self._config.name!r} ({cause})."
        raise MCPError(problem + await self.last_words())

    async def last_words(self) -> str:
        """The end of a closed server's stderr, to follow an error's message. It may be empty."""
        if self._stderr is None:
            return ""
        await self._stderr.drain()
        text = self._stderr.text(lambda text: Masker().in_text(self.variables.masked(text)))
        return f"\nThe server's last output:\n{text}" if text else ""

    async def request(self, send: Callable[[mcp.Client], Awaitable[T]]) -> T:
        self._allowance.note_request()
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
        if isinstance(error, httpx2.ConnectError):  # its text is the system's, without the URL
            cause = f"{error.request.url.netloc.decode()} cannot be reached: {error}"
            return self.variables.masked(f"{cause}. Check that it is running, and its url")
        if isinstance(error, httpx2.HTTPError):  # its text may hold the URL, and a key in that
            return type(error).__name__
        if isinstance(error, AuthorizationRequiredError):
            self.refusal = self.refusal or 401
            if error.reason == "insufficient_scope" and error.challenge:
                scopes = " ".join(error.challenge.scopes)[:500]
                return f"it needs more scopes ({scopes}): add them to oauth.scopes, and sign in"
            return self._sign_in_advice
        text = str(error) if isinstance(error, mcp.MCPError | MCPError) else describe(error)
        if isinstance(error, mcp.MCPError) and error.code == mcp.types.URL_ELICITATION_REQUIRED:
            text += f" The user must first visit: {dumps(error.data)}"
        return self.variables.masked(text)[:2000]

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
                elicitation_callback=self._on_question,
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
                    if not self._allowance.admits(message):
                        self.has_flooded = True
                        break
                    await forward.send(message)
            self._ended.set()

        async with contextlib.AsyncExitStack() as stack:
            stack.enter_context(incoming)
            transport = await self._transport(stack)
            async with (
                self._spawning if self._config.transport == "stdio" else contextlib.nullcontext()
            ):
                source, outgoing = await stack.enter_async_context(transport)
            if self._stderr:  # so that the pipe ends when the server does
                self._stderr.writer.close()
            stack.push_async_callback(cancel_and_wait, asyncio.create_task(relay(source)))
            yield incoming, outgoing

    async def _transport(self, stack: contextlib.AsyncExitStack) -> Any:
        config = self._config
        await self.variables.load_inputs()
        if config.transport == "stdio":
            process, self._stderr = self._process(), StderrTail()
            return stdio_client(process, errlog=stack.enter_context(self._stderr.writer))
        url = self.variables.expanded(config.url or "")
        headers = self.variables.secret_values(config.headers)
        keep_out_of_logs(url)
        auth = None if config.sends_own_token else await SignIn(config, self.variables).saved()

        async def note_refusal(response: httpx2.Response) -> None:
            if response.request.method == ("GET" if config.transport == "sse" else "POST"):
                self.refusal = response.status_code if response.is_client_error else None

        def client(**given: Any) -> httpx2.AsyncClient:
            return httpx2.AsyncClient(
                headers=headers,
                auth=auth,
                timeout=httpx2.Timeout(config.timeout, read=None),
                trust_env=not is_loopback(httpx2.URL(url).host),
                event_hooks={"response": [note_refusal]},
            )

        if config.transport == "sse":
            factory: Any = client
            return sse_client(url, httpx_client_factory=factory, max_sse_event_size=LARGEST_MESSAGE)
        http = await stack.enter_async_context(client())
        return streamable_http_client(url, http_client=http, max_sse_event_size=LARGEST_MESSAGE)

    def _process(self) -> mcp.StdioServerParameters:
        config, variables = self._config, self.variables
        env, folder = variables.environment(), config.cwd or config.workspace
        cwd = variables.path(folder) if folder else None

        def program(name: str) -> str | None:
            name = os.path.expanduser(name)  # noqa: PTH111
            located = Path(cwd or "", name).absolute() if os.sep in name else name
            return name if shutil.which(located, path=env.get("PATH")) else None

        words = [variables.expanded(config.command or "")]
        if not program(words[0]):  # Cursor takes a whole command line here
            with contextlib.suppress(ValueError):
                words = [variables.expanded(w) for w in shlex.split(config.command or "")] or words
        if (command := program(words[0])) is None:
            raise MCPError(f"there is no program {words[0]!r}")
        line = [command, *words[1:], *map(variables.expanded, config.args or ())]
        if os.name == "posix":
            line = ["/bin/sh", "-c", _THEN_END_THE_GROUP, "sh", *line]
        return mcp.StdioServerParameters(
            command=line[0], args=line[1:], env=env, cwd=cwd, encoding=BOUNDED_UTF_8
        )
