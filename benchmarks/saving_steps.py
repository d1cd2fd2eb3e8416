"""The cost of a stored step as a run grows, beside LangGraph; of a resume; and of eight workers."""

import asyncio
import itertools
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from peer_envs import python_of

from fairlib import Agent, MaxStepsExceeded, SqlStore, WorkerAgentTool
from fairlib.testing import ScriptedModel, call

WINDOW = 8_000


class Timed(SqlStore):
    def __init__(self, folder):
        super().__init__(folder)
        self.seconds = []

    async def append(self, key, epoch, record):
        if type(record).__name__ == "Step":
            self.seconds.append(0)
        began = time.perf_counter()
        position = await super().append(key, epoch, record)
        if self.seconds:
            self.seconds[-1] += time.perf_counter() - began
        return position


async def write(n: int) -> str:
    return f"{n:500}".replace(" ", "x")


def agent_on(store, steps):
    model = ScriptedModel((call("write", n=n) for n in itertools.count()), context_window=WINDOW)
    return Agent(model, tools=[write], store=store, max_steps=steps)


async def long_run(steps):
    with tempfile.TemporaryDirectory() as folder:
        try:
            await agent_on(store := Timed(folder), steps).session("s").arun("go")
        except MaxStepsExceeded:
            await store.aclose()
        size, resumes = Path(folder, "store.db").stat().st_size, []
        for _ in range(15):  # a fresh store and agent, up to the first request
            agent = Agent(
                ScriptedModel([KeyError()], context_window=WINDOW),
                store=folder,
                max_steps=steps + 1,
            )
            began = time.perf_counter()
            try:
                await agent.session("s").aresume()
            except KeyError:
                resumes.append(time.perf_counter() - began)
            await agent.aclose()
    first, last = (
        statistics.mean(part) * 1000 for part in (store.seconds[5:25], store.seconds[-20:])
    )
    print(
        f"fairlib, {steps} steps: saving takes {first:.2f} ms near step 10 and {last:.2f} ms at "
        f"the end; {size / 1e6:.1f} MB; a resume takes {statistics.median(resumes) * 1000:.1f} ms"
    )


async def eight_workers():
    async def slowly(request):
        await asyncio.sleep(1)
        return "ok"

    names = [f"worker{n}" for n in range(8)]
    workers = [
        WorkerAgentTool(
            Agent(ScriptedModel([slowly])), name=n, description=n, side_effect="read_only"
        )
        for n in names
    ]
    with tempfile.TemporaryDirectory() as folder:
        model = ScriptedModel([[call(name, subtask="wait") for name in names], "done"])
        session, began = Agent(model, tools=workers, store=folder).session(), time.perf_counter()
        await session.arun("go")
        print(f"Eight workers that each wait 1 s: {time.perf_counter() - began:.2f} s")


if __name__ == "__main__":
    for length in (1_000, 10_000):
        asyncio.run(long_run(length))
    asyncio.run(eight_workers())
    peer = Path(__file__).with_name("peers") / "checkpoints.py"
    subprocess.run([python_of("langgraph-sqlite"), peer], check=True)
