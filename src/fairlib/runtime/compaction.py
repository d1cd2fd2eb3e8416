"""Shortens the history that a session goes on from. The record keeps all of it."""

from __future__ import annotations

from dataclasses import replace

from fairlib.core.interfaces.module import Module
from fairlib.core.message import Message
from fairlib.core.sync import maybe_await
from fairlib.core.tokens import prompt_size, room_in, token_size
from fairlib.memory.trimming import pair_calls, trimmed
from fairlib.runtime.execution import Execution

_RECORDS_BETWEEN_SNAPSHOTS = 64
_WINDOWS_BEFORE_DROPPING = 1.5


async def compact(run: Execution) -> None:
    """Let the modules shorten the history. A `SimpleAgent`'s memory does this for itself."""
    modules = [m for m in run.spec.modules if type(m).compact is not Module.compact]
    for module in modules:
        history = list(run.state.messages)
        shorter = await maybe_await(module.compact(history, await _room(run), run.context))
        if shorter is not None:
            await _go_on_from(run, shorter)
    due = (
        run.writer.log.since_snapshot >= _RECORDS_BETWEEN_SNAPSHOTS and run.run_state.steps % 4 == 0
    )
    if due and not modules and run.spec.history.is_log and (window := await run.window()):
        await _drop_what_no_request_can_hold(run, window)


async def _drop_what_no_request_can_hold(run: Execution, window: int) -> None:
    """So that neither a step nor a resume grows with the session."""

    def size(message: Message) -> int:
        return min(token_size(message), window // 2)  # a longer result is sent cut

    if sum(map(size, run.state.messages)) > _WINDOWS_BEFORE_DROPPING * window:
        kept = trimmed(run.state.messages, window, size)
        if sum(map(size, kept)) <= window:
            await _go_on_from(run, kept)


async def _go_on_from(run: Execution, messages: list[Message]) -> None:
    # The provider's counts were of the longer history.
    uncounted = [replace(m, usage=None) if m.usage else m for m in pair_calls(messages)]
    await run.record(run.state.snapshot(uncounted, in_run=True))


async def _room(run: Execution) -> int | None:
    spec, history = run.spec, run.state.messages
    if not (window := await run.window()):
        return None
    tools = spec.tools.get_all_tools() if spec.tools else {}
    specs = [tools[name].tool_spec for name in run.tool_names()]
    system = Message("system", await run.instructions())
    room = room_in(window, spec.options.get("max_tokens"), [system], specs)
    # Without native calls a step may take several requests, and its count is their sum.
    if (await run.model.aget_model_capabilities()).tool_calling:
        for at in reversed(range(len(history))):
            if (usage := history[at].usage) and usage.prompt_tokens:
                room -= max(0, usage.prompt_tokens - prompt_size([system, *history[:at]], specs))
                break
    return max(room, 0)
