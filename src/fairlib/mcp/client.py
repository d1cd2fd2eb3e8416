"""A client of one MCP server, which any task, thread or event loop may use and close."""

from __future__ import annotations

import asyncio
import contextvars
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, Self, TypeVar

from fairlib.core.errors import MCPError, require_extra
from fairlib.core.mcp_settings import MCPServerConfig
from fairlib.core.message import Image
from fairlib.core.sync import BackgroundLoop
from fairlib.mcp.content import parts_of
from fairlib.tools.results import render

if TYPE_CHECKING:
    from fairlib.mcp.connection import Connection

T = TypeVar("T")

MAX_TOOLS = 5_000
# Connections outlive the loop of whoever opened them.
_connections = BackgroundLoop("fairlib-mcp")


class MCPClient:
    """It connects when first used, and again after the server has gone away."""

    def __init__(self, config: MCPServerConfig) -> None:
        require_extra("mcp", "An MCP client", "mcp")
        self.config = config
        self._connection: Connection | None = None
        self._connecting = asyncio.Lock()
        self._tools: list[dict[str, Any]] | None = None

    @property
    def is_connected(self) -> bool:
        return self._connection is not None and self._connection.is_open

    async def connect(self) -> None:
        await _connections.run(self._connected())

    async def disconnect(self) -> None:
        """End the session, and every process of a server that was started here."""

        async def close() -> None:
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
        if refresh or self._tools is None:
            self._tools = await _connections.run(self._send(_all_tools, "tools/list"))
        return list(self._tools)

    async def call_tool(self, tool_name: str, arguments: Mapping[str, Any] | None = None) -> str:
        """The result as text, with a note for each image. Raises `MCPError` if the call fails."""
        return render(await self.call_for_content(tool_name, arguments))

    async def call_for_content(
        self, tool_name: str, arguments: Mapping[str, Any] | None = None
    ) -> str | list[str | Image]:
        """The result as text, or as a list of text and images if it has any."""

        async def call(client: Any) -> dict[str, Any]:
            return _as_json(await client.call_tool(tool_name, dict(arguments or {})))

        result = await _connections.run(self._send(call, tool_name))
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
                # An empty context: the connection is no part of the run that happens to open it.
                self._connection = connection = contextvars.Context().run(Connection, self.config)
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
            except exceptions.RequestTimeoutError:
                late = f"{what} got no answer from {where} in {self.config.timeout:g} s"
                raise MCPError(late, code="timeout") from None
            except (Lost, exceptions.ConnectionClosedError):
                await connection.close()
                raise MCPError(f"{what} lost its connection to {where}", code="lost") from None
            except Exception as error:
                cause = connection.explained(error)
                raise MCPError(f"{what} failed on {where}: {cause}") from None
        raise MCPError(f"{what} did not run: {where} keeps no session.")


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
