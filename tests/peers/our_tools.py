"""What the tests serve with `fair mcp`."""

import os

from fairlib import Agent, Image, MCPServer, ToolRegistry, npv, tool
from fairlib.testing import ScriptedModel

print("printed on import")


def noisy(size: int):
    """Prints, and returns that many characters."""
    print("hi")
    os.system("echo from a child")
    return {"text": "x" * size}


refund = tool(lambda: "refunded", name="refund", approval=True)
picture = tool(lambda: Image.of(b"\x89PNG.."), name="picture.png")
server = MCPServer(
    ToolRegistry([npv, noisy, refund, picture]),
    prompts={"review": "Review $topic."},
    resources={"docs://guide.md": "# Guide"},
)
agent = Agent(ScriptedModel([]), tools=[refund], approver=lambda request: True)
