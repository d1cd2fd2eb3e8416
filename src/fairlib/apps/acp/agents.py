"""Builds the agents of an editor's sessions, in the editor's folder and with its MCP servers."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from acp import schema

from fairlib.agents.agent import Agent
from fairlib.apps.choice import Choice, Preset
from fairlib.apps.presets import build_agent
from fairlib.core.config import reset_settings
from fairlib.core.errors import ConfigurationError, InputError
from fairlib.core.interfaces.callbacks import Asker
from fairlib.core.mcp_settings import MCPServerConfig
from fairlib.modules.mcp import MCPModule


class Agents:
    """Each session has an agent of its own, but all share the one that `--agent` names."""

    def __init__(self, choice: Choice) -> None:
        is_chosen = choice.preset or choice.agent or choice.modules is not None
        self.choice = choice if is_chosen else replace(choice, preset=Preset.CODING)
        self.shared: Agent | None = None
        self._servers_of_shared: Sequence[Any] | None = None
        self._notices_of_shared: list[str] = []

    def enter(self, cwd: str, *, is_in_use: bool) -> None:
        """Settings, trust and the store go by the process's folder, so it has one at a time."""
        if not ((folder := Path(cwd)).is_absolute() and folder.is_dir()):
            raise InputError(f"{cwd} is not the full path of a folder.")
        if not folder.samefile(Path.cwd()):
            if is_in_use or self.shared:
                raise InputError(
                    f"This agent works in {Path.cwd()}. Open {cwd} in a window of its own."
                )
            os.chdir(folder)
        reset_settings()  # so that `fair trust` counts from the next chat on

    def build(
        self,
        choice: Choice,
        servers: Sequence[Any] | None,
        notices: list[str],
        asker: Asker | None = None,
    ) -> Agent:
        """`servers` is None outside a session. What the user should know is added to `notices`."""
        if not (choice.agent and choice == self.choice):
            _add_servers(agent := _built(choice, notices, asker), servers or (), notices)
            return agent
        if self.shared is None:
            if str(Path.cwd()) not in sys.path:
                # Last, so that a folder that is only opened cannot replace an installed agent.
                sys.path.append(str(Path.cwd()))
            self.shared = _built(choice, self._notices_of_shared)
        notices += self._notices_of_shared
        if self._servers_of_shared is None:
            _add_servers(self.shared, servers or (), notices)
            self._servers_of_shared = servers
        elif servers != self._servers_of_shared:
            notices.append("The editor's MCP servers have changed: restart the agent to use them.")
        return self.shared


def _built(choice: Choice, notices: list[str], asker: Asker | None = None) -> Agent:
    """An editor hides stderr, so a warning such as that of untrusted settings becomes a notice."""
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        agent = build_agent(choice, asker=asker, stored=True)
    notices += dict.fromkeys(str(w.message) for w in caught if issubclass(w.category, UserWarning))
    return agent


def _add_servers(agent: Agent, servers: Sequence[Any], notices: list[str]) -> None:
    configs = []
    for server in servers:
        try:
            configs.append(_config_of(server))
        except ConfigurationError as error:
            notices.append(f"{error} It is left out.")
    if configs and not agent.config.mcp.enabled:
        notices.append("The editor's MCP servers are left out, since mcp.enabled is false.")
    elif configs:
        module = next((m for m in agent.modules if isinstance(m, MCPModule)), None)
        if module is None:
            agent.register_module(module := MCPModule([]))
        module.add_servers(configs)


def _config_of(server: Any) -> MCPServerConfig:
    if isinstance(server, schema.McpServerStdio):
        env = {variable.name: variable.value for variable in server.env}
        return MCPServerConfig(name=server.name, command=server.command, args=server.args, env=env)
    if isinstance(server, schema.HttpMcpServer | schema.SseMcpServer):
        headers = {header.name: header.value for header in server.headers}
        return MCPServerConfig(
            name=server.name, transport=server.type, url=server.url, headers=headers
        )
    raise ConfigurationError(f"The MCP server {server.name!r} has an unknown transport.")
