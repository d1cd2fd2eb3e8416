"""A client of one MCP server, which any task, thread or event loop may use and close."""

from __future__ import annotations

import asyncio
import contextvars
import math
import warnings
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, Self, TypeVar

from fairlib.core.errors import FairlibError, MCPError, require_extra
from fairlib.core.mcp_settings import MCPServerConfig
from fairlib.core.message import Image
from fairlib.core.sync import BackgroundLoop, cancel_and_wait
from fairlib.mcp.content import parts_of
from fairlib.tools.results import render

if TYPE_CHECKING:
    from fairlib.mcp.connection import Connection

T = TypeVar("T")

MAX_TOOLS = 5_000
# Announcements that come this close together cost one listing.
_SETTLING_SECONDS = 0.1
# Connections outlive the loop of whoever opened them.
_connections = BackgroundLoop("fairlib-mcp")


class MCPClient:
    """It connects when first used, and again after the server has gone away.

    `on_tools_changed` gets the new list whenever the server's tools have changed.
    """

    def __init__(self, config: MCPServerConfig) -> None:
        require_extra("mcp", "An MCP client", "mcp")
        self.config = config
        self._connection: Connection | None = None
        self._connecting = asyncio.Lock()
        self._tools: list[dict[str, Any]] | None = None
        self.on_tools_changed: Callable[[list[dict[str, Any]]], None] | None = None
        self._outdated = False
        self._listing = asyncio.Lock()
        self._following: set[asyncio.Task[None]] = set()

    @property
    def is_connected(self) -> bool:
        return self._connection is not None and self._connection.is_open

    async def connect(self) -> None:
        await _connections.run(self._connected())

    async def disconnect(self) -> None:
        """End the session, and every process of a server that was started here."""

        async def close() -> None:
            self._tools = None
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
                warnings.warn(f"{error} Its earlier tools stay.", stacklevel=2)

    async def _listed(self, refresh: bool) -> list[dict[str, Any]]:
        async with self._listing:
            earlier = self._tools
            if earlier is not None and not (refresh or self._outdated):
                return earlier
            self._outdated = False
            try:
                tools = self._tools = await self._send(_all_tools, "tools/list")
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
        # One that comes while this is at work waits for the next use, so a server cannot loop us.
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

        async def call(client: Any) -> dict[str, Any]:
            return await _call(client, tool_name, dict(arguments or {}), self.config)

        result = await _connections.run(self._send(call, tool_name))
        await self.catch_up()  # a call such as signing in may change the tools
        parts = parts_of(result)
        texts = [part for part in parts if isinstance(part, str)]
        if result.get("isError"):
            reason = "\n".join(texts) or f"{tool_name} failed, and gave no reason."
            raise MCPError(self._connection.masked(reason) if self._connection else reason)
        return "\n".join(texts) if len(texts) == len(parts) else parts

    async def _connected(self) -> Connection:
        from fairlib.mcp.connection import Connection

        async with self._connecting:
            if self._connection is None or not self._connection.is_open:
                if self._connection:
                    await self._connection.close()
                    self._outdated = True  # a server that has started again may have other tools
                # An empty context: the connection is no part of the run that happens to open it.
                self._connection = connection = contextvars.Context().run(
                    Connection, self.config, self._note_change
                )
                try:
                    await connection.opened()
                except asyncio.CancelledError:
                    await connection.close()
                    raise
            return self._connection

    async def _send(self, send: Callable[[Any], Awaitable[T]], what: str) -> T:
        from mcp.shared import exceptions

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
            except _TookTooLong:
                limit = f"{self.config.longest_call:g} s (max_total_timeout)"
                raise MCPError(
                    f"{what} did not end on {where} in {limit}", code="timeout"
                ) from None
            except (exceptions.RequestTimeoutError, TimeoutError):
                late = f"{what} got no answer from {where} in {self.config.timeout:g} s"
                raise MCPError(late, code="timeout") from None
            except (Lost, exceptions.ConnectionClosedError):
                await connection.close()
                raise MCPError(f"{what} lost its connection to {where}", code="lost") from None
            except Exception as error:
                cause = connection.explained(error)
                raise MCPError(f"{what} failed on {where}: {cause}") from None
        raise MCPError(f"{what} did not run: {where} keeps no session.")


class _TookTooLong(Exception):
    """A call went on reporting progress past its limit."""


async def _call(
    client: Any, name: str, arguments: dict[str, Any], config: MCPServerConfig
) -> dict[str, Any]:
    """The SDK's own timeout is fixed, so this one is ours. Each report of progress restarts it."""
    now, is_running = asyncio.get_running_loop().time, True
    latest = now() + config.longest_call

    async def on_progress(*report: object) -> None:
        if is_running and not deadline.expired():
            deadline.reschedule(min(now() + config.timeout, latest))

    try:
        async with asyncio.timeout(config.timeout) as deadline:
            return _as_json(await client.call_tool(name, arguments, math.inf, on_progress))
    except TimeoutError:
        if deadline.when() == latest:
            raise _TookTooLong from None
        raise
    finally:
        is_running = False


def _as_json(model: Any) -> dict[str, Any]:
    return dict(model.model_dump(mode="json", by_alias=True, exclude_unset=True))


async def _all_tools(client: Any) -> list[dict[str, Any]]:
    tools: dict[str, dict[str, Any]] = {}
    cursor, seen = None, set[str | None]()
    while cursor not in seen:
        seen.add(cursor)
        page = await client.list_tools(cursor=cursor)
        for tool in page.tools:
            tools.setdefault(tool.name, {**_as_json(tool), "description": tool.description or ""})
        if max(len(tools), len(seen)) > MAX_TOOLS:
            raise MCPError(f"it lists more than {MAX_TOOLS:,} tools or pages")
        cursor = page.next_cursor or None
    return list(tools.values())
