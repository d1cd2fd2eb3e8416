"""The chat that a request is about, with the agent that it runs on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Query
from starlette.requests import HTTPConnection

from fairlib.agents.agent import Agent
from fairlib.agents.session import Session
from fairlib.apps.api.service import Caller, Service
from fairlib.apps.chats import Chat, read_notes, version_ids
from fairlib.apps.choice import Choice
from fairlib.apps.commands import Conversation
from fairlib.apps.identity import Identity
from fairlib.apps.web.site import Site
from fairlib.core.ids import is_nested

LONGEST_ID = 500


@dataclass
class Visit:
    """`session` is the chat's latest version. It `exists` from its first message on."""

    site: Site
    caller: Identity
    id: str
    choice: Choice
    service: Service
    session: Session
    notes: dict[str, Any]
    exists: bool

    @classmethod
    async def of(cls, site: Site, caller: Identity, id: str) -> Visit:
        if is_nested(id) or len(id) > LONGEST_ID:
            raise HTTPException(404, "You have no chat with this id.")
        store, user = site.first.store, caller.user
        exists = bool(ids := await version_ids(store, user, id))
        notes = await read_notes(store, user, id) if exists else site.preferred.get(user, {})
        choice, service = await site.chosen(user, notes)
        session = service.agent.session(ids[-1] if ids else id, user=user)
        return cls(site, caller, id, choice, service, session, notes, exists)

    @property
    def user(self) -> str | None:
        return self.caller.user

    @property
    def agent(self) -> Agent:
        return self.service.agent

    @property
    def conversation(self) -> Conversation:
        site = self.site
        return Conversation(
            self.choice, site.agent_for, self.agent, self.session, shared=site.shared
        )

    async def chat(self) -> Chat:
        return await Chat(self.agent, self.user, self.id).refresh()

    async def versions(self) -> list[Session]:
        return await self.service.with_forks(self.id, self.user)

    def changed(self) -> None:
        self.site.wake(self.user, self.id)


async def _site(connection: HTTPConnection) -> Site:
    site: Site = connection.app.state.site
    return site


TheSite = Annotated[Site, Depends(_site)]


async def _visit(site: TheSite, caller: Caller, chat: Annotated[str, Query(min_length=1)]) -> Visit:
    return await Visit.of(site, caller, chat)


Visiting = Annotated[Visit, Depends(_visit)]
