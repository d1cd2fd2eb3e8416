"""A store as 0.1.0 wrote it opens whole, and its runs go on, in both databases."""

import contextlib
import json
import re
import sqlite3
from pathlib import Path

import pytest
import sqlalchemy

from fairlib import (
    ApprovalRequired,
    CheckpointWorkRunner,
    FileWorkQueue,
    JsonSessionStore,
    SqlStore,
    StoreError,
    decode_record,
)
from fairlib.core.interfaces.store import SessionKey
from tests.apps.test_cli import fair
from tests.fixtures.write_release import shop

SAMPLES = Path(__file__).parent.parent / "fixtures/release-0.1.0"
STATUSES = {
    (None, "answered"): "answered",
    (None, "finished"): "answered",
    (None, "simple"): "idle",
    (None, "sums/a/52de7fc60b8ad23a"): "answered",
    (None, "sums/b/9d0fbd8a226d426f"): "failed",
    ("ana", "answered"): "answered",
    ("ana", "compacted"): "answered",
    ("ana", "failed"): "failed",
    ("ana", "paused"): "paused",
    ("ben", "cancelled"): "cancelled",
    ("ben", "decided"): "paused",
    ("ben", "interrupted"): "interrupted",
    ("ben", "nested"): "paused",
    ("zoë", "answered"): "answered",
}


def sample_sql(dialect):
    return "".join((SAMPLES / f"store-{part}.sql").read_text() for part in (dialect, "rows"))


@pytest.fixture(params=["sqlite", "postgresql"])
def place(request):
    """A store that holds the sample, and that this release has not opened yet."""
    if request.param == "sqlite":
        Path("store").mkdir()
        with contextlib.closing(sqlite3.connect("store/store.db")) as db:
            db.executescript(f"PRAGMA journal_mode = WAL; BEGIN; {sample_sql('sqlite')} COMMIT;")
        return "store"
    url = request.getfixturevalue("postgres")
    import psycopg

    with psycopg.connect(url) as db:
        db.execute(sample_sql("postgresql"))
        for table in ("fair_session", "fair_job"):
            db.execute(f"SELECT setval('{table}_id_seq', max(id)) FROM {table}")
    return url


def texts(session):
    return [message.content for message in session.history() if message.content]


async def test_every_session_and_record_is_there(place):
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        db.executescript(sample_sql("sqlite"))
        tables = "fair_record JOIN fair_session ON id = session"
        rows = list(db.execute(f"SELECT owner, name, position, body FROM {tables} ORDER BY 3"))
    written = {}
    for owner, name, position, body in rows:
        key = SessionKey(json.loads(owner), json.loads(name))
        written.setdefault(key, []).append((position, decode_record(body)))
    store = SqlStore(place)
    assert len(written) == 16
    assert {key: await store.load(key, whole=True) for key in written} == written
    listed = [info for user in (None, "ana", "ben", "zoë") for info in await store.sessions(user)]
    assert {(i.user, i.id): i.status for i in listed if not i.is_nested} == STATUSES
    await store.aclose()


def test_each_user_has_their_own_history_and_can_go_on(place):
    with shop(["Still 41.", "New."], place, []) as agent:
        ana = agent.session("answered", user="ana")
        assert texts(ana) == ["How many K2?", "41", "41.", "Ship order 1.", "shipped", "Shipped."]
        assert (ana.usage().prompt_tokens, ana.usage().completion_tokens) == (1061, 73)
        assert texts(agent.session("answered")) == ["Hello.", "Hi."]
        assert texts(agent.session("answered", user="zoë"))[0].startswith(
            'It\'s 100% "vrai" \\ 東京?'
        )
        assert texts(agent.session("deleted", user="ben")) == []
        assert ana.resume() == "Shipped." and ana.run("And now?") == "Still 41."
        assert agent.session("new", user="ana").run("Hello.") == "New."
    assert JsonSessionStore(place).load("simple").messages[0].content == "Keep this."


def test_a_compacted_session_keeps_its_history_and_sends_the_summary(place):
    with shop(["Five."], place, []) as agent:
        session = agent.session("compacted", user="ana")
        assert texts(session)[1::2] == [f"Got {n}." for n in range(5)]
        assert session.run("How many?") == "Five."
        sent = " ".join(message.content for message in agent.model.requests[0].messages)
    assert "The user counted crates." in sent and "Crate 4" in sent and "Crate 0" not in sent


