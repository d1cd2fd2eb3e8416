import asyncio
import datetime
import json
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from sqlalchemy import event, text

from fairlib import (
    Agent,
    ApprovalRequired,
    ConfigurationError,
    FileWorkQueue,
    PersistenceModule,
    SessionConflictError,
    SqlStore,
    StoreError,
    ToolsModule,
    tool,
)
from fairlib.core.interfaces.store import SessionKey
from fairlib.core.records import Input
from fairlib.testing import ScriptedModel, call
from tests.apps.test_cli import fair

ROOT = Path(__file__).parent.parent.parent
KEY = SessionKey(None, "s")


@pytest.fixture(params=["sqlite", "postgresql"])
def place(request):
    return "store" if request.param == "sqlite" else request.getfixturevalue("postgres")


def paying(script, done, store):
    def log() -> str:
        done.append("log")
        return "logged"

    @tool(approval=True)
    def pay(n: int) -> str:
        done.append(n)
        return "paid"

    return Agent(ScriptedModel(script), tools=[log, pay], store=store)


def test_d1_approvals_are_answered_by_another_process(place):
    done = []
    with paying([[call("log"), call("pay", n=1), call("pay", n=2)]], done, place) as agent:
        first, second = agent.session("s").run_result("go").pending
    assert "paused" in fair("sessions", "--store", place).stdout
    assert first.call_id in fair("sessions", "show", "s", "--store", place).stdout
    assert fair("sessions", "deny", "s", first.call_id, "--store", place).returncode == 0
    with paying(["ok"], done, place) as agent:
        agent.session("s").decide(second.call_id, approve=True)
        assert agent.session("s").resume() == "ok" and done == ["log", 2]
    exported = json.loads(fair("sessions", "export", "s", "--store", place).stdout)
    assert [m["role"] for m in exported["messages"]].count("tool") == 3


def test_d2_killed_runs_finish_with_no_effect_twice():
    command = [sys.executable, ROOT / "benchmarks/kill_and_resume.py", "--runs", "12"]
    assert "Faults: 0" in subprocess.check_output(command, text=True)


def test_d3_values_save_in_a_defined_form_and_a_torn_write_is_dropped():
    def odd() -> dict:
        return {"at": datetime.datetime(2026, 1, 2), "path": Path("a"), "data": b"\xff"}

    session = Agent(ScriptedModel([call("odd"), "first"]), tools=[odd], store="a").session("s")
    session.run("go")
    Path("b").mkdir()
    shutil.copy("a/store.db", "b")
    log = Path("a/store.db-wal").read_bytes()
    Path("b/store.db-wal").write_bytes(log[: log.index(b'"kind": "End"')])
    with sqlite3.connect("b/store.db") as db:
        db.execute("UPDATE fair_session SET expires = 0")
    again = Agent(ScriptedModel(["second"]), store="b").session("s")
    assert again.resume() == "second"
    saved = Agent(ScriptedModel([]), store="b").session("s").history()
    assert json.loads(saved[2].content) == {
        "at": "2026-01-02T00:00:00",
        "path": "a",
        "data": "_w==",
    }
    assert saved[-1].content == "second"


async def test_a_live_writer_keeps_its_session_and_a_stalled_one_is_fenced(place):
    first, second = SqlStore(place, lease_seconds=1), SqlStore(place)
    epoch = await first.acquire(KEY)
    waiting = asyncio.create_task(second.acquire(KEY))
    await asyncio.sleep(1.5)
    assert not waiting.done()
    first._logs.renew = lambda leases: None
    later = await asyncio.wait_for(waiting, 30)
    with pytest.raises(SessionConflictError):
        await first.append(KEY, epoch, Input("1", None))
    await first.release(KEY, epoch)
    assert await second.append(KEY, later, Input("2", None)) == 1
    await second.release(KEY, later)
    assert (await first.sessions())[0].status == "interrupted"


def test_no_tool_runs_on_a_full_disk_or_a_lost_database(place):
    store, done = SqlStore(place), []

    def break_it(request):
        if store.database.file:
            store.database.close()
            full = "PRAGMA max_page_count = 1"
            event.listen(store.database._engine, "connect", lambda db, _: db.execute(full))
        else:
            store.database.rows(text("DROP TABLE fair_record"))
        return call("log", padding="x" * 50_000)

    with pytest.raises(StoreError, match=r"disk is full|does not exist"):
        paying([break_it], done, store).session("s").run("go")
    assert done == []


