"""A provider pauses a reply while its own tools work long, and goes on when it gets it back."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import replace

from fairlib.core.errors import DegradedResponse
from fairlib.core.message import Message, join_deltas
from fairlib.models.adapters.reply_parts import PAUSED
from fairlib.models.requests import RESET, Deltas, Request

MAX_PAUSES = 16


async def continued(request: Request, provider: str, send: Callable[[Request], Deltas]) -> Deltas:
    """One reply, from as many requests as it takes. Each is retried and paid for by itself."""
    so_far: Message | None = None
    asked = request
    for _ in range(MAX_PAUSES + 1):
        received: list[Message] = []
        async with contextlib.aclosing(send(asked)) as deltas:
            async for delta in deltas:
                if delta is RESET:
                    received.clear()
                    yield RESET
                    if so_far:
                        yield Message("assistant", so_far.content, reasoning=so_far.reasoning)
                    continue
                received.append(delta)
                if delta.usage is None:
                    yield delta
                    continue
                is_paused = delta.usage.raw_done_reason == PAUSED and not delta.tool_calls
                if is_paused or so_far:
                    so_far = _joined(so_far, join_deltas(received), provider)
                    ending = Message("assistant", "") if is_paused else so_far
                    delta = replace(ending, content=delta.content, reasoning=delta.reasoning)
                yield delta
        if not (so_far and so_far.usage and so_far.usage.raw_done_reason == PAUSED):
            return
        if so_far.tool_calls:
            return
        options = {**request.options, **so_far.metadata.get("continue_with", {})}
        asked = replace(request, messages=[*request.messages, so_far], options=options)
    raise DegradedResponse(
        f"{provider} paused its reply {MAX_PAUSES} times without ending it: ask for less at once.",
        provider=provider,
    )


def _joined(first: Message | None, second: Message, provider: str) -> Message:
    if first is None:
        return second
    layout = [
        slot
        for part in (first, second)
        for slot in (part.carried or {}).get(provider) or [{"text": len(part.content), "kept": {}}]
    ]
    usage = first.usage + second.usage if first.usage and second.usage else second.usage
    return replace(join_deltas([first, second]), usage=usage, carried={provider: layout})
