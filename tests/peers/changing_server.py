"""A stdio MCP server whose tools change, and whose `work` reports progress."""

import json
import sys
import time

FIXED = [{"name": name, "inputSchema": {}} for name in ("become", "work")]
tools = json.loads(sys.argv[1])


def send(**fields):
    print(json.dumps({"jsonrpc": "2.0", **fields}), flush=True)


for line in sys.stdin:
    request = json.loads(line)
    method, params = request.get("method"), request.get("params") or {}
    arguments = params.get("arguments") or {}
    reply = {"result": {"content": [{"type": "text", "text": json.dumps(arguments)}]}}
    if method == "initialize":
        about = {"serverInfo": {"name": "changing", "version": "1"}}
        able = {"tools": {"listChanged": True}}
        reply = {"result": {"protocolVersion": "2025-11-25", "capabilities": able, **about}}
    elif method == "tools/list":
        broken = {"error": {"code": -32603, "message": "No list"}}
        reply = broken if tools is None else {"result": {"tools": FIXED + tools}}
    elif method != "tools/call":
        reply = {"error": {"code": -32601, "message": "Method not found"}}
    elif params["name"] == "become":
        tools = arguments["tools"]
        send(method="notifications/tools/list_changed")
    elif params["name"] == "work":
        for step in range(arguments["steps"]):
            time.sleep(0.1)
            progress = {"progressToken": params["_meta"]["progressToken"], "progress": step}
            send(method="notifications/progress", params=progress)
        if arguments.get("hang"):
            continue
    if "id" in request:
        send(id=request["id"], **reply)
