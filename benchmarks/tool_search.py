"""With 500 MCP tools: the size of the first request, and how often a search opens the right tool.

    python benchmarks/tool_search.py [tuning]

The tools come from 25 made-up MCP servers, over HTTP. A scripted model passes each request, word
for word, to `search_tools` once. The right tool is opened if the next request offers it, and
named if the search's result has its name, by which a second search opens it. Only the tuning
requests are listed when they miss, so that nothing is tuned on the others.
"""

import json
import re
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from fairlib import Agent, Config, MCPModule
from fairlib.core.tokens import prompt_size
from fairlib.testing import ScriptedModel, call

DATA = Path(__file__).parent / "tool_search_data"


def lines_of(name):
    return [line for line in (DATA / name).read_text().splitlines() if not line.startswith("#")]


def catalogue():
    servers = {}
    for line in lines_of("tools.txt"):
        if line.startswith("["):
            tools = servers[line.strip("[]")] = []
            continue
        name, parameters, description = re.fullmatch(r"(\w+)\((.*?)\) (.*)", line).groups()
        schema = {"properties": {each: {"type": "string"} for each in parameters.split()}}
        tools.append({"name": name, "description": description, "inputSchema": schema})
    return servers


def serve(servers):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            about = {"serverInfo": {"name": "s", "version": "1"}, "capabilities": {"tools": {}}}
            reply = {
                "initialize": {"result": {"protocolVersion": "2025-11-25", **about}},
                "tools/list": {"result": {"tools": servers[self.path[1:]]}},
            }.get(request["method"], {"error": {"code": -32601, "message": "Method not found"}})
            self.send_response(200 if "id" in request else 202)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(
                json.dumps({"jsonrpc": "2.0", "id": request.get("id"), **reply}).encode()
            )

        def log_message(self, *arguments):
            pass

    ThreadingHTTPServer.request_queue_size = 128
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def measure(urls, requests, by_meaning, lists_misses):
    script = [step for _, text in requests for step in (call("search_tools", query=text), "done")]
    model, config = ScriptedModel(script), Config(tools={"search_by_meaning": by_meaning})
    seconds, missed, first, best, opened = [], [], 0, 0, 0
    with Agent(model, modules=[module := MCPModule(urls)], config=config) as agent:
        for tool, text in requests:
            began = time.perf_counter()
            said = agent.run_result(text).messages[2].content
            seconds.append(time.perf_counter() - began)
            first += said.startswith(f"You can now call: mcp_{tool},")
            best += f"mcp_{tool}" in re.findall(r"\w+", said.partition("\n")[0])
            opened += f"mcp_{tool}" in [spec.name for spec in model.requests[-1].tools]
            if f"mcp_{tool}" not in re.findall(r"\w+", said):
                missed.append(f"{text} ({tool})")
        specs = [tool.tool_spec for tool in module.registry.get_all_tools().values()]
    sizes = [prompt_size(request.messages, request.tools) for request in model.requests]
    print(f"\nBy {'words and meaning' if by_meaning else 'words alone'}")
    print(f"  {len(specs)} tools, which would take {prompt_size([], specs):,} tokens")
    print(f"  first request: {max(sizes[::2]):,} tokens; after a search: {max(sizes[1::2]):,}")
    counts = sorted(len(request.tools) - 1 for request in model.requests[1::2])
    print(f"  a search opens {counts[0]} to {counts[-1]} tools, median {counts[len(counts) // 2]}")
    named = len(requests) - len(missed)
    print(f"  of {len(requests)}: first {first}, best 8 {best}, opened {opened}, named {named}")
    print(f"  first run: {seconds[0]:.1f} s; median: {sorted(seconds)[len(seconds) // 2]:.3f} s")
    for line in missed if by_meaning and lists_misses else ():
        print(f"  missed: {line}")


def main():
    requests = [line.split(" | ") for line in lines_of(f"{(sys.argv[1:] or ['test'])[0]}.txt")]
    servers = catalogue()
    names = {f"{server}_{tool['name']}" for server, tools in servers.items() for tool in tools}
    assert len(names) == 500 and names >= {tool for tool, _ in requests}
    port = serve(servers).server_port
    urls = {name: {"url": f"http://127.0.0.1:{port}/{name}"} for name in servers}
    for by_meaning in (True, False):
        measure(urls, requests, by_meaning, sys.argv[1:] == ["tuning"])


if __name__ == "__main__":
    main()
