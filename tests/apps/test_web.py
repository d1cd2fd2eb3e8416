"""The page in Chromium. All its tests share one browser."""

import contextlib
import json
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from fairlib.apps.choice import Choice
from fairlib.apps.web.page import create_page
from tests.apps import served, shop
from tests.apps.browser import PEERS
from tests.conftest import missing
from tests.pdfs import pdf_with

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
OFFLINE += ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
AXE = PEERS / "node_modules/axe-core/axe.min.js"
SHOP = Choice(agent="tests.apps.shop:agent", modules="retrieval")
SETTINGS = """
rag_system: {vector_store: {backend: markdown}}
tools: {max_visible: 40}
server: {roles: {sam: [supervisor]}}
"""
TOKENS = {"ana": "a" * 20, "sam": "s" * 20}
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or missing("chromium")
    if not AXE.exists():
        missing("axe-core, of the packages of tests/peers")
    with sync_playwright() as playwright:
        yield (launched := playwright.chromium.launch(executable_path=program, args=OFFLINE))
        launched.close()


@pytest.fixture
def page(browser, monkeypatch):
    """It fails the test on a script's error, or on a request that the policy had to stop."""
    Path("fair.yaml").write_text(SETTINGS)
    monkeypatch.setenv("FAIR_LLM_SETTINGS", "fair.yaml")
    context, faults = (
        browser.new_context(reduced_motion="reduce", viewport={"width": 900, "height": 600}),
        [],
    )
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("console", lambda m: "Security Policy" in m.text and faults.append(m.text))
    context.on("request", lambda r: "//127.0.0.1:" in r.url[:17] or faults.append(r.url))
    yield context.new_page()
    context.close()
    assert faults == []


@contextlib.contextmanager
def opened(page, tokens=None, choice=SHOP, path="/"):
    with served.serving(create_page(choice, tokens or {})) as url:
        page.goto(url + path)
        yield url
        served.gate.set()


def see(page, text, where="main"):
    expect(page.locator(where)).to_contain_text(text)


def idle(page):
    expect(page.locator("#log > :last-child > :is(.end, .versions)")).to_be_attached()


def ask(page, text, expected, *, ends=True):
    page.get_by_label("Message", exact=True).fill(text)
    page.keyboard.press("Enter")
    see(page, expected)
    if ends:
        idle(page)


def press(page, name, where="body"):
    page.locator(where).get_by_role("button", name=name, exact=True).last.press("Enter")


def said(page):
    return [t.strip() for t in page.locator("#log :is(.bubble, .answer)").all_inner_texts()]


def assert_accessible(page):
    if not page.evaluate("'axe' in window"):
        page.evaluate(f"() => {{{AXE.read_text()}}}")
    found = page.evaluate("axe.run({preload: false, resultTypes: ['violations']})")["violations"]
    serious = [v for v in found if v["impact"] in ("serious", "critical")]
    assert [(v["id"], [node["html"] for node in v["nodes"]]) for v in serious] == []


def test_streaming_steering_stopping_and_two_tabs(page):
    with opened(page):
        see(page, "scripted", ".welcome")
        see(page, "Draw a bar chart", ".suggestions")
        ask(page, "First download", "Downloading SmolLM3-3B: 42% of 1.9 GB", ends=False)
        served.gate.set()
        idle(page)
        expect(page.locator("progress")).to_have_count(0)

        served.gate.clear()
        ask(page, "A story", "Once upon a time", ends=False)
        ask(page, "Make it short", "before its next step", ends=False)
        (other := page.context.new_page()).goto(page.url)
        see(other, "before its next step")
        see(other, "Once upon a time")
        served.gate.set()
        see(page, "Heard: Make it short")
        idle(page)
        told = ["A story", "Once upon a time there was a shop.", "Make it short"]
        assert said(page)[2:] == [*told, "Heard: Make it short"]

        served.gate.clear()
        ask(page, "Another story", "Another story", ends=False)
        see(page, "Once upon a time", ".draft")
        page.keyboard.press("Escape")
        see(page, "Stopped.")
        ask(page, "A draft", "A draft was taken back")
        assert said(page)[6:9] == ["Another story", "Once upon a time", "A draft"]
        see(other, "A draft was taken back")
        idle(other)
        assert said(other) == said(page) and "A bad draft." not in said(page)

        gap = "e => e.scrollHeight - e.scrollTop - e.clientHeight"
        ask(page, "A saga", "Middle", ends=False)
        scroller = page.locator("#scroll")
        assert scroller.evaluate(gap) < 8
        scroller.evaluate("e => e.scrollTop = 10")
        served.gate.set()
        see(page, "The end.")
        assert scroller.evaluate("e => e.scrollTop") == 10
        press(page, "Go to the latest")
        assert scroller.evaluate(gap) < 8


