"""CPU for each step, time to the first answer and peak memory, beside other frameworks.

The model is a scripted server in this process; each framework runs in a process of its own, with
ten async tools that return 500 characters.
"""

import argparse
import json
import re
import statistics
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from peer_envs import python_of, run_in

FRAMEWORKS = ["fairlib", "pydantic-ai", "langgraph", "openai-agents", "agno", "fair-llm"]


def next_message(body):
    """Calls a tool until the run has had the steps that its question asks for."""
    step = sum(message["role"] == "assistant" for message in body["messages"]) + 1
    last = step >= int(re.search(r"steps=(\d+)", json.dumps(body["messages"][:3]))[1])
    name, arguments = f"tool_{step % 10}", {"query": f"q{step}"}
    if "tools" not in body:
        action = {
            "tool_name": "final_answer" if last else name,
            "tool_input": "done" if last else arguments,
        }
        return {"content": json.dumps({"thought": "next", "action": action})}
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": f"call_{step}", "type": "function", "function": function}
    return {"content": "done"} if last else {"content": None, "tool_calls": [call]}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1
    disable_nagle_algorithm = True

    def do_POST(self):
        message = next_message(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        finish = "tool_calls" if "tool_calls" in message else "stop"
        reply = {
            "id": "reply",
            "object": "chat.completion",
            "created": 1,
            "model": "gpt-4o",
            "choices": [
                {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}
            ],
            "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15},
        }
        data = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass


def measure(framework, url):
    python_of(framework)
    starts = []
    for _ in range(4):  # the first compiles bytecode, and is left out
        began = time.time()
        (first,) = run_in(framework, {"url": url, "runs": []})
        starts.append(first["answered_at"] - began)
    _, short, long = run_in(framework, {"url": url, "runs": [[10, 15], [100, 3]]})
    return short["ms"], long["ms"], statistics.median(starts[1:]), first["peak_mb"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frameworks", nargs="*", default=FRAMEWORKS)
    frameworks = parser.parse_args().frameworks
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print("| Framework | CPU a step, 10 steps | 100 steps | First answer | Peak memory |")
    print("|---|---|---|---|---|")
    for framework in frameworks:
        short, long, start, peak = measure(framework, f"http://127.0.0.1:{server.server_port}")
        print(
            f"| {framework} | {short:.2f} ms | {long:.2f} ms | {start:.2f} s | {peak:.0f} MB |",
            flush=True,
        )


if __name__ == "__main__":
    main()
