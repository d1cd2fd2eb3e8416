import asyncio
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import services
from fairlib import Agent, FairlibError, RunCancelledError, SessionConflictError, TemporalRuns, tool
from fairlib.core.sync import cancel_and_wait
from fairlib.testing import call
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


def test_a_killed_or_frozen_worker_is_taken_over():
    (shutil.which("temporal") and services.postgres_folder()) or missing("temporal or postgresql")
    command = [sys.executable, Path(__file__).parents[2] / "benchmarks/takeover.py", "--runs", "16"]
    assert subprocess.check_output(command, text=True).count("16/16 finished\nFaults: 0") == 2
