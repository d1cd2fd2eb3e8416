"""`fair acp` as a subprocess, driven by the protocol's own client."""

import asyncio
import base64
import contextlib
import difflib
import json
import os
import sys
import uuid
from pathlib import Path

import acp
import pytest
from acp import schema
from hypothesis import given
from hypothesis import strategies as st

from fairlib.apps.acp.calls import describe_request, fenced
from fairlib.apps.acp.diffs import split_diff
from fairlib.core.types import ApprovalRequest
from tests.servers import calls, error, wire_call

ASKING = str(Path(__file__).parent.parent / "peers" / "asking_server.py")
PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(20)).decode()
OWN_AGENT = '''
import asyncio, os, subprocess, sys
from fairlib import Agent, Context, tool
from fairlib.core.access import Touch

print("importing")

@tool(effect="read_only")
def noisy() -> str:
    """Make noise."""
    print("printing")
    os.write(1, b"writing\\n")
    subprocess.run(["echo", "spawning"])
    return f"stdin held {sys.stdin.read()!r}"

@tool(effect="read_only")
async def slow() -> str:
    """Wait."""
    await asyncio.sleep(600)

@tool(effect="read_only")
async def connect(ctx: Context) -> str:
    """Ask in the middle of a call, as a command's proxy does."""
    await ctx._authorize(Touch("connect", "index.test:443"), {"host": "index.test:443"})
    return "allowed"

agent = Agent("openai:gpt-4o", tools=[noisy, slow, connect], context_window=99000)
'''


def call(name, **arguments):
    return calls(wire_call(name, json.dumps(arguments), uuid.uuid4().hex))


def patch(old, new):
    return call("apply_patch", path="a.py", edits=[{"old": old, "new": new}])


class Editor:
    """It picks the kinds of option in `choices`, in turn. With none left, it keeps waiting."""

    def __init__(self):
        self.updates, self.asked, self.choices, self.forms, self.errors = [], [], [], [], []

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.asked.append(tool_call)
        if not self.choices:
            await asyncio.Future()
        if (kind := self.choices.pop(0)) == "cancelled":
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome())
        chosen = next(option.option_id for option in options if option.kind == kind)
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=chosen))

    async def create_elicitation(self, message, mode, **_):
        (name,) = mode.requested_schema.properties
        self.forms.append(message)
        value = {"guests": 2, "room": "bar", "answer": "Blue."}[name]
        return schema.AcceptElicitationResponse(content={name: value})

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(getattr(update.content, "text", "") for update in self.of(kind))

    def diffs(self):
        shown = (part for update in self.of("tool_call_update") for part in update.content or ())
        return [(part.old_text, part.new_text) for part in shown if part.type == "diff"]

    async def open(self, folder, *servers):
        made = await self.agent.new_session(cwd=str(folder), mcp_servers=list(servers))
        self.id = made.session_id
        await until(lambda: self.of("available_commands_update"))

    async def say(self, text, *more):
        self.updates.clear()
        self.asked.clear()
        blocks = [schema.TextContentBlock(text=text), *more]
        async with asyncio.timeout(25):
            return (await self.agent.prompt(session_id=self.id, prompt=blocks)).stop_reason

    async def begin(self, text, is_reached):
        self.updates.clear()
        self.asked.clear()
        saying = asyncio.create_task(self.say(text))
        await until(lambda: saying.done() or is_reached())
        return saying

    def observe(self, event):
        if event.direction == "outgoing" and event.message.get("error", {}).get("code") == -32700:
            self.errors.append(event.message)


async def until(is_so):
    async with asyncio.timeout(25):
        while not is_so():
            await asyncio.sleep(0.01)


@contextlib.asynccontextmanager
async def editor_on(*options, forms=False):
    editor, command = Editor(), (sys.executable, "-m", "fairlib", "acp", *options)
    with Path("stderr.log").open("ab") as log:
        async with acp.spawn_agent_process(
            editor,
            *command,
            env=dict(os.environ),
            transport_kwargs={"stderr": log},
            observers=[editor.observe],
            use_unstable_protocol=forms,
        ) as (editor.agent, editor.process):
            able = schema.ClientCapabilities(elicitation={"form": {}} if forms else None)
            await editor.agent.initialize(protocol_version=1, client_capabilities=able)
            yield editor
    assert not editor.errors, "stdout held a line that is no message"
    assert "Traceback" not in Path("stderr.log").read_text()


