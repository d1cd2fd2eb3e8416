"""AG-UI. Text is taken back, and a client brought up to date, by a snapshot of its messages."""

import json
from collections.abc import Iterator
from typing import Any

from ag_ui import core as ui
from fastapi import APIRouter, Response
from pydantic import BaseModel, ValidationError

from fairlib.agents.run import Run
from fairlib.apps.api import shapes
from fairlib.apps.api.front_ends.following import Encoder, follow
from fairlib.apps.api.front_ends.threads import Question, Thread, file_part
from fairlib.apps.api.front_ends.transcript import Call, Change, Note, Text, Transcript
from fairlib.apps.api.service import Caller, Served
from fairlib.core.errors import InputError
from fairlib.core.jsontext import dumps
from fairlib.core.types import ApprovalRequest
from fairlib.core.validation import first_problem
from fairlib.tools.results import json_ready

router = APIRouter()


class AgUiRequest(ui.RunAgentInput):
    thread_id: shapes.SessionId


class _Decision(shapes.Body):
    approved: bool
    reason: str | None = None
    arguments: dict[str, Any] | None = None


def _content(content: Any) -> list[dict[str, Any]]:
    def read(part: Any) -> dict[str, Any]:
        if part.type == "text":
            return {"type": "text", "text": part.text}
        if part.type not in ("image", "document") or part.source.type != "data":
            raise InputError("Send text, or an image or a document as data. Nothing is fetched.")
        kind = part.source.mime_type
        return file_part(f"data:{kind};base64,{part.source.value}", kind)

    return (
        [{"type": "text", "text": content}] if isinstance(content, str) else [*map(read, content)]
    )


def _question(body: AgUiRequest, asked: ui.UserMessage, later: list[Any]) -> Question:
    props = body.forwarded_props if isinstance(body.forwarded_props, dict) else {}
    question = Question(asked.id, _content(asked.content), props.get("regenerate") is True)
    if body.context:  # as the user's own words, since the client wrote them
        lines = [f"{item.description}: {item.value}" for item in body.context]
        question.context = "\n".join(lines)
    for tool in body.tools or ():
        schema = tool.parameters or {"type": "object", "properties": {}}
        question.client_tools.append(
            {"name": tool.name, "description": tool.description, "parameters": schema}
        )
    for message in () if question.is_again else later:
        if message.role == "tool":
            parts = _content(message.content)
            if any(part["type"] != "text" for part in parts):
                raise InputError("A tool's result must be text.")
            text = "\n".join(part["text"] for part in parts)
            question.results[message.tool_call_id] = shapes.ToolResult(
                result=None if message.error else text, error=message.error or None
            )
    for entry in body.resume or ():
        try:
            is_cancelled = entry.status == "cancelled"
            given = _Decision.model_validate({"approved": False} if is_cancelled else entry.payload)
        except ValidationError as error:
            raise InputError(f"resume: in a payload, {first_problem(error)}.") from None
        answer = shapes.Answer(
            approve=given.approved, reason=given.reason, arguments=given.arguments
        )
        question.decisions[entry.interrupt_id] = answer
    return question


def _messages(transcript: Transcript) -> list[Any]:
    messages: list[Any] = []
    steps: dict[str, ui.AssistantMessage] = {}
    for part in transcript.parts:
        if isinstance(part, Text) and transcript.is_open(part):
            continue
        if isinstance(part, Text) and part.is_reasoning:
            messages.append(ui.ReasoningMessage(id=part.id, content=part.text))
            continue
        if (step := steps.get(part.step_id)) is None:
            messages.append(step := ui.AssistantMessage(id=part.step_id))
            steps[part.step_id] = step
        if isinstance(part, Text):
            step.content = part.text
            continue
        function = ui.FunctionCall(name=part.name, arguments=dumps(part.arguments))
        step.tool_calls = [*(step.tool_calls or ()), ui.ToolCall(id=part.id, function=function)]
        if part.result is not None:
            id, error = f"{part.id}-result", part.result if part.has_failed else None
            messages.append(
                ui.ToolMessage(id=id, tool_call_id=part.id, content=part.result, error=error)
            )
    return messages


def _line(event: BaseModel) -> str:
    """The package's encoder fails on half a character, which a model or a tool may give."""
    return f"data: {json.dumps(event.model_dump(by_alias=True), default=json_ready)}\n\n"


def _interrupt(request: ApprovalRequest) -> ui.Interrupt:
    return ui.Interrupt(
        id=request.call_id,
        reason="tool_call",
        message=request.reason,
        tool_call_id=None if request.agent_name else request.call_id,
        expires_at=request.expires_at.isoformat() if request.expires_at else None,
        response_schema=_Decision.model_json_schema(),
        metadata={"request": json_ready(request)},
    )


