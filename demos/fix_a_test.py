"""An agent mends a failing test in a small project and runs it in the sandbox. Then we undo that.

Set FAIR_LLM_DEMO_MODEL to choose the model. The task takes one with native tool calls, of about 7B
or more. `--scripted` plays the model's part from a script, to show the tools without any.
"""

import os
import sys
import tempfile
from pathlib import Path

from fairlib import Agent, JobModule, SandboxModule, ToolCallPostEvent, ToolsModule, Workspace
from fairlib.testing import ScriptedModel, call

FILES = {
    "prices.py": "def with_tax(price, percent):\n    return price + percent\n",
    "test_prices.py": (
        "import unittest\nfrom prices import with_tax\n\n\nclass Tax(unittest.TestCase):\n"
        "    def test_tax(self):\n        self.assertEqual(with_tax(200, 10), 220)\n"
    ),
}
TESTS = "python3 -m unittest"
MEND = {"old": "price + percent", "new": "price + price * percent / 100"}
SCRIPT = [
    call("start_job", command=TESTS),
    call("read_files", paths=["prices.py"]),
    call("apply_patch", path="prices.py", edits=[MEND]),
    call("start_job", command=TESTS),
    "with_tax added the percentage as an amount. The test passes now.",
]


def show(event):
    print(f"-> {event.tool_name} {event.tool_input!r}\n<- {event.observation[-160:]!r}")


with tempfile.TemporaryDirectory() as folder:
    for name, text in FILES.items():
        Path(folder, name).write_text(text)
    model = ScriptedModel(SCRIPT) if "--scripted" in sys.argv else os.getenv("FAIR_LLM_DEMO_MODEL")
    modules = [ToolsModule(folder, auto_approve=True), SandboxModule(), JobModule()]
    with Agent(model, modules=modules) as agent:
        agent.events.subscribe(ToolCallPostEvent, show)
        print(agent.run(f"`{TESTS}` fails. Mend prices.py, and run the tests again."))

    workspace = Workspace(folder)
    for changeset in workspace.changes():
        print(workspace.diff(changeset))
    print(f"Undo: {workspace.undo()}")
    print("As it was:", all(Path(folder, name).read_text() == FILES[name] for name in FILES))
