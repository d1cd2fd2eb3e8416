import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from fairlib.apps.choice import Choice
from fairlib.apps.web.visits import Site
from tests.apps import served
from tests.conftest import missing

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
OFFLINE += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
expect.set_options(timeout=60_000)


@pytest.fixture
def visit(monkeypatch):
    """Opens the page as a new visitor. `visit.foreign` lists what was fetched from elsewhere."""
    program = shutil.which("chromium") or missing("chromium")
    monkeypatch.setitem(os.environ, "GRADIO_ANALYTICS_ENABLED", "False")
    Path("fair.yaml").write_text("rag_system: {vector_store: {backend: markdown}}")
    from fairlib.apps.web.page import create_page

    app = create_page(Choice(agent="tests.apps.served:agent", modules="retrieval"), {})
    with served.serving(app) as url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=OFFLINE)

        def opened():
            page = browser.new_page(viewport={"width": 1200, "height": 800})
            page.on(
                "requestfailed",
                lambda r: (
                    r.url.startswith(url) or r.failure == "csp" or opened.foreign.append(r.url)
                ),
            )
            page.goto(url)
            expect(page.locator("#usage")).to_contain_text("scripted")
            return page

        opened.foreign = []
        yield opened
        browser.close()


def ask(page, text, expected):
    page.locator("#message input, #message textarea").fill(text)
    page.get_by_role("button", name="Send").click()
    expect(page.locator("body")).to_contain_text(expected)


def test_ask_stream_approve_upload_cite_and_chart(visit):
    page = visit()
    ask(page, "Please wait", "… wait")
    served.gate.set()
    expect(page.locator("#chat")).to_contain_text("Done: opened")

    ask(page, "Write a greeting", "+Hello")
    assert not Path("hello.txt").exists()
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("#tools")).to_contain_text("✓ write_files")
    assert Path("hello.txt").exists()

    Path("fees.txt").write_text("The fee is 40 euros, due in May.")
    page.locator("input[type=file]").set_input_files("fees.txt")
    expect(page.locator("#chat")).to_contain_text("fees.txt can be searched now")
    ask(page, "What is the fee?", "[S1] fees.txt")
    expect(page.locator(".source pre")).to_be_hidden()
    page.locator(".cite").click()
    expect(page.locator(".source pre")).to_be_visible()

    ask(page, "Chart the sales", "Done: A bar chart")
    assert page.locator(".turn img").evaluate("image => image.naturalWidth") > 0
    assert visit.foreign == []


def test_hostile_text_stays_text_and_visitors_are_apart(visit):
    page, other = visit(), visit()
    ask(page, "<b>build", "You said: <b>build")
    ask(page, "build", "Done: [/build/out] failed [bold] \\x1b[2J <img src=x")
    assert page.locator(".turn img, .turn b").count() == 0 and page.title() == "fair"
    ask(other, "hello", "You said: hello")
    ask(other, "wait", "… wait")
    other.get_by_role("button", name="Stop").click()
    expect(other.locator("#chat")).to_contain_text("Stopped.")
    other.get_by_label("Earlier chats").click()
    other.get_by_role("option", name="build").click()
    expect(other.locator("#chat")).to_contain_text("You said: <b>build")
    assert visit.foreign == []


async def test_a_visitor_can_neither_drop_safety_nor_move_the_shell(chat_server):
    Path("shop").mkdir()
    choice = Choice("vllm:m", chat_server().url, modules="safety,tools,shell", project=Path("shop"))
    visit = (site := Site(choice, ["ana"])).visit("ana")
    await visit.choose(site.model, ["tools", "shell"])
    assert "does not offer" in visit.views[-1].notice and visit.conversation.agent is site.first
    await visit.choose(site.model, ["safety", "shell"])
    assert [module.name for module in visit.conversation.agent.modules] == ["safety"]


@pytest.mark.parametrize(
    ("shared", "shown"),
    [(True, "Error: ValueError"), (False, "Error: ValueError: [masked secret]")],
)
async def test_an_error_shows_no_key(shared, shown):
    Path("fair.yaml").write_text("api_keys: {openai_api_key: TESTKEY9}")
    visit = Site(Choice(agent="tests.apps.served:agent"), ["ana"] * shared).visit("ana")
    async for _ in visit.ask("fail"):
        pass
    assert visit.views[-1].notice == shown
