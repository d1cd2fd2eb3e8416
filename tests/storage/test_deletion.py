"""Deleting a session leaves none of its words on the disk, and Git never sees them."""

import itertools
import random
import shutil
import stat
import subprocess
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from fairlib import (
    Agent,
    CheckpointWorkRunner,
    ChildAgentModule,
    FileWorkQueue,
    JsonSessionStore,
    StoreError,
    create_app,
)
from fairlib.storage import child_files
from fairlib.testing import ScriptedModel, call
from tests.apps.test_cli import fair
from tests.conftest import missing


def holding(text):
    return [str(p) for p in Path().rglob("*") if p.is_file() and text.encode() in p.read_bytes()]


def reply(request):
    """A question is a level and a word. It is handed down to level 0, and each child saves it."""
    level, word = [m for m in request.messages if m.is_question][-1].content.split()
    steps = [call("spawn_child", task=f"{int(level) - 1} {word}"), call("wait_children")]
    steps = steps if int(level) else []
    if any(spec.name == "save_artifact" for spec in request.tools):
        steps.append(call("save_artifact", name="note.txt", content=word))
    return [*steps, word][sum(m.role == "tool" for m in request.messages)]


def family(folder=".fair/children", store="store"):
    module = ChildAgentModule(folder, max_depth=3)
    return Agent(ScriptedModel(itertools.repeat(reply)), modules=[module], store=store)


def by_server(agent):
    with TestClient(create_app(agent), base_url="http://127.0.0.1") as client:
        assert client.delete("/sessions/a").status_code == 204


WAYS = {
    "api": lambda agent: agent.session("a").delete(),
    "another agent": lambda _: Agent(ScriptedModel([]), store="store").session("a").delete(),
    "cli": lambda _: fair("sessions", "delete", "a", "--store", "store"),
    "server": by_server,
    "JsonSessionStore": lambda _: JsonSessionStore("store").delete("a"),
}


@pytest.mark.parametrize("delete", WAYS.values(), ids=WAYS)
def test_every_way_erases_children_at_any_depth_and_no_other_session(delete):
    with family(folder := "elsewhere/helpers") as agent:
        agent.session("a").run("3 insulin")
        others = [agent.session("a", user="ben"), agent.session("A"), agent.session("a/b")]
        for other in others:
            other.run("1 aspirin")
        assert len([path for path in holding("insulin") if folder in path]) == 6
        delete(agent)
        assert holding("insulin") == []
        assert len([path for path in holding("aspirin") if folder in path]) == 6
        assert [other.history()[-1].content for other in others] == ["aspirin"] * 3
        assert [info.id for info in agent.sessions()] == ["A", "a/b"]


@pytest.mark.parametrize("store", [None, "store"])
@pytest.mark.parametrize("id", ["100%_", 'é"\\', "x/call_1"])
def test_any_id_and_user_is_erased_and_can_be_used_again(store, id):
    with family(store=store) as agent:
        (session := agent.session(id, user="ada")).run("2 insulin")
        assert session.delete() and not session.delete()
        assert holding("insulin") == [] and session.history() == []
        assert session.run("1 aspirin") == "aspirin"


def test_the_files_of_a_project_that_has_moved_are_erased():
    with family("old/.fair/children", "old/.fair/sessions") as agent:
        agent.session("a").run("1 insulin")
    Path("old").rename("new")
    fair("sessions", "delete", "a", "--store", "new/.fair/sessions")
    assert holding("insulin") == []


def test_no_copy_stays_in_pages_that_sessions_shared():
    chance = random.Random(3)
    with Agent(ScriptedModel(itertools.repeat("Yes.")), store="store") as agent:
        for _ in range(150):
            number = chance.randrange(12)
            agent.session(str(number)).run(f"secret{number}x " * chance.randrange(3, 90))
        for number in range(12):
            assert holding(f"secret{number}x") and agent.session(str(number)).delete()
            assert holding(f"secret{number}x") == []


async def test_the_question_of_a_finished_job_goes_with_its_session():
    queue = FileWorkQueue("store")
    queue.enqueue({"goal": "0 insulin"}, job_id="a")
    with family() as agent:
        await CheckpointWorkRunner(queue, worker_id="w", sessions="store").run_one(agent)
        assert await agent.session("a").adelete()
    assert holding("insulin") == [] and queue.get("a").status == "succeeded"


def test_a_deletion_that_fails_says_so_and_can_be_repeated(monkeypatch):
    def refuse(path):
        raise PermissionError(13, "Permission denied")

    with family() as agent:
        agent.session("a").run("2 insulin")
        with monkeypatch.context() as patch, pytest.raises(StoreError, match="Cannot erase"):
            patch.setattr(shutil, "rmtree", refuse)
            agent.session("a").delete()
        assert agent.session("a").delete() and holding("insulin") == []


def test_only_what_is_named_like_a_child_is_erased():
    Path("root/kept").mkdir(parents=True)
    Path("root/kept/file").touch()
    Path("root/call_12").symlink_to("kept")
    child_files.erase([Path("root")], ["kept", "..", "", "call_12"])
    assert sorted(path.name for path in Path("root").rglob("*")) == ["file", "kept"]


def untracked():
    if not shutil.which("git"):
        missing("git")
    subprocess.run(["git", "init", "-q"], check=True)
    listing = ["git", "ls-files", "--others", "--exclude-standard"]
    return subprocess.run(listing, capture_output=True, text=True, check=True).stdout.split()


@pytest.mark.parametrize(
    ("folder", "store"),
    [(".fair/children", ".fair/sessions"), ("helpers", "store"), ("a/b", "data/talk.db")],
)
def test_conversations_are_private_and_out_of_git(folder, store):
    with family(folder, store) as agent:
        agent.session("a").run("2 insulin")
        assert untracked() == []
    logs = list(Path(folder).glob("*.jsonl"))
    assert [stat.S_IMODE(log.stat().st_mode) for log in logs] == [0o600] * 2


def test_a_folder_that_holds_other_things_is_not_hidden():
    Path("docs").mkdir()
    Path("docs/guide.md").touch()
    with family("docs") as agent:
        agent.session("a").run("1 insulin")
    assert "docs/guide.md" in untracked()