def test_sqlite_waits_for_the_disk_for_every_record_that_a_run_acts_on(tmp_path):
    store, waited = SqlStore(tmp_path), []

    def note(db, cursor, statement, values, *_):
        level = cursor.connection.execute("PRAGMA synchronous").fetchone()[0]
        if statement.startswith("INSERT INTO fair_record") and level == 2:
            waited.extend(json.loads(v)["kind"] for v in values if str(v).startswith("{"))
        elif not statement.startswith("SELECT") and "fair_event" not in statement and level == 2:
            waited.append(statement.split()[1])

    event.listen(store.database._engine, "before_cursor_execute", note)
    paying([call("log"), "done"], [], store).session("s").run("go")
    assert waited == ["Input", "Step", "Started", "CallResult", "End", "fair_session"]


@pytest.mark.parametrize("idle_seconds", [0, 1000])
def test_connections_that_postgresql_has_closed_are_replaced(postgres, monkeypatch, idle_seconds):
    monkeypatch.setattr("fairlib.storage.database._IDLE_SECONDS", idle_seconds)
    store, admin = SqlStore(postgres), SqlStore(postgres)

    def drop_connections(request):
        others = "datname = current_database() AND pid <> pg_backend_pid()"
        ending = f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {others}"
        assert admin.database.rows(text(ending))
        return "still here"

    assert (
        Agent(ScriptedModel([drop_connections]), store=store).session("s").run("go") == "still here"
    )
    store.database.close()
    admin.database.close()


def test_an_unreachable_database_is_named_without_its_password(dead_host):
    with pytest.raises(StoreError, match="Cannot use the store at") as caught:
        SqlStore(dead_host.replace("http://", "postgresql://me:hunter2@") + "/db?password=hunter2")
    assert "hunter2" not in str(caught.value)
    with pytest.raises(ConfigurationError, match="A store is a folder"):
        SqlStore("mysql://host/db")


def test_the_module_keeps_the_default_chat_and_deleting_leaves_no_trace():
    for expected in (1, 3):
        with Agent(model := ScriptedModel(["ok"]), modules=[PersistenceModule()]) as agent:
            agent.chat("Quimper")
        assert len(model.requests[0].messages) == expected
    assert fair("sessions", "delete", "default").returncode == 0
    assert all(b"Quimper" not in file.read_bytes() for file in Path(".fair/sessions").iterdir())
    assert "no session" in fair("sessions", "show", "default").stderr
    with pytest.raises(ConfigurationError, match="not both"):
        Agent(model, store="x", modules=[PersistenceModule()])


def test_an_agent_cannot_change_its_own_store(agent_with):
    agent = agent_with(ToolsModule(".", auto_approve=True), store="data")
    assert agent.do("delete_path", path="data").startswith("denied")


def test_a_stored_session_and_job_open_and_a_newer_store_is_refused():
    shutil.copytree(ROOT / "tests/fixtures/store-1", "store")
    session = paying(["ok"], done := [], "store").session("s", user="ana")
    with pytest.raises(ApprovalRequired):
        session.resume()
    session.decide(session.pending()[0].call_id, approve=True)
    assert session.resume() == "ok" and done == [1] and session.history()[2].content == "logged"
    assert FileWorkQueue("store").claim(worker_id="w").payload == {"goal": "go"}
    with sqlite3.connect("store/store.db") as db:
        db.execute("UPDATE fair_format SET version = 99")
    with pytest.raises(StoreError, match="format 99: upgrade"):
        SqlStore("store")


def test_a_new_store_indexes_only_the_snapshots(place):
    database = SqlStore(place).database
    query = "SELECT indexdef FROM pg_indexes WHERE indexname = 'fair_snapshots'"
    if database.file:
        query = "SELECT sql FROM sqlite_master WHERE name = 'fair_snapshots'"
    with database._engine.connect() as db:
        assert "snapshot IS NOT NULL" in db.scalar(text(query))
