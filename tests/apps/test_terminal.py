import asyncio
import itertools
import os
import re
import threading
import time
from pathlib import Path

import pytest
from textual import events
from textual.app import App
from textual.widgets import RadioButton

from fairlib import FairlibError, Module, StoreError
from fairlib.apps.choice import Choice
from fairlib.apps.last_chat import last_chat
from fairlib.apps.opening import Opening
from fairlib.apps.presets import keep_on_disk
from fairlib.apps.stores import open_store
from fairlib.apps.tui import app as tui
from fairlib.apps.tui.screens import ApprovalScreen, SetupScreen
from fairlib.testing import ScriptedModel
from tests.apps import served, shop
from tests.apps.test_cli import fair, on
from tests.apps.test_coding import obey

OURS = Choice(agent="tests.apps.served:agent")


def opened(session=None):
    app = tui.ChatApp(OURS, Opening(session))
    app.agent = app.agent_for(OURS)
    return app


def coding(session=None, replies=None):
    app = tui.ChatApp(choice := Choice(modules="tools", auto_approve=True), Opening(session))
    model = ScriptedModel(replies or itertools.repeat(obey), context_window=100_000)
    app.agent = app.agent_for(choice, model=model)
    return app


def shown(app):
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


async def see(app, text):
    await until(app, lambda: text in shown(app))


async def until(app, holds):
    deadline = time.monotonic() + 30
    while not holds():
        assert time.monotonic() < deadline and not app.crash, (app.crash, shown(app))
        await asyncio.sleep(0.02)


async def enter(pilot, text):
    await see(pilot.app, "Ask anything")
    while pilot.app._draft.disabled:
        await asyncio.sleep(0.02)
    pilot.app._draft.insert(text)
    await pilot.press("enter")


async def test_ask_approve_undo_and_reopen():
    async with (app := opened("first")).run_test(size=(120, 40)) as pilot:
        await enter(pilot, "Write a greeting")
        await see(app, "+Hello")
        await pilot.press("y", "enter")
        assert isinstance(app.screen, ApprovalScreen)
        await pilot.press("ctrl+y")
        await see(app, "Done:")
        await see(app, "tokens in")
        assert Path("hello.txt").exists()
        await enter(pilot, "/undo")
        await see(app, "deleted hello.txt")
        await enter(pilot, "/clear")
        await see(app, "no tokens counted")
        await enter(pilot, "/sessions fi")
        await see(app, "Write a greeting")


async def test_v5_markup_and_escapes_are_shown_as_text_live_and_on_resume():
    for is_live in (True, False):
        async with (app := opened("s")).run_test(size=(160, 40)) as pilot:
            await enter(pilot, "/verbose")
            if is_live:
                await enter(pilot, "build")
            await see(app, "Done: [/build/out] failed [bold] \\x1b[2J <img")
    assert "[/build/out] failed [bold] \\x1b" in fair("sessions", "show", "s").stdout


@pytest.mark.parametrize("bracketed", [True, False])
async def test_n13_a_paste_during_a_reply_is_one_draft(bracketed):
    async with (app := opened()).run_test() as pilot:
        await enter(pilot, "wait")
        await see(app, "… wait")
        pasted = "one\ntwo\nthree\n"
        keys = [events.Key("enter", "\r") if c == "\n" else events.Key(c, c) for c in pasted]
        for event in [events.Paste(pasted.replace("\n", "\r"))] if bracketed else keys:
            app.post_message(event)
        await pilot.pause(0.3)
        assert app._draft.text == pasted and app._run_now.is_here
        await pilot.press("enter")
        await see(app, "before its next step.")
        await pilot.pause(0.2)
        served.gate.set()
        await see(app, "Heard: one")


async def test_stopping_completion_history_and_a_modules_command():
    class Dice(Module):
        def commands(self):
            return {"roll": lambda words, session: f"rolled {words}"}

    (app := opened()).agent.register_module(Dice())
    async with app.run_test() as pilot:
        await enter(pilot, "wait")
        await see(app, "… wait")
        await pilot.press("escape")
        await see(app, "Stopped.")
        await pilot.press("/", "r", "o", "tab", "6", "enter")
        await see(app, "rolled 6")
        await pilot.press("up", "up")
        assert app._draft.text == "wait"
        await pilot.press("down")
        assert app._draft.text == "/roll 6"