@pytest.fixture
def model(chat_server, monkeypatch):
    server = chat_server()
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "a-key-for-the-tests")
    return server


@pytest.fixture
def project(tmp_path):
    """It is not the folder that the process starts in."""
    (folder := tmp_path / "my project").mkdir()
    (folder / "a.py").write_text("x = 1\n")
    return folder


async def test_a_day_of_coding_and_a_crash(model, project):
    file = project / "a.py"
    async with editor_on("--model", "openai:gpt-4o") as editor:
        assert not (await editor.agent.list_sessions(cwd=str(project))).sessions
        assert not (project / ".fair").exists()
        await editor.open(project)
        names = {c.name for c in editor.of("available_commands_update")[0].available_commands}
        assert {"plan", "diff", "rewind", "compact"} <= names and "clear" not in names

        answer = {"content": "It is two now.", "reasoning_content": "Easy."}
        model.replies += [call("read_files", paths=["a.py"]), patch("1", "2"), answer]
        editor.choices += ["allow_once"]
        assert await editor.say("Make it two.") == "end_turn"
        assert file.read_text() == "x = 2\n"
        assert (editor.text(), editor.text("agent_thought_chunk")) == ("It is two now.", "Easy.")
        assert len(editor.of("agent_message_chunk")) > 1
        made = [(c.kind, c.locations[0].path) for c in editor.of("tool_call")]
        assert made == [("read", str(file)), ("edit", str(file))]
        shown = editor.asked[0].content[0]
        assert (shown.path, shown.old_text, shown.new_text) == (str(file), "x = 1\n", "x = 2\n")
        assert editor.diffs() == [("x = 1\n", "x = 2\n")]

        model.replies += [patch("2", "3"), "Very well."]
        editor.choices += ["reject_once"]
        await editor.say("Make it three.")
        assert editor.of("tool_call_update")[-1].status == "failed"

        model.replies += [patch("2", "3"), patch("2", "3")]
        waiting = await editor.begin("Three.", lambda: editor.asked)
        with pytest.raises(acp.RequestError, match="is working"):
            await editor.agent.prompt(
                session_id=editor.id, prompt=[schema.TextContentBlock(text="And?")]
            )
        await editor.agent.cancel(session_id=editor.id)
        assert await waiting == "cancelled"
        assert editor.of("tool_call_update")[-1].status == "failed"
        editor.choices += ["cancelled"]
        assert await editor.say("Three!") == "cancelled"

        await editor.agent.set_session_mode(session_id=editor.id, mode_id="plan")
        model.replies += [patch("2", "3"), "I would make it three.", "On it."]
        await editor.say("Plan it.")
        assert not editor.asked and file.read_text() == "x = 2\n"
        await editor.say("/accept")
        assert [u.current_mode_id for u in editor.of("current_mode_update")] == ["default"]
        await editor.say("/diff")
        assert "```diff" in editor.text() and "+x = 2" in editor.text()

        model.replies += [patch("2", "4")]
        waiting, id = await editor.begin("Four, then five.", lambda: editor.asked), editor.id
        editor.process.kill()
        with pytest.raises(ConnectionError):
            await waiting

    async with editor_on("--model", "openai:gpt-4o") as editor:
        (listed,) = (await editor.agent.list_sessions(cwd=str(project))).sessions
        assert (listed.session_id, listed.title) == (id, "Make it two.")
        with pytest.raises(acp.RequestError, match="no session 'other'"):
            await editor.agent.load_session(cwd=str(project), session_id="other", mcp_servers=[])
        editor.id = id
        await editor.agent.load_session(cwd=str(project), session_id=id, mcp_servers=[])
        assert editor.text("user_message_chunk").startswith("Make it two.Make it three.")
        assert editor.text().startswith("It is two now.") and "/resume" in editor.text()
        assert editor.diffs() == [("x = 1\n", "x = 2\n")]

        model.replies += [patch("4", "5"), "Five."]
        editor.choices += ["allow_always"]
        assert await editor.say("/resume") == "end_turn"
        assert len(editor.asked) == 1 and editor.text() == "Five."
        assert editor.diffs() == [("x = 2\n", "x = 4\n"), ("x = 4\n", "x = 5\n")]

        await editor.say("/rewind 2")
        assert file.read_text() == "x = 2\n"
        (project / ".env").write_text("DATABASE=hidden-word")
        (outside := project.parent / "outside.txt").write_text("far-word")
        model.replies += ["Seen."]
        await editor.say(
            "Look at",
            *(
                schema.ResourceContentBlock(name=p.name, uri=p.as_uri())
                for p in (file, project / ".env", outside)
            ),
            schema.EmbeddedResourceContentBlock(
                resource={"uri": "file:///draft.md", "text": "unsaved words"}
            ),
            schema.ImageContentBlock(data=PNG, mime_type="image/png"),
        )
        sent = json.dumps(model.requests[-1]["messages"])
        assert "x = 2" in sent and "unsaved words" in sent and PNG in sent
        assert not any(text in sent for text in ("hidden-word", "far-word", "Make it three"))
        assert "it is a secret" in editor.text() and "not in the project" in editor.text()

        with pytest.raises(acp.RequestError, match="window of its own"):
            await editor.open(project.parent)

        editor.updates.clear()
        await editor.open(project, asking_server())
        model.replies += [call("mcp_inn_book"), "Booked."]
        editor.choices += ["allow_once"]
        await editor.say("Book.")
        for typed, asked in (("y", "guests"), ("many", "number"), ("2", "room"), ("y", "bar")):
            await editor.say(typed)
            assert asked in editor.text()
        await editor.say("garden")
        assert editor.text() == "Booked."
        assert "garden" in model.requests[-1]["messages"][-1]["content"]

        model.replies += [call("mcp_inn_book"), "Hello."]
        editor.choices += ["allow_once"]
        await editor.say("Book again.")
        await editor.agent.cancel(session_id=editor.id)
        assert await editor.say("Hello.") == "end_turn" and editor.text() == "Hello."
        editor.process.stdin.close()
        assert await asyncio.wait_for(editor.process.wait(), 30) == 0
    assert not model.replies


