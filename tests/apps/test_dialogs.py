"""Ctrl-C and Esc in the dialogs of the full-screen chat, on a real terminal."""

import contextlib
import json
import os
import re
import select
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.apps.test_cli import FAIR
from tests.servers import calls, wire_call

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
CTRL_C, CTRL_Q, ESC = "\x03", "\x11", "\x1b"
ODD = str(Path(__file__).parent.parent / "peers/odd_server.py")
CALLS = {
    "approval": ("write_files", {"files": [{"path": "a.txt", "content": "Which?"}]}),
    "ask_user": ("ask_user", {"question": "Which?"}),
    "elicitation": ("mcp_odd_c", {"ask": "Which?"}),
}
_WORDS = re.compile(r"[A-Za-z]{3,}")
SHOWN = {"approval": "Ctrl-Y)", "ask_user": "Which?", "elicitation": "[y/N]"}


class Terminal:
    def __init__(self, descriptor, process):
        self.descriptor, self.process = descriptor, process

    def type(self, keys, until=None):
        os.write(self.descriptor, keys.encode())
        self.read(lambda drawn: until is None or until.encode() in drawn)

    def read(self, is_enough):
        """Until that holds, and the screen is at rest."""
        drawn, deadline = b"", time.monotonic() + 30
        while (has_more := select.select([self.descriptor], [], [], 0.3)[0]) or not is_enough(
            drawn
        ):
            assert time.monotonic() < deadline, " ".join(dict.fromkeys(_WORDS.findall(str(drawn))))
            drawn += os.read(self.descriptor, 65536) if has_more else b""

    def leave(self, keys):
        os.write(self.descriptor, keys.encode())
        self.read(lambda _: self.process.poll() is not None)
        return self.process.returncode


@pytest.fixture
def in_dialog(chat_server, monkeypatch):
    """Gives the terminal of a chat that shows a dialog of this kind, and the model's server."""
    servers = {"odd": {"command": sys.executable, "args": [ODD], "auto_approve": True}}
    Path("fair.yaml").write_text(json.dumps({"mcp": {"servers": servers}}))
    subprocess.run([*FAIR, "trust", "--yes"], check=True, capture_output=True)
    for name, value in (("TERM", "xterm"), ("COLUMNS", "120"), ("LINES", "40")):
        monkeypatch.setenv(name, value)

    def start(kind):
        name, arguments = CALLS[kind]
        model = chat_server(calls(wire_call(name, json.dumps(arguments), "c1")), "Answered.")
        monkeypatch.setenv("OPENAI_BASE_URL", model.url)
        monkeypatch.setenv("OPENAI_API_KEY", "a-key-for-the-tests")
        ours, theirs = os.openpty()
        closing.callback(os.close, ours)
        closing.callback(os.close, theirs)
        command = [*FAIR, "chat", "go", "--modules", "tools", "--model", "openai:gpt-4o"]
        process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs)
        closing.enter_context(process)
        closing.callback(process.kill)
        (terminal := Terminal(ours, process)).type("", until=SHOWN[kind])
        return terminal, model

    with contextlib.ExitStack() as closing:
        yield start


@pytest.mark.parametrize("kind", CALLS)
def test_ctrl_c_stops_the_run_and_the_chat_goes_on(in_dialog, kind):
    terminal, model = in_dialog(kind)
    terminal.type(CTRL_C, until="Stopped")
    assert len(model.requests) == 1 and not Path("a.txt").exists()
    terminal.type("next")
    terminal.type("\r", until="Answered.")
    assert model.requests[-1]["messages"][-1]["content"].endswith("next")
    assert terminal.leave(CTRL_C) == 0


@pytest.mark.parametrize("kind", CALLS)
def test_quitting_in_a_dialog_gives_no_answer(in_dialog, kind):
    terminal, model = in_dialog(kind)
    assert terminal.leave(CTRL_Q) == 0 and len(model.requests) == 1


def test_esc_in_a_field_declines_the_form(in_dialog):
    terminal, model = in_dialog("elicitation")
    terminal.type("y\r", until="optional")
    terminal.type(ESC, until="Answered.")
    assert json.loads(model.requests[-1]["messages"][-1]["content"]) == {"action": "decline"}
