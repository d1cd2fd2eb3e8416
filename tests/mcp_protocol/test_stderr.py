"""What a started server writes to stderr explains its failure, and reaches no terminal."""

import json
import os
import subprocess
import sys

import pytest

from fairlib import MCPClient, MCPError, MCPServerConfig

SECRET = "a-secret-of-the-server"
RAW_WHILE_CONNECTING = """
import asyncio, json, sys, termios, tty
from fairlib import MCPClient, MCPServerConfig

async def main():
    usual = termios.tcgetattr(2)
    tty.setraw(2)
    async with MCPClient(MCPServerConfig(name="ev", **json.loads(sys.argv[1]))) as client:
        await client.list_tools()
        termios.tcsetattr(2, termios.TCSANOW, usual)

asyncio.run(main())
"""


async def test_a_server_that_fails_to_start_says_why_in_masked_plain_text():
    code = r"import os, sys; sys.exit('\x1b[31mbad\x1b[0m key\x07 ' + os.environ['K'])"
    config = MCPServerConfig(name="x", command=sys.executable, args=["-c", code], env={"K": SECRET})
    with pytest.raises(MCPError) as raised:
        await MCPClient(config).connect()
    assert str(raised.value).endswith("last output:\nbad key ***")


async def test_a_flood_blocks_nothing_and_its_end_explains_a_death(odd, capfd):
    async with MCPClient(odd(env={"K": SECRET})) as client:
        assert await client.call_tool("pid", {"complain": f"{SECRET} ", "times": 1_000_000})
        with pytest.raises(MCPError, match="out of luck") as raised:
            await client.call_tool("die", {"complain": "out of luck"})
    assert len(str(raised.value)) < 1_200 and "server " not in str(raised.value).split(":\n")[1]
    assert capfd.readouterr().err == ""


def test_a_node_server_neither_draws_on_the_terminal_nor_leaves_it_raw(everything):
    termios = pytest.importorskip("termios")
    screen, terminal = os.openpty()
    with os.fdopen(screen, "rb", buffering=0) as drawn, os.fdopen(terminal, "wb") as stderr:
        usual = termios.tcgetattr(terminal)
        command = [sys.executable, "-c", RAW_WHILE_CONNECTING, json.dumps(everything)]
        subprocess.run(command, stderr=stderr, check=True, timeout=60)
        assert termios.tcgetattr(terminal) == usual
        os.write(terminal, b"only this")
        assert drawn.read(1000) == b"only this"
