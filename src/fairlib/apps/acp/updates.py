"""Shows a run's events, or a stored chat, as the protocol's session updates."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

import acp
from acp import schema

from fairlib.apps.acp import calls
from fairlib.apps.acp.diffs import take_changeset
from fairlib.apps.chat_changes import ChatChanges
from fairlib.apps.mentions import workspace_of
from fairlib.apps.open_chat import OpenChat
from fairlib.apps.transcript import Call, RunView, readable
from fairlib.apps.view import doubts, ending_of, page_lines, source_lines
from fairlib.core import events
from fairlib.core.errors import FairlibError
from fairlib.core.grounding import CitationReport
from fairlib.core.ids import call_of
from fairlib.core.interfaces.tools import AbstractTool
from fairlib.core.jsontext import dumps
from fairlib.core.message import Image, Source
from fairlib.core.sync import call_off_loop
from fairlib.core.types import ApprovalRequest, Result
from fairlib.security.masking import Masker
from fairlib.workspace.base_tool import WorkspaceTool
from fairlib.workspace.journal import Changeset

_CAN_RESUME = "/resume goes on with it."


def _text_block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=text)


def _image_block(image: Image) -> schema.ImageContentBlock:
    return schema.ImageContentBlock(data=image.data, mime_type=image.media_type)


class Updates:
    """What one session of the editor is told."""

    def __init__(self, client: acp.Client, id: str, conversation: OpenChat) -> None:
        self.client, self.id, self._conversation = client, id, conversation
        self._open_calls: set[str] = set()
        self._streamed: list[str] = []
        self._follows_text = self._starts_paragraph = False
        self._citations: CitationReport | None = None
        self._latest_change = 0

    async def send(self, update: Any) -> None:
        await self.client.session_update(session_id=self.id, update=update)

    async def _text(self, text: str) -> None:
        gap = "\n\n" if self._follows_text and self._starts_paragraph else ""
        self._follows_text, self._starts_paragraph = True, False
        await self.send(schema.AgentMessageChunk(content=_text_block(gap + text)))

    async def say(self, text: str) -> None:
        """A paragraph of its own."""
        self._starts_paragraph = True
        await self._text(text)
        self._starts_paragraph = True

    def start_message(self) -> None:
        self._follows_text = False

    def tool(self, name: str) -> AbstractTool | None:
        return self._conversation.agent.tools.get_all_tools().get(name)

    async def start_call(self, id: str, name: str, arguments: Any, who: str | None = None) -> None:
        if id in self._open_calls:  # it goes on after a request
            await self.send(schema.ToolCallProgress(tool_call_id=id, status="in_progress"))
            return
        self._open_calls.add(id)
        self._follows_text = False
        fields = calls.describe_call(self.tool(name), name, arguments)
        title = (f"[{who}] " if who else "") + fields.pop("title")
        await self.send(
            schema.ToolCallStart(tool_call_id=id, title=title, status="in_progress", **fields)
        )

    async def _end_call(self, id: str, call: Call, changeset: Changeset | None) -> None:
        self._open_calls.discard(id)
        result, tool = call.result or "", self.tool(call.name)
        fields: dict[str, Any] = {"content": calls.text_content(readable(result))}
        if changeset and isinstance(tool, WorkspaceTool):
            diff = await call_off_loop(tool.workspace.diff, changeset)
            fields = calls.diff_fields(tool.project.root, diff, [result])
        for image in call.images:
            fields["content"].append(schema.ContentToolCallContent(content=_image_block(image)))
        status: schema.ToolCallStatus = "completed" if call.succeeded else "failed"
        await self.send(schema.ToolCallProgress(tool_call_id=id, status=status, **fields))

    async def start_call_of(self, request: ApprovalRequest) -> None:
        """A request comes before its call's first event, or from the middle of the call."""
        id = call_of(request.call_id)
        await self.start_call(id, request.tool_name, request.arguments, request.agent_name)

    async def fail_open_calls(self) -> None:
        """The editor would show them as running for ever."""
        while self._open_calls:
            await self.send(
                schema.ToolCallProgress(tool_call_id=self._open_calls.pop(), status="failed")
            )

    async def start_run(self) -> None:
        chat, self._streamed, self._citations = self._conversation, [], None
        if workspace := workspace_of(chat.agent, chat.session.user):
            self._latest_change = await call_off_loop(workspace.latest_change)

    async def _changeset_of(self, event: events.ToolCallPostEvent) -> Changeset | None:
        tool, session = self.tool(event.tool_name), self._conversation.session
        if not (event.succeeded and isinstance(tool, WorkspaceTool)) or tool.side_effect.is_read:
            return None
        made = await call_off_loop(tool.workspace.changes, session.user, session.id)
        new = [changeset for changeset in made if changeset.id > self._latest_change]
        if found := take_changeset(new, event.tool_name, event.observation):
            self._latest_change = found.id
        return found

    async def show(self, event: events.AgentEvent) -> None:
        match event:
            case events.ToolCallPreEvent(call_id=str(id)):
                await self.start_call(id, event.tool_name, event.tool_input, event.agent_name)
            case events.ToolCallPostEvent(call_id=str(id)):
                if id not in self._open_calls:
                    await self.start_call(id, event.tool_name, event.tool_input, event.agent_name)
                call = Call(event.tool_name, event.tool_input, result=event.observation)
                call.succeeded, call.images = event.succeeded, event.images
                await self._end_call(id, call, await self._changeset_of(event))
            case _ if event.agent_name:  # a helper's words are not the answer
                pass
            case events.ModelStreamStartEvent():
                self._streamed, self._starts_paragraph = [], True
            case events.ModelStreamChunkEvent():
                self._streamed.append(event.text)
                await self._text(event.text)
            case events.ModelStreamResetEvent():  # the protocol cannot take text back
                self._streamed = []
                await self.say("(That reply broke off, and does not count.)")
            case events.ModelReasoningEvent():
                await self.send(schema.AgentThoughtChunk(content=_text_block(event.reasoning)))
            case events.PlanEvent():
                await self._plan(event.steps)
            case events.CitationVerificationEvent():
                self._citations = event.report

    async def _plan(self, steps: Sequence[events.PlanStep]) -> None:
        entries = [
            schema.PlanEntry(
                priority="medium",
                content=f"{step.task} (failed)" if step.status == "failed" else step.task,
                status="pending" if step.status == "pending" else "completed",
            )
            for step in steps
        ]
        await self.send(schema.AgentPlanUpdate(entries=entries))

    async def answer(self, result: Result[Any]) -> None:
        """Whatever of the answer was not streamed, and its sources."""
        text = result.output if isinstance(result.output, str) else dumps(result.output)
        if rest := text.strip().removeprefix("".join(self._streamed).strip()).strip():
            await self.say(rest)
        await self._sources(self._citations, result.sources)

    async def _sources(self, report: CitationReport | None, pages: Sequence[Source]) -> None:
        cited = [*source_lines(report), *doubts(report)] if report else []
        if lines := [*cited, *page_lines(pages)]:
            await self.say("Sources:\n" + calls.fenced("\n".join(lines)))

    async def replay(self) -> None:
        """The whole chat, from its log."""
        chat = await self._conversation.chat()
        if any(run.calls for run in chat.runs):
            with contextlib.suppress(FairlibError):  # the first prompt reports it
                await chat.agent.atool_registry()  # some tools exist only once their module starts
        changesets = await ChatChanges(chat, workspace_of(chat.agent, chat.user)).since()
        runs, masker = chat.runs, Masker(config=chat.agent.config)
        for run, following in zip(runs, [*runs[1:], None], strict=False):
            first, last = run.change_before, following.change_before if following else None
            own = [
                changeset
                for changeset in changesets
                if first is not None
                and first < changeset.id
                and (last is None or changeset.id <= last)
            ]
            await self._replay_run(run, own)
            await self.fail_open_calls()
            if chat.going and not following:
                await self.say("Another process is working on this. /resume follows it.")
            elif run.pending:
                await self.say(f"This waits for your answer. {_CAN_RESUME}")
            elif ending := ending_of(run, masker):
                can_resume = not following and ending[0] == "interrupted"
                await self.say(f"{ending[1]} {_CAN_RESUME}" if can_resume else ending[1])

    async def _replay_run(self, run: RunView, changesets: list[Changeset]) -> None:
        self.start_message()
        if run.asked:
            await self.send(schema.UserMessageChunk(content=_text_block(run.asked)))
        for image in run.question.images if run.question else ():
            await self.send(schema.UserMessageChunk(content=_image_block(image)))
        ids = {id(call): call_id for call_id, call in run.calls.items()}
        for part in run.parts:
            if isinstance(part, Call):
                call_id = ids.get(id(part)) or f"imported-{id(part)}"
                await self.start_call(call_id, part.name, part.arguments)
                if part.result is not None:
                    made = take_changeset(changesets, part.name, part.result)
                    await self._end_call(call_id, part, made)
                if part.plan:
                    await self._plan(part.plan)
            elif part.kind == "user":
                await self.send(schema.UserMessageChunk(content=_text_block(part.text)))
            elif part.kind == "reasoning":
                await self.send(schema.AgentThoughtChunk(content=_text_block(part.text)))
            elif part.kind != "withdrawn":
                await self.say(part.text)
        await self._sources(run.citations, run.pages)
