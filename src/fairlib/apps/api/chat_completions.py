"""The agent as a model, for any client of OpenAI's API. The client keeps the conversation."""

import json
import time
from collections.abc import AsyncIterator
from typing import Any, NamedTuple

from fastapi import APIRouter, HTTPException, Response

from fairlib.apps.api import shapes
from fairlib.apps.api.chat_runs import AgentChatRequest, ChatRun, begin
from fairlib.apps.api.service import Caller, Served, event_stream
from fairlib.apps.view import error_text
from fairlib.core import events
from fairlib.core.errors import ConfigurationError, InputError, UserLimitError
from fairlib.core.jsontext import dumps
from fairlib.core.message import DoneReason

router = APIRouter(prefix="/v1")
MODEL_ID = "fair"
_MODEL = {"id": MODEL_ID, "object": "model", "created": 0, "owned_by": "fairlib"}


class _Ending(NamedTuple):
    text: str
    calls: list[dict[str, Any]]
    finish: str
    usage: dict[str, int]
    sources: dict[str, Any]


async def _ending(chat: ChatRun, body: AgentChatRequest) -> _Ending:
    """Raises the run's error."""
    result = await chat.run.aresult()
    prompt = (result.usage.prompt_tokens or 0) - (chat.reported.prompt_tokens or 0)
    written = (result.usage.completion_tokens or 0) - (chat.reported.completion_tokens or 0)
    usage = {"prompt_tokens": prompt, "completion_tokens": written}
    usage["total_tokens"] = prompt + written
    if result.pending:
        calls = [
            {
                "id": chat.wire_id(request.call_id),
                "type": "function",
                "function": {"name": request.tool_name, "arguments": dumps(request.arguments)},
            }
            for request in result.pending[: 1 if body.parallel_tool_calls is False else None]
        ]
        return _Ending("", calls, "tool_calls", usage, {})
    state = await chat.service.state(chat.run)
    sources = {name: state[name] for name in ("sources", "citations") if state[name]}
    finish = "length" if result.usage.done_reason is DoneReason.LENGTH else "stop"
    is_text = chat.service.output is None or "output" in chat.arguments
    text = str(result.output) if is_text else dumps(state["output"])
    return _Ending(text, [], finish, usage, sources)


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
async def complete(service: Served, caller: Caller, body: AgentChatRequest) -> Response:
    """A call that needs approval is denied. A run is stored only while it has your `tools`."""
    chat, ending = await begin(service, caller, body), None
    about = {"id": chat.run.id, "created": int(time.time()), "model": MODEL_ID}
    if body.stream:
        return event_stream(_chunks(chat, about, body))
    try:
        async for _ in chat.batches():
            pass
        ending = await _ending(chat, body)
    except (InputError, UserLimitError):
        raise
    except Exception as error:
        is_misconfigured = isinstance(error, ConfigurationError)
        if is_misconfigured and body.reasoning_effort and "reasoning_effort" in str(error):
            raise InputError(str(error)) from None  # the model lacks that level
        # A client would otherwise ask again, and the agent repeat what it has done.
        why = error_text(error, service.masker)
        raise HTTPException(502, why, {"x-should-retry": "false"}) from None
    finally:
        if body.tools and not (ending and ending.calls):
            await chat.discard()
    said = (
        {"content": None, "tool_calls": ending.calls} if ending.calls else {"content": ending.text}
    )
    choice = {"index": 0, "message": {"role": "assistant", **said}, "finish_reason": ending.finish}
    reply = {"object": "chat.completion", "choices": [choice], "usage": ending.usage}
    return shapes.AsciiJSON({**about, **reply, **ending.sources})


async def _chunks(
    chat: ChatRun, about: dict[str, Any], body: AgentChatRequest
) -> AsyncIterator[str]:
    def line(**fields: Any) -> str:
        return f"data: {json.dumps({**about, 'object': 'chat.completion.chunk', **fields})}\n\n"

    def delta(finish: str | None = None, more: Any = None, **fields: Any) -> str:
        return line(choices=[{"index": 0, "delta": fields, "finish_reason": finish}], **more or {})

    # JSON is sent once it is checked: other text, or a rejected try, would break it.
    is_live = body.response_format is None or body.response_format.type == "text"
    is_live = is_live and chat.service.output is None
    step: list[str] = []
    ending = None
    try:
        yield delta(role="assistant", content="")
        async for batch in chat.batches():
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
        ending = await _ending(chat, body)
    except Exception as error:
        yield line(error={"message": error_text(error, chat.service.masker)})
        return
    finally:
        if ending is None or (body.tools and not ending.calls):  # nobody can come back for it
            chat.service.in_background(chat.discard())
    text, sent = ending.text, "".join(step).strip()
    if ending.calls:
        yield delta(tool_calls=[{"index": n, **call} for n, call in enumerate(ending.calls)])
    elif rest := text.removeprefix(sent) if text.startswith(sent) else f"\n\n{text}":
        yield delta(content=rest)
    with_usage = body.stream_options and body.stream_options.include_usage
    usage = line(choices=[], usage=ending.usage) if with_usage else ""
    yield f"{delta(ending.finish, ending.sources)}{usage}data: [DONE]\n\n"