class _Encoder(Encoder):
    """`earlier` are the client's messages, up to the run's question."""

    def __init__(self, body: AgUiRequest, earlier: list[Any]) -> None:
        self._ids: dict[str, Any] = {"thread_id": body.thread_id, "run_id": body.run_id}
        self._earlier = earlier
        self._is_current = len(earlier) == len(body.messages)
        self._state = body.state if isinstance(body.state, dict) else {}

    def begin(self, run: Run, transcript: Transcript) -> Iterator[str]:
        self._transcript = transcript
        yield _line(ui.RunStartedEvent(**self._ids))
        if transcript.parts or not self._is_current:
            yield self._snapshot()
        for part in transcript.parts:
            if isinstance(part, Text) and transcript.is_open(part):
                yield from self.change(Change("opened", part))
                yield from self.change(Change("grew", part, part.text))
        for note in transcript.notes:
            yield from self.change(Change("noted", note))

    def _snapshot(self) -> str:
        messages = [*self._earlier, *_messages(self._transcript)]
        return _line(ui.MessagesSnapshotEvent(messages=messages))

    def change(self, change: Change) -> Iterator[str]:
        yield from map(_line, self._events(change))
        if change.kind == "dropped":
            yield self._snapshot()

    def _events(self, change: Change) -> Iterator[BaseModel]:
        match change.kind, change.part:
            case "grew", Text(is_reasoning=False, id=id):
                yield ui.TextMessageContentEvent(message_id=id, delta=change.text)
            case "opened", Text(is_reasoning=False, id=id):
                yield ui.TextMessageStartEvent(message_id=id, role="assistant")
            case _, Text(is_reasoning=False, id=id):
                yield ui.TextMessageEndEvent(message_id=id)
            case "grew", Text(id=id):
                yield ui.ReasoningMessageContentEvent(message_id=id, delta=change.text)
            case "opened", Text(id=id):
                yield ui.ReasoningStartEvent(message_id=id)
                yield ui.ReasoningMessageStartEvent(message_id=id, role="reasoning")
            case _, Text(id=id):
                yield ui.ReasoningMessageEndEvent(message_id=id)
                yield ui.ReasoningEndEvent(message_id=id)
            case "called", Call(id=id) as call:
                yield ui.ToolCallStartEvent(
                    tool_call_id=id, tool_call_name=call.name, parent_message_id=call.step_id
                )
                yield ui.ToolCallArgsEvent(tool_call_id=id, delta=dumps(call.arguments))
                yield ui.ToolCallEndEvent(tool_call_id=id)
            case "returned", Call(id=id, result=str(text)):
                yield ui.ToolCallResultEvent(
                    message_id=f"{id}-result", tool_call_id=id, content=text, role="tool"
                )
            case _, Note(name="output", value=value):
                yield ui.StateSnapshotEvent(snapshot={**self._state, "output": value})
            case _, Note(name=name, value=value):
                yield ui.CustomEvent(name=name, value=value)

    def end(self, state: shapes.RunState) -> Iterator[str]:
        if state.status in ("failed", "interrupted"):
            yield _line(ui.RunErrorEvent(message=state.error or state.status, code=state.status))
            return
        if state.sources or state.citations:
            value = json_ready({"sources": state.sources, "citations": state.citations})
            yield _line(ui.CustomEvent(name="sources", value=value))
        asking = [_interrupt(request) for request in state.pending if request.kind == "approval"]
        waiting = [request.call_id for request in state.pending]
        outcome: Any = ui.RunFinishedSuccessOutcome(pending_tool_call_ids=waiting or None)
        if asking:
            outcome = ui.RunFinishedInterruptOutcome(interrupts=asking)
        elif state.status == "cancelled":
            outcome = ui.RunFinishedCancelledOutcome()
        result = json_ready(state.output)
        yield _line(ui.RunFinishedEvent(**self._ids, result=result, outcome=outcome))


@router.post("/ag-ui", response_class=Response)
async def run_agent(service: Served, caller: Caller, body: AgUiRequest) -> Response:
    """For AG-UI's `HttpAgent`. Repeat a request to reconnect. One without a question loads all."""
    thread = await Thread.open(service, caller, body.thread_id)
    place = max((n for n, m in enumerate(body.messages) if m.role == "user"), default=None)
    if place is not None:
        asked, earlier = body.messages[place], body.messages[: place + 1]
        assert isinstance(asked, ui.UserMessage)
        run, after = await thread.take(_question(body, asked, body.messages[place + 1 :]))
        return follow(service, caller, run, after, _Encoder(body, earlier))
    if body.resume or any(message.role == "tool" for message in body.messages):
        raise InputError("Send the user's message too, before results and decisions.")
    turns, latest, earlier = await thread.history(), await thread.session.alatest_run(), []
    for id, question, transcript in turns:
        earlier.append(ui.UserMessage(id=id, content=question.typed))
        earlier += [] if latest and id == latest.id else _messages(transcript)
    encoder = _Encoder(body, earlier)
    if latest:
        return follow(service, caller, latest, await latest.alast_sequence(), encoder)
    ids: dict[str, Any] = {"thread_id": body.thread_id, "run_id": body.run_id}
    snapshot = ui.MessagesSnapshotEvent(messages=earlier)
    lines = map(_line, (ui.RunStartedEvent(**ids), snapshot, ui.RunFinishedEvent(**ids)))
    return Response("".join(lines), media_type="text/event-stream")
