"""An agent for the interfaces' tests, and a way to serve an app on a port of our own."""

import asyncio
import contextlib
import itertools
import socket
import threading
import time

import uvicorn

from fairlib import Agent, GraphingTool, ToolsModule
from fairlib.testing import ScriptedModel, call
from tests.servers import OWN_PORTS

HOSTILE = (
    "[/build/out] failed [bold] \x1b[2J <img src=x onerror='document.title=1'> "
    "![a](http://remote.invalid/a.png)\n```\n\n![b](http://remote.invalid/b.png)\n```"
)
TABLE = {"columns": ["month", "sales"], "rows": [["May", 3], ["June", 5]]}
gate = threading.Event()


async def wait() -> str:
    """Waits for the test."""
    while not gate.is_set():
        await asyncio.sleep(0.01)
    return "opened"


def build() -> str:
    """Gives hostile text."""
    return HOSTILE


def reply(request):
    questions = [message.content for message in request.messages if message.is_question]
    last, word = request.messages[-1], questions[-1].split()[-1].strip("?.").lower()
    if last.metadata.get("feedback") == "message":
        return f"Heard: {last.content}"
    if last.role == "tool":
        return "The fee is 40 euros [S1]." if word == "fee" else f"Done: {last.content}"
    return {
        "wait": call("wait"),
        "build": call("build"),
        "greeting": call("write_files", files=[{"path": "hello.txt", "content": "Hello\n"}]),
        "fee": call("search_knowledge_base", query="fee"),
        "sales": call("graphing_tool", data=TABLE, title="Sales", instructions="bar"),
        "fail": ValueError("TESTKEY9"),
    }.get(word, f"You said: {' | '.join(questions)}")


def agent(**options):
    gate.clear()
    tools = [wait, build, GraphingTool()]
    return Agent(
        ScriptedModel(itertools.repeat(reply)), tools=tools, modules=[ToolsModule()], **options
    )


@contextlib.contextmanager
def serving(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        OWN_PORTS.add(port := listener.getsockname()[1])
        server = uvicorn.Server(
            uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1)
        )
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        try:
            while thread.is_alive() and not server.started:
                time.sleep(0.01)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.should_exit = True
            thread.join()
