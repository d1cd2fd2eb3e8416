import json
import os
import shutil
import subprocess
import sys

import httpx2
import pytest

from fairlib import (
    ConfigurationError,
    MCPClient,
    MCPError,
    MCPServer,
    MCPServerConfig,
    ToolRegistry,
)

FAIR_MCP = [sys.executable, "-m", "fairlib", "mcp"]
TOKEN = "TESTKEY9" * 2
OURS = [*FAIR_MCP, "our_tools:server"]


@pytest.fixture(autouse=True)
def our_tools(isolated, peers):
    shutil.copy(peers / "our_tools.py", ".")


def on_a_port(listening, **variables):
    port, _ = listening(
        lambda port: ([*OURS, "--http", "--port", str(port)], os.environ | variables)
    )
    return f"http://127.0.0.1:{port}/mcp"


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_the_typescript_client(node, peers, listening, transport):
    target = OURS
    if transport == "http":
        target = [url := on_a_port(listening, FAIR_MCP_TOKEN=TOKEN), TOKEN]
        for headers in ({}, {"authorization": "Bearer TESTKEY"}):
            assert httpx2.post(url, headers=headers, json={}, trust_env=False).status_code == 401
    seen = json.loads(subprocess.check_output([node, peers / "client.js", *target]))
    assert [tool["annotations"]["readOnlyHint"] for tool in seen["tools"]] == [
        True,
        False,
        False,
        False,
    ]
    assert seen["tools"][0]["inputSchema"]["properties"]["cash_flows"]["items"]["type"] == "string"
    assert seen["npv"]["content"] == [{"type": "text", "text": "10"}]
    assert seen["wrong"]["isError"] and "cash_flows" in seen["wrong"]["content"][0]["text"]
    assert seen["noisy"]["structuredContent"] == {"text": "x"}
    assert seen["prompts"][0]["arguments"] == [{"name": "topic", "required": True}]
    assert seen["prompt"]["messages"][0]["content"]["text"] == "Review tea."
    assert (seen["resources"][0]["name"], seen["resource"]["contents"][0]["text"]) == (
        "guide.md",
        "# Guide",
    )
    assert seen["errors"] == []


def test_m1_m5_stdout_holds_the_protocol_alone_and_the_server_ends_with_its_input():
    hello = {
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "t", "version": "1"},
    }
    requests = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {
            "id": 2,
            "method": "tools/call",
            "params": {"name": "noisy", "arguments": {"size": 300_000}},
        },
    ]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(OURS, text=True, **pipes) as server:
        for request in requests:
            print(json.dumps({"jsonrpc": "2.0", **request}), file=server.stdin, flush=True)
            reply = json.loads(server.stdout.readline()) if "id" in request else None
        rest, noise = server.communicate(timeout=60)
    assert reply["result"]["structuredContent"] == {"text": "x" * 300_000}
    assert (rest, server.returncode) == ("", 0)
    assert all(words in noise for words in ("printed on import", "hi", "from a child"))


async def test_our_client_on_our_server_and_foreign_hosts(listening):
    url = on_a_port(listening)
    async with MCPClient(MCPServerConfig(name="ours", url=url)) as client:
        picture = (await client.list_tools())[3]["name"]
        assert (await client.call_for_content(picture))[1].media_type == "image/png"
        with pytest.raises(MCPError, match="needs approval"):
            await client.call_tool("refund")
        with pytest.raises(MCPError, match="Did you mean 'npv'"):
            await client.call_tool("npvv")
    for headers in ({"host": "other.example"}, {"origin": "http://other.example"}):
        assert httpx2.post(url, headers=headers, json={}, trust_env=False).status_code in (403, 421)


@pytest.mark.parametrize(
    ("target", "name", "arguments", "result"),
    [([], "irr", {"cash_flows": [-1, 2]}, "1"), (["our_tools:agent"], "refund", {}, "refunded")],
)
async def test_the_built_in_tools_and_an_agents(target, name, arguments, result):
    config = MCPServerConfig(name="ours", command=FAIR_MCP[0], args=[*FAIR_MCP[1:], *target])
    async with MCPClient(config) as client:
        assert await client.call_tool(name, arguments) == result


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--http", "--host", "0.0.0.0"], "needs a token"),
        (["--port", "1"], "is for HTTP"),
        (["our_tools:os"], "must be a tool"),
    ],
)
def test_refused_before_serving(arguments, message):
    ended = subprocess.run([*FAIR_MCP, *arguments], capture_output=True, text=True, input="")
    assert (ended.returncode, ended.stdout) == (1, "") and message in ended.stderr


def test_a_short_token_is_refused():
    with pytest.raises(ConfigurationError, match="16 characters"):
        MCPServer(ToolRegistry()).run(http=True, port=0, token="x")


async def test_an_unknown_tool_is_a_protocol_error_and_bad_arguments_are_a_result():
    import mcp

    from fairlib import npv, tool

    server = MCPServer(ToolRegistry([npv, tool(lambda: "now", name="time/now")]))
    async with mcp.Client(server._sdk_server()) as client:
        with pytest.raises(mcp.MCPError, match="'nvp'.*npv") as refusal:
            await client.call_tool("nvp", {})
        assert refusal.value.code == mcp.types.INVALID_PARAMS
        assert (await client.call_tool("npv", {})).is_error
        renamed = (await client.list_tools()).tools[1].name
        assert (await client.call_tool(renamed, {})).content[0].text == "now"
