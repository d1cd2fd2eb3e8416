"""The bodies of requests and replies."""

from __future__ import annotations

import json
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import Query, Response
from pydantic import BaseModel, ConfigDict, Field, model_validator
from starlette.responses import JSONResponse

from fairlib.agents.run import Run
from fairlib.agents.tracing import TraceEventRecord
from fairlib.apps.view import error_text, sources_as_json
from fairlib.core.events import AgentEvent, CitationVerificationEvent, ModelStreamChunkEvent
from fairlib.core.message import Usage
from fairlib.core.pages import LARGEST_PAGE
from fairlib.core.types import ApprovalRequest
from fairlib.security.masking import Masker

SessionId = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}(\.fork[0-9]{1,9})?$")]


PageSize = Annotated[int, Query(ge=1, le=LARGEST_PAGE)]


def link_next(response: Response, limit: int, after: str | None) -> None:
    if after:
        response.headers["link"] = f'<?limit={limit}&after={after}>; rel="next"'


class AsciiJSON(JSONResponse):
    """Text from a model or a tool may hold half a character, which UTF-8 cannot."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class NewSession(Body):
    """`messages` are an earlier conversation: only what the user and the assistant said."""

    id: SessionId | None = None
    messages: list[dict[str, Any]] = []
    format: Literal["openai", "anthropic"] = "openai"


class NewFork(Body):
    id: SessionId | None = None
    before: str | None = None


class Waiting(Body):
    """`wait` gives the outcome, `stream` the events, and `background` the run's id at once."""

    reply: Literal["wait", "stream", "background"] = "wait"


class NewMessage(Body):
    input: str = Field(min_length=1)


class NewRun(NewMessage, Waiting):
    """`client_tools` are `{name, description, parameters}`."""

    client_tools: list[dict[str, Any]] = []


class NewAttempt(Waiting):
    input: str | None = Field(default=None, min_length=1)


class Answer(Body):
    """`arguments` take the place of the model's."""

    approve: bool
    reason: str | None = None
    remember: bool = False
    arguments: dict[str, Any] | None = None


class NewDecision(Answer, Waiting):
    pass


class ToolResult(Body):
    """What a client's tool gave, or the `error` that it met."""

    result: Any = None
    error: str | None = None


class NewResult(ToolResult, Waiting):
    @model_validator(mode="after")
    def _says_something(self) -> NewResult:
        """Refuse an empty body, since a call accepts only one result."""
        if "result" not in self.model_fields_set and self.error is None:
            raise ValueError("give result, which may be null, or error")
        return self


class SessionSummary(BaseModel):
    id: str
    status: str
    created: datetime
    updated: datetime


class SessionDetail(SessionSummary):
    messages: list[dict[str, Any]]
    pending: list[ApprovalRequest]
    usage: Usage
    run_id: str | None
    agent: str | None


class RunState(BaseModel):
    id: str
    session_id: str
    status: str
    output: Any = None
    error: str | None = None
    pending: list[ApprovalRequest] = []
    usage: Usage | None = None
    sources: list[dict[str, Any]] = []
    citations: list[dict[str, Any]] = []


async def state_of(run: Run, masker: Masker) -> RunState:
    status = await run.astatus()
    state = RunState(id=run.id, session_id=run.session_id, status=status)
    if status in ("running", "interrupted"):
        return state
    try:
        result = await run.aresult()
    except Exception as error:
        state.error = error_text(error, masker)
        return state
    state.output, state.pending, state.usage = result.output, result.pending, result.usage
    report = None
    if not result.pending:
        async for batch in run.abatches():
            checks = (e for e in reversed(batch) if isinstance(e, CitationVerificationEvent))
            report = next((e.report for e in checks if not e.agent_name), report)
    return state.model_copy(update=sources_as_json(report, result.sources))


def event_data(event: AgentEvent, masker: Masker) -> dict[str, Any]:
    if isinstance(event, ModelStreamChunkEvent):  # the commonest by far
        return {"type": "ModelStreamChunkEvent", **vars(event)}
    record = TraceEventRecord.of(event, masker)
    if isinstance(error := getattr(event, "error", None), BaseException):
        record.payload["error"] = error_text(error, masker)
    return {"type": record.event_type, "sequence": record.sequence, **record.payload}
