import asyncio
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import services
from fairlib import (
    Agent,
    ConfigurationError,
    FairlibError,
    RunCancelledError,
    SessionConflictError,
    TemporalRuns,
    tool,
)
from fairlib.core.sync import cancel_and_wait
from fairlib.testing import ScriptedModel, call
from tests.agents.test_teams import by_question
from tests.apps.test_cli import fair
from tests.conftest import missing


async def test_runs_answer_wait_for_approval_fail_and_are_cancelled(temporal, postgres):
    began = asyncio.Event()

    @tool(approval=True)
    def pay() -> str:
        return "paid"

    async def forever(request):
        began.set()
        await asyncio.sleep(60)

    large = "x" * 3_000_000  # more than Temporal would carry
    model = by_question(
        hi=["hello"], big=[large], pay=[call("pay"), "paid"], bad=[ValueError("no")], slow=[forever]
    )
    agent, runs = (
        Agent(model, tools=[pay], store=postgres),
        TemporalRuns(postgres, temporal, queue="q"),
    )
    serving = asyncio.create_task(runs.aserve(agent))
    where = ("--store", postgres, "--address", temporal, "--queue", "q")
    try:
        assert (
            await asyncio.to_thread(fair, "submit", "hi", "--follow", *where)
        ).stdout == "hello\n"
        assert await runs.aresult(await runs.asubmit("big", "s")) == large
        await runs.asubmit("pay", "s")
        while not (pending := await agent.session("s").apending()):
            await asyncio.sleep(0.05)
        with pytest.raises(SessionConflictError):
            await runs.asubmit("hi", "s")
        approve = ("submit", "--session", "s", "--approve", pending[0].call_id, "--follow", *where)
        assert (await asyncio.to_thread(fair, *approve)).stdout == "paid\n"
        with pytest.raises(FairlibError, match="ValueError: no"):
            await runs.aresult(await runs.asubmit("bad"))
        await runs.asubmit("slow", "s")
        await began.wait()
        assert await asyncio.to_thread(runs.is_running, "s")
        await asyncio.to_thread(runs.cancel, "s")
        with pytest.raises(RunCancelledError):
            await runs.aresult("s")
        assert (await runs.store.sessions(None, "s"))[0].status == "cancelled"
    finally:
        await cancel_and_wait(serving)


async def test_an_interrupted_run_is_taken_up_again(temporal, tmp_path):
    """A worker that Temporal has given up on suspends the run, which its successor may wait for."""
    store, began = tmp_path / "runs.db", asyncio.Event()

    async def never(request):
        began.set()
        await asyncio.sleep(60)

    agent = Agent(ScriptedModel([never, "hello"]), store=store)
    runs = TemporalRuns(store, temporal, queue="interrupted")
    serving = asyncio.create_task(runs.aserve(agent))
    try:
        name = await runs.asubmit("hi")
        await began.wait()
        await (await agent.session(name).alatest_run()).asuspend(now=True)
        assert await runs.aresult(name) == "hello"
    finally:
        await cancel_and_wait(serving)


def test_a_killed_or_frozen_worker_is_taken_over(temporal):
    services.postgres_folder() or missing("postgresql")
    command = [sys.executable, Path(__file__).parents[2] / "benchmarks/takeover.py", "--runs", "16"]
    command += ["--together", "--address", temporal]
    run = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    assert run.stdout.count("16/16 finished\nFaults: 0") == 2 and run.returncode == 0, run.stdout


async def test_a_run_carries_its_pace_of_heartbeats(temporal, tmp_path):
    store = tmp_path / "runs.db"
    for given, timeout in ((None, 6), (30, 90)):
        runs = TemporalRuns(store, temporal, queue=f"pace{timeout}", heartbeat_seconds=given)
        serving = asyncio.create_task(runs.aserve(Agent(by_question(hi=["hello"]), store=store)))
        try:
            name = await runs.asubmit("hi")
            assert await runs.aresult(name) == "hello"
        finally:
            await cancel_and_wait(serving)
        history = (await (await runs._handle(name, None)).fetch_history()).events
        scheduled = (event.activity_task_scheduled_event_attributes for event in history)
        assert max(task.heartbeat_timeout.seconds for task in scheduled) == timeout
    for cloud in ("shop.a1b2c.tmprl.cloud:7233", "us-east-1.aws.api.temporal.io:7233"):
        assert TemporalRuns(store, cloud)._heartbeat() == 20  # which makes no connection
    with pytest.raises(ConfigurationError, match="heartbeat_seconds"):
        TemporalRuns(store, temporal, heartbeat_seconds=0)


async def test_a_failure_to_connect_names_its_cause(temporal, tmp_path, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        runs = TemporalRuns(tmp_path / "runs.db", f"127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(ConfigurationError, match="is it running"):
            await runs.asubmit("hi")
    monkeypatch.setenv("TEMPORAL_API_KEY", "TESTKEY9")  # asks for TLS, which this server lacks
    with pytest.raises(ConfigurationError, match="TLS and API key.*InvalidContentType") as failure:
        await TemporalRuns(tmp_path / "runs.db", temporal).asubmit("hi")
    assert "TESTKEY9" not in str(failure.value)
