"""A server's question, answered in each interface."""

import itertools
import json
import os
import sys
from pathlib import Path

import pytest
from starlette.testclient import TestClient

from fairlib import Agent, InputError, MCPModule, create_app
from fairlib.apps.choice import Choice
from fairlib.apps.cli import chat
from fairlib.apps.commands import Conversation
from fairlib.apps.opening import Opening
from fairlib.apps.presets import build_agent
from fairlib.apps.tui.app import ChatApp
from fairlib.core.forms import FormField, Question
from fairlib.testing import ScriptedModel, call
from tests.apps.test_terminal import enter, see
from tests.apps.test_web_server import client_of, drawn

ASKING = Choice(agent="tests.mcp_protocol.test_answering:agent")
SERVER = {
    "command": sys.executable,
    "args": [str(Path(__file__).parent.parent / "peers/odd_server.py")],
    "auto_approve": True,
}


def reply(request):
    if (last := request.messages[-1]).role != "tool":
        return call("mcp_odd_c", ask="How <b>many?")
    answer = json.loads(last.content)
    return f"Heard {answer['action']} {answer.get('content', {}).get('n')}"


def agent():
    return Agent(ScriptedModel(itertools.repeat(reply)), modules=[MCPModule({"odd": SERVER})])


def test_over_the_api_ag_ui_and_chat_completions():
    with TestClient(create_app(agent()), "http://localhost") as http:
        session = http.post("/sessions", json={}).json()["id"]
        state = http.post(f"/sessions/{session}/runs", json={"input": "go"}).json()
        (request,) = state["pending"]
        assert request["question"]["message"] == "How <b>many?"
        route = f"/sessions/{session}/results/{request['call_id']}"
        assert http.post(route, json={"result": {"n": "two"}}).status_code in (400, 422)
        assert http.post(route, json={"result": {"n": 2}}).json()["output"] == "Heard accept 2"

        body = {
            "threadId": "t",
            "runId": "r",
            "messages": [{"id": "1", "role": "user", "content": "go"}],
        }
        events = http.post("/ag-ui", json=body).text
        (id,) = json.loads(events.rpartition("data: ")[2])["outcome"]["pendingToolCallIds"]
        assert '"user_input"' in events
        body["messages"].append(
            {"id": "2", "role": "tool", "toolCallId": id, "content": '{"n": 3}'}
        )
        http.post("/ag-ui", json=body)
        assert "Heard accept 3" in http.get("/sessions/t").text

        body = {"model": "fairlib", "messages": [{"role": "user", "content": "go"}]}
        assert "Heard decline" in http.post("/v1/chat/completions", json=body).text


def test_in_the_page():
    with client_of(ASKING) as client:
        client.post("/page/send?chat=c", json={"text": "go"})
        form = drawn(client, 'name="field0"')
        assert "How &lt;b&gt;many?" in form
        (request,) = client.get("/sessions/c/approvals").json()
        sent = {"call": request["call_id"], "answer": "send"}
        assert client.post("/page/answer?chat=c", json={**sent, "field0": "x"}).is_client_error
        assert client.post("/page/answer?chat=c", json={**sent, "field0": "4"}).is_success
        drawn(client, "Heard accept 4")


async def test_on_the_chat_screen():
    app = ChatApp(ASKING)
    app.agent = app.agent_for(ASKING)
    async with app.run_test(size=(120, 40)) as pilot:
        await enter(pilot, "go")
        await see(app, "mcp_odd_c asks: How <b>many?")
        await pilot.press("y", "enter")
        await see(app, "n (optional)")
        await pilot.press("5", "enter")
        await see(app, "Heard accept 5")


def test_line_by_line_after_a_restart(monkeypatch, capsys):
    with build_agent(ASKING, stored=True) as earlier:
        assert earlier.session("s").run_result("go").pending
    keyboard, terminal = os.openpty()
    with os.fdopen(keyboard, "w") as keys, os.fdopen(terminal) as stdin:
        print("y\nsix\n6\ny\n/exit", file=keys, flush=True)
        monkeypatch.setattr(sys, "stdin", stdin)
        chat.chat(ASKING, Opening("s"))
    printed = capsys.readouterr()
    assert "must be a whole number" in printed.err and "Heard accept 6" in printed.out


async def test_a_form_shows_titles_for_its_choices_and_defaults(everything):
    model = ScriptedModel([call("mcp_ev_trigger-elicitation-request")])
    async with Agent(model, modules=[MCPModule({"ev": everything})]) as asking:
        (request,) = (await asking.session().arun_result("go")).pending
    fields = {field.name: field for field in request.question.fields()}
    assert fields["titledSingleSelectEnum"].default_text == "Superman"
    assert fields["untitledMultipleSelectEnum"].default_text == "Guitar"
    assert fields["legacyTitledEnum"].default_text == "Cats"
    assert fields["legacyTitledEnum"].parse("dogs") == "pet-2"


def test_titles_that_do_not_fit_hide_no_choice():
    field = FormField("f", {"enum": ["a", "b"], "enumNames": ["A", "A"]}, True)
    assert field.choices == {"a": "a", "b": "b"}


@pytest.mark.parametrize(
    ("format", "good"),
    [
        ("email", "ana@x.example"),
        ("uri", "https://x.example/a"),
        ("date", "2026-02-28"),
        ("date-time", "2026-02-28T10:00:00Z"),
    ],
)
def test_a_value_must_have_its_format(format, good):
    question = Question("?", {"properties": {"v": {"type": "string", "format": format}}})
    assert question.checked_answer({"v": good}) == {"v": good}
    with pytest.raises(InputError, match=format):
        question.checked_answer({"v": "bad"})


async def test_a_mistyped_prompt_command_gets_a_suggestion(everything):
    async with Agent(ScriptedModel([]), modules=[MCPModule({"ev": everything})]) as made:
        with pytest.raises(InputError, match=r"Did you mean 'ev\.simple-prompt'"):
            await Conversation(Choice(), None, made, made.session()).handle("/ev.simple-promt")