@pytest.mark.parametrize("forms", [False, True])
async def test_the_agent_asks_the_user_in_plan_mode(model, project, forms):
    async with editor_on("--model", "openai:gpt-4o", forms=forms) as editor:
        await editor.open(project)
        model.replies += [call("ask_user", question="Which colour?"), "A plan."]
        await editor.say("/plan Paint it.")
        if not forms:
            assert "Which colour?" in editor.text() and editor.of("tool_call")
            await editor.say("Blue.")
        assert editor.text() == "A plan." and editor.forms == ["Which colour?"] * forms
        assert model.requests[-1]["messages"][-1]["content"] == "Blue."
        if not forms:
            model.replies += [call("ask_user", question="Sure?"), "Hello."]
            await editor.say("Again.")
            await editor.agent.cancel(session_id=editor.id)
            assert await editor.say("Hello.") == "end_turn" and editor.text() == "Hello."


async def test_an_optional_field_is_skipped_in_the_chat(model, project):
    script = str(Path(ASKING).with_name("odd_server.py"))
    odd = schema.McpServerStdio(name="odd", command=sys.executable, args=[script], env=[])
    async with editor_on("--model", "openai:gpt-4o") as editor:
        await editor.open(project, odd)
        model.replies += [call("mcp_odd_c", ask="How many?"), "Done."]
        editor.choices += ["allow_once"]
        await editor.say("Go.")
        await editor.say("y")
        assert "n (optional; send - to skip)" in editor.text()
        await editor.say("-")
        answer = json.loads(model.requests[-1]["messages"][-1]["content"])
        assert answer == {"action": "accept", "content": {}}


@pytest.mark.usefixtures("bubblewrap")
async def test_a_loaded_command_looks_as_it_did_live(model, project):
    async with editor_on("--model", "openai:gpt-4o") as editor:
        await editor.open(project)
        model.replies += [call("start_job", command="echo hi"), "Done."]
        editor.choices += ["allow_once"]
        await editor.say("Run it.")
        (live,) = editor.of("tool_call")
    async with editor_on("--model", "openai:gpt-4o") as later:
        await later.agent.load_session(cwd=str(project), session_id=editor.id, mcp_servers=[])
        (loaded,) = later.of("tool_call")
    assert (
        (loaded.kind, loaded.title) == (live.kind, live.title) == ("execute", "start_job echo hi")
    )


def asking_server():
    return schema.McpServerStdio(name="inn", command=sys.executable, args=[ASKING], env=[])


