"""Runs that finish, and calls that run twice, when requests to two providers often fail.

Both providers are one loopback server in this process, which speaks Chat Completions. A failing
request gets a 429, a 500 or a stream that is cut in the middle of its call or its text.
"""

import argparse
import asyncio
import json
import random
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from fairlib import (
    Agent,
    FairlibError,
    ModelFailoverEvent,
    ModelStreamChunkEvent,
    ModelStreamResetEvent,
    OpenAIAdapter,
    ResilienceModule,
)

CALLS_A_RUN = 2


def deltas_for(messages):
    order, step = messages[0]["content"], sum(m["role"] == "tool" for m in messages)
    if step == CALLS_A_RUN:
        return [{"content": word} for word in ("Order ", order, " is ", "paid.")]
    arguments = json.dumps({"order": order, "part": step})
    begun = {"index": 0, "id": f"c{step}", "function": {"name": "pay", "arguments": arguments[:5]}}
    return [
        {"tool_calls": [begun]},
        {"tool_calls": [{"index": 0, "function": {"arguments": arguments[5:]}}]},
    ]


def start_server(failure_rate, faults):
    chance = random.Random(0)

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            fault = chance.choice([429, 500, "cut"]) if chance.random() < failure_rate else None
            faults.append(fault)
            chunks = [{"choices": [{"delta": delta}]} for delta in deltas_for(body["messages"])]
            chunks.append({"choices": [{"delta": {}, "finish_reason": "stop"}]})
            data = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks).encode()
            self.send_response(fault if isinstance(fault, int) else 200)
            self.send_header("content-type", "text/event-stream")
            self.send_header("content-length", str(len(data)))
            self.end_headers()
            self.close_connection = fault == "cut"
            self.wfile.write(data[: chance.randrange(len(data))] if fault == "cut" else data)

        def log_message(self, *arguments):
            pass

    ThreadingHTTPServer.request_queue_size = 512
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/v1"


async def measure(runs, failure_rate):
    paid, faults, tally = Counter(), [], Counter()

    async def pay(order: str, part: int) -> str:
        paid[order, part] += 1
        return "ok"

    url, places = start_server(failure_rate, faults), asyncio.Semaphore(100)
    first, standby = (OpenAIAdapter(model_name=name, base_url=url) for name in ("first", "standby"))
    agent = Agent(first, tools=[pay], modules=[ResilienceModule([standby])])

    async def run(order):
        async with places:
            try:
                events = [event async for event in agent.astream(order)]
            except FairlibError:
                return
        shown = "".join(e.text for e in events if isinstance(e, ModelStreamChunkEvent))
        tally["finished"] += events[-1].result.output == f"Order {order} is paid."
        tally["whose shown text was not the answer"] += shown != events[-1].result.output
        tally["with a reset"] += any(isinstance(e, ModelStreamResetEvent) for e in events)
        tally["with a failover"] += any(isinstance(e, ModelFailoverEvent) for e in events)

    began = time.perf_counter()
    await asyncio.gather(*(run(f"A{number}") for number in range(runs)))
    print(f"{runs} runs in {time.perf_counter() - began:.0f} s")
    print(f"Requests: {len(faults)}, of which {sum(map(bool, faults))} failed")
    for what, count in tally.items():
        print(f"Runs {what}: {count}")
    print(f"Calls that ran: {len(paid)}; more than once: {sum(n > 1 for n in paid.values())}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--failure-rate", type=float, default=0.3)
    options = parser.parse_args()
    asyncio.run(measure(options.runs, options.failure_rate))
