"""Kills runs with SIGKILL at seeded random moments, resumes them, and checks the crash promise."""

import argparse
import asyncio
import os
import random
import signal
import tempfile
import time
from pathlib import Path

import crash_agent
import sqlalchemy.dialects.postgresql  # noqa: F401 - loaded once, before the forks

from fairlib import SqlStore


def in_process(work, kill_after=None):
    """Whether it was killed. `work` gets a function to call when its run begins."""
    read, write = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            asyncio.run(work(lambda: os.write(write, b"x")))
            os._exit(0)
        finally:
            os._exit(1)
    os.close(write)
    os.read(read, 1)
    os.close(read)
    if kill_after is not None:
        time.sleep(kill_after)
        os.kill(pid, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    if status > 0:
        raise SystemExit("A run failed, or lost a step that it had reported.")
    return status < 0


def run_named(name, place, folder):
    async def work(begin):
        from fairlib import ToolCallPostEvent

        agent, reported = crash_agent.agent(place), Path(folder, f"{name}.reported")
        recorded = {
            message.tool_call_id
            for info in await agent.store.sessions()
            if info.id.partition("/")[0] == name
            for message in await agent.session(info.id).ahistory()
        }
        file = reported.open("a", buffering=1)
        assert set(reported.read_text().split()) <= recorded
        agent.events.subscribe(ToolCallPostEvent, lambda event: file.write(f"{event.call_id}\n"))
        begin()
        assert await agent.session(name).aresume(prompt="go") == "done"

    return work


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--store", help="an empty database's URL. Default: SQLite")
    options = parser.parse_args()
    chance, killed_runs, kills, number = random.Random(7), 0, 0, 0
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CRASH_TRAIL"] = trail = f"{folder}/trail"
        crash_agent.agent()
        place, began = options.store or folder, time.monotonic()
        in_process(run_named("timing", place, folder))
        length = time.monotonic() - began
        while killed_runs < options.runs:
            work, deaths = run_named(f"run{(number := number + 1)}", place, folder), 0
            while in_process(work, chance.uniform(0, length) if deaths < 3 else None):
                deaths += 1
            killed_runs, kills = killed_runs + bool(deaths), kills + deaths
        histories = asyncio.run(crash_agent.histories_in(SqlStore(place)))
        faults = crash_agent.faults(trail, histories)
    unknown = sum("outcome is unknown" in m.content for ms in histories.values() for m in ms)
    print(f"{killed_runs} runs were killed {kills} times. {unknown} calls ended as unknown.")
    print(f"Faults: {len(faults)}", *faults, sep="\n")
    raise SystemExit(bool(faults) or len(histories) != number + 1)


if __name__ == "__main__":
    main()