async def test_what_was_said_and_done_stays_in_order_live_and_reopened():
    Path("fair.yaml").write_text("rag_system: {vector_store: {backend: markdown}}")
    Path("fees.txt").write_text(shop.FEES)
    choice = Choice(agent="tests.apps.shop:agent", docs=Path("fees.txt"))
    asked = {
        "A story": ["Once upon a time"],
        "Last quarter?": ["I will read the report.", "✓ read_orders", "Sales grew"],
        "Plan the launch": ["✓ 1. Count the stock", "↳", "the notice is written"],
        "The fee?": ["[S1] fees.txt", "may not bear this out"],
        "Be flaky": ["Error: Ollama is not running"],
    }
    for is_live in (True, False):
        app = tui.ChatApp(choice, Opening("s"))
        app.agent = app.agent_for(choice)
        async with app.run_test(size=(120, 100)) as pilot:
            for question, lines in asked.items() if is_live else ():
                await enter(pilot, question)
                await see(app, lines[-1])
                if question == "A story":
                    await pilot.press("escape")
                    await see(app, "Stopped.")
                await see(app, "· interactive")
            await see(app, "Error: Ollama")
            places = [shown(app).index(x) for q, lines in asked.items() for x in (q, *lines)]
            assert places == sorted(places) and "\\n" not in shown(app).partition("Plan the")[0]


async def test_the_set_up_screen_says_what_is_wrong_and_applies_a_preset():
    async with (app := tui.ChatApp(Choice())).run_test() as pilot:
        await see(app, "What it can do")
        await pilot.press(*"no:x", "enter")
        await see(app, "Unknown provider")
        app.screen.query_one("Input").value = "ollama:qwen3"
        await pilot.click(app.screen.query(RadioButton)[1])
        await pilot.click("Button")
        await see(app, "ollama:qwen3 · interactive")
        assert (
            not isinstance(app.screen, SetupScreen)
            and "write_files" in app.agent.tools.get_all_tools()
        )


async def test_triggers_of_trusted_settings_show_in_the_monitor(monkeypatch):
    Path("own.yaml").write_text("triggers: [{prompt: tick, every: 0.05, name: clock}]")
    monkeypatch.setenv("FAIR_LLM_SETTINGS", "own.yaml")
    async with (app := opened()).run_test():
        await see(app, "clock finished You said: tick")


def test_a_crash_is_one_line_and_a_log(monkeypatch):
    monkeypatch.setattr(tui.ChatApp, "_reload", lambda self: 1 / 0)
    monkeypatch.setattr(
        tui.ChatApp, "run", lambda self, run=tui.ChatApp.run: run(self, headless=True)
    )
    with pytest.raises(FairlibError, match=r"crashed \(ZeroDivisionError") as crash:
        tui.run(OURS, Opening())
    log = Path(str(crash.value).rpartition(" ")[2])
    assert "Traceback" in log.read_text()
    log.unlink()


def test_the_commands_in_line_mode(chat_server):
    Path("skills").mkdir()
    Path("skills/bills.md").write_text("Void them.")
    lines = "/help\n/tools\n/mode task\n/prompts\n/skill\n/memory\n"
    lines += "/model vllm:other\n/bills 7?\n/sessions\n/toosl\n"
    run = fair(
        *on(server := chat_server("ok")), "--modules", "calculator,skills,memory", stdin=lines
    )
    said = [
        "/undo",
        "safe_calculator",
        "mode is task",
        "skills.index",
        "/bills",
        "Nothing is",
        "(answered)",
        "'tools'",
    ]
    assert [words for words in said if words not in run.stderr] == [], run.stderr
    assert run.stdout == "ok\n"
    assert server.requests[-1]["model"] == "other" and "Void them." in str(server.requests[-1])


def test_init_doctor_and_tools(chat_server):
    assert fair("init").stdout.count("Wrote") == 2 and "left as it is" in fair("init").stderr
    settings = Path("fair.yaml")
    settings.write_text(
        re.sub(r"(?m)^# (?=[a-z ])", "", settings.read_text()).replace("python", "none-such")
    )
    Path(".env.example").rename(".env")
    assert fair("trust", "--yes").returncode == 0
    run = fair("doctor", *on(chat_server("Hi")))
    assert (
        run.returncode == 1
        and re.findall(r"FAIL (\w+)", run.stdout) == ["MCP"]
        and "vllm:m answers" in run.stdout
    )
    assert "ollama serve" in fair("doctor").stdout
    settings.unlink()
    assert '"input_schema"' in fair("tools", "--provider", "anthropic").stdout
    assert "write_files (mutating)" in fair("tools", "--preset", "coding").stdout
    assert "Did you mean 'tools'" in fair("tools", "--modules", "tols").stderr


def test_shell_completion(monkeypatch):
    for name, value in {
        "_FAIR_COMPLETE": "complete_bash",
        "COMP_WORDS": "fair se",
        "COMP_CWORD": "1",
    }.items():
        monkeypatch.setitem(os.environ, name, value)
    assert sorted(fair().stdout.split()) == ["search", "serve", "sessions"]


