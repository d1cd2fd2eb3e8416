import json
import os
import random
import sqlite3
import subprocess
import sys

import pytest
from filelock import FileLock

from fairlib import JobModule, StoreError, ToolsModule, Workspace
from fairlib.testing import call


def state(root):
    """Every byte and mode."""
    found = {}
    for path in root.rglob("*"):
        if not {".fair", "playground"} & set(path.relative_to(root).parts):
            content = os.readlink(path) if path.is_symlink() else path.is_dir() or path.read_bytes()
            found[str(path.relative_to(root))] = (content, path.lstat().st_mode)
    return found


def fair(*arguments, cwd):
    command = [sys.executable, "-m", "fairlib", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, input="")


@pytest.fixture
def editor(agent_with, project):
    agent = agent_with(ToolsModule(project), approver=lambda request: True)
    agent.write = lambda path, content: agent.do(
        "write_files", files=[{"path": path, "content": content}]
    )
    return agent


@pytest.mark.parametrize("seed", range(12))
def test_random_changes_are_undone_and_redone_exactly(editor, project, seed):
    chance = random.Random(seed)

    def path():
        return "/".join(chance.choices(["a", "b", "é c"], k=chance.randint(1, 3)))

    for name, mode in {"a/a": 0o755, "a/b/a": 0o600, "b": 0o644, "é c/b": 0o640}.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_bytes(
            b"\xef\xbb\xbfword\r\n" + chance.randbytes(chance.randint(0, 9))
        )
        (project / name).chmod(mode)
    (project / "a/b").chmod(0o750)
    (project / "é c/a").symlink_to("../b")
    (project / "a/é c").mkdir()
    before, done = state(project), 0
    for step in range(40):
        reply = chance.choice(
            [
                lambda n=step: editor.write(path(), f"word {n}\n"),
                lambda: editor.do(
                    "apply_patch", path=path(), edits=[{"old": "word", "new": "word!"}]
                ),
                lambda: editor.do("move_path", source=path(), destination=path()),
                lambda: editor.do("copy_path", source=path(), destination=path()),
                lambda: editor.do("delete_path", path=path()),
            ]
        )()
        done += reply.startswith(("created", "changed", "deleted"))
    after, restarted = state(project), Workspace(project)
    assert done >= 4 and not restarted.undo().conflicts
    assert state(project) == before and restarted.changes() == []
    assert not restarted.redo().conflicts and state(project) == after
    while restarted.changes():
        assert not restarted.undo(last=1).conflicts
    assert state(project) == before


def test_f5_undo_keeps_what_the_user_typed(editor, project):
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    (project / "a.txt").write_text("first\n")
    git_before = state(project / ".git")
    editor.write("a.txt", "agent\x1b[2J\n"), editor.write("new/b.txt", "b\n")
    (project / "a.txt").write_text("user\n"), (project / "new/c.txt").write_text("c\n")
    assert "-first\n+agent\\x1b[2J" in fair("changes", cwd=project / "new").stdout
    undone = fair("undo", cwd=project)
    assert undone.returncode == 1 and "conflict: a.txt" in undone.stdout
    assert ((project / "a.txt").read_text(), os.listdir(project / "new")) == ("user\n", ["c.txt"])
    assert state(project / ".git") == git_before
    assert b".fair" not in subprocess.check_output(["git", "status", "--short"], cwd=project)
    assert fair("undo", "--redo", "--project", "proj", cwd=".").stdout == "created new/b.txt\n"
    fair("changes", "--accept", cwd=project)
    assert fair("undo", cwd=project).stdout == "There is nothing to take back.\n"
    assert os.listdir(project / ".fair/contents") == []


def test_an_edit_of_the_users_between_two_of_the_agents_stays(editor, project):
    editor.write("a", "one")
    (project / "a").write_text("one, and mine")
    editor.do("apply_patch", path="a", edits=[{"old": "one", "new": "two"}])
    editor.write("b", "x")
    (project / "b").chmod(0o700)
    assert Workspace(project).undo().conflicts == ["a", "b"]
    assert (project / "a").read_text() == "one, and mine"


def test_a_user_reverts_their_own_changes_alone(agent_with, project):
    def write(name):
        return call("write_files", files=[{"path": name, "content": "x"}])

    script = [write("ana"), "ok", write("bo"), "ok", call("revert_changes"), "ok"]
    agent = agent_with(ToolsModule(project), script=script, approver=lambda request: True)
    for user in ("ana", "bo", "ana"):
        agent.session("chat", user=user).run("go")
    assert set(state(project)) == {"bo"}