@pytest.mark.parametrize(
    ("id", "user", "euros"), [("paused", "ana", 5), ("decided", "ben", 7), ("nested", "ben", 9)]
)
def test_a_paused_run_finishes_and_repeats_nothing(place, id, user, euros):
    with shop(["Done."], place, done := [], clerk_script=["Refunded."]) as agent:
        session = agent.session(id, user=user)
        with pytest.raises(ApprovalRequired):
            session.resume()
        (request,) = session.pending()
        assert (request.tool_name, request.arguments, done) == ("pay", {"euros": euros}, [])
        session.decide(request.call_id, approve=True)
        assert session.resume() == "Done." and done == [f"pay {euros}"]
        expected = {"paused": "shipped", "decided": "Too much.", "nested": "Refunded."}[id]
        assert expected in " ".join(texts(session))


@pytest.mark.parametrize(
    ("id", "user", "statuses"),
    [
        ("failed", "ana", ["done"]),
        ("cancelled", "ben", []),
        ("interrupted", "ben", ["done", "unknown"]),
    ],
)
async def test_a_stopped_run_finishes_and_repeats_nothing(place, id, user, statuses):
    async with shop(["Done."], store := SqlStore(place), done := []) as agent:
        assert await agent.session(id, user=user).aresume() == "Done." and done == []
    records = [record for _, record in await store.load(SessionKey(user, id), whole=True)]
    assert [r.status for r in records if type(r).__name__ == "CallResult"] == statuses
    await store.aclose()


def test_a_batch_asks_only_for_what_it_lacks(place):
    with shop(["6"], place, []) as agent:
        results = dict(agent.map({"a": "2+2?", "b": "3+3?"}, output=int, concurrency=1, id="sums"))
    assert {key: result.output for key, result in results.items()} == {"a": 4, "b": 6}


async def test_queued_and_abandoned_jobs_run(place):
    queue = FileWorkQueue(place)
    assert [job.status for job in queue.list_jobs()] == ["succeeded", "claimed", "pending"]
    queue.enqueue({"goal": "Count K5."}, job_id="new")
    runner = CheckpointWorkRunner(queue, worker_id="w", sessions=place)
    async with shop(["Counted."] * 3, None, []) as agent:
        while await runner.run_one(agent):
            pass
    assert [(job.status, job.attempt) for job in queue.list_jobs()] == [
        ("succeeded", attempt) for attempt in (1, 2, 1, 1)
    ]
    asked = {request.messages[-1].content for request in agent.model.requests}
    assert asked == {"Count K3.", "Count K4.", "Count K5."}


def test_an_export_has_all_that_it_had(place):
    exported = fair("sessions", "export", "answered", "--user", "ana", "--store", place).stdout
    old, new = json.loads((SAMPLES / "session.json").read_text()), json.loads(exported)
    assert old.pop("usage").items() <= new["usage"].items()
    assert old == {key: new[key] for key in old}


def test_its_runs_are_found_by_their_ids_and_a_paused_one_finishes_under_its_own(place):
    with shop(["Done."], place, []) as agent:
        for user, name in STATUSES:
            for run in agent.session(name, user=user).runs():
                assert agent.get_run(run.id, user).session_id == name
        run = agent.session("paused", user="ana").runs()[-1]
        run = agent.get_run(run.id, "ana")
        assert run.status() == "paused"
        for request in run.pending():
            run.decide(request.call_id, approve=True)
        result = run.resume().result()
    assert (result.output, result.run_id) == ("Done.", run.id)


class Killed(Exception):
    pass


def test_a_kill_after_any_statement_of_the_migration_loses_nothing(place):
    """Each statement commits by itself, so to stop after one is what a kill leaves."""
    changes = 0

    def die(connection, cursor, statement, *more):
        nonlocal changes
        if re.match(r"\s*(CREATE|INSERT|UPDATE)", statement) and statement not in done:
            done.add(statement)
            changes += 1
            raise Killed

    done = set()
    sqlalchemy.event.listen(sqlalchemy.Engine, "after_cursor_execute", die)
    try:
        for _ in range(30):
            with contextlib.suppress(Killed):
                store = SqlStore(place)
                break
    finally:
        sqlalchemy.event.remove(sqlalchemy.Engine, "after_cursor_execute", die)
    assert changes >= 8
    assert store.database.rows(sqlalchemy.text("SELECT version FROM fair_format")) == [(3,)]
    with shop([], store, []) as agent:
        for (user, name), status in STATUSES.items():
            assert [i.status for i in agent.sessions(user) if i.id == name] == [status]
            assert all(agent.get_run(r.id, user) for r in agent.session(name, user=user).runs())
    store.database.close()


def test_a_newer_store_is_refused_untouched(place):
    url = place if "://" in place else f"sqlite:///{place}/store.db"
    engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.begin() as db:
        db.exec_driver_sql("UPDATE fair_format SET version = 4")
    with pytest.raises(StoreError, match="format 4: upgrade"):
        SqlStore(place)
    assert "fair_run" not in sqlalchemy.inspect(engine).get_table_names()
    engine.dispose()
