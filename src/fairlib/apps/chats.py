"""A chat: a session with the forks that edits made of it, its title, and the coming reply."""

from __future__ import annotations

import asyncio
import contextlib
import re
import time
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass
from typing import Any

from fairlib.agents.agent import Agent
from fairlib.agents.run import Run
from fairlib.agents.session import Session
from fairlib.apps.runs import going_in
from fairlib.apps.transcript import RunView, Text, Transcript
from fairlib.core import events
from fairlib.core.interfaces.store import AbstractStore, SessionKey
from fairlib.core.message import Usage
from fairlib.core.records import Snapshot
from fairlib.core.sync import cancel_and_wait

# The notes are a nested session, so they are not listed, are erased with the chat, and are never
# locked.
_NOTES = f"/call_{'0' * 24}.chat"
_LONGEST_TITLE = 80
_SECONDS_BETWEEN_TICKS, _SECONDS_BETWEEN_LOOKS = 0.5, 3


def version_of(session_id: str) -> tuple[str, int]:
    """The chat's id, and 0 for its first session or else the number of the fork."""
    found = re.fullmatch(r"(.+)\.fork([1-9][0-9]{0,8})", session_id)
    return (found[1], int(found[2])) if found else (session_id, 0)


def version_id(id: str, number: int) -> str:
    """The reverse of `version_of`."""
    return f"{id}.fork{number}" if number else id


def next_version_id(session_id: str) -> str:
    """Of the session that goes on after an edit, a regeneration or a rewind."""
    id, number = version_of(session_id)
    return version_id(id, number + 1)


async def cancel_paused(left: Session) -> None:
    """End the paused run of a version that was left, or its request could still be approved."""
    if await left.apending() and (run := await left.alatest_run()):
        await run.acancel()


def chat_id(session_id: str) -> str:
    return version_of(session_id)[0]


def notes_id(id: str) -> str:
    return id + _NOTES


def title_from(text: str) -> str:
    title = " ".join(text[: 4 * _LONGEST_TITLE].split())
    return title if len(title) <= _LONGEST_TITLE else f"{title[: _LONGEST_TITLE - 1]}…"


async def read_notes(store: AbstractStore, user: str | None, id: str) -> dict[str, Any]:
    """What a person has chosen for a chat: its `title`, `model` and `modules`."""
    found = [record for _, record in await store.load(SessionKey(user, notes_id(id)))]
    return dict(found[-1].module_state) if found and isinstance(found[-1], Snapshot) else {}


async def write_notes(store: AbstractStore, user: str | None, id: str, **notes: Any) -> None:
    epoch = await store.acquire(key := SessionKey(user, notes_id(id)))
    try:
        await store.append(key, epoch, Snapshot((), await read_notes(store, user, id) | notes))
    finally:
        await store.release(key, epoch)


async def version_ids(store: AbstractStore, user: str | None, id: str) -> list[str]:
    """The chat's sessions, oldest first. Any of them may have expired."""
    forks = [
        each for each in await store.ids_with_prefix(user, f"{id}.fork") if chat_id(each) == id
    ]
    return [info.id for info in await store.sessions(user, id)] + sorted(forks, key=version_of)


async def latest_version(agent: Agent, user: str | None, id: str) -> Session:
    """The session in which a chat goes on. `id` is that of any of its versions."""
    ids = await version_ids(agent.store, user, chat_id(id))
    return agent.session(ids[-1] if ids else id, user=user)


@dataclass
class Draft:
    """What the model has written of a reply that is not in the log yet."""

    step: int = 0
    text: str = ""
    reasoning: str = ""
    notice: str = ""


