"""A user's chats by their titles, and the search through them."""

from __future__ import annotations

from collections import OrderedDict
from dataclasses import dataclass
from datetime import datetime

from fairlib.apps.chats import chat_id, notes_id, read_notes, title_from
from fairlib.core.interfaces.store import AbstractStore, SessionInfo, SessionKey
from fairlib.core.message import Message
from fairlib.core.records import End, Feedback, Input, Snapshot, Step

_TITLES_KEPT = 10_000
_AROUND_A_MATCH = 40


@dataclass
class Entry:
    """`session_id` is that of its latest version."""

    id: str
    session_id: str
    title: str
    updated: datetime
    status: str
    excerpt: str = ""


class ChatList:
    def __init__(self, store: AbstractStore) -> None:
        self._store = store
        self._titles: OrderedDict[tuple[object, ...], str] = OrderedDict()

    async def find(self, user: str | None, query: str, limit: int) -> list[Entry]:
        """The last used first. `query` is sought in titles, questions and answers."""
        sessions = {info.id: info for info in await self._store.sessions(user)}
        # A later fork takes the place of an earlier one.
        latest = {chat_id(id): info for id, info in sessions.items() if not info.is_nested}
        entries, query = list[Entry](), " ".join(query.casefold().split())
        for id, info in sorted(latest.items(), key=lambda item: item[1].updated, reverse=True):
            if len(entries) == limit:
                break
            title = await self._title(id, sessions.get(id, info), sessions.get(notes_id(id)))
            entry = Entry(id, info.id, title or "New chat", info.updated, info.status)
            if query not in entry.title.casefold():
                entry.excerpt = await self._excerpt(info, query)
                if not entry.excerpt:
                    continue
            entries.append(entry)
        return entries

    async def _title(self, id: str, first: SessionInfo, notes: SessionInfo | None) -> str:
        key = (first.user, id, first.updated, notes and notes.updated)
        if key not in self._titles:
            title = (await read_notes(self._store, first.user, id)).get("title") if notes else None
            asked = (m.typed for m in ([] if title else await self._said(first)) if m.is_question)
            self._titles[key] = title or title_from(next(asked, ""))
            if len(self._titles) > _TITLES_KEPT:
                self._titles.popitem(last=False)
        return self._titles[key]

    async def _excerpt(self, info: SessionInfo, query: str) -> str:
        for message in await self._said(info):
            text = " ".join(message.typed.split())
            if (at := text.casefold().find(query)) >= 0:
                start = max(min(at, len(text)) - _AROUND_A_MATCH // 3, 0)
                return "…" * bool(start) + text[start : at + len(query) + _AROUND_A_MATCH]
        return ""

    async def _said(self, info: SessionInfo) -> list[Message]:
        said: list[Message | None] = []
        for _, record in await self._store.load(SessionKey(info.user, info.id), whole=True):
            match record:
                case Input() | Step():
                    said.append(record.message)
                case Feedback(cause="message"):
                    said += [record.reply, record.message]
                case End():
                    said.append(record.answer)
                case Snapshot(progress=None):
                    said = list(record.messages)
        return [message for message in said if message and message.role != "tool"]
