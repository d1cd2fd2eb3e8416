"""Gives an agent the tools of MCP servers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fairlib.core.config import Config
from fairlib.core.context import Context
from fairlib.core.interfaces.module import Module, Services
from fairlib.core.interfaces.security import AbstractSecurityManager, enforcing
from fairlib.core.interfaces.tools import AbstractTool
from fairlib.core.mcp_settings import MCPServerConfig, read_servers, servers_in
from fairlib.core.message import Message
from fairlib.mcp.tools import MCPToolRegistry
from fairlib.runtime.toolbox import LiveTools

Servers = str | Path | Mapping[str, Any] | Sequence[MCPServerConfig | Mapping[str, Any]]


class MCPModule(Module):
    """`servers` is a list, an `mcpServers` mapping or its JSON file, or None for the settings'.

    They are reached before the first run. `registry.failures` says why any was left out.
    """

    def __init__(self, servers: Servers | None = None, *, tool_prefix: str | None = None) -> None:
        if isinstance(servers, MCPServerConfig):
            servers = [servers]
        elif isinstance(servers, str | Path):
            servers = read_servers(servers)
        self._given = None if servers is None else servers_in(servers, "MCPModule")
        self._prefix = tool_prefix
        self._servers: list[MCPServerConfig] = []
        self._agents = 0
        self.registry = MCPToolRegistry()

    def configure(self, config: Config, services: Services) -> None:
        self._services = services
        self._servers = config.mcp_servers() if self._given is None else self._given
        self.registry.tool_prefix = config.mcp.tool_prefix if self._prefix is None else self._prefix

    def tools(self) -> Sequence[AbstractTool]:
        return LiveTools(self.registry)

    async def on_context(self, messages: list[Message], ctx: Context[Any]) -> None:
        await self.registry.catch_up()

    async def start(self) -> None:
        self._agents += 1
        new = [server for server in self._servers if server.name not in self.registry.server_names]
        with enforcing([self._services.get(AbstractSecurityManager)]):
            await self.registry.add_servers(new)

    async def close(self) -> None:
        self._agents -= 1
        if not self._agents:  # the last of those that share it
            await self.registry.close_all()
