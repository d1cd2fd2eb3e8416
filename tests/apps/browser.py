"""Runs JavaScript beside the real clients of AG-UI and the AI SDK."""

import contextlib
import json
import shutil
import subprocess
from pathlib import Path

from tests.conftest import missing

PEERS = Path(__file__).parents[1] / "peers"


@contextlib.contextmanager
def browser():
    if not (shutil.which("node") and (PEERS / "node_modules/@ag-ui/client").exists()):
        missing("node, with the packages of tests/peers")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["node", PEERS / "front_ends.js"], **pipes) as node:

        def run(code, *, may_warn=False, **given):
            print(json.dumps({"code": code, "given": given}), file=node.stdin, flush=True)
            reply = json.loads(node.stdout.readline())
            assert "error" not in reply, reply["error"]
            assert may_warn or not reply["warnings"]
            return reply.get("value")

        try:
            yield run
        finally:
            node.kill()


def said(page):
    """What an AG-UI page shows: each message's role, and its text or the tools that it calls."""
    return [
        (m["role"], m.get("content"), *(c["function"]["name"] for c in m.get("toolCalls", ())))
        for m in page["messages"]
    ]
