"""Servers in processes of their own on one store, for a test and a benchmark."""

import asyncio
import contextlib
import itertools
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import httpx2

from benchmarks import services
from fairlib import Agent, tool
from fairlib.testing import ScriptedModel, call

ROOT = Path(__file__).parents[2]


def pay(number: int) -> str:
    """Its effect is a line in a file."""
    with Path("paid.txt").open("a") as paid:
        paid.write(f"{number}\n")
    return "paid"


@tool(effect="read_only")
async def wait(number: int) -> str:
    """Until the test makes a file of this number."""
    while not Path(f"gate{number}").exists():
        await asyncio.sleep(0.01)
    return "opened"


async def slowly(number: int) -> str:
    """A write that lasts until the test makes a file of this number."""
    while not Path(f"gate{number}").exists():
        await asyncio.sleep(0.01)
    return pay(number)


@tool(effect="read_only")
async def clock(number: int) -> float:
    """The time at its end, for a reader to compare."""
    await asyncio.sleep(0.037)
    return time.time()


def reply(request):
    """A call for each word of the question, and then all that it was told."""
    words = next(m for m in request.messages if m.is_question).content.split()
    done = sum(message.role == "tool" for message in request.messages)
    told = [m.content for m in request.messages if m.metadata.get("feedback") == "message"]
    return call(words[done], number=done) if done < len(words) else f"Done. {' '.join(told)}"


def agent():
    tools = [pay, wait, clock, tool(pay, name="refund", approval=True)]
    tools.append(tool(slowly, name="write"))
    model = ScriptedModel(itertools.repeat(reply))
    return Agent(model, tools=tools, store=os.environ["FAIR_STORE"], max_steps=500)


@contextlib.contextmanager
def server(store, on_port=lambda port: None):
    """A client of a new server, with that server's `process`."""
    on_port(port := services.free_port())
    command = [sys.executable, "-m", "fairlib", "serve", "--agent", f"{__name__}:agent"]
    paths = os.pathsep.join([str(ROOT), *sys.path])
    variables = {**os.environ, "FAIR_STORE": store, "PYTHONPATH": paths}
    with (
        subprocess.Popen([*command, "--port", str(port)], env=variables) as process,
        httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client,
    ):
        client.process = process
        try:
            yield client
        finally:
            process.kill()


def wait_until_up(client):
    while client.process.poll() is None:
        with contextlib.suppress(httpx2.ConnectError):
            return client.get("/health")
        time.sleep(0.05)
    raise RuntimeError("the server did not start")


def start(client, words, session):
    client.post("/sessions", json={"id": session})
    body = {"input": words, "reply": "background"}
    return client.post(f"/sessions/{session}/runs", json=body).json()["id"]


def events(client, run_id, after=0):
    """Each with its number as `number`."""
    headers = {"last-event-id": str(after)}
    with client.stream("GET", f"/runs/{run_id}/events", headers=headers) as response:
        for line in response.iter_lines():
            if line.startswith("id: "):
                number = int(line[4:])
            elif line.startswith("data: "):
                yield {**json.loads(line[6:]), "number": number}
