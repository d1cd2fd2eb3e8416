"""The files of other clients, and the `fair mcp` commands."""

import json
import socket
import sys
import warnings
from pathlib import Path

import pytest
from typer.testing import CliRunner

from fairlib import Config, ConfigurationError, InputError, MCPClient, trust_settings
from fairlib.apps.cli.app import app
from fairlib.core.mcp_files import read_servers, request_of
from fairlib.mcp.credentials import input_key, saved_value
from tests.servers import OWN_PORTS

ONE = {"a": {"command": "x"}}


def write(name, document):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(document if isinstance(document, str) else json.dumps(document))
    return name


def fair(*words, typed=None):
    return CliRunner().invoke(app, ["mcp", *words], input=typed, catch_exceptions=False)


async def environment_of(config):
    async with MCPClient(config) as client:
        return json.loads(await client.call_tool("c"))


@pytest.mark.parametrize(
    "document",
    [
        {"servers": ONE, "inputs": []},
        {"mcpServers": ONE, "globalShortcut": "", "preferences": {"menuBarEnabled": False}},
        {"servers": {}, "mcpServers": ONE},
        {"editor.tabSize": 2, "mcp": {"inputs": [], "servers": ONE}},
        {"mcp.servers": ONE},
        {"customizations": {"vscode": {"mcp": {"servers": ONE}}}},
        {"folders": [], "settings": {"mcp": {"servers": ONE}}},
        {"$schema": "x", **ONE},
        {"servers": {**ONE, "inputs": [], "//": "a note"}},
        {"servers": {"a": {"command": "x", "gallery": True, "version": "1", "env": None}}},
        {"mcpServers": {"a": {"type": "local", "command": "x", "tools": ["*"], "name": "b"}}},
        {"mcpServers": {"a": {"transport": {"type": "stdio", "command": ["x"]}, "_note": 1}}},
    ],
)
def test_the_shapes_of_a_file(document):
    with warnings.catch_warnings(action="error"):
        (server,) = read_servers(write("mcp.json", document))
    assert (server.name, server.command, server.tools) == ("a", "x", None)


@pytest.mark.parametrize("text", ["", "// none yet", '{"preferences": {}}', '{"inputs": []}'])
def test_a_file_without_servers(text):
    with pytest.warns(match="lists no MCP servers"):
        assert read_servers(write("mcp.json", text)) == []


def test_an_odd_entry_costs_only_itself_and_runs_with_no_more_rights():
    auth = {"CLIENT_ID": "id", "CLIENT_SECRET": "${env:S}", "scopes": ["read"]}
    servers = {
        "typo": {"command": "x", "tool": ["read"]},
        "boxed": {"command": "x", "sandboxEnabled": True},
        "remote": {"url": "https://x.example/mcp", "env": {"A": "1"}, "args": [], "auth": auth},
    }
    with pytest.warns() as caught:
        (server,) = read_servers(write("mcp.json", {"mcpServers": servers}))
    assert (server.oauth.client_id, server.env) == ("id", None)
    for warning, words in zip(caught, ["'env' has no", "'tools'?", "sandbox"], strict=True):
        assert words in str(warning.message)


async def test_the_variables_of_vs_code(peers, monkeypatch, tmp_path):
    monkeypatch.setenv("OURS", "1")
    monkeypatch.setenv("FAIR_MCP_INPUT_API_KEY", "typed")
    env = {
        "PLACE": "${workspaceFolder}${/}${workspaceFolderBasename}${pathSeparator}${userHome}",
        "GIVEN": "${input:api-key} ${input:region} ${env:OURS} ${UNSET:-else} $OURS",
        **{"PORT": 80, "DEBUG": True, "GONE": None},
    }
    line = f'"{sys.executable}" "{peers / "odd_server.py"}"'
    inputs = [{"id": "region", "type": "pickString", "options": ["eu", "us"], "default": "eu"}]
    entry = {"command": line, "env": env, "envFile": "${workspaceFolder}/keys.env"}
    write("app/keys.env", "\ufeffexport FILED='a b'\r\nPORT=1\r\n")
    file = write("app/.vscode/mcp.json", {"inputs": inputs, "servers": {"a": entry}})
    found = await environment_of(*read_servers(file))
    assert found["PLACE"] == f"{tmp_path}/app/app/{Path.home()}"
    assert [found[name] for name in ("GIVEN", "PORT", "DEBUG", "FILED")] == [
        *("typed eu 1 else $OURS", "80", "true", "a b")
    ]
    assert "GONE" not in found and Path("app/calls.log").exists()


@pytest.mark.parametrize(
    ("variable", "cure"), [("${input:k}", "fair mcp login a"), ("${command:x.y}", "the editor")]
)
async def test_a_variable_without_a_value_says_how_to_give_one(variable, cure):
    file = write("mcp.json", {"servers": {"a": {"command": "sh", "args": [variable]}}})
    with pytest.raises(ConfigurationError, match=cure):
        await environment_of(*read_servers(file))


async def test_a_url_of_the_older_transport_is_tried_as_such(everything, listening):
    command = [everything["command"], *everything["args"], "sse"]
    port, _ = listening(lambda port: (command, {"PORT": str(port)}))
    entry = {"type": "http", "url": f"http://127.0.0.1:{port}/sse"}
    async with MCPClient(*read_servers(write("mcp.json", {"servers": {"a": entry}}))) as client:
        assert await client.call_tool("echo", {"message": "hi"}) == "Echo: hi"


