"""What the sandbox adds to a command, and how listing and search grow with the number of files."""

import asyncio
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from fairlib import Agent, JobModule, ToolsModule
from fairlib.testing import ScriptedModel

CALLS = {
    "list_tree": {},
    "glob": {"pattern": "**/*.absent"},
    "grep": {"pattern": "absent word"},
}


def fill(root, count):
    (root / ".gitignore").write_text("*.log\nbuild/\n__pycache__/\n.venv/\n*.pyc\n")
    for number in range(count):
        folder = root / f"package{number // 1000}" / f"part{number // 50 % 20}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"module{number}.py").write_text(f"value = {number}\n" * 50)


async def seconds(work, repeats):
    timings = []
    for _ in range(repeats):
        began = time.perf_counter()
        await work()
        timings.append(time.perf_counter() - began)
    return statistics.median(timings)


async def checked(agent, name, arguments):
    reply = await agent.adispatch(name, arguments)
    assert "value" in reply, reply


async def measure(root, count):
    fill(root, count)
    agent = Agent(ScriptedModel([]), modules=[ToolsModule(root)])
    found = {
        name: await seconds(lambda name=name: checked(agent, name, CALLS[name]), 3)
        for name in CALLS
    }
    modules = [ToolsModule(root), JobModule()]
    async with Agent(
        ScriptedModel([]), modules=modules, seed_scopes=[{"actions": "execute"}]
    ) as shell:
        job = await seconds(lambda: checked(shell, "start_job", {"command": "true"}), 50)
    bare = await seconds(lambda: asyncio.to_thread(subprocess.run, ["bash", "-c", "true"]), 50)
    timings = ", ".join(f"{name} {value * 1000:.0f} ms" for name, value in found.items())
    print(f"{count} files: {timings}; a job adds {(job - bare) * 1000:.1f} ms to a command")
    return found


def main():
    results = []
    for count in (5_000, 50_000):
        with tempfile.TemporaryDirectory() as folder:
            results.append(asyncio.run(measure(Path(folder), count)))
    for name in CALLS:
        print(f"{name}: {results[1][name] / results[0][name]:.1f} times as long")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()
