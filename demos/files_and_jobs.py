"""An agent mends a failing test in a small project and runs it in the sandbox. Then we undo that.

A 1.7B model is too weak for it. Take one with native tool calls, of about 7B or more.
"""

import tempfile
from pathlib import Path

from common import MODEL, watched

from fairlib import Agent, JobModule, SandboxModule, ToolsModule, Workspace

FILES = {
    "prices.py": "def with_tax(price, percent):\n    return price + percent\n",
    "test_prices.py": (
        "import unittest\nfrom prices import with_tax\n\n\nclass Tax(unittest.TestCase):\n"
        "    def test_tax(self):\n        self.assertEqual(with_tax(200, 10), 220)\n"
    ),
}
TESTS = "python3 -m unittest"

with tempfile.TemporaryDirectory() as folder:
    for name, text in FILES.items():
        Path(folder, name).write_text(text)
    modules = [ToolsModule(folder, auto_approve=True), SandboxModule(), JobModule()]
    with watched(Agent(MODEL, modules=modules)) as agent:
        print(agent.run(f"`{TESTS}` fails. Mend prices.py, and run the tests again."))

    workspace = Workspace(folder)
    for changeset in workspace.changes():
        print(workspace.diff(changeset))
    print(f"Undo: {workspace.undo()}")
    print("As it was:", all(Path(folder, name).read_text() == FILES[name] for name in FILES))
