"""A stdio MCP server that misbehaves on request. Its argument, if any, is a cursor to repeat."""

import json
import os
import sys
from pathlib import Path

NAMES = ["search", "b_c", "c", "give", "die", "hang", "pid"]
FORM = {"requestedSchema": {"type": "object", "properties": {"n": {"type": "integer"}}}}
SUM = {"type": "object", "properties": {"sum": {"type": "number"}}, "required": ["sum"]}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def tools_page(cursor):
    start = int(cursor or 0)
    tools = [{"name": name, "inputSchema": {"type": "object"}} for name in NAMES[start : start + 3]]
    tools[0]["annotations"] = {"readOnlyHint": True}
    if os.environ.get("TYPED"):
        tools[0]["outputSchema"] = SUM
    following = sys.argv[1] if sys.argv[1:] else str(start + 3) if start + 3 < len(NAMES) else None
    return {"tools": tools, **({"nextCursor": following} if following else {})}


def call(name, arguments):
    with Path("calls.log").open("a") as log:
        print(name, file=log)
    sys.stderr.write(arguments.get("complain", "") * arguments.get("times", 1))
    sys.stderr.flush()
    if name == "die":
        os._exit(1)
    while "flood" in arguments:
        sys.stdout.write(arguments["flood"] * 10_000)
    if "ask" in arguments:
        params = {"message": arguments["ask"], **arguments.get("with", FORM)}
        send(id="q", method="elicitation/create", params=params)
        reply = json.loads(sys.stdin.readline())
        return {"content": [{"type": "text", "text": json.dumps(reply.get("result"))}]}
    text = str(os.getpid()) if name == "pid" else json.dumps(dict(os.environ))
    return arguments["result"] if name == "give" else {"content": [{"type": "text", "text": text}]}


for line in sys.stdin:
    request = json.loads(line)
    method, params = request.get("method"), request.get("params") or {}
    if method == "initialize":
        about = {"serverInfo": {"name": "odd", "version": "1"}, "capabilities": {"tools": {}}}
        reply = {"result": {"protocolVersion": "2025-11-25", **about}}
    elif method == "tools/list":
        reply = {"result": tools_page(params.get("cursor"))}
    elif method == "tools/call":
        reply = {"result": call(params["name"], params.get("arguments") or {})}
    else:
        reply = {"error": {"code": -32601, "message": "Method not found"}}
    if "id" in request and params.get("name") != "hang":
        send(id=request["id"], **reply)
