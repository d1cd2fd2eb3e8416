"""The chat screen."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import tempfile
import traceback
from collections.abc import Sequence
from typing import ClassVar, TypeVar

from rich.text import Text
from textual import work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import RichLog, Static
from textual.worker import Worker

from fairlib.agents.agent import Agent
from fairlib.agents.run import Run
from fairlib.apps.answering import answer_question
from fairlib.apps.chats import Chat, chat_id, latest_version
from fairlib.apps.choice import Choice
from fairlib.apps.coding_commands import instruction_lines, window_use
from fairlib.apps.commands import Conversation, model_name
from fairlib.apps.last_chat import remember_chat
from fairlib.apps.opening import Opening
from fairlib.apps.presets import build_agent, keep_on_disk
from fairlib.apps.reply import Reply
from fairlib.apps.transcript import RunView
from fairlib.apps.triggers import monitoring
from fairlib.apps.tui.draft import Draft
from fairlib.apps.tui.run_widget import RunWidget, blocks_of, detail_of
from fairlib.apps.tui.screens import (
    ApprovalScreen,
    ChoiceScreen,
    QuestionScreen,
    SetupScreen,
    plain,
)
from fairlib.apps.view import ending_of, usage_line
from fairlib.core.errors import FairlibError
from fairlib.core.sync import call_off_loop
from fairlib.core.types import ApprovalRequest
from fairlib.models.local.progress import in_progress
from fairlib.security.masking import Masker

T = TypeVar("T")

_PLAN_TITLE = "Plan mode: it can only read. /accept carries out the plan"
_SECONDS_BETWEEN_UPDATES = 0.04
_UNNOTICED_SECONDS = 0.3
_RUNS_SHOWN, _MENU_ROWS = 50, 8


class ChatApp(App[None]):
    """Without an `agent`, it opens with the set-up screen."""

    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "stop"),
        Binding("ctrl+c", "stop_or_leave", priority=True),
        Binding("shift+tab", "toggle_plan", priority=True),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
    ]
    conversation: Conversation
    _shown: Chat

    def __init__(self, choice: Choice, opening: Opening | None = None) -> None:
        super().__init__()
        self.agent: Agent | None = None
        self.crash: Exception | None = None
        # Whether the agent's store is still to be opened, and why it could not be.
        self.lacks_store = False
        self.store_error: FairlibError | None = None
        self.agent_for = functools.partial(build_agent, asker=self._ask_user, stored=True)
        self._opening = (choice, opening or Opening())
        self._run_now: Run | None = None
        self._command_now: asyncio.Task[Reply] | None = None
        # Puts a paused run's requests to the user.
        self._asking: Worker[None] | None = None
        self._handling = asyncio.Lock()
        self._is_drawn = asyncio.Event()
        # What the status line's plan mode and context were worked out for.
        self._measured: object = None
        self._plans, self._window_use = False, ""
        self._asked_about: set[str] = set()
        self._status_text = ""
        self._closing_parts = contextlib.AsyncExitStack()
        self._chat = VerticalScroll(id="chat", can_focus=False)
        self._detail = Static()
        self._side = VerticalScroll(self._detail, id="side", can_focus=False)
        self._monitor = RichLog(id="monitor", max_lines=500, wrap=True)
        self._status = Static(id="status")
        self._menu = Static(id="menu")
        self._draft = Draft(self._completions)

    def compose(self) -> ComposeResult:
        self._side.border_title, self._monitor.border_title = "Thinking and tools", "Triggers"
        self._draft.disabled = True
        with Horizontal():
            yield Vertical(self._chat, self._monitor)
            yield self._side
        yield from (self._menu, self._draft, self._status)

    def on_mount(self) -> None:
        self._begin()

    async def on_unmount(self) -> None:
        self.workers.cancel_group(self, "watch")
        self.workers.cancel_group(self, "measure")
        if self._run_now:
            await self._run_now.asuspend(now=True)
        await self._closing_parts.aclose()

    def _handle_exception(self, error: Exception) -> None:
        """In place of Textual's own, which prints every local variable, keys included."""
        self.crash = self.crash or getattr(error, "error", error)
        self.exit(return_code=1)

    def _completions(self, typed: str) -> list[str]:
        return self.conversation.completions(typed) if hasattr(self, "conversation") else []

    def _allow_typing(self) -> None:
        self._draft.disabled = False
        self._draft.focus()

    @work
    async def _begin(self) -> None:
        async with self._handling:  # a message that is sent meanwhile waits
            if self.agent and self.lacks_store:
                self._allow_typing()
                try:
                    await call_off_loop(keep_on_disk, self.agent)
                except FairlibError as error:
                    self.store_error = error
                    self.workers.cancel_all()  # a waiting message has nowhere to go
                    self.exit(return_code=1)
                    return
            await self._open_conversation()
        self._allow_typing()
        if first := self._opening[1].first:
            self._handle(first)

    async def _open_conversation(self) -> None:
        (choice, opening), problem = self._opening, ""
        while self.agent is None:
            choice = await self.push_screen_wait(SetupScreen(choice, problem))
            try:
                self.agent = await call_off_loop(self.agent_for, choice)
            except FairlibError as error:
                problem = str(error)
        id = opening.session_id
        session = await latest_version(self.agent, None, id) if id else self.agent.session()
        if opening.plan:
            await session.aset_plan_mode(True)
        self.conversation = Conversation(
            choice, self.agent_for, self.agent, session, opening.verbose
        )
        self.conversation.monitor = bool(self.agent.config.triggers)
        self._closing_parts.push_async_callback(self.conversation.aclose)
        try:
            await self._closing_parts.enter_async_context(
                monitoring(self.agent, lambda x: self._monitor.write(plain(x)))
            )
        except FairlibError as error:
            self.notify(str(error), severity="error", markup=False)
        await self._reload()
        if lines := await instruction_lines(self.conversation):
            await (await self._add()).show([("after", "\n".join(lines))])

    async def _answer_in(self, dialog: ModalScreen[T]) -> T | None:
        """Any task may wait here. If it is cancelled, the dialog closes."""
        answer = asyncio.Future[T | None]()

        def take(given: T | None) -> None:
            if not answer.done():
                answer.set_result(given)

        def close() -> None:
            if dialog.is_active:
                dialog.dismiss()

        self.call_later(self.push_screen, dialog, take)
        try:
            return await answer
        except asyncio.CancelledError:
            self.call_later(close)
            raise

    async def _typed_answer(self, question: str) -> str | None:
        return await self._answer_in(QuestionScreen(question))

    async def _ask_user(self, question: str) -> str:
        return await self._typed_answer(question) or ""

    def on_draft_sent(self, event: Draft.Sent) -> None:
        self._handle(event.text)

    def on_draft_offered(self, event: Draft.Offered) -> None:
        about = self.conversation.descriptions() if event.choices else {}
        start = max(event.chosen - _MENU_ROWS + 1, 0)
        rows = [
            plain(f"{choice:<12}", "bold reverse" if at == event.chosen else "")
            + plain(f" {about.get(choice.removeprefix('/'), '')}", "dim")
            for at, choice in enumerate(event.choices[start : start + _MENU_ROWS], start)
        ]
        self._menu.display = bool(rows)
        self._menu.update(Text("\n").join(rows))

    @work
    async def _handle(self, text: str, *, quiet: bool = False) -> None:
        """If `quiet`, only an error is shown."""
        if text in ("/exit", "/quit"):
            self.exit()
            return
        async with self._handling:  # in order, so that a message never overtakes /plan
            conversation = self.conversation
            before = conversation.session
            try:
                reply = await self._reply_to(text)
            except FairlibError as error:
                reply = Reply(f"Error: {Masker(config=conversation.agent.config).in_error(error)}")
                quiet = False
            if conversation.session.id != before.id:
                await self._reload()
            if reply.choices:
                self._pick(reply.text.partition("\n")[0], reply.choices)
            elif reply.text and not quiet:
                asked = [] if reply.message else [("question", text)]
                said = ("diff" if reply.is_diff else "after", reply.text)
                await (await self._add()).show([*asked, said])
            if reply.draft:
                self._draft.put(reply.draft)
            self._measured = None
            self._shown.wake()

    async def _reply_to(self, text: str) -> Reply:
        conversation = self.conversation
        if self._run_now and text.startswith(("/clear", "/model ", "/sessions ")):
            return Reply("Stop the run first, with Esc.")
        self._command_now = asyncio.create_task(conversation.handle(text))
        try:
            if not (await asyncio.wait([self._command_now], timeout=_UNNOTICED_SECONDS))[0]:
                self._shown.wake()  # for the status line
                await asyncio.wait([self._command_now])
            if self._command_now.cancelled():
                return Reply("Stopped.")
            reply = self._command_now.result()
        finally:
            self._command_now.cancel()
            self._command_now = None
        if reply.message:
            if not await conversation.session.asend(reply.message.typed):
                self._run_now = await conversation.session.astart(reply.message)
                remember_chat(conversation.choice, chat_id(conversation.session.id))
            self._chat.anchor()
        return reply

    @work
    async def _pick(self, title: str, choices: Sequence[tuple[str, str]]) -> None:
        picked = await self.push_screen_wait(ChoiceScreen(title, [label for label, _ in choices]))
        if picked is not None:
            self._handle(choices[picked][1])

    @work(group="measure", exclusive=True)
    async def _measure(self, has_runs: bool) -> None:
        """The model is asked for its window only once it is in use, since that may load it."""
        self._plans = await self.conversation.session.ain_plan_mode()
        self._window_use = await window_use(self.conversation) if has_runs else ""
        self._show_state(self._shown)

    async def _add(self) -> RunWidget:
        await self._chat.mount(widget := RunWidget())
        self._chat.anchor()
        return widget

    async def _reload(self) -> None:
        session, self._asked_about = self.conversation.session, set()
        self._shown = Chat(self.conversation.agent, session.user, chat_id(session.id))
        await self._shown.refresh()
        self.conversation.open(self._shown.session.id)
        self._is_drawn.clear()
        self._watch(self._shown)
        await self._is_drawn.wait()  # so that what is said next comes after it

    @work(group="watch", exclusive=True)
    async def _watch(self, chat: Chat) -> None:
        """Draws what the log holds, so a reopened conversation shows what a live one did."""
        widgets: dict[RunView, tuple[object, RunWidget]] = {}
        masker = Masker(config=chat.agent.config)
        await self._chat.remove_children()
        async with contextlib.aclosing(chat.watch(lambda: _SECONDS_BETWEEN_UPDATES)) as changes:
            async for _ in changes:
                runs = chat.runs
                for gone in widgets.keys() - set(runs):
                    await widgets.pop(gone)[1].remove()
                for run in runs[-_RUNS_SHOWN:]:
                    is_last = run is runs[-1]
                    drawn, widget = widgets.get(run) or (None, await self._add())
                    widgets[run] = ((run.revision, is_last), widget)
                    if is_last:
                        ending = None if chat.going else ending_of(run, masker)
                        await widget.show(blocks_of(run, chat.draft, chat.unread, ending))
                    elif drawn != widgets[run][0]:
                        await widget.show(blocks_of(run, None, (), ending_of(run, masker)))
                self._show_state(chat)
                self._is_drawn.set()

    def _show_state(self, chat: Chat) -> None:
        conversation, latest = self.conversation, next(reversed(chat.runs), None)
        if chat is not self._shown:
            return
        if (
            conversation.session.id != chat.session.id
            and chat_id(conversation.session.id) == chat.id
            and not self._handling.locked()  # /rewind is ahead of what is shown
        ):
            conversation.open(chat.session.id)  # it was edited in the browser
        if self._run_now and not self._run_now.is_here:
            self._run_now = None
        self._side.display, self._monitor.display = conversation.verbose, conversation.monitor
        if latest and conversation.verbose:
            self._detail.update(detail_of(latest, chat.draft))
        agent = conversation.agent
        state = (conversation.session.id, latest, latest and (latest.steps, latest.is_answered))
        if state != self._measured:
            self._measured = state
            self._measure(any(run.parts for run in chat.runs))
        self._draft.set_class(self._plans, "plan")
        self._draft.border_title = _PLAN_TITLE if self._plans else None
        facts = [model_name(agent), agent.mode, self._window_use, usage_line(chat.usage)]
        if self._run_now:
            facts = [self._window_use, "Working. Esc stops it, and a message steers it."]
        elif self._command_now:
            facts = ["Working. Esc stops it."]
        status = " · ".join(filter(None, facts))
        status = "; ".join(map(str, in_progress())) or status
        if status != self._status_text:
            self._status_text = status
            self._status.update(plain(status))
        waiting = [] if chat.going or not latest else latest.pending
        if any(r.call_id not in self._asked_about for r in waiting):
            self._asked_about |= {request.call_id for request in waiting}
            self._asking = self._ask_about(waiting)

    @work
    async def _ask_about(self, requests: Sequence[ApprovalRequest]) -> None:
        session = self.conversation.session
        try:
            for request in requests:
                if request.question and (run := await session.alatest_run()):
                    await answer_question(run, request, self._typed_answer)
                    continue
                answer = await self._answer_in(ApprovalScreen(request))
                approve, remember = answer in ("approve", "always"), answer == "always"
                await session.adecide(request.call_id, approve=approve, remember=remember)
            if run := await session.alatest_run():
                self._run_now = await run.aresume()
        except FairlibError as error:
            await (await self._add()).show([("after", f"Error: {error}")])
        self._shown.wake()

    @work
    async def _stop_paused_run(self) -> None:
        async with self._handling:  # the next message waits for the run's end
            try:
                if run := await self.conversation.session.alatest_run():
                    await run.acancel()
            except FairlibError as error:
                await (await self._add()).show([("after", f"Error: {error}")])
        self._shown.wake()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "toggle_plan" or self.focused is self._draft  # dialogs need Shift-Tab

    def action_toggle_plan(self) -> None:
        self._handle("/plan off" if self._plans else "/plan", quiet=True)

    def action_stop(self) -> None:
        if going := self._run_now or self._command_now:
            going.cancel()

    def action_stop_or_leave(self) -> None:
        if self._asking and not self._asking.is_finished:
            self._asking.cancel()
            self._stop_paused_run()
        elif isinstance(self.screen, ChoiceScreen):
            self.screen.dismiss(None)
        elif self._run_now or self._command_now:
            self.action_stop()
        elif self._draft.text:
            self._draft.clear()
        else:
            self.exit()

    def action_page(self, direction: int) -> None:
        pane = self.screen.query(VerticalScroll).first()
        pane.scroll_relative(y=direction * (pane.size.height - 1), animate=False)


def run(choice: Choice, opening: Opening) -> None:
    app = ChatApp(choice, opening)
    if opening.first or opening.session_id or choice != Choice(store=choice.store):
        # The database's library is slow to import, so a new chat opens it while the user types.
        app.lacks_store = not (opening.first or opening.session_id or choice.store)
        # This comes before the screen is taken, so that its notes show.
        app.agent = app.agent_for(choice, stored=not app.lacks_store)
    app.run()
    if app.store_error:
        raise app.store_error
    if app.crash:
        with tempfile.NamedTemporaryFile(
            "w", prefix="fair-crash-", suffix=".log", delete=False
        ) as log:
            log.write(Masker().in_text("".join(traceback.format_exception(app.crash))))
        cause = Masker().in_error(app.crash)[:200]
        raise FairlibError(f"The chat crashed ({cause}). The traceback is in {log.name}")