class Chat:
    """It shows the latest version, or that which is `pinned`, counted from 1."""

    def __init__(self, agent: Agent, user: str | None, id: str, pinned: int | None = None) -> None:
        self.agent, self.user, self.id, self.pinned = agent, user, id, pinned
        self.session: Session = agent.session(id, user=user)
        self.notes: dict[str, Any] = {}
        self.version_count, self.refreshes = 1, 0
        self.usage = Usage()
        self.going: Run | None = None
        # Messages that were sent to the run, and that it has not taken yet.
        self.unread: list[str] = []
        self._versions: list[Transcript] = []
        self._draft = Draft()
        self._news = asyncio.Event()
        self._is_stale = self._has_new_records = False

    @property
    def runs(self) -> list[RunView]:
        """A fork has only the messages of the runs before it. Its original has the rest."""
        runs, number = list[RunView](), 0
        for version in self._versions:
            before, number = number, version_of(version.key.id)[1]
            kept = runs[: version.copied] if number == before + 1 else []
            runs = kept + version.runs[len(kept) :]
        return runs

    def session_of(self, run: RunView) -> Session:
        """The version in which one of its runs took place."""
        version = next(version for version in self._versions if run in version.runs)
        return self.agent.session(version.key.id, user=self.user)

    @property
    def title(self) -> str:
        first = (run.asked for version in self._versions[:1] for run in version.runs if run.asked)
        return str(self.notes.get("title") or title_from(next(first, "")))

    @property
    def draft(self) -> Draft | None:
        """The log may be ahead of the events, and then has this reply already."""
        draft, latest = self._draft, self._versions[-1].runs[-1:]
        if not (self.going and latest) or draft.step < latest[0].steps:
            return None
        said = (part.text for part in latest[0].parts[-2:] if isinstance(part, Text))
        is_recorded = draft.text and draft.text.strip() in map(str.strip, said)
        return None if is_recorded or latest[0].is_answered else draft

    async def refresh(self) -> Chat:
        store, user = self.agent.store, self.user
        self.notes = await read_notes(store, user, self.id)
        ids = await version_ids(store, user, self.id) or [self.id]
        self.version_count, ids = len(ids), ids[: self.pinned]
        had = {version.key.id: version for version in self._versions}
        if list(had) != ids:
            versions = [had.get(id) or Transcript(store, SessionKey(user, id)) for id in ids]
            for earlier in versions[:-1]:
                await earlier.refresh()
            self.session, self._versions = self.agent.session(ids[-1], user=user), versions
        await self._read_log()
        self.refreshes += 1
        return self

    async def _read_log(self, *, asks_status: bool = True) -> None:
        latest = self._versions[-1]
        await latest.refresh()
        is_open = bool(latest.runs) and not latest.runs[-1].is_answered
        unread = await self.agent.store.runs.messages(latest.key) if is_open else []
        self.unread = [message.text for message in unread]
        if asks_status:
            going = await going_in(self.session) if is_open else None
            if is_open and going is None:  # it may have ended since the log was read
                await latest.refresh()
            self.going = going
        self.usage = sum((run.usage for each in self._versions for run in each.runs), Usage())

    def wake(self) -> None:
        """Something has changed that no event of the run tells of."""
        self._is_stale = True
        self._news.set()

    def _take(self, event: events.AgentEvent) -> None:
        is_own, draft = not event.agent_name, self._draft
        match event:
            case events.ModelStreamChunkEvent() if is_own:
                draft.text, draft.notice = draft.text + event.text, ""
            case events.ModelReasoningEvent() if is_own:
                draft.reasoning += event.reasoning
            case events.ModelStreamStartEvent() | events.ModelStreamResetEvent() if is_own:
                self._draft = Draft(event.step)
            case events.ModelRetryEvent():
                draft.notice = f"The model did not answer. Retry {event.retry}…"
            case events.ModelStreamEvent() | events.ModelReasoningEvent():
                pass
            case events.ModelInvocationEvent() | events.RunStartedEvent():
                pass
            case events.AgentStepEvent() if is_own:
                self._draft, self._has_new_records = Draft(event.step), True
            case _:
                self._has_new_records = True

    async def _listen(self, run: Run, pause: Callable[[], float]) -> None:
        self._draft = Draft()
        try:
            async for batch in run.abatches(await run.alast_sequence()):
                for event in batch:
                    self._take(event)
                self._news.set()
                await asyncio.sleep(pause())
        finally:
            self.wake()

    async def watch(self, pause: Callable[[], float]) -> AsyncGenerator[None]:
        """Yields whenever it may have changed, at most once in `pause()` seconds."""
        listening: dict[str, asyncio.Task[None]] = {}
        next_look = 0.0
        try:
            while True:
                self._news.clear()
                if self._is_stale or time.monotonic() > next_look:  # for other processes' changes
                    self._is_stale = self._has_new_records = False
                    await self.refresh()
                    next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS
                elif self._has_new_records:
                    self._has_new_records = False
                    await self._read_log(asks_status=False)
                if self.going and (
                    self.going.id not in listening or listening[self.going.id].done()
                ):
                    await cancel_and_wait(*listening.values())
                    listening = {
                        self.going.id: asyncio.create_task(self._listen(self.going, pause))
                    }
                yield
                await asyncio.sleep(pause())
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_SECONDS_BETWEEN_TICKS):
                        await self._news.wait()
        finally:
            await cancel_and_wait(*listening.values())
