import socket
import stat
from urllib.parse import urlsplit

import httpx2
import keyring
import pytest

from fairlib import Config, MCPClient, MCPError, MCPServerConfig
from fairlib.mcp.credentials import credentials_folder
from tests.mcp_protocol.test_files import fair
from tests.servers import OWN_PORTS


@pytest.fixture
def guarded(node, peers, listening):
    with socket.create_server(("127.0.0.1", 0)) as free:
        redirect = f"http://127.0.0.1:{free.getsockname()[1]}/back"
    command = [node, str(peers / "oauth_server.js")]
    port, _ = listening(lambda port: (command, {"PORT": str(port), "REDIRECT": redirect}))
    with httpx2.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as http:
        yield http, f"http://127.0.0.1:{port}/mcp", redirect


async def browser(url):
    OWN_PORTS.add(urlsplit(url).port)
    async with httpx2.AsyncClient(follow_redirects=True, trust_env=False) as http:
        await http.get(url)


def stored():
    return b"".join(file.read_bytes() for file in credentials_folder().iterdir())


async def echo(config):
    async with MCPClient(config) as client:
        return await client.call_tool("echo", {"message": "hi"})


async def test_sign_in_refresh_and_sign_out(guarded, caplog):
    caplog.set_level("DEBUG")
    http, url, _ = guarded
    config = MCPServerConfig(name="crm", url=url)
    with pytest.raises(MCPError, match="fair mcp login crm"):
        await echo(config)
    await MCPClient(config).login(browser)
    assert await echo(config) == "Echo: hi"
    (token,) = (each["token"] for each in http.get("/issued").json()["access"])
    assert token.encode() in stored() and token not in caplog.text
    for path in (credentials_folder(), credentials_folder() / "oauth.sqlite3"):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0

    http.post("/forget/tokens")
    assert await echo(config) == "Echo: hi"
    http.post("/forget/tokens"), http.post("/forget/refreshTokens")
    with pytest.raises(MCPError, match="fair mcp login crm"):
        await echo(config)

    await MCPClient(config).login(browser)
    await MCPClient(config).logout()
    assert http.get("/issued").json()["refresh"] == []
    with pytest.raises(MCPError, match="fair mcp login crm"):
        await echo(config)


async def test_tokens_go_with_the_last_server_that_uses_them(guarded):
    http, url, _ = guarded
    fair("add", "a", url), fair("add", "b", url)
    await MCPClient(config := Config().mcp_servers()[1]).login(browser)
    fair("remove", "a")
    assert await echo(config) == "Echo: hi"
    fair("remove", "b")
    assert http.get("/issued").json()["refresh"] == []
    with pytest.raises(MCPError, match="fair mcp login b"):
        await echo(config)


async def test_a_registered_client_and_a_keyring(guarded, monkeypatch):
    http, url, redirect = guarded
    ring = {}
    monkeypatch.setattr(keyring, "get_password", lambda *entry: ring.get(entry))
    monkeypatch.setattr(keyring, "set_password", lambda *given: ring.update({given[:2]: given[2]}))
    monkeypatch.setenv("SECRET", "a-client-secret")
    client = {"client_id": "known", "client_secret": "${SECRET}", "redirect_uri": redirect}
    config = MCPServerConfig(name="crm", url=url, oauth={**client, "scopes": ["read"]})
    await MCPClient(config).login(browser)
    assert await echo(config) == "Echo: hi"
    (issued,) = http.get("/issued").json()["access"]
    assert (issued["clientId"], issued["scopes"]) == ("known", ["read"])
    assert len(ring) == 1 and issued["token"].encode() not in stored()

    monkeypatch.setattr(keyring, "get_password", lambda *entry: 1 / 0)
    with pytest.raises(MCPError, match="keyring"):
        await echo(config)
