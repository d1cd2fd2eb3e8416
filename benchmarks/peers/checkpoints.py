"""What LangGraph's SQLite checkpointer spends on each step of the same run."""

import sqlite3
import statistics
import tempfile
import time
from pathlib import Path

from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, MessagesState, StateGraph

STEPS, seconds = 1_000, [0]


def timed(method):
    def call(*arguments, **options):
        began = time.perf_counter()
        try:
            return method(*arguments, **options)
        finally:
            seconds[-1] += time.perf_counter() - began

    return call


class Timed(SqliteSaver):
    put, put_writes = timed(SqliteSaver.put), timed(SqliteSaver.put_writes)


def model(state):
    seconds.append(0)
    made = {"name": "write", "args": {"n": len(seconds)}, "id": str(len(seconds))}
    return {"messages": [AIMessage("", tool_calls=[made])]}


def tools(state):
    return {"messages": [ToolMessage("x" * 500, tool_call_id=str(len(seconds)))]}


graph = StateGraph(MessagesState).add_node(model).add_node(tools)
graph.add_edge(START, "model").add_edge("model", "tools")
graph.add_conditional_edges("tools", lambda state: END if len(seconds) > STEPS else "model")
with tempfile.TemporaryDirectory() as folder:
    connection = sqlite3.connect(file := Path(folder, "a.db"), check_same_thread=False)
    options = {"configurable": {"thread_id": "s"}, "recursion_limit": 3 * STEPS}
    graph.compile(Timed(connection)).invoke({"messages": ["go"]}, options, durability="sync")
    connection.close()
    first, last = (statistics.mean(part) * 1000 for part in (seconds[5:25], seconds[-20:]))
    print(
        f"LangGraph, {STEPS} steps: saving takes {first:.2f} ms near step 10 and {last:.2f} ms at "
        f"the end; {file.stat().st_size / 1e6:.1f} MB"
    )
