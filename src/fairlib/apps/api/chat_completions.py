"""The agent as a model, for any client of OpenAI's API. The client keeps the conversation."""

import json
import time
from collections.abc import AsyncIterator
from typing import Any

from fastapi import APIRouter, HTTPException, Response

from fairlib.agents.run import Run
from fairlib.apps.api import shapes
from fairlib.apps.api.chat_request import ChatRequest
from fairlib.apps.api.response_format import output_type_for
from fairlib.apps.api.service import (
    KEEP_ALIVE_SECONDS,
    UNSTORED,
    Caller,
    Served,
    Service,
    event_stream,
)
from fairlib.apps.identity import Identity
from fairlib.apps.runs import failure_of
from fairlib.apps.view import error_text
from fairlib.core import events
from fairlib.core.config import LimitSettings
from fairlib.core.errors import ConfigurationError, InputError
from fairlib.core.ids import new_run_id
from fairlib.core.jsontext import dumps
from fairlib.core.message import DoneReason, Message
from fairlib.core.sync import call_off_loop
from fairlib.core.types import Result
from fairlib.memory.message_lists import ChatMessage, from_openai, holds_something
from fairlib.storage.memory import InMemoryStore

router = APIRouter(prefix="/v1")
MODEL_ID = "fair"
_MODEL = {"id": MODEL_ID, "object": "model", "created": 0, "owned_by": "fairlib"}


def _read_conversation(
    given: list[ChatMessage], limits: LimitSettings
) -> tuple[dict[int, Message], Message]:
    """The history, by each message's place in the request, and the question.

    Calls in the history are the client's own, and are never run.
    """
    messages = dict(enumerate(from_openai(given, limits)))
    history = {number: m for number, m in messages.items() if holds_something(m)}
    turns = [n for n, m in messages.items() if m.role == "user" or n in history]
    last = max((n for n in turns if messages[n].role != "system"), default=None)
    if last is None or messages[last].role != "user":
        raise InputError("messages must end with one from the user.")
    history.pop(last, None)
    return history, messages[last]


async def _start(service: Service, caller: Identity, body: ChatRequest) -> Run:
    agent, options = service.agent, body.options()
    if "reasoning_effort" in options:
        capabilities = await agent.model.aget_model_capabilities()
        if "reasoning_effort" not in (capabilities.generation_options or ()):
            raise InputError("reasoning_effort is not supported by the agent's model.")
    limits = agent.config.limits
    earlier, last = await call_off_loop(_read_conversation, body.messages, limits)
    schema = body.response_format.wanted_schema() if body.response_format else None
    output = None if schema is None else await call_off_loop(output_type_for, schema, limits)
    manager = agent.security_manager
    if schema and manager and not manager.validate_input(dumps(schema)):
        raise InputError("The input was refused: response_format did not pass its checks.")
    session = agent.session(user=caller.user, store=InMemoryStore())
    if earlier:
        await session.aimport(earlier.values())
    approver = agent.approver or _nobody
    return await service.start(
        session,
        caller,
        last,
        run_id=UNSTORED + new_run_id(),
        output=output,
        options=options,
        approver=approver,
    )


async def _nobody(request: object) -> bool:
    """This API has no way to ask."""
    return False


def _ending(result: Result[Any]) -> tuple[str, str, dict[str, int]]:
    used = result.usage
    prompt, completion = used.prompt_tokens or 0, used.completion_tokens or 0
    counts = {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "total_tokens": prompt + completion,
    }
    return str(result.output), "length" if used.done_reason is DoneReason.LENGTH else "stop", counts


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
async def complete(service: Served, caller: Caller, body: ChatRequest) -> Response:
    """Nothing is stored, and a call that needs approval is denied."""
    run = await _start(service, caller, body)
    about = {"id": run.id, "created": int(time.time()), "model": MODEL_ID}
    if body.stream:
        return event_stream(_chunks(service, run, about, body))
    try:
        text, finish, counts = _ending(await run.aresult())
    except InputError:
        raise
    except Exception as error:
        is_misconfigured = isinstance(error, ConfigurationError)
        if is_misconfigured and body.reasoning_effort and "reasoning_effort" in str(error):
            raise InputError(str(error)) from None  # the model lacks that level
        # A client would otherwise ask again, and the agent repeat what it has done.
        why = error_text(error, service.masker)
        raise HTTPException(502, why, {"x-should-retry": "false"}) from None
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": text},
        "finish_reason": finish,
    }
    return shapes.AsciiJSON(
        {**about, "object": "chat.completion", "choices": [choice], "usage": counts}
    )


async def _chunks(
    service: Service, run: Run, about: dict[str, Any], body: ChatRequest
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
        async for batch in run.abatches(0, KEEP_ALIVE_SECONDS):
            pieces = []
            for event in (event for event in batch if is_live and not event.agent_name):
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
        if run.is_here:
            run.cancel()  # nobody can come back for it
    if error := await failure_of(run):
        yield line(error={"message": error_text(error, service.masker)})
        return
    (text, finish, counts), sent = _ending(await run.aresult()), "".join(step).strip()
    if rest := text.removeprefix(sent) if text.startswith(sent) else f"\n\n{text}":
        yield delta(content=rest)
    yield (
        delta(finish) + (line(choices=[], usage=counts) if with_usage else "") + "data: [DONE]\n\n"
    )
