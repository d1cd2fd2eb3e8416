"""Two Temporal workers share some runs. One is killed, or frozen and woken after the takeover."""

import argparse
import asyncio
import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import crash_agent
import services

from fairlib import TemporalRuns


def effects(trail):
    return [json.loads(line) for line in Path(trail).read_text().splitlines()]


@contextlib.contextmanager
def worker(url, address, queue, trail, concurrency):
    command = [sys.executable, "-m", "fairlib", "worker", "--agent", "crash_agent:agent"]
    command += [
        "--store",
        url,
        "--address",
        address,
        "--queue",
        queue,
        "--concurrency",
        str(concurrency),
    ]
    variables = {**os.environ, "CRASH_TRAIL": trail, "CRASH_PAUSE": "0.3"}
    with subprocess.Popen(
        command, cwd=Path(__file__).parent, env=variables, stderr=subprocess.DEVNULL
    ) as process:
        try:
            yield process
        finally:
            process.kill()


async def trial(how, count, url, address, trail):
    from sqlalchemy import text

    runs = TemporalRuns(url, address, queue=f"{how}-{os.getpid()}")
    settings = (url, address, runs.queue, trail, count)

    def held_by(process):
        rows = runs.store.database.rows(text("SELECT name, holder FROM fair_session"))
        return {name for name, holder in rows if holder and holder.endswith(f" {process.pid}")}

    with worker(*settings) as victim, worker(*settings) as other:
        warm = 0
        while {victim.pid, other.pid} - {line[0] for line in effects(trail)}:  # until both serve
            names = [await runs.asubmit("go", f"warm{(warm := warm + 1)}") for _ in range(4)]
            await asyncio.gather(*map(runs.aresult, names))
        names = await asyncio.gather(*(runs.asubmit("go", f"run{n}") for n in range(count)))
        await asyncio.sleep(1)
        deadline = time.monotonic() + 60
        while not held_by(victim) and time.monotonic() < deadline:  # a busy machine is slower
            await asyncio.sleep(0.1)
        victim.send_signal(signal.SIGKILL if how == "kill" else signal.SIGSTOP)
        stopped, orphans = time.monotonic(), held_by(victim)
        top = {name for name in orphans if "/" not in name}
        while held_by(victim) & top and time.monotonic() - stopped < 120:
            await asyncio.sleep(0.1)
        takeover = time.monotonic() - stopped
        if how == "freeze":
            victim.send_signal(signal.SIGCONT)
        answers = await asyncio.gather(*map(runs.aresult, names))
        await asyncio.sleep(1.5)  # a woken worker gets its chance to do harm
    faults = crash_agent.faults(trail, await crash_agent.histories_in(runs.store))
    print(
        f"{how}: {len(top)} runs taken over in {takeover:.1f} s, "
        f"{answers.count('done')}/{count} finished"
    )
    print(f"Faults: {len(faults)}", *faults, sep="\n", flush=True)
    return bool(top) and not faults


async def trials(options, new_database, address):
    async def one(how):
        with tempfile.NamedTemporaryFile() as trail:
            return await trial(how, options.runs, new_database(), address, trail.name)

    if options.together:
        return await asyncio.gather(one("kill"), one("freeze"))
    return [await one("kill"), await one("freeze")]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--together", action="store_true", help="quicker, but it skews the times")
    parser.add_argument("--address", help="a Temporal server to use. Default: one is started")
    options = parser.parse_args()
    temporal = contextlib.nullcontext(options.address) if options.address else services.temporal()
    with services.postgres() as (_, new_database), temporal as address:
        held = asyncio.run(trials(options, new_database, address))
    raise SystemExit(not all(held))


if __name__ == "__main__":
    main()
