"""`fair serve` on loopback with a scripted model: delay, 500 streams at once, and memory."""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from services import free_port

from fairlib import AbstractChatModel, Agent, Message

WORDS = 20


class Echo(AbstractChatModel):
    async def astream(self, messages, **options):
        for _ in range(WORDS):
            yield Message("assistant", f"{messages[-1].content} ")
            await asyncio.sleep(0.1 if messages[-1].content.startswith("slow") else 0)


def agent():
    return Agent(Echo())


async def post(connection, path, body):
    """The reply's text, and the seconds to its first token. A bare client costs the least CPU."""
    (reader, writer), data, began = connection, json.dumps(body), time.perf_counter()
    head = f"POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n"
    writer.write(f"{head}content-length: {len(data)}\r\n\r\n{data}".encode())
    received, first = b"", None
    while not received.endswith((b"\r\n0\r\n\r\n", b"}")):
        received += await reader.read(65536) or sys.exit("The server closed a connection.")
        if first is None and b"ModelStreamChunkEvent" in received:
            first = time.perf_counter() - began
    assert received.startswith(b"HTTP/1.1 20"), received
    return received.decode(), first


async def conversation(connection, name):
    await post(connection, "/sessions", {"id": name})
    text, first = await post(
        connection, f"/sessions/{name}/runs", {"input": name, "reply": "stream"}
    )
    sent = [json.loads(line[6:]) for line in text.split("\n") if line.startswith("data: ")]
    assert "".join(event.get("text", "") for event in sent).split() == [name] * WORDS, text
    assert sent[-1]["status"] == "answered"
    return first


async def measure(port, server):
    async def client(names):
        connection = await asyncio.open_connection("127.0.0.1", port)
        firsts = [await conversation(connection, name) for name in names]
        connection[1].close()
        return firsts

    def megabytes():
        return server.memory_info().rss / 2**20

    firsts = await client([f"one{n}" for n in range(300)])
    print(f"First token, one client: {statistics.median(firsts) * 1000:.1f} ms at the median")
    streams, peak = asyncio.gather(*(client([f"slow{n}"]) for n in range(500))), 0
    while not (await asyncio.wait([streams], timeout=0.05))[0]:
        peak = max(peak, megabytes())
    print(f"{len(streams.result())} streams at once, none failed or crossed: peak {peak:.0f} MB")
    for thousand in range(10):
        await asyncio.gather(
            *(client([f"s{thousand}-{c}-{n}" for n in range(125)]) for c in range(8))
        )
        if thousand in (0, 4, 9):
            print(f"After {thousand + 1},000 more sessions: {megabytes():.0f} MB", flush=True)


def start_up():
    def median(*command):
        def once():
            began = time.perf_counter()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            return time.perf_counter() - began

        return statistics.median(once() for _ in range(15)) * 1000

    ours = median(Path(sys.executable).with_name("fair"), "--help")
    bare = median(sys.executable, "-c", "import typer, rich.console")
    print(f"fair --help: {ours:.0f} ms, against {bare:.0f} ms")


def main():
    start_up()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "fair.yaml").write_text("server: {requests_per_minute: 1000000}")
        command = [sys.executable, "-m", "fairlib", "serve", "--agent", "server_load:agent"]
        variables = {**os.environ, "PYTHONPATH": str(Path(__file__).parent)}
        variables["FAIR_LLM_SETTINGS"] = "fair.yaml"  # a file that is named is trusted
        options = {"cwd": folder, "env": variables, "stderr": subprocess.PIPE}
        with subprocess.Popen([*command, "--port", str(port := free_port())], **options) as server:
            try:
                server.stderr.readline()
                asyncio.run(measure(port, psutil.Process(server.pid)))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
