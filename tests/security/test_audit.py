import errno
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fairlib import Config, ToolsModule, tool

LOG = Path("audit.jsonl")
EARLIER = '{"version": 1, "tool_name": "earlier"}\n'


@pytest.fixture
def payer(agent_with):
    def make(log=LOG):
        pay = tool(lambda: make.paid.append(1) or "paid", name="pay", approval=True)
        config = Config(authorization={"audit_log": log})
        return agent_with(tools=[pay], approver=lambda request: True, config=config)

    make.paid = []
    return make


def tools_in(lines):
    return [json.loads(line)["tool_name"] for line in lines]


@pytest.mark.parametrize("room", [0, 1, 40, -1])
def test_a_line_that_does_not_fit_denies_its_call_and_leaves_no_part(payer, monkeypatch, room):
    (agent := payer()).do("pay")
    before, write = LOG.read_bytes(), os.write
    limit = len(before) + room % len(before)

    def filling(descriptor, data):
        if (left := limit - LOG.stat().st_size) <= 0:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(descriptor, data[:left])

    with monkeypatch.context() as disk:
        disk.setattr(os, "write", filling)
        assert "audit log cannot be written" in agent.do("pay")
    assert (payer.paid, LOG.read_bytes()) == ([1], before)
    assert agent.do("pay") == "paid" and tools_in(LOG.read_text().splitlines()) == ["pay"] * 2


def test_short_writes_are_continued(payer, monkeypatch):
    write = os.write
    monkeypatch.setattr(os, "write", lambda descriptor, data: write(descriptor, data[:7]))
    assert payer().do("pay") == "paid" and tools_in(LOG.read_text().splitlines()) == ["pay"]


@pytest.mark.parametrize("torn", ['{"version": 1, "ti', EARLIER.strip(), "\0\0"])
def test_a_line_is_not_glued_to_a_torn_one(payer, torn):
    LOG.write_text(EARLIER + torn)
    assert payer().do("pay") == "paid"
    first, kept, last = LOG.read_text().splitlines()
    assert (tools_in([first, last]), kept) == (["earlier", "pay"], torn)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and a file size limit")
def test_the_systems_own_refusals(payer):
    assert "No space left" in payer("/dev/full").do("pay") and payer.paid == []
    script = """
import resource, fairlib as f
from fairlib.testing import ScriptedModel
pay = f.tool(lambda: "paid", name="pay", approval=True)
config = f.Config(authorization={"audit_log": "audit.jsonl"})
agent = f.Agent(ScriptedModel([]), tools=[pay], approver=lambda request: True, config=config)
resource.setrlimit(resource.RLIMIT_FSIZE, (60, 60))
print(agent.dispatch("pay"))
"""
    LOG.write_text(EARLIER)
    assert b"was denied" in subprocess.check_output([sys.executable, "-B", "-c", script])
    assert LOG.read_text() == EARLIER


def test_writers_side_by_side_keep_their_lines_apart(payer):
    agents = [payer() for _ in range(4)]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda agent: [agent.do("pay") for _ in range(5)], agents))
    assert tools_in(LOG.read_text().splitlines()) == ["pay"] * 20


def test_a_projects_log_is_not_followed_to_another_file(agent_with, project):
    (mine := Path("accounts.json").absolute()).write_text("{}\n")
    (project / ".fair").mkdir()
    (project / ".fair/audit.jsonl").symlink_to(mine)
    agent = agent_with(ToolsModule(project), approver=lambda request: True)
    assert "denied" in agent.do("write_files", files=[{"path": "a.txt", "content": "x"}])
    assert mine.read_text() == "{}\n" and not (project / "a.txt").exists()