@pytest.mark.parametrize("survived", range(3))
def test_a_batch_that_a_crash_cut_short_is_taken_back(project, survived):
    (project / "a").write_text("old"), (project / "z").write_text("old")
    before = state(project)
    script = f"""
import os
from fairlib import Workspace
replace, made = os.replace, []
def dying(*arguments, **where):
    if where and len(made) == {survived}:
        os._exit(9)
    made.extend([1] if where else [])
    replace(*arguments, **where)
os.replace = dying
Workspace("proj").edit(lambda plan: [plan.write(name, b"new") for name in ("a", "d/b", "z")], "")
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert Workspace(project).changes() == [] and state(project) == before


@pytest.mark.parametrize("path", ["../beside", ".git/hooks/x", "/etc/x"])
def test_a_journal_that_came_with_a_clone_cannot_write_elsewhere(editor, project, path):
    editor.write("a", "x")
    with sqlite3.connect(project / ".fair/changes.db") as db:
        db.execute("UPDATE entry SET path = ?, before = after, after = 'null'", (json.dumps(path),))
    with pytest.raises(StoreError, match="never changed"):
        Workspace(project).undo()
    db.execute("PRAGMA user_version = 3").connection.close()
    with pytest.raises(StoreError, match="upgrade fairlib"):
        Workspace(project).changes()


def test_under_auto_approve_commands_are_undone_too(agent_with, project, bubblewrap):
    for name in ("a", "b", "sub/c", "deps/d"):
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(name)
    (project / ".gitignore").write_text("deps/\n")
    before = state(project)
    agent = agent_with(ToolsModule(project, auto_approve=True), JobModule())
    command = "echo x >> a; chmod 700 b; rm -r sub .gitignore; mkdir -p n/m; ln -s a n/m/l"
    assert agent.do("start_job", command=command)["exit_code"] == 0
    (project / "mine").write_text("typed since")
    assert "conflict" not in agent.do("revert_changes")
    assert {k: v for k, v in state(project).items() if k != "mine"} == before
    assert (project / "mine").exists()

    job = agent.do("start_job", command="rm a; echo x > late", background=True)
    agent.do("wait_job", job_id=job["job_id"])
    assert fair("undo", "--snapshot", cwd=project).returncode == 0 and state(project) == before
    Workspace(project).redo()
    assert (project / "mine").read_text() == "typed since"
    assert "no such snapshot" in fair("undo", "--snapshot", "9", cwd=project).stderr


def test_undo_loses_nothing_over_ignored_folders(agent_with, project, bubblewrap):
    for name in ("data/only", "src/a", "scratch/note"):
        (project / name).parent.mkdir()
        (project / name).write_text(name)
        os.utime(project / name, (1, 1))
    (project / ".gitignore").write_text("data/\n")
    agent = agent_with(ToolsModule(project, auto_approve=True, playground="scratch"), JobModule())
    agent.do("start_job", command="mv data old; echo src/ >> .gitignore; rm src/a")
    assert Workspace(project).restore_snapshot().changed == ["changed .gitignore", "created src/a"]
    assert (project / "old/only").exists() and (project / "scratch/note").exists()
    assert not Workspace(project).undo().conflicts
    assert (project / "data/only").read_text() == "data/only" and not (project / "old").exists()


def test_a_conflict_does_not_block_the_changes_before_it(editor, project):
    editor.write("a", "x"), editor.write("b", "x")
    (project / "b").write_text("mine")
    undone = Workspace(project).undo(last=1)
    assert (undone.changed, undone.conflicts) == (["deleted a"], ["b"])


def test_a_session_with_no_user_reverts_only_its_own(editor, project):
    for user in ("ana", "bo"):
        Workspace(project).edit(lambda plan, user=user: plan.write(user, b"x"), "write", user)
    editor.write("own", "x")
    editor.do("revert_changes")
    assert [(project / name).exists() for name in ("ana", "bo", "own")] == [True, True, False]
    assert Workspace(project).undo().changed == ["deleted ana", "deleted bo"]


def test_a_journal_that_cannot_be_opened_says_so(project, monkeypatch):
    (project / ".fair").write_text("")
    with pytest.raises(StoreError, match="cannot be used"):
        Workspace(project).take_snapshot()
    (project / ".fair").unlink()
    monkeypatch.setattr("fairlib.workspace.journal._LOCK_SECONDS", 0)
    with FileLock(project / ".fair/lock"), pytest.raises(StoreError, match="cannot be used"):
        Workspace(project).take_snapshot()
