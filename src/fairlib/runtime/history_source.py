"""Adapts a `SimpleAgent`'s memory object to the session's log."""

from __future__ import annotations

from fairlib.core.interfaces.memory import AbstractMemory
from fairlib.core.interfaces.planner import AbstractPlanner
from fairlib.core.message import Message
from fairlib.core.records import Snapshot
from fairlib.storage.session_state import SessionState


class MemoryMirror:
    """Each whole step is copied to the memory, and the planner sees what the memory keeps of it."""

    def __init__(self, memory: AbstractMemory, planner: AbstractPlanner, stateless: bool) -> None:
        self.memory = memory
        self.planner = planner
        self.stateless = stateless
        self._copied = 0

    async def catch_up(self, state: SessionState) -> None:
        end = len(state.messages)
        if state.latest_run and state.latest_run.open_calls:
            end -= 1 + len(state.latest_run.results)
        while self._copied < end:
            message = state.messages[self._copied]
            self._copied += 1
            await self.memory.aadd_message(self.planner.for_memory(message))

    async def history(self, state: SessionState) -> list[Message]:
        await self.catch_up(state)
        return list(await self.memory.aget_history())

    async def snapshot(self, state: SessionState) -> Snapshot:
        """The memory as the program left it, edits included, to start the next run from."""
        await self.catch_up(state)
        if self.stateless:
            self.memory.clear()
        messages = tuple(await self.memory.aget_history())
        self._copied = len(messages)
        if self.stateless:
            return Snapshot(messages, spent=state.spent)
        return state.snapshot(messages, in_run=False)