def test_a_chat_shows_the_same_after_a_restart(page):
    with opened(page) as url:
        pdf = {"name": "terms.pdf", "mimeType": "", "buffer": pdf_with(shop.FEES)}
        page.set_input_files("#files", [pdf])
        see(page, "terms.pdf was added")
        ask(page, "Sales last quarter?", "tokens in")
        assert said(page)[1] == "I will read the report."
        for part in ("table td.right", "math msqrt", ".code .k", ".thought .time:not(:empty)"):
            expect(page.locator(f"#log {part}").first).to_be_visible()
        page.locator(".tool summary").press("Enter")
        assert "May   320\n  June  400" in page.locator(".tool").inner_text()

        ask(page, "Chart the sales", "Here are the sales.")
        ask(page, "Plan the launch", "the notice is written")
        see(page, "2 of 2 steps done", ".plan")
        ask(page, "Ask a helper", "has counted")
        see(page, "read_orders", ".call > .child")
        ask(page, "What is the fee?", "may not bear this out")
        expect(page.locator("mark.doubt")).to_have_text("Refunds take 9 days")
        ask(page, "Be flaky", "Start it with `ollama serve`")
        live, path = page.locator("#log").text_content(), page.url.removeprefix(url)
    with opened(page, path=path):
        idle(page)
        assert page.locator("#log").text_content() == live
        assert page.locator(".picture").evaluate("image => image.naturalWidth") > 0
        assert_accessible(page)
        page.locator(".answer .cite").first.press("Enter")
        see(page, "terms.pdf, page 1", "#panel")
        expect(page.locator("#panel mark").first).to_have_text("The late fee is 40 euros.")
        link = page.get_by_role("link", name="Open at page 1").evaluate("link => link.href")
        assert link.endswith("#page=1") and page.request.get(link).body() == pdf["buffer"]
        page.keyboard.press("Escape")
        served.gate.set()
        press(page, "Retry")
        see(page, "| Be flaky")
        expect(page.locator(".failure")).to_have_count(0)


