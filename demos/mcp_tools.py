"""Starts an MCP server, which here is fairlib's own, and uses a tool of it. It needs `mcp`."""

import sys

from common import MODEL, watched

from fairlib import Agent, MCPModule, MCPServerConfig

server = MCPServerConfig(
    name="maths",
    command=sys.executable,
    args=["-m", "fairlib", "mcp"],
    tools=["safe_calculator"],
    auto_approve=True,
)
with watched(Agent(MODEL, modules=[MCPModule([server])])) as agent:
    print(agent.run("What is 123 * 456?"))
