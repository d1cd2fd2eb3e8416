"""One chat in the editor: its prompts, commands and mode."""

from __future__ import annotations

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import acp
from acp import schema

from fairlib.agents.run import Run
from fairlib.agents.user_tools import AskUserTool
from fairlib.apps.acp.attachments import Prompt, read_prompt
from fairlib.apps.acp.calls import fenced
from fairlib.apps.acp.pending import ask_in_form, ask_permission, ask_question
from fairlib.apps.acp.updates import Updates
from fairlib.apps.commands import Conversation, help_lines
from fairlib.apps.mentions import workspace_of
from fairlib.core.errors import FairlibError, InputError, MaxStepsExceeded, RunCancelledError
from fairlib.core.events import ApprovalRequestedEvent, ToolCallPreEvent
from fairlib.core.interfaces.callbacks import Answer
from fairlib.core.message import DoneReason
from fairlib.core.sync import call_off_loop, cancel_and_wait
from fairlib.core.types import ApprovalRequest
from fairlib.memory.skills import COMMAND
from fairlib.modules.mcp import MCPModule

_WORK, _PLAN = "default", "plan"
_MODES = [
    schema.SessionMode(id=_WORK, name="Work", description="The agent uses all its tools."),
    schema.SessionMode(id=_PLAN, name="Plan", description="The agent can read, and not write."),
]
# The editor has its own list of chats, and chooses by itself how much it shows.
_LEFT_TO_THE_EDITOR = ("clear", "sessions", "verbose", "monitor")
_RESUME = {"resume": "Go on with a message that was interrupted."}
_SECONDS_TO_CATCH_UP = 2
_STOP_REASONS: dict[DoneReason | None, schema.StopReason] = {
    DoneReason.LENGTH: "max_tokens",
    DoneReason.CONTENT_FILTER: "refusal",
}


