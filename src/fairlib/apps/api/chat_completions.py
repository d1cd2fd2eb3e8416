"""The agent as a model, for any client of OpenAI's API. The client keeps the conversation."""

import json
import time
from collections.abc import AsyncIterator
from typing import Any, Literal

from fastapi import APIRouter, HTTPException, Response
from pydantic import BaseModel, ConfigDict, Field

from fairlib.agents.log import SessionLog
from fairlib.agents.session import Session
from fairlib.apps.api import shapes
from fairlib.apps.api.service import KEEP_ALIVE_SECONDS, Served, Service, User, event_stream
from fairlib.apps.runs import LiveRun
from fairlib.apps.view import error_text
from fairlib.core import events
from fairlib.core.errors import InputError
from fairlib.core.interfaces.llm import NEUTRAL_OPTIONS
from fairlib.core.interfaces.security import AbstractSecurityManager
from fairlib.core.interfaces.store import SessionKey
from fairlib.core.message import DoneReason, Image, Message, Usage
from fairlib.core.records import Snapshot
from fairlib.storage.memory import InMemoryStore

router = APIRouter(prefix="/v1")
MODEL_ID = "fair"
# What a client may send that asks for nothing.
_HARMLESS = {
    "n": (1,),
    "tools": ([],),
    "tool_choice": ("none", "auto"),
    "response_format": ({"type": "text"},),
    "logprobs": (False,),
    "logit_bias": ({},),
    "store": (False,),
    "parallel_tool_calls": (True, False),
}


class _Picture(BaseModel):
    url: str


class _Part(BaseModel):
    type: Literal["text", "image_url"]
    text: str = ""
    image_url: _Picture | None = None


class _Turn(BaseModel):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[_Part]


class _StreamOptions(BaseModel):
    include_usage: bool = False


class ChatRequest(BaseModel):
    """Whatever `model` and `user` say, the agent answers, for the user of the token."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False)

    model: str = MODEL_ID
    user: str | None = None
    messages: list[_Turn] = Field(min_length=1)
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, ge=0, le=1)
    max_tokens: int | None = Field(default=None, ge=1)
    max_completion_tokens: int | None = Field(default=None, ge=1)
    presence_penalty: float | None = Field(default=None, ge=-2, le=2)
    frequency_penalty: float | None = Field(default=None, ge=-2, le=2)
    seed: int | None = None
    stop: str | list[str] | None = None

    def options(self) -> dict[str, Any]:
        for name, value in (self.model_extra or {}).items():
            if value is not None and value not in _HARMLESS.get(name, ()):
                raise InputError(
                    f"{name} is not supported: the agent has its own tools and settings."
                )
        given = {**vars(self), "max_tokens": self.max_completion_tokens or self.max_tokens}
        given["stop"] = [self.stop] if isinstance(self.stop, str) else self.stop or None
        idle = {"presence_penalty": 0, "frequency_penalty": 0, "top_p": 1}
        return {
            k: v for k, v in given.items() if k in NEUTRAL_OPTIONS and v not in (None, idle.get(k))
        }


def _message(turn: _Turn) -> Message:
    parts = (
        [_Part(type="text", text=turn.content)] if isinstance(turn.content, str) else turn.content
    )
    urls = [part.image_url.url for part in parts if part.image_url]
    if not all(url.startswith("data:") for url in urls):
        raise InputError("image_url must be a data: URL. Nothing is fetched.")
    text = "\n".join(part.text for part in parts if part.text)
    return Message(
        "system" if turn.role == "developer" else turn.role, text, images=list(map(Image.of, urls))
    )


async def _start(service: Service, user: str | None, body: ChatRequest) -> LiveRun:
    *earlier, last = map(_message, body.messages)
    if last.role != "user":
        raise InputError("messages must end with one from the user.")
    agent = service.agent
    # The run checks only the last. The earlier ones come from the client too.
    manager = agent._services.get(AbstractSecurityManager)
    for number, message in enumerate(earlier):
        if manager and message.role != "assistant" and not manager.validate_input(message.content):
            raise InputError(f"The input was refused: messages.{number} did not pass its checks.")
    log = SessionLog(InMemoryStore(), SessionKey(user, agent.session().id))
    async with log.writing() as writer:
        await writer.append(Snapshot(tuple(earlier)))
    changes = {
        "options": {**agent.options, **body.options()},
        "approver": agent.approver or _nobody,
    }
    return service.runs.start(Session(agent, log, None), last, changes)


async def _nobody(request: object) -> bool:
    """This API has no way to ask."""
    return False


def _ending(run: LiveRun) -> tuple[str, str, dict[str, int]]:
    used = run.result.usage if run.result else Usage()
    prompt, completion = used.prompt_tokens or 0, used.completion_tokens or 0
    counts = {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "total_tokens": prompt + completion,
    }
    text = str(run.result.output) if run.result else ""
    return text, "length" if used.done_reason is DoneReason.LENGTH else "stop", counts


@router.get("/models")
async def models() -> dict[str, Any]:
    """The agent, as one model."""
    return {
        "object": "list",
        "data": [{"id": MODEL_ID, "object": "model", "created": 0, "owned_by": "fairlib"}],
    }


@router.post("/chat/completions")
async def complete(service: Served, user: User, body: ChatRequest) -> Response:
    """Nothing is stored, and a call that needs approval is denied."""
    run = await _start(service, user, body)
    about = {"id": f"chatcmpl-{run.id}", "created": int(time.time()), "model": MODEL_ID}
    if body.stream:
        with_usage = bool(body.stream_options and body.stream_options.include_usage)
        return event_stream(_chunks(service, run, about, with_usage))
    await run.wait()
    if isinstance(run.error, InputError):
        raise run.error
    if run.error:
        # A client would otherwise ask again, and the agent repeat what it has done.
        raise HTTPException(502, error_text(run.error, service.masker), {"x-should-retry": "false"})
    text, finish, counts = _ending(run)
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": text},
        "finish_reason": finish,
    }
    return shapes.AsciiJSON(
        {**about, "object": "chat.completion", "choices": [choice], "usage": counts}
    )


async def _chunks(
    service: Service, run: LiveRun, about: dict[str, Any], with_usage: bool
) -> AsyncIterator[str]:
    def line(**fields: Any) -> str:
        return f"data: {json.dumps({**about, 'object': 'chat.completion.chunk', **fields})}\n\n"

    def delta(finish: str | None = None, **fields: str) -> str:
        return line(choices=[{"index": 0, "delta": fields, "finish_reason": finish}])

    step: list[str] = []
    try:
        yield delta(role="assistant", content="")
        async for batch in run.batches(0, KEEP_ALIVE_SECONDS):
            pieces = []
            for event in (event for _, event in batch if not event.agent_name):
                if isinstance(event, events.ModelStreamChunkEvent):
                    step.append(event.text)
                    pieces.append(event.text)
                elif step and isinstance(
                    event, events.ModelStreamStartEvent | events.ModelStreamResetEvent
                ):
                    step, pieces = [], [*pieces, "\n\n"]  # what was sent cannot be taken back
            if pieces or not batch:
                yield delta(content="".join(pieces)) if pieces else ":\n\n"
    finally:
        run.cancel()  # nobody can come back for it
    if run.error:
        yield line(error={"message": error_text(run.error, service.masker)})
        return
    (text, finish, counts), sent = _ending(run), "".join(step).strip()
    if rest := text.removeprefix(sent) if text.startswith(sent) else f"\n\n{text}":
        yield delta(content=rest)
    yield (
        delta(finish) + (line(choices=[], usage=counts) if with_usage else "") + "data: [DONE]\n\n"
    )
