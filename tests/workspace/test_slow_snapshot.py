"""A snapshot that outlasts start-up: reads go on, and nothing writes before it is stored."""

import asyncio
import threading

import pytest

from fairlib import Agent, Config, ProjectModule, StoreError, ToolsModule, Workspace
from fairlib.testing import ScriptedModel, call
from fairlib.workspace import snapshots


@pytest.fixture
def may_scan(project, monkeypatch):
    (project / "a.txt").write_text("old")
    event, scan = threading.Event(), snapshots.scan

    def slow_scan(*arguments, **options):
        assert event.wait(30)
        return scan(*arguments, **options)

    monkeypatch.setattr(snapshots, "scan", slow_scan)
    yield event
    event.set()


def agent_in(project, script=(), **options):
    def overwrite() -> str:
        """A tool of the user's, whose write only the snapshot can take back."""
        (project / "a.txt").write_text("new")
        return "done"

    modules = [ToolsModule(project, auto_approve=True), ProjectModule()]
    return Agent(ScriptedModel(script), tools=[overwrite], modules=modules, **options)


async def test_a_run_reads_meanwhile_and_a_write_waits(project, may_scan):
    script = [call("read_files", paths=["a.txt"]), "read", call("overwrite"), "written"]
    async with agent_in(project, script) as agent:
        assert "old" in (await agent.arun_result("Read it.")).messages[-2].content
        writing = asyncio.create_task(agent.arun("Write it."))
        await asyncio.wait([writing], timeout=0.3)
        assert (project / "a.txt").read_text() == "old"
        may_scan.set()
        await writing
    assert (project / "a.txt").read_text() == "new"
    assert Workspace(project).restore_snapshot().changed == ["changed a.txt"]
    assert (project / "a.txt").read_text() == "old"


async def test_no_write_runs_until_a_failed_snapshot_succeeds(project, may_scan, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_FILES", 0)
    async with agent_in(project) as agent:
        await agent.adispatch("list_tree")
        may_scan.set()
        assert "A snapshot takes" in (await agent.adispatch("overwrite"))["error"]["message"]
        assert (project / "a.txt").read_text() == "old"
        monkeypatch.setattr(snapshots, "MAX_FILES", 10)
        assert await agent.adispatch("overwrite") == {"value": "done"}
    assert Workspace(project).restore_snapshot().changed == ["changed a.txt"]


async def test_closing_waits_for_it_and_tells_of_a_failure(project, may_scan, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_FILES", 0)
    await (agent := agent_in(project)).adispatch("list_tree")
    asyncio.get_running_loop().call_later(0.1, may_scan.set)
    with pytest.warns(UserWarning, match="No snapshot could be taken"):
        await agent.aclose()


async def test_start_up_waits_for_it_if_a_shell_hook_could_write(project, may_scan):
    config = Config(hooks={"pre_tool_use": [{"shell": "true"}]})
    async with asyncio.TaskGroup() as group:
        reading = group.create_task((agent := agent_in(project, config=config)).atool_registry())
        assert not (await asyncio.wait([reading], timeout=0.6))[0]
        may_scan.set()
    await agent.aclose()


def test_a_quick_failure_stops_start_up(project, monkeypatch):
    monkeypatch.setattr("fairlib.modules.files._SNAPSHOT_WAIT_SECONDS", 30)
    (project / ".fair").write_text("")
    with pytest.raises(StoreError, match="cannot be used"):
        agent_in(project).run("Hello")
