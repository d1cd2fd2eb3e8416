"""What the sandbox adds to a command, and how start-up, listing and search grow with a project.

Each time is a median, taken once the caches are warm. It also prints the first search's time.
"""

import asyncio
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from fairlib import Agent, JobModule, ProjectModule, ToolsModule
from fairlib.testing import ScriptedModel, call

CALLS = {
    "list_tree": {},
    "glob": {"pattern": "**/*.absent"},
    "grep": {"pattern": r"absent\s+word"},
}


def fill(root, count):
    (root / ".gitignore").write_text("*.log\nbuild/\n__pycache__/\n.venv/\n*.pyc\n")
    for number in range(count):
        folder = root / f"package{number // 1000}" / f"part{number // 50 % 20}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"module{number}.py").write_text(f"value = {number}\n" * 50)
    os.sync()
    time.sleep(2)  # a folder that has just changed is listed anew each time


async def milliseconds(work, repeats):
    timings = []
    for _ in range(repeats):
        began = time.perf_counter()
        await work()
        timings.append(time.perf_counter() - began)
    return statistics.median(timings) * 1000


def coding_agent(root):
    modules = [ToolsModule(root), JobModule()]
    return Agent(ScriptedModel([]), modules=modules, seed_scopes=[{"actions": "execute"}])


def calling(agent, name, **arguments):
    async def work():
        reply = await agent.adispatch(name, arguments)
        assert "value" in reply, reply
        assert name != "start_job" or reply["value"]["exit_code"] == 0, reply

    return work


def starting(root):
    async def work():
        async with coding_agent(root) as agent:
            await calling(agent, "list_tree", depth=1)()

    return work


async def with_a_snapshot(root):
    """The times until a run has listed the project, and until a write has landed: wall, CPU."""
    script = [call("list_tree", depth=1), "done"]
    clocks = (time.perf_counter, time.process_time)
    began, times = [clock() for clock in clocks], []
    modules = [ToolsModule(root, auto_approve=True), ProjectModule(), JobModule()]
    async with Agent(ScriptedModel(script), modules=modules) as agent:
        write = calling(agent, "write_files", files=[{"path": f"{began[0]}.txt", "content": "x"}])
        for work in (lambda: agent.arun("Look around."), write):
            await work()
            times += [(clock() - then) * 1000 for clock, then in zip(clocks, began, strict=True)]
    return times


async def measure(root):
    agent = Agent(ScriptedModel([]), modules=[ToolsModule(root)])
    yield "first grep", await milliseconds(calling(agent, "grep", **CALLS["grep"]), 1)
    for name, arguments in CALLS.items():
        yield name, await milliseconds(calling(agent, name, **arguments), 5)
    yield "start-up", await milliseconds(starting(root), 5)
    async with coding_agent(root) as shell:
        job = calling(shell, "start_job", command="true")
        yield "first job", await milliseconds(job, 1)
        bare = await milliseconds(
            lambda: asyncio.to_thread(subprocess.run, ["bash", "-c", "true"]), 50
        )
        yield "a job adds", await milliseconds(job, 50) - bare
        writes = calling(shell, "start_job", command="echo x >> package0/part0/module0.py")
        yield "a job that changes a file adds", await milliseconds(writes, 20) - bare
    yield "first snapshot", (await with_a_snapshot(root))[2]
    names = ("start-up with a snapshot", "its CPU time", "until the first write", "its CPU time")
    for name, *times in zip(names, *[await with_a_snapshot(root) for _ in range(3)], strict=True):
        yield name, statistics.median(times)


async def main(counts):
    for count in counts:
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cache:
            os.environ["FAIR_CACHE_DIR"] = cache
            fill(Path(folder), count)
            print(f"{count:,} files")
            async for name, value in measure(Path(folder)):
                load = os.getloadavg()[0]
                peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
                print(
                    f"  {name}: {value:,.1f} ms (load {load:.1f}, peak {peak:.0f} MB)", flush=True
                )


if __name__ == "__main__":
    asyncio.run(main(list(map(int, sys.argv[1:])) or [5_000, 100_000]))
