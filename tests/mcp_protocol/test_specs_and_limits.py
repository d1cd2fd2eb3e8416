import sys

import pytest

import fairlib as f
from fairlib.mcp.offers import MCPPromptSpec, MCPResourceSpec

SERVER = """
from fairlib import MCPServer, SafeCalculatorTool, ToolRegistry, fv, irr
from fairlib.mcp.offers import MCPPromptArgument, MCPPromptSpec, MCPResourceSpec

arguments = (MCPPromptArgument("topic", "Of what.", True), MCPPromptArgument("tone"))
turns = (("user", "On {topic}{tone}, as {json}."), ("assistant", "Ready."))
MCPServer(
    ToolRegistry([fv, SafeCalculatorTool(), irr]),
    prompts=[MCPPromptSpec("quiz", "A quiz.", turns, arguments)],
    resources=[MCPResourceSpec("docs://a", "Guide", "# A", "About A.", "text/markdown")],
).run()
"""


async def test_prompt_and_resource_specs():
    mcp = pytest.importorskip("mcp")
    server = mcp.StdioServerParameters(command=sys.executable, args=["-c", SERVER])
    async with mcp.Client(server) as client:
        (prompt,) = (await client.list_prompts()).prompts
        assert [(a.name, a.required) for a in prompt.arguments] == [
            ("topic", True),
            ("tone", False),
        ]
        turns = (await client.get_prompt("quiz", {"topic": "{tone}"})).messages
        assert [(turn.role, turn.content.text) for turn in turns] == [
            ("user", "On {tone}, as {json}."),
            ("assistant", "Ready."),
        ]
        with pytest.raises(mcp.MCPError, match="topic"):
            await client.get_prompt("quiz", {})
        (resource,) = (await client.list_resources()).resources
        assert (resource.name, resource.description) == ("Guide", "About A.")
        (content,) = (await client.read_resource("docs://a")).contents
        assert (content.text, content.mime_type) == ("# A", "text/markdown")


@pytest.mark.parametrize(
    "offers",
    [
        {"prompts": ["text"]},
        {"prompts": [MCPPromptSpec("a", "", [("system", "text")])]},
        {"resources": [MCPResourceSpec("docs://a", "a", "text")] * 2},
    ],
)
def test_specs_that_cannot_work(offers):
    with pytest.raises(f.ConfigurationError):
        f.MCPServer(f.ToolRegistry(), **offers)


async def test_limits_on_a_servers_tools():
    config = f.MCPServerConfig(
        name="s",
        command=sys.executable,
        args=["-c", SERVER],
        max_tools_per_server=1,
        max_tool_description_chars=5,
        max_tool_schema_properties=2,
    )
    with pytest.warns(UserWarning) as heard:
        registry = await f.create_mcp_enhanced_registry(f.ToolRegistry(), [config])
    try:
        (tool,) = registry.get_all_tools().values()
        assert (tool.name, len(tool.description)) == ("mcp_s_safe_calculator", 5)
        assert "is 4" in await f.ToolExecutor(registry).aexecute(tool.name, "2+2")
    finally:
        await registry.close_all()
    said = " ".join(str(warning.message) for warning in heard)
    assert "max_tool_schema_properties" in said and "max_tools_per_server" in said