def test_editing_renaming_searching_exporting_and_deleting(page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    with opened(page) as url:
        ask(page, "Plan the launch", "the notice is written")
        ask(page, "Oslo", "| Oslo")
        address = page.url
        press(page, "Edit message")
        page.locator("#panel textarea").fill("Bergen")
        press(page, "Send", "#panel")
        see(page, "Version 2 of 2")
        press(page, "Regenerate")
        see(page, "Version 3 of 3")
        assert said(page)[-2:] == ["Bergen", "You said: Plan the launch | Bergen"]
        see(page, "2 of 2 steps done")
        for button, text in (("Copy message", "Bergen"), ("Copy answer", said(page)[-1])):
            press(page, button)
            assert page.evaluate("navigator.clipboard.readText()") == text
        assert (page.url, page.title()) == (address, "Plan the launch · fair")

        press(page, "Chat options")
        press(page, "Rename")
        page.keyboard.type("<b>Trip\n")
        expect(page.locator("#chats a")).to_have_text(["<b>Trip"])
        export = page.locator("#menu a").first.evaluate("link => link.href")
        assert "## You\n\nBergen" in page.request.get(export).text()
        assert page.request.get(f"{export}&format=json").json()["title"] == "<b>Trip"
        page.goto(f"{address}?version=1")
        see(page, "| Oslo")

        page.goto(url)
        ask(page, "hostile", "<script>document.title=1</script>")
        ask(page, "build", "Done: [/build/out] failed [bold] \\x1b[2J <img src=x")
        assert page.locator("#log :is(img, script, link, [style], [href]:not(a, use))").count() == 0
        assert page.title() == "hostile · fair"
        page.keyboard.press("Control+k")
        page.keyboard.type("BERGEN")
        expect(page.locator("#chats a")).to_have_text(["<b>TripBergen"])
        page.locator("#chats a").press("Enter")
        see(page, "Version 3 of 3")
        press(page, "Chat options")
        press(page, "Delete")
        press(page, "Delete", "#panel")
        page.wait_for_url(f"{url}/")
        expect(page.locator("#chats a")).to_have_text(["hostile"])
        assert page.request.get(address).status == 404
        assert len(page.request.get(f"{url}/sessions").json()) == 1


def test_approvals_changes_and_documents_on_a_dark_phone(page):
    (prices := Path("prices.py")).write_text("LAMP = 40\nDESK = 180\n")
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    with opened(page):
        ask(page, "Raise the prices", "Allow write_files")
        expect(page.locator(".diff :is(.removed, .added)")).to_have_text(
            ["-LAMP = 40", "+LAMP = 45"]
        )
        assert_accessible(page)
        assert page.locator("#scroll").evaluate("e => e.scrollWidth") <= 360
        page.get_by_label("Reason").fill("Too dear")
        page.keyboard.press("Enter")
        see(page, "Too dear", ".answer")
        idle(page)
        assert "40" in prices.read_text()
        ask(page, "Still, the prices", "Allow write_files")
        press(page, "Always")
        see(page, "Done: changed prices.py")
        press(page, "Changes")
        see(page, "+LAMP = 45", "#panel")
        press(page, "Undo all")
        see(page, "no changes to undo", "#panel")
        assert "40" in prices.read_text()
        page.keyboard.press("Escape")

        give = """([kind, name]) => {
            const data = new DataTransfer();
            data.items.add(new File([name.endsWith("md") ? "The fee is 40." : ""], name));
            document.dispatchEvent(kind === "drop"
                ? new DragEvent(kind, {dataTransfer: data})
                : new ClipboardEvent(kind, {clipboardData: data}));
        }"""
        for kind, name, told in (
            ("drop", "C++.md", "C++.md was added"),
            ("paste", "C##.md", "C##.md was added"),
            ("drop", "C++.md", "replaced the one of that name"),
            ("drop", "empty.txt", "Cannot take empty.txt"),
        ):
            page.evaluate(give, [kind, name])
            see(page, told)
        press(page, "Chats")
        page.locator("[data-panel=documents]").press("Enter")
        press(page, "Remove C##.md")
        expect(page.locator("#panel li")).to_have_text(["C++.md"])
        assert_accessible(page)


def test_signing_in_and_a_supervisors_inbox(page):
    def sign_in(token):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")

    with opened(page, TOKENS):
        sign_in("wrong")
        see(page, "not known here")
        assert_accessible(page)
        sign_in(TOKENS["ana"])
        ask(page, "A refund", "with the role supervisor")
        (cookie,) = page.context.cookies()
        readable = page.evaluate("JSON.stringify([document.cookie, localStorage, sessionStorage])")
        assert cookie["httpOnly"] and TOKENS["ana"] not in cookie["value"] + readable
        assert page.locator("[value=approve], [data-panel=inbox]").count() == 0
        address = page.url

        press(page, "Sign out ana")
        sign_in(TOKENS["sam"])
        see(page, "1", "#waiting")
        assert page.request.get(address).status == 404
        page.locator("[data-panel=inbox]").press("Enter")
        page.locator(".correct summary").press("Enter")
        page.get_by_label("Arguments").fill(json.dumps({"order": 7, "euros": 40}))
        press(page, "Approve as changed")
        see(page, "Nothing waits", "#panel")

        page.context.clear_cookies()
        page.goto(address)
        sign_in(TOKENS["ana"])
        see(page, "Refunded 40 euros", ".answer")
        assert page.url == address


def test_settings_commands_and_triggers(page, chat_server):
    trigger = "triggers: [{prompt: tick, every: 0.2, name: clock}]\nlimits: {max_input_chars: 50}"
    Path("fair.yaml").write_text(SETTINGS + trigger)
    server = chat_server(*["- one\n- two"] * 1000)
    with opened(page, choice=Choice("vllm:m", server.url)):
        press(page, "Triggers")
        expect(page.locator("#panel .answer").first.locator("li")).to_have_text(["one", "two"])
        page.keyboard.press("Escape")
        ask(page, "x" * 51, "Your message is kept", ends=False)
        expect(page.locator("#message")).to_have_value("x" * 51)
        ask(page, "Hello", "two")
        page.locator("#model").press("Enter")
        page.get_by_role("combobox").fill("vllm:other")
        page.get_by_role("checkbox", name="calculator").uncheck()
        assert_accessible(page)
        press(page, "Apply")
        see(page, "vllm:other", "#model")
        page.reload()
        ask(page, "/tools", "vllm:other", ends=False)
        see(page, "read_result", "#panel")
        assert "safe_calculator" not in page.locator("#panel").inner_text()
