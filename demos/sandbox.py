"""The model's Python runs in a sandbox, where your files and the network are out of reach."""

import tempfile
from pathlib import Path

from common import MODEL, watched

from fairlib import Agent, SandboxModule

with tempfile.TemporaryDirectory() as folder:
    (project := Path(folder, "project")).mkdir()
    (outside := Path(folder, "private.txt")).write_text("Not for the agent.")
    modules = [SandboxModule(project)]
    with watched(Agent(MODEL, modules=modules, approver=lambda request: True)) as agent:
        print(agent.run("Run this Python code: print(sum(range(101)))"))
        reply = agent.dispatch("run_python", {"code": f"print(open({str(outside)!r}).read())"})
        print("It could read a file outside:", outside.read_text() in str(reply))