async def test_a_file_is_completed_and_attached_and_a_plan_is_accepted():
    Path("AGENTS.md").write_text("Use tabs.")
    Path("src/shop").mkdir(parents=True)
    for name in ("cart.py", "carts.py"):
        Path("src/shop", name).write_text("pass")
    async with (app := coding()).run_test(size=(100, 40)) as pilot:
        await see(app, "Instructions: AGENTS.md")
        await pilot.press("shift+tab")
        await see(app, "Plan mode")
        await pilot.press(*"See @cart")
        await see(app, "@src/shop/carts.py")
        await pilot.press("down", "enter")
        assert app._draft.text == "See @src/shop/carts.py "
        await pilot.press(*"@s", "tab", "tab", "tab")
        assert app._draft.text == "See @src/shop/carts.py @src/shop/cart.py "
        await pilot.press("enter")
        await see(app, "Attached: src/shop/carts.py, src/shop/cart.py")
        await see(app, "interactive · context 1%")
        await enter(pilot, "write a.txt one")
        await see(app, "✗ write_files")
        await see(app, "interactive ·")
        await enter(pilot, "/accept")
        await see(app, "carry it out")
        await until(app, lambda: "Plan mode:" not in shown(app))
    assert not Path("a.txt").exists()


async def test_a_continued_chat_shows_its_diff_and_is_rewound_from_a_list():
    async with (app := coding()).run_test(size=(100, 50)) as pilot:
        for number, name in enumerate(("a.txt", "b.txt"), 1):
            await enter(pilot, f"write {name} text{number}")
            await until(app, lambda n=number: shown(app).count("Done.") == n and not app._run_now)
    async with (app := coding(last_chat(Choice())[1])).run_test(size=(100, 50)) as pilot:
        await enter(pilot, "/diff")
        await see(app, "+text2")
        await enter(pilot, "/rewind")
        await see(app, "2. write b.txt")
        await pilot.press("enter")
        await see(app, "deleted b.txt")
        assert app._draft.text == "write b.txt text2" and shown(app).count("Done.") == 1
    assert Path("a.txt").exists() and not Path("b.txt").exists()


async def test_a_number_picks_the_message_to_rewind_to():
    async with (app := coding()).run_test(size=(100, 50)) as pilot:
        for number in (1, 2, 3):
            await enter(pilot, f"Message {number}")
            await until(app, lambda n=number: shown(app).count("Fine.") == n and not app._run_now)
        await enter(pilot, "/rewind")
        await see(app, "3. Message 3")
        await pilot.press("9", "enter")
        assert "3. Message 3" in shown(app)
        await pilot.press("2", "enter")
        await see(app, "Back to before message 2.")


async def test_a_slow_summary_can_be_stopped():
    async def never(request):
        await asyncio.Event().wait()

    async with (app := coding(replies=["Hello.", never, "Still here."])).run_test() as pilot:
        await enter(pilot, "Hi")
        await see(app, "context")
        await see(app, "tokens in")
        await enter(pilot, "/compact ")
        await see(app, "Working. Esc stops it.")
        await pilot.press("escape")
        await see(app, "Stopped.")
        await enter(pilot, "And now?")
        await see(app, "Still here.")


def lacking_store(monkeypatch, open_it):
    monkeypatch.setattr(tui, "keep_on_disk", open_it)
    app = tui.ChatApp(choice := Choice(modules="tools"))
    app.agent = app.agent_for(choice, model=ScriptedModel(["Hello yourself"]), stored=False)
    app.lacks_store = True
    return app


async def test_a_message_sent_while_the_store_opens_waits_and_is_kept(monkeypatch):
    may_open = threading.Event()
    app = lacking_store(monkeypatch, lambda agent: may_open.wait(30) and keep_on_disk(agent))
    async with app.run_test() as pilot:
        await until(app, lambda: app.focused is app._draft)
        await pilot.press(*"@a hi", "enter")
        await until(app, lambda: not app._draft.text)
        may_open.set()
        await see(app, "Hello yourself")
        assert await open_store(None).sessions(None, app.conversation.session.id)


def test_a_store_that_cannot_be_opened_ends_the_chat_with_the_reason(monkeypatch):
    Path("taken").write_text("")
    monkeypatch.setenv("FAIR_STORE", "taken/store.db")
    monkeypatch.setattr(tui.ChatApp, "run", lambda app: App.run(app, headless=True))
    with pytest.raises(StoreError, match="Cannot use the store"):
        tui.run(OURS, Opening())
