import json
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from fairlib import Agent, Message, StoreError, tool, trust_settings
from fairlib.apps.cli.app import app
from fairlib.testing import RecordingModel, ReplayError, ReplayModel, ScriptedModel, call
from tests.servers import calls, wire_call

SAMPLE = Path(__file__).parent.parent / "fixtures/recording-1.jsonl"


def clerk(model, price=289, **more):
    @tool(effect="read_only")
    def get_price(product: str) -> int:
        """The price of a product."""
        return price

    return Agent(model, tools=[get_price], **more)


@pytest.mark.parametrize("stream", [False, True])
def test_a_recorded_run_is_replayed_without_its_server(chat_server, monkeypatch, stream):
    monkeypatch.setenv("OPENAI_API_KEY", key := "not-a-real-key-123")
    server = chat_server(calls(wire_call("get_price", '{"product": "desk"}')), f"289, {key}")
    real = Agent("openai:m", base_url=server.url).model

    def ask(model):
        agent = clerk(model)
        return list(agent.stream("Desk?"))[-1].result if stream else agent.run_result("Desk?")

    first = ask(RecordingModel(real, "r/r.jsonl"))
    assert key not in (text := Path("r/r.jsonl").read_text()) and server.host not in text
    monkeypatch.delenv("OPENAI_API_KEY")
    replay = ReplayModel("r/r.jsonl")
    for again in (ask(replay), ask(replay)):
        assert again.output == "289, [masked secret]"
        assert again.usage.prompt_tokens == first.usage.prompt_tokens == 20
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("change", "question", "lines"),
    [
        ({}, "Lamp?", ["-- content: Desk?", "+- content: Lamp?"]),
        ({"price": 290}, "Desk?", ["-- content: '289'", "+- content: '290'"]),
        ({"options": {"temperature": 1}}, "Desk?", ["+  temperature: 1"]),
        ({"instructions": "Be brief."}, "Desk?", ["Be brief."]),
    ],
)
def test_a_changed_request_fails_with_a_diff(change, question, lines):
    clerk(RecordingModel(ScriptedModel([call("get_price", product="desk"), "289"]), "r")).run(
        "Desk?"
    )
    with pytest.raises(ReplayError) as raised:
        clerk(ReplayModel("r"), **change).run(question)
    assert all(line in str(raised.value) for line in lines), str(raised.value)


def test_requests_come_in_any_order_and_recording_again_replaces():
    Agent(RecordingModel(ScriptedModel(["old"]), "r")).run("a")
    agent = Agent(RecordingModel(ScriptedModel(["1", "2", "3"]), "r"))
    assert list(map(agent.run, "aba")) == ["1", "2", "3"]
    assert list(map(Agent(ReplayModel("r")).run, "baa")) == ["2", "1", "3"]


def test_a_sample_opens_however_it_was_checked_out():
    Path("r").write_bytes(b"\xef\xbb\xbf" + SAMPLE.read_bytes().replace(b"\n", b"\r\n"))
    assert ReplayModel("r").invoke([Message("user", "Capital of Norway?")]).content == "Oslo."


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-9], "not a whole recording"),
        (lambda text: "", "not a whole recording"),
        (lambda text: "[]", "not a whole recording"),
        (lambda text: text.replace('"assistant"', "7"), "not a whole recording"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "upgrade fairlib"),
    ],
)
def test_a_damaged_recording_is_refused(damage, message):
    Path("r").write_text(damage(SAMPLE.read_text()))
    with pytest.raises(StoreError, match=message):
        ReplayModel("r")


def test_another_file_is_not_overwritten():
    Path("cases.yaml").write_text("- input: mine")
    with pytest.raises(StoreError, match="not a recording"):
        RecordingModel(ScriptedModel([]), "cases.yaml")


CASES = """
- {id: fan, input: Stop the fan., state: {fan: "off"}, rubric: It is polite.}
- {id: file, input: Write b., files: {a: "1"}, final_files: {b: "2"}}
"""
MINE = """
from fairlib import Agent, Context, ToolsModule

def set_fan(ctx: Context, state: str = "on") -> str:
    "Switch the fan."
    ctx.deps["fan"] = state
    return state

def deps():
    return {"fan": "on"}

def agent(case):
    files = [ToolsModule(case.project, auto_approve=True)] if case.project else []
    return Agent("openai:absent", tools=[set_fan], modules=files)
"""


def test_fair_eval_records_tasks_and_replays_them(chat_server, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setitem(sys.modules, "recorded_agent", None)
    del sys.modules["recorded_agent"]
    Path("recorded_agent.py").write_text(MINE)
    Path("cases.yaml").write_text(CASES)
    server = chat_server(
        calls(wire_call("set_fan", '{"state": "off"}')),
        "Off.",
        '{"reason": "It is.", "passed": true}',
        calls(wire_call("write_files", '{"files": [{"path": "b", "content": "2"}]}')),
        "Written.",
    )
    alias = {"provider": "openai", "model_name": "m", "kwargs": {"base_url": server.url}}
    Path("fair.yaml").write_text(json.dumps({"models": {"local": alias}}))
    trust_settings("fair.yaml")

    def fair(*more):
        own = "--agent", "recorded_agent:agent", "--deps", "recorded_agent:deps"
        return CliRunner().invoke(app, ["eval", "cases.yaml", *own, *more], catch_exceptions=False)

    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key-123")
    assert "2/2" in fair("--model", "local", "--judge", "local", "--record", "r.jsonl").stdout
    monkeypatch.delenv("OPENAI_API_KEY")
    replayed = fair("--replay", "r.jsonl")
    assert "2/2" in replayed.stdout and replayed.exit_code == 0 and len(server.requests) == 5
    Path("cases.yaml").write_text(CASES.replace("Write b.", "Make b."))
    changed = fair("--replay", "r.jsonl")
    assert changed.exit_code == 1 and "\n+- content: Make b." in changed.stderr