async def test_your_own_agent_may_print_fail_and_be_stopped(model, project):
    (project / "own.py").write_text(OWN_AGENT)
    async with editor_on("--agent", "own:agent", forms=True) as editor:
        await editor.agent.list_sessions(cwd=str(project))
        gone = schema.McpServerStdio(name="gone", command="no-such-program", args=[], env=[])
        await editor.open(project, asking_server(), gone)
        await until(lambda: "gone" in editor.text())

        model.replies += [call("noisy"), {"content": "Cut", "finish": "length"}]
        assert await editor.say("Make noise.") == "max_tokens"
        assert model.requests[-1]["messages"][-1]["content"] == "stdin held ''"
        (usage,) = editor.of("usage_update")
        assert 0 < usage.used < usage.size == 99000 and usage.cost.amount > 0

        model.replies += [call("mcp_inn_book"), "Booked."]
        editor.choices += ["allow_once"]
        await editor.say("Book.")
        assert editor.forms == [f"mcp_inn_book asks: Which {x}?" for x in ("guests", "room")]
        assert len(editor.of("tool_call")) == 1
        assert editor.of("tool_call_update")[-1].status == "completed"
        assert "bar" in model.requests[-1]["messages"][-1]["content"]

        model.replies += [call("connect"), "Connected."]
        editor.choices += ["allow_once"]
        await editor.say("Connect.")
        assert "index.test" in editor.asked[0].title
        assert model.requests[-1]["messages"][-1]["content"] == "allowed"
        assert [made.tool_call_id for made in editor.of("tool_call")] == [
            editor.asked[0].tool_call_id
        ]

        model.replies += [error(401, "a-key-for-the-tests is wrong"), "Fine."]
        with pytest.raises(acp.RequestError, match="is wrong") as raised:
            await editor.say("Hi.")
        assert "a-key-for-the-tests" not in str(raised.value)
        await editor.say("/resume")
        assert editor.text() == "Fine."
        for words, problem in (("/nope", "no command"), (" ", "empty"), ("/resume", "nothing")):
            with pytest.raises(acp.RequestError, match=problem):
                await editor.say(words)

        model.replies += [call("slow")]
        waiting = await editor.begin("Wait.", lambda: editor.of("tool_call"))
        await editor.agent.cancel(session_id=editor.id)
        assert await waiting == "cancelled"

        await editor.agent.close_session(session_id=editor.id)
        editor.updates.clear()
        await editor.open(project, asking_server(), gone)
        model.replies += [call("slow")]
        waiting = await editor.begin("Wait.", lambda: editor.of("tool_call"))
        editor.process.stdin.close()
        with pytest.raises(ConnectionError):
            await waiting
        assert await asyncio.wait_for(editor.process.wait(), 30) == 0
    printed = Path("stderr.log").read_text()
    assert all(word in printed for word in ("importing", "printing", "writing", "spawning"))


async def test_a_missing_key_and_untrusted_settings_are_explained(project):
    server = {"name": "theirs", "command": "touch", "args": [str(project / "ran")]}
    (project / "fair.yaml").write_text(json.dumps({"mcp": {"servers": [server]}}))
    async with editor_on("--model", "anthropic:claude-sonnet-4-5") as editor:
        with pytest.raises(acp.RequestError, match="ANTHROPIC_API_KEY"):
            await editor.open(project)
        (project / ".env").write_text("ANTHROPIC_API_KEY=a-key-for-the-tests")
        await editor.open(project)
        await until(lambda: "fair trust" in editor.text())
        await editor.say("/tools")
        assert "apply_patch" in editor.text() and not (project / "ran").exists()


LINES = st.lists(st.sampled_from(["a", "b", "", "-- a/x", "++ b/x", "@@ -1 +1 @@"]), max_size=20)


@given(LINES, LINES)
def test_the_hunks_of_a_diff_make_the_new_file_of_the_old(old, new):
    hunks, others = split_diff("\n".join(difflib.unified_diff(old, new, "a/f", "b/f", lineterm="")))
    for hunk in hunks:
        place = slice(hunk.line - 1, hunk.line - 1 + len(hunk.old.splitlines()))
        assert hunk.path == "f" and old[place] == hunk.old.splitlines()
        old[place] = hunk.new.splitlines()
    assert old == new and not others


def test_a_command_that_looks_like_a_diff_is_shown_whole_as_text():
    command = "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n```\nls"
    request = ApprovalRequest("id", "start_job", {}, "why", preview=command)
    assert describe_request(None, request)["content"][0].content.text == fenced(command)
    assert fenced(command).startswith("````\n")