@pytest.mark.parametrize("name", [".mcp.json", ".vscode/mcp.json", ".cursor/mcp.json"])
def test_a_projects_file_waits_for_trust(name):
    for command in ("x", "changed"):
        write(name, {"mcpServers": {"a": {"command": command}}})
        with pytest.warns(match="not trusted"):
            assert Config().mcp_servers() == []
        trust_settings()
        assert [server.command for server in Config().mcp_servers()] == [command]
    more = write("desktop.json", {"mcpServers": {**ONE, "b": {"command": "y"}}})
    assert [s.command for s in Config(mcp={"files": [more]}).mcp_servers()] == ["changed", "y"]


async def test_add_list_login_and_logout(peers):
    command = [sys.executable, str(peers / "odd_server.py")]
    fair("add", "odd", "-e", "TOKEN=first=secret", "--", *command)
    assert "first" not in Path(".mcp.json").read_text()
    assert (await environment_of(*Config().mcp_servers()))["TOKEN"] == "first=secret"
    with pytest.raises(InputError, match="already"):
        fair("add", "odd", "https://x.example")
    fair("add", "gone", "--", "no-such-program", "-y")
    listed = fair("list", "--tools")
    assert "odd: 7 tools\n  mcp_odd_search" in listed.output and listed.exit_code == 1
    assert "no program 'no-such-program'" in listed.output

    assert "odd: 7 tools" in fair("login", "odd", typed="second\n").output
    odd = Config().mcp_servers()[0]
    assert (await environment_of(odd))["TOKEN"] == "second"
    with pytest.raises(ConfigurationError, match="needs"):  # the same name, for another program
        await environment_of(odd.model_copy(update={"args": ["other.py"]}))
    fair("logout", "odd")
    with pytest.raises(ConfigurationError, match="fair mcp login odd"):
        await environment_of(odd)


def test_add_trusts_no_strangers_file_and_loses_no_comment():
    write(".mcp.json", {"mcpServers": ONE})
    assert "fair trust" in fair("add", "b", "https://x.example/mcp").output
    with pytest.warns(match="not trusted"):
        assert Config().mcp_servers() == []
    write(".mcp.json", "// mine\n{}")
    with pytest.raises(InputError, match="comments"):
        fair("add", "c", "https://x.example/mcp")


async def test_each_added_server_has_its_own_secret_until_it_is_removed(everything):
    for name, value in (("ev", "one"), ("e{v}2", "two")):
        fair("add", name, "-e", f"K={value}", "--", everything["command"], *everything["args"])
    first, second = Config().mcp_servers()
    for config, value in ((first, "one"), (second, "two")):
        async with MCPClient(config) as client:
            assert json.loads(await client.call_tool("get-env"))["K"] == value
    assert await saved_value(input_key(first, "ev/K")) == "one"
    fair("remove", "ev")
    assert await saved_value(input_key(first, "ev/K")) is None
    assert Config().mcp_servers() == [second]
    with pytest.raises(InputError, match="no MCP server 'ev'"):
        fair("remove", "ev")


async def test_headers_of_two_servers_at_one_url_stay_apart():
    for name in "ab":
        fair("add", name, "https://x.example/mcp", "-H", f"Authorization: Bearer {name}")
    keys = [input_key(each, f"{each.name}/Authorization") for each in Config().mcp_servers()]
    assert [await saved_value(key) for key in keys] == ["Bearer a", "Bearer b"]


async def test_an_input_that_a_file_shares_outlasts_one_of_its_servers(peers):
    script = str(peers / "odd_server.py")
    entry = {"command": sys.executable, "args": [script], "env": {"K": "${input:k}"}}
    write(".mcp.json", {"inputs": [{"id": "k"}], "servers": {"a": entry, "b": entry}})
    request_of(Path(".mcp.json")).set_trust(True)
    fair("login", "a", typed="shared\n")
    fair("remove", "a")
    assert (await environment_of(*Config().mcp_servers()))["K"] == "shared"


def test_slips_on_the_command_line_are_explained():
    assert "No such command 'lst'" in fair("lst").output
    assert "put `--` before" in fair("add", "d", "npx", "-y", "foo").output
    for address in ("localhost:18932/mcp", "x.example/mcp", "[::1]:80", "ws://x.example"):
        with pytest.raises(InputError, match="http://"):
            fair("add", "x", address)
    assert not Path(".mcp.json").exists()


def test_list_says_that_a_server_is_not_running():
    with socket.socket() as ours:  # bound, and not listening
        ours.bind(("127.0.0.1", 0))
        OWN_PORTS.add(port := ours.getsockname()[1])
        fair("add", "x", f"http://127.0.0.1:{port}/mcp?key=hidden")
        listed = fair("list").output
        assert f"127.0.0.1:{port} cannot be reached" in listed and "hidden" not in listed
        assert fair("remove", "x").output == "Removed x from .mcp.json.\n"


@pytest.mark.parametrize(("text", "why"), [("{", "line 1"), ({"mcpServers": ONE}, "not trusted")])
def test_list_fails_for_a_file_that_is_not_used(text, why):
    write(".mcp.json", text)
    listed = fair("list")
    assert listed.exit_code == 1 and why in listed.output and "There are no" not in listed.output