class EditorSession:
    """`notices` are shown once, at the start. With `has_forms`, the editor can draw a question."""

    def __init__(
        self,
        client: acp.Client,
        id: str | None,
        conversation: Conversation,
        notices: list[str],
        has_forms: bool,
    ) -> None:
        self.id, self.conversation = id or conversation.session.id, conversation
        self.updates = Updates(client, self.id, conversation)
        self._notices, self._has_forms = notices, has_forms
        self._mode = _WORK
        self._introduction: asyncio.Task[None] | None = None
        self._work: asyncio.Task[schema.StopReason] | None = None
        self._run: Run | None = None
        self._is_prompted = self._is_cancelled = False
        self._stopping = asyncio.Lock()
        # By a request's id, or `ask_user`: set once the editor has been shown all before it.
        self._caught_up: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)
        # A question in the chat ends the editor's turn, and the work waits for the next prompt.
        self._turn_ended = asyncio.Event()
        self._typed: asyncio.Future[str] | None = None

    async def modes(self) -> schema.SessionModeState:
        self._mode = _PLAN if await self.conversation.session.ain_plan_mode() else _WORK
        return schema.SessionModeState(current_mode_id=self._mode, available_modes=_MODES)

    async def set_mode(self, mode: str) -> None:
        if mode not in (_WORK, _PLAN):
            raise InputError(f"There is no mode {mode!r}. Use {_WORK} or {_PLAN}.")
        await self.conversation.session.aset_plan_mode(mode == _PLAN)
        self._mode = mode

    def introduce(self) -> asyncio.Task[None]:
        """Tell the editor of the commands and of anything that is left out, once."""
        self._introduction = self._introduction or asyncio.create_task(self._introduce())
        return self._introduction

    async def _introduce(self) -> None:
        if mcp := self.conversation.module(MCPModule):
            with contextlib.suppress(FairlibError):  # the first prompt reports it
                await self.conversation.agent.atool_registry()  # which connects to the servers
            self._notices += map(str, mcp.registry.failures.values())
        commands = [
            schema.AvailableCommand.model_validate(
                {"name": name, "description": about, "input": {"hint": "optional"}}
            )
            for name, about in self._commands().items()
        ]
        await self.updates.send(schema.AvailableCommandsUpdate(available_commands=commands))
        for notice in self._notices:
            await self.updates.say(notice)

    def _commands(self) -> dict[str, str]:
        offered = self.conversation.descriptions() | _RESUME
        return {name: about for name, about in offered.items() if name not in _LEFT_TO_THE_EDITOR}

    async def prompt(self, blocks: Sequence[Any]) -> schema.StopReason:
        async with self._stopping:
            if self._is_prompted:
                raise InputError("The agent is working: wait for it, or stop it first.")
            self._is_prompted, self._is_cancelled = True, False
        self._turn_ended.clear()
        self.updates.start_message()
        if self._work and self._typed and not self._typed.done():
            self._typed.set_result(" ".join(getattr(b, "text", "") for b in blocks).strip())
        else:
            self._run, self._work = None, asyncio.create_task(self._answer(blocks))
            self._work.add_done_callback(lambda _: self._turn_ended.set())
        try:
            await self._turn_ended.wait()
            return await self._finish(self._work) if self._work.done() else "end_turn"
        except asyncio.CancelledError:  # the editor has gone, or has dropped its request
            await self._suspend()
            raise
        finally:
            self._is_prompted = False

    async def _finish(self, work: asyncio.Task[schema.StopReason]) -> schema.StopReason:
        is_cancelled = work.cancelled() or self._is_cancelled
        if is_cancelled and self._run:
            await self._run.acancel()
        await self._suspend()  # after an error here, a run must not go on unseen
        await self.updates.fail_open_calls()
        await self._report_mode()
        await self._report_usage()
        return "cancelled" if is_cancelled else work.result()

    async def cancel(self) -> None:
        if self._work and not self._work.done():
            self._is_cancelled = True
            self._work.cancel()
            if not self._is_prompted:  # it waits at a question, so no prompt will finish it
                async with self._stopping:
                    await asyncio.wait([self._work])
                    await self._finish(self._work)

    async def aclose(self) -> None:
        await cancel_and_wait(*filter(None, (self._introduction,)))
        await self._suspend()

    async def _suspend(self) -> None:
        """Stop all work, so that `/resume` can go on with it."""
        await cancel_and_wait(*filter(None, (self._work,)))
        if self._run and self._run.is_here:
            await self._run.asuspend(now=True)

    async def _answer(self, blocks: Sequence[Any]) -> schema.StopReason:
        await asyncio.shield(self.introduce())
        agent = self.conversation.agent
        workspace = workspace_of(agent, self.conversation.session.user)
        root = workspace.project.root if workspace else None
        prompt = await call_off_loop(read_prompt, blocks, root, agent.config.limits.max_file_bytes)
        try:
            return await self._handle(prompt)
        except RunCancelledError:  # from another process
            return "cancelled"
        except MaxStepsExceeded as error:
            await self.updates.say(str(error))
            return "max_turn_requests"

    async def _handle(self, prompt: Prompt) -> schema.StopReason:
        name = found[1].lower() if (found := COMMAND.match(prompt.line)) else None
        if name in _LEFT_TO_THE_EDITOR:
            raise InputError(f"/{name} is not for editors: use the editor's own controls.")
        if name in _RESUME:
            return await self._resume()
        if name == "help":
            await self.updates.say(fenced(help_lines(self._commands())))
            return "end_turn"
        reply = await self.conversation.handle(prompt.line)
        draft = f"That message was: {reply.draft}" if reply.draft else ""
        if text := "\n".join(filter(None, [*prompt.notices, reply.text, draft])):
            language = "diff" if reply.is_diff else ""
            await self.updates.say(fenced(text, language) if "\n" in text else text)
        if reply.message is None:
            return "end_turn"
        await self._report_mode()
        await self.conversation.require_idle()
        await self.updates.start_run()
        starting = asyncio.ensure_future(
            self.conversation.session.astart(prompt.added_to(reply.message), **self._how())
        )
        try:
            await asyncio.shield(starting)
        finally:  # a cancel must reach a run that is just beginning
            self._run = await starting
        return await self._follow(self._run, 0)

    async def _resume(self) -> schema.StopReason:
        run = await self.conversation.session.alatest_run()
        if run is None or (status := await run.astatus()) in ("answered", "cancelled"):
            raise InputError("There is nothing to resume.")
        self._run, after = run, await run.alast_sequence()
        await self.updates.start_run()
        if status == "paused":
            await self._settle(run)
        return await self._follow(await run.aresume(**self._how()), after)

    async def _follow(self, run: Run, after: int) -> schema.StopReason:
        while True:
            async for event in run.aevents(after):
                after = event.sequence
                await self.updates.show(event)
                if isinstance(event, ApprovalRequestedEvent):
                    self._caught_up[event.request.call_id].set()
                elif isinstance(event, ToolCallPreEvent) and event.tool_name == AskUserTool.name:
                    self._caught_up[event.tool_name].set()
            if not (result := await run.aresult()).pending:
                await self.updates.answer(result)
                return _STOP_REASONS.get(result.usage.done_reason, "end_turn")
            await self._settle(run)
            await run.aresume(**self._how())

    async def _settle(self, run: Run) -> None:
        for request in await run.apending():
            await self.updates.start_call_of(request)
            if request.question:
                await ask_question(self.updates, run, request, self._has_forms, self._ask_in_chat)
            elif request.kind == "result":  # the chat began in a client with tools of its own
                await run.aprovide(request.call_id, error="This tool cannot run in the editor.")
            else:
                answer = await self._permission(request)
                await run.adecide(
                    request.call_id, approve=bool(answer), remember=answer == "always"
                )

    def _how(self) -> dict[str, Any]:
        """A running command cannot pause to ask about a host, so the run needs an approver."""
        return {"stream": True, "approver": self.conversation.agent.approver or self._approve}

    async def _catch_up_to(self, key: str) -> None:
        with contextlib.suppress(TimeoutError):  # nobody follows a child that outlasts its run
            await asyncio.wait_for(self._caught_up[key].wait(), _SECONDS_TO_CATCH_UP)
        self._caught_up.pop(key, None)

    async def ask_user(self, question: str) -> str:
        await self._catch_up_to(AskUserTool.name)
        if not self._has_forms:
            return await self._ask_in_chat(question)
        with contextlib.suppress(ConnectionError):
            return await ask_in_form(self.updates, question)
        return await asyncio.Future[str]()  # the editor has gone, and the run is to be suspended

    async def _approve(self, request: ApprovalRequest) -> Answer:
        await self._catch_up_to(request.call_id)
        await self.updates.start_call_of(request)
        answer = await self._permission(request)
        await self.updates.start_call_of(request)  # it is no longer pending
        return answer

    async def _permission(self, request: ApprovalRequest) -> Answer:
        """Without an answer it waits for the run to be stopped, so that no denial is recorded."""
        with contextlib.suppress(ConnectionError):
            if (answer := await ask_permission(self.updates, request)) is not None:
                return answer
            await self.cancel()
        return await asyncio.Future[Answer]()

    async def _ask_in_chat(self, text: str) -> str:
        await self.updates.say(fenced(text))
        self._typed = asyncio.get_running_loop().create_future()
        self._turn_ended.set()
        return await self._typed

    async def _report_mode(self) -> None:
        if self._mode != (await self.modes()).current_mode_id:
            await self.updates.send(schema.CurrentModeUpdate(current_mode_id=self._mode))

    async def _report_usage(self) -> None:
        with contextlib.suppress(FairlibError):  # the model may not be within reach
            chat = await self.conversation.chat()
            if chat.title:
                await self.updates.send(schema.SessionInfoUpdate(title=chat.title))
            used, window = await self.conversation.session.acontext_use()
            spent = chat.usage.cost
            cost = None if spent is None else schema.Cost(amount=spent, currency="USD")
            if window:
                await self.updates.send(schema.UsageUpdate(used=used, size=window, cost=cost))
