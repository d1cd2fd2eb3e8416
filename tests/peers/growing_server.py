"""The official SDK's server, on the newest protocol, which announces only to subscribers."""

from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("growing")


def balance() -> int:
    return 40


@server.tool()
async def sign_in(ctx: Context) -> str:
    server.add_tool(balance)
    await ctx.notify_tools_changed()
    return "Signed in"


server.run()
