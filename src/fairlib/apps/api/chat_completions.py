"""The agent as a model, for any client of OpenAI's API. The client keeps the conversation."""

import json
import time
from collections.abc import AsyncIterator
from typing import Any

from fastapi import APIRouter, HTTPException, Response

from fairlib.agents.log import SessionLog
from fairlib.agents.session import Session
from fairlib.apps.api import shapes
from fairlib.apps.api.chat_messages import read_conversation
from fairlib.apps.api.chat_request import ChatRequest
from fairlib.apps.api.response_format import output_type_for
from fairlib.apps.api.service import KEEP_ALIVE_SECONDS, Served, Service, User, event_stream
from fairlib.apps.runs import LiveRun
from fairlib.apps.view import error_text
from fairlib.core import events
from fairlib.core.errors import ConfigurationError, InputError
from fairlib.core.interfaces.security import AbstractSecurityManager
from fairlib.core.interfaces.store import SessionKey
from fairlib.core.jsontext import dumps
from fairlib.core.message import DoneReason, Usage
from fairlib.core.records import Snapshot
from fairlib.core.sync import call_off_loop
from fairlib.storage.memory import InMemoryStore

router = APIRouter(prefix="/v1")
MODEL_ID = "fair"
_MODEL = {"id": MODEL_ID, "object": "model", "created": 0, "owned_by": "fairlib"}


async def _start(service: Service, user: str | None, body: ChatRequest) -> LiveRun:
    agent, options = service.agent, body.options()
    if "reasoning_effort" in options:
        capabilities = await agent.model.aget_model_capabilities()
        if "reasoning_effort" not in (capabilities.generation_options or ()):
            raise InputError("reasoning_effort is not supported by the agent's model.")
    limits = agent.config.limits
    earlier, last = await call_off_loop(read_conversation, body.messages, limits)
    schema = body.response_format.wanted_schema() if body.response_format else None
    output = None if schema is None else await call_off_loop(output_type_for, schema, limits)
    # The run checks only the last message. All this comes from the client too.
    unchecked = {f"messages.{n}": m.content for n, m in earlier.items() if m.role != "assistant"}
    unchecked |= {"response_format": dumps(schema)} if schema else {}
    manager = agent._services.get(AbstractSecurityManager)
    for name, text in unchecked.items():
        if manager and not manager.validate_input(text):
            raise InputError(f"The input was refused: {name} did not pass its checks.")
    log = SessionLog(InMemoryStore(), SessionKey(user, agent.session().id))
    async with log.writing() as writer:
        await writer.append(Snapshot(tuple(earlier.values())))
    changes = {
        "options": {**agent.options, **options},
        "approver": agent.approver or _nobody,
        "output": output,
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
    return {"object": "list", "data": [_MODEL]}


@router.get("/models/{id:path}")
async def model(id: str) -> dict[str, Any]:
    """The one that is listed."""
    if id != MODEL_ID:
        raise HTTPException(404, f"There is no such model. The agent's name is {MODEL_ID!r}.")
    return _MODEL


@router.post("/chat/completions")
async def complete(service: Served, user: User, body: ChatRequest) -> Response:
    """Nothing is stored, and a call that needs approval is denied."""
    run = await _start(service, user, body)
    about = {"id": f"chatcmpl-{run.id}", "created": int(time.time()), "model": MODEL_ID}
    if body.stream:
        return event_stream(_chunks(service, run, about, body))
    await run.wait()
    if isinstance(run.error, InputError):
        raise run.error
    is_misconfigured = isinstance(run.error, ConfigurationError)
    if body.reasoning_effort and is_misconfigured and "reasoning_effort" in str(run.error):
        raise InputError(str(run.error))  # the model lacks that level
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
    service: Service, run: LiveRun, about: dict[str, Any], body: ChatRequest
) -> AsyncIterator[str]:
    def line(**fields: Any) -> str:
        return f"data: {json.dumps({**about, 'object': 'chat.completion.chunk', **fields})}\n\n"

    def delta(finish: str | None = None, **fields: str) -> str:
        return line(choices=[{"index": 0, "delta": fields, "finish_reason": finish}])

    with_usage = body.stream_options and body.stream_options.include_usage
    # JSON is sent once it is checked: other text, or a rejected try, would break it.
    is_live = body.response_format is None or body.response_format.type == "text"
    step: list[str] = []
    try:
        yield delta(role="assistant", content="")
        async for batch in run.batches(0, KEEP_ALIVE_SECONDS):
            pieces = []
            for event in (event for _, event in batch if is_live and not event.agent_name):
                if isinstance(event, events.ModelStreamChunkEvent):
                    step.append(event.text)
                    pieces.append(event.text)
                elif step and isinstance(
                    event, events.ModelStreamStartEvent | events.ModelStreamResetEvent
                ):
                    step, pieces = [], [*pieces, "\n\n"]  # what was sent cannot be taken back
            if pieces or not (batch and is_live):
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
