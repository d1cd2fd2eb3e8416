"""Shortens the history that a session goes on from. The record keeps all of it."""

from __future__ import annotations

from dataclasses import replace

from fairlib.agents.run import Run
from fairlib.core.interfaces.module import Module
from fairlib.core.message import Message
from fairlib.core.sync import resolved
from fairlib.core.tokens import prompt_size, room_in
from fairlib.memory.trimming import paired


async def compact(run: Run) -> None:
    """Give the modules their turn. A `SimpleAgent`'s memory does this for itself."""
    for module in run.setup.modules:
        if type(module).compact is not Module.compact:
            history = list(run.state.messages)
            shorter = await resolved(module.compact(history, await _room(run), run.context))
            if shorter is not None:
                # The provider's counts were of the longer history.
                uncounted = [replace(m, usage=None) if m.usage else m for m in paired(shorter)]
                await run.record(run.state.snapshot(uncounted, in_turn=True))


async def _room(run: Run) -> int | None:
    setup, history = run.setup, run.state.messages
    if not (window := await run.window()):
        return None
    tools = setup.toolbox.registry.get_all_tools() if setup.toolbox else {}
    hidden = run.hidden_tools()
    specs = [tool.tool_spec for name, tool in tools.items() if name not in hidden]
    system = Message("system", await run.instructions())
    room = room_in(window, setup.options.get("max_tokens"), [system], specs)
    # Without native calls a step may take several requests, and its count is their sum.
    if (await run.model.aget_model_capabilities()).tool_calling:
        for at in reversed(range(len(history))):
            if (usage := history[at].usage) and usage.prompt_tokens:
                room -= max(0, usage.prompt_tokens - prompt_size([system, *history[:at]], specs))
                break
    return max(room, 0)
