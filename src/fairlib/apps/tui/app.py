"""The chat screen."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import tempfile
import traceback
from typing import ClassVar

from textual import work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.widgets import RichLog, Static

from fairlib.agents.agent import Agent
from fairlib.agents.run import Run
from fairlib.apps.choice import Choice
from fairlib.apps.commands import Conversation, model_name
from fairlib.apps.presets import build_agent
from fairlib.apps.runs import failure_of
from fairlib.apps.triggers import monitoring
from fairlib.apps.tui.draft import Draft
from fairlib.apps.tui.run_widget import RunWidget, detail_of
from fairlib.apps.tui.screens import ApprovalScreen, QuestionScreen, SetupScreen, plain
from fairlib.apps.view import RunView, usage_line, views_of
from fairlib.core.errors import FairlibError
from fairlib.core.sync import call_off_loop
from fairlib.security.masking import Masker

_SECONDS_BETWEEN_UPDATES = 0.04
_RUNS_SHOWN = 50


class ChatApp(App[None]):
    """Without an `agent`, it opens with the set-up screen."""

    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "stop"),
        Binding("ctrl+c", "stop_or_leave", priority=True),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
    ]
    conversation: Conversation

    def __init__(
        self, choice: Choice, session_id: str | None = None, first: str = "", verbose: bool = False
    ) -> None:
        super().__init__()
        self.agent: Agent | None = None
        self.crash: Exception | None = None
        self.agent_for = functools.partial(build_agent, asker=self._ask_user, stored=True)
        self._opening = (choice, session_id, first, verbose)
        self._run_now: Run | None = None
        self._closing_parts = contextlib.AsyncExitStack()
        self._chat = VerticalScroll(id="chat", can_focus=False)
        self._detail = Static()
        self._side = VerticalScroll(self._detail, id="side", can_focus=False)
        self._monitor = RichLog(id="monitor", max_lines=500, wrap=True)
        self._status = Static(id="status")
        self._draft = Draft(lambda typed: self.conversation.completions(typed))

    def compose(self) -> ComposeResult:
        self._side.border_title, self._monitor.border_title = "Thinking and tools", "Triggers"
        self._draft.disabled = True
        with Horizontal():
            yield Vertical(self._chat, self._monitor)
            yield self._side
        yield from (self._draft, self._status)

    def on_mount(self) -> None:
        self._begin()

    async def on_unmount(self) -> None:
        if self._run_now:
            await self._run_now.asuspend(now=True)
        await self._closing_parts.aclose()

    def _handle_exception(self, error: Exception) -> None:
        """In place of Textual's own, which prints every local variable, keys included."""
        self.crash = self.crash or getattr(error, "error", error)
        self.exit(return_code=1)

    @work
    async def _begin(self) -> None:
        (choice, session_id, first, verbose), problem = self._opening, ""
        while self.agent is None:
            choice = await self.push_screen_wait(SetupScreen(choice, problem))
            try:
                self.agent = await call_off_loop(self.agent_for, choice)
            except FairlibError as error:
                problem = str(error)
        self.conversation = Conversation(
            choice, self.agent_for, self.agent, self.agent.session(session_id), verbose
        )
        self.conversation.monitor = bool(self.agent.config.triggers)
        self._closing_parts.push_async_callback(self.conversation.aclose)
        try:
            await self._closing_parts.enter_async_context(
                monitoring(self.agent, lambda x: self._monitor.write(plain(x)))
            )
        except FairlibError as error:
            self.notify(str(error), severity="error", markup=False)
        self._draft.disabled = False
        self._draft.focus()
        await self._reload()
        if first:
            self._handle(first)

    async def _ask_user(self, question: str) -> str:
        screen = QuestionScreen(question)
        try:
            return await self.run_worker(self.push_screen_wait(screen)).wait()
        finally:
            if screen.is_current:
                screen.dismiss("")

    def on_draft_sent(self, event: Draft.Sent) -> None:
        self._handle(event.text)

    def on_draft_ambiguous(self, event: Draft.Ambiguous) -> None:
        self._status.update(plain("  ".join(event.choices)))

    @work
    async def _handle(self, text: str) -> None:
        conversation, before = self.conversation, self.conversation.session
        if text in ("/exit", "/quit"):
            self.exit()
            return
        try:
            if self._run_now and text.startswith(("/clear", "/model ", "/sessions ")):
                said: str | None = "Stop the run first, with Esc."
            elif (said := await conversation.command(text)) is None and self._run_now:
                said = "It gets this before its next step." if await before.asend(text) else None
        except FairlibError as error:
            said = f"Error: {error}"
        if conversation.session.id != before.id:
            await self._reload()
        elif said is not None:
            await self._add(RunView(text, notice=said))
        else:
            if self._run_now:
                await failure_of(self._run_now)
            await self._converse(await self._add(RunView(text)), text)
        await self._refresh_panes()

    async def _add(self, view: RunView) -> RunWidget:
        await self._chat.mount(widget := RunWidget(view))
        await widget.show()
        self._chat.anchor()
        return widget

    async def _reload(self) -> None:
        session = self.conversation.session
        await self._chat.remove_children()
        views = views_of(await session.ahistory(), await session.apending())
        widgets = [await self._add(view) for view in views[-_RUNS_SHOWN:]]
        await self._refresh_panes()
        if widgets and widgets[-1].view.pending:
            await self._converse(widgets[-1], None)

    async def _converse(self, widget: RunWidget, prompt: str | None) -> None:
        view, session = widget.view, self.conversation.session
        try:
            while prompt is not None or view.pending:
                for request in view.pending:
                    answer = await self.push_screen_wait(ApprovalScreen(request))
                    await session.adecide(
                        request.call_id, approve=answer != "deny", remember=answer == "always"
                    )
                view.pending = ()
                if prompt is not None:
                    await self._follow(await session.astart(prompt), 0, widget)
                elif run := await session.alatest_run():
                    after = await run.alast_sequence()
                    await self._follow(await run.aresume(), after, widget)
                prompt = None
        except FairlibError as error:
            view.fail(error, Masker(config=self.conversation.agent.config))
        await widget.show()

    async def _follow(self, run: Run, after: int, widget: RunWidget) -> None:
        self._run_now = run
        self._status.update(
            plain("Working. Esc stops it, and a message reaches it before its next step.")
        )
        async for batch in run.abatches(after):
            for event in batch:
                widget.view.take(event)
            await widget.show()
            self._detail.update(detail_of(widget.view))
            await asyncio.sleep(_SECONDS_BETWEEN_UPDATES)
        error = await failure_of(run)
        self._run_now = None if self._run_now is run else self._run_now
        if error:
            widget.view.fail(error, Masker(config=self.conversation.agent.config))

    async def _refresh_panes(self) -> None:
        conversation = self.conversation
        self._side.display, self._monitor.display = conversation.verbose, conversation.monitor
        if not self._run_now:
            used = usage_line(await conversation.session.ausage())
            self._status.update(
                plain(f"{model_name(conversation.agent)} · {conversation.agent.mode} · {used}")
            )

    def action_stop(self) -> None:
        if self._run_now:
            self._run_now.cancel()

    def action_stop_or_leave(self) -> None:
        if self._run_now:
            self._run_now.cancel()
        elif self._draft.text:
            self._draft.clear()
        else:
            self.exit()

    def action_page(self, direction: int) -> None:
        pane = self.screen.query(VerticalScroll).first()
        pane.scroll_relative(y=direction * (pane.size.height - 1), animate=False)


def run(choice: Choice, session_id: str | None, first: str, verbose: bool) -> None:
    app = ChatApp(choice, session_id, first, verbose)
    if first or session_id or choice != Choice(store=choice.store):
        app.agent = app.agent_for(choice)  # before the screen is taken, so that its notes show
    app.run()
    if app.crash:
        with tempfile.NamedTemporaryFile(
            "w", prefix="fair-crash-", suffix=".log", delete=False
        ) as log:
            log.write(Masker().in_text("".join(traceback.format_exception(app.crash))))
        cause = Masker().in_error(app.crash)[:200]
        raise FairlibError(f"The chat crashed ({cause}). The traceback is in {log.name}")
