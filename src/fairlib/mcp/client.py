"""A client of one MCP server, which any task, thread or event loop may use and close."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import functools
import warnings
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, Self, TypeVar

from fairlib.core.context import Questions
from fairlib.core.errors import ConfigurationError, FairlibError, MCPError, require_extra
from fairlib.core.log_urls import keep_out_of_logs
from fairlib.core.mcp_settings import MCPServerConfig
from fairlib.core.message import Image
from fairlib.core.sync import BackgroundLoop, cancel_and_wait
from fairlib.mcp.content import joined, parts_of, schema_problem
from fairlib.mcp.elicitation import FORGOTTEN, Asked, Replies, call_and_ask
from fairlib.mcp.variables import ServerVariables
from fairlib.tools.results import render

if TYPE_CHECKING:
    from fairlib.mcp.connection import Connection
    from fairlib.mcp.oauth import SignIn

T = TypeVar("T")

# Announcements that come this close together cost one listing.
_SETTLING_SECONDS = 0.1
# Connections outlive the loop of whoever opened them.
_connections = BackgroundLoop("fairlib-mcp")


class MCPClient:
    """A client of one MCP server. It connects when first used, and again after a break.

    `on_tools_changed` gets the new list whenever the server's tools have changed.
    """

    def __init__(self, config: MCPServerConfig) -> None:
        require_extra("mcp", "An MCP client", "mcp", "keyring")
        from fairlib.mcp.calls import Calls

        self.config = config
        self._calls = Calls(config)
        self._connection: Connection | None = None
        self._connecting = asyncio.Lock()
        self._tools: list[dict[str, Any]] | None = None
        self.on_tools_changed: Callable[[list[dict[str, Any]]], None] | None = None
        self._outdated = False
        self._listing = asyncio.Lock()
        self._following: set[asyncio.Task[None]] = set()

    @property
    def is_connected(self) -> bool:
        """Whether the connection is open now."""
        return self._connection is not None and self._connection.is_open

    async def connect(self) -> None:
        """Connect now. Other calls connect when they need to."""
        await _connections.run(self._connected())

    async def disconnect(self) -> None:
        """End the session, and every process of a server that was started here."""

        async def close() -> None:
            self._tools = None
            self._calls.drop_held()
            await cancel_and_wait(*self._following)
            async with self._connecting:
                if self._connection:
                    await self._connection.close()
                self._connection = self._tools = None

        await _connections.run(close())

    async def __aenter__(self) -> Self:
        await self.connect()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.disconnect()

    async def list_tools(self, refresh: bool = False) -> list[dict[str, Any]]:
        """Each tool's definition, with `name`, `description` and `inputSchema`."""
        return list(await _connections.run(self._listed(refresh)))

    async def catch_up(self) -> None:
        """Take in the changes that the server has announced. If that fails, the old list stays."""
        behind = self._outdated or self._listing.locked()
        if behind and self._tools is not None and self.is_connected:
            try:
                await self.list_tools()
            except FairlibError as error:
                if getattr(error, "code", None) == "timeout":
                    self._outdated = False  # or each step would wait for it
                warnings.warn(f"{error} Its earlier tools stay.", stacklevel=2)

    async def _listed(self, refresh: bool) -> list[dict[str, Any]]:
        async with self._listing:
            earlier = self._tools
            if earlier is not None and not (refresh or self._outdated):
                return earlier
            self._outdated = False
            try:
                tools = self._tools = await self._all("tools")
            except BaseException:
                self._outdated = True
                raise
            if earlier not in (None, tools) and self.on_tools_changed:
                self.on_tools_changed(tools)
            return tools

    def _note_change(self) -> None:
        async def follow() -> None:
            await asyncio.sleep(_SETTLING_SECONDS)
            await self.catch_up()

        self._outdated = True
        # A change that is announced during this refresh waits for the next use, so a server cannot
        # keep us looping.
        if self._tools is not None and not self._following:
            self._following.add(task := asyncio.create_task(follow()))
            task.add_done_callback(self._following.discard)

    async def call_tool(self, tool_name: str, arguments: Mapping[str, Any] | None = None) -> str:
        """The result as text, with a note for each image. Raises `MCPError` if the call fails."""
        return render(await self.call_for_content(tool_name, arguments))

    async def call_for_content(
        self, tool_name: str, arguments: Mapping[str, Any] | None = None
    ) -> str | list[str | Image]:
        """The result as text, or as a list of text and images if it has any."""

        return self.content_of(tool_name, await self.call_for_result(tool_name, arguments))

    async def call_for_data(
        self, tool_name: str, arguments: Mapping[str, Any] | None = None
    ) -> Any:
        """The structured result. Raises `MCPError` if it is missing, or off its output schema."""
        await self.list_tools()
        result = await self.call_for_result(tool_name, arguments)
        if problem := self._off_schema(tool_name, result):
            raise MCPError(f"{tool_name} ran, but {problem}.")
        if result.get("structuredContent") is None:
            raise MCPError(f"{tool_name} ran, but gave no structured result.")
        return result["structuredContent"]

    async def call_for_result(
        self,
        tool_name: str,
        arguments: Mapping[str, Any] | None = None,
        person: Questions | None = None,
        *,
        repeatable: bool = False,
    ) -> dict[str, Any]:
        """The result as the protocol has it. The server's questions go to `person`, if any."""

        async def advance(replies: Replies | None) -> dict[str, Any] | Asked:
            send = functools.partial(self._send, what=tool_name)
            given = dict(arguments or {})
            return await _connections.run(self._calls.advance(send, tool_name, given, replies))

        result = await call_and_ask(advance, person, repeatable=repeatable)
        await self.catch_up()  # a call such as signing in may change the tools
        if result.get("isError"):
            reason = "\n".join(part for part in parts_of(result) if isinstance(part, str))
            reason = self._connection.variables.masked(reason) if self._connection else reason
            raise MCPError(reason or f"{tool_name} failed, and gave no reason.")
        return result

    def content_of(self, tool_name: str, result: Mapping[str, Any]) -> str | list[str | Image]:
        """Convert a result for a model.

        If it does not fit its schema, say so, since the call did run.
        """
        problem = self._off_schema(tool_name, result)
        return joined(
            [*parts_of(result), *([f"[The call ran, but {problem}.]"] if problem else [])]
        )

    def _off_schema(self, tool_name: str, result: Mapping[str, Any]) -> str:
        schemas = (
            tool.get("outputSchema") for tool in self._tools or () if tool["name"] == tool_name
        )
        return schema_problem(result, next(schemas, None))

    async def list_resources(self) -> list[dict[str, Any]]:
        """Each resource, with its `uri` and `name`. A template has a `uriTemplate` to fill in."""
        fixed = await self._list("resources", "uri")
        return fixed + await self._list("resource_templates", "uri_template")

    async def read_resource(self, uri: str) -> str | list[str | Image]:
        """A resource as text, or as a list of text and images if it has any."""
        read = await self._ask(lambda client: client.read_resource(uri), "resources/read")
        return joined(parts_of({"content": [{"resource": item} for item in read["contents"]]}))

    async def list_prompts(self) -> list[dict[str, Any]]:
        """Each prompt's definition, with `name`, `description` and `arguments`."""
        return await self._list("prompts")

    async def get_prompt(self, name: str, arguments: Mapping[str, str] | None = None) -> str:
        """A prompt as one text. Where the assistant speaks too, each message has its role."""
        given = dict(arguments or {})
        prompt = await self._ask(lambda client: client.get_prompt(name, given), "prompts/get")
        has_roles = any(message["role"] != "user" for message in prompt["messages"])
        return "\n\n".join(
            f"{m['role']}: " * has_roles + render(joined(parts_of({"content": [m["content"]]})))
            for m in prompt["messages"]
        )

    async def login(self, open_url: Callable[[str], Awaitable[object]] | None = None) -> None:
        """Sign in with OAuth in the browser, and save the tokens. `open_url` stands in for it."""
        await (await self._sign_in()).login(open_url)
        await self.disconnect()

    async def logout(self) -> None:
        """Revoke and delete the saved tokens."""
        await self.disconnect()
        await (await self._sign_in()).logout()

    async def _sign_in(self) -> SignIn:
        from fairlib.mcp.oauth import SignIn

        if not self.config.url:
            raise ConfigurationError(f"{self.config.name!r} is a program, and has no OAuth.")
        await (variables := ServerVariables(self.config)).load_inputs()
        keep_out_of_logs(variables.expanded(self.config.url))
        return SignIn(self.config, variables)

    async def _list(self, kind: str, key: str = "name") -> list[dict[str, Any]]:
        return await _connections.run(self._all(kind, key))

    async def _all(self, kind: str, key: str = "name") -> list[dict[str, Any]]:
        from fairlib.mcp.listing import list_all

        async def pages(client: Any) -> list[dict[str, Any]]:
            async with asyncio.timeout(self.config.timeout):  # for all pages together
                return await list_all(client, kind, key)

        return await self._send(pages, f"{kind}/list")

    async def _ask(self, send: Callable[[Any], Awaitable[Any]], what: str) -> dict[str, Any]:
        from fairlib.mcp.listing import as_json

        return as_json(await _connections.run(self._send(send, what)))

    async def _connected(self) -> Connection:
        async with self._connecting:
            if self._connection and self._connection.is_open:
                return self._connection
            if self._connection:
                await self._connection.close()
                self._outdated = True  # a server that has started again may have other tools
            try:
                return await self._open(self.config)
            except MCPError as error:
                # As the editors do, try the other transport over HTTP at the same address.
                if not (self._connection and self._connection.refusal in (400, 404, 405)):
                    raise
                other = {"transport": "sse" if self.config.transport == "http" else "http"}
                with contextlib.suppress(MCPError):
                    return await self._open(self.config.model_copy(update=other))
                raise error

    async def _open(self, config: MCPServerConfig) -> Connection:
        from fairlib.mcp.connection import Connection

        # An empty context: the connection is no part of the run that happens to open it.
        self._connection = connection = contextvars.Context().run(
            Connection, config, self._note_change, self._calls.on_question
        )
        try:
            await connection.opened()
        except asyncio.CancelledError:
            await connection.close()
            raise
        return connection

    async def _send(self, send: Callable[[Any], Awaitable[T]], what: str) -> T:
        from mcp.shared import exceptions

        from fairlib.mcp.calls import TookTooLong
        from fairlib.mcp.connection import Lost

        where = f"the MCP server {self.config.name!r}"
        for last_try in (False, True):
            connection = await self._connected()
            try:
                return await connection.request(send)
            except exceptions.SessionNotFoundError:
                await connection.close()  # the server refused it unread, so it may be sent again
                if last_try:
                    break
            except TookTooLong:
                limit = f"{self.config.longest_call:g} s (max_total_timeout)"
                raise MCPError(
                    f"{what} did not end on {where} in {limit}", code="timeout"
                ) from None
            except (exceptions.RequestTimeoutError, TimeoutError):
                late = f"{what} got no answer from {where} in {self.config.timeout:g} s"
                raise MCPError(late, code="timeout") from None
            except (Lost, exceptions.ConnectionClosedError):
                await connection.close()
                why = ", which sent a flood of messages" if connection.has_flooded else ""
                why += await connection.last_words()
                raise MCPError(f"{what} lost its connection to {where}{why}", code="lost") from None
            except Exception as error:
                if isinstance(error, MCPError) and error.code == FORGOTTEN:
                    raise
                cause = connection.explained(error)
                raise MCPError(f"{what} failed on {where}: {cause}") from None
        raise MCPError(f"{what} did not run: {where} keeps no session.")
