"""The methods of the Agent Client Protocol."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import acp
from acp import schema
from acp.connection import StreamDirection, StreamEvent

import fairlib
from fairlib.agents.agent import Agent
from fairlib.apps.acp.agents import Agents
from fairlib.apps.acp.session import EditorSession
from fairlib.apps.chat_list import ChatList, Entry
from fairlib.apps.chats import chat_id, latest_version, version_ids
from fairlib.apps.choice import Choice
from fairlib.apps.commands import Conversation
from fairlib.apps.stores import named_store, open_store
from fairlib.core.errors import FairlibError, InputError, SessionNotFoundError
from fairlib.core.sync import call_off_loop
from fairlib.security.masking import Masker
from fairlib.storage.sql import DEFAULT_FOLDER

_NOT_FOUND, _INVALID, _INTERNAL = -32002, -32602, -32603
_PAGE = 100
_CAPABILITIES = schema.AgentCapabilities(
    load_session=True,
    prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
    mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
    session_capabilities=schema.SessionCapabilities(
        list=schema.SessionListCapabilities(), close=schema.SessionCloseCapabilities()
    ),
)
_logger = logging.getLogger(__name__)


@contextlib.contextmanager
def _explained(session: EditorSession | None = None) -> Iterator[None]:
    """An editor shows an error's message, which the SDK would make "Internal error"."""
    try:
        yield
    except Exception as error:
        config = session.conversation.agent.config if session else None
        text = Masker(config=config).in_error(error)
        if not isinstance(error, FairlibError):
            _logger.error("A request failed: %s", text)
        code = _INVALID if isinstance(error, InputError) else _INTERNAL
        is_missing = isinstance(error, SessionNotFoundError)
        raise acp.RequestError(_NOT_FOUND if is_missing else code, text) from None


class Server:
    """Serves one editor. The SDK calls each method by its name."""

    def __init__(self, choice: Choice) -> None:
        self._agents = Agents(choice)
        self._sessions: dict[str, EditorSession] = {}
        self._opening = asyncio.Lock()
        self._has_forms = False

    def on_connect(self, conn: acp.Client) -> None:
        self._client = conn

    def on_message(self, event: StreamEvent) -> None:
        """An editor drops the updates of a new session until it has been given its id."""
        result = event.message.get("result") if event.direction is StreamDirection.OUTGOING else {}
        if session := self._sessions.get((result or {}).get("sessionId", "")):
            session.introduce()

    async def initialize(
        self,
        protocol_version: int,
        client_capabilities: schema.ClientCapabilities | None = None,
        **_: Any,
    ) -> schema.InitializeResponse:
        asking = client_capabilities.elicitation if client_capabilities else None
        self._has_forms = asking is not None and asking.form is not None
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_capabilities=_CAPABILITIES,
            agent_info=schema.Implementation(name="fairlib", version=fairlib.__version__),
        )

    async def _open(self, cwd: str, servers: list[Any], id: str | None) -> EditorSession:
        async def ask(question: str) -> str:
            assert session is not None
            return await session.ask_user(question)

        async with self._opening:
            agents, notices = self._agents, list[str]()
            agents.enter(cwd, is_in_use=bool(self._sessions))
            agent: Agent = await call_off_loop(agents.build, agents.choice, servers, notices, ask)
            conversation = Conversation(
                agents.choice,
                lambda other: agents.build(other, servers, [], ask),
                agent,
                agent.session(),
            )
            session = None
            try:
                if id is not None:
                    if not await version_ids(agent.store, None, chat_id(id)):
                        raise SessionNotFoundError(f"There is no session {id!r} in {cwd}.")
                    conversation.session = await latest_version(agent, None, id)
                    await self._close(id)
                session = EditorSession(self._client, id, conversation, notices, self._has_forms)
                self._sessions[session.id] = session
                return session
            finally:
                if session is None and agent is not agents.shared:
                    await agent.aclose()

    def _session(self, id: str) -> EditorSession:
        if id not in self._sessions:
            raise acp.RequestError(_NOT_FOUND, f"The session {id!r} is not open: load it first.")
        return self._sessions[id]

    async def new_session(
        self, cwd: str, mcp_servers: list[Any] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        with _explained():
            session = await self._open(cwd, mcp_servers or [], None)
            return schema.NewSessionResponse(session_id=session.id, modes=await session.modes())

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: list[Any] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        with _explained():
            session = await self._open(cwd, mcp_servers or [], session_id)
            await session.updates.replay()
            modes = await session.modes()
            session.introduce()
            return schema.LoadSessionResponse(modes=modes)

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        with _explained():
            if not (cursor or "0").isdecimal():
                raise InputError(f"{cursor!r} is not a cursor that this agent gave.")
            end = int(cursor or 0) + _PAGE
            async with self._opening:
                self._agents.enter(cwd := cwd or str(Path.cwd()), is_in_use=bool(self._sessions))
                found = await self._chats(end + 1)
        sessions = [
            schema.SessionInfo(
                session_id=chat.id, cwd=cwd, title=chat.title, updated_at=chat.updated.isoformat()
            )
            for chat in found[end - _PAGE : end]
        ]
        following = str(end) if len(found) > end else None
        return schema.ListSessionsResponse(sessions=sessions, next_cursor=following)

    async def _chats(self, limit: int) -> list[Entry]:
        """A list needs no model, and leaves no store in a folder that has none."""
        agents = self._agents
        if agents.choice.agent:  # it may have a store of its own
            agent = agents.shared or await call_off_loop(agents.build, agents.choice, None, [])
            return await ChatList(agent.store).find(None, "", limit)
        if not (named_store(agents.choice.store) or Path(DEFAULT_FOLDER).is_dir()):
            return []
        store = await call_off_loop(open_store, agents.choice.store)
        try:
            return await ChatList(store).find(None, "", limit)
        finally:
            await store.aclose()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        with _explained(session := self._session(session_id)):
            await session.set_mode(mode_id)

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        with _explained(session := self._session(session_id)):
            return schema.PromptResponse(stop_reason=await session.prompt(prompt))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            await session.cancel()

    async def close_session(self, session_id: str, **_: Any) -> None:
        with _explained(self._session(session_id)):
            await self._close(session_id)

    async def _close(self, id: str) -> None:
        if session := self._sessions.pop(id, None):
            await session.aclose()
            await session.conversation.aclose(keep=self._agents.shared)

    async def aclose(self) -> None:
        for id in list(self._sessions):
            await self._close(id)
        if self._agents.shared:
            await self._agents.shared.aclose()


async def serve(choice: Choice, editor: socket.socket) -> None:
    """Answer the editor until it closes the connection."""
    reader, writer = await asyncio.open_connection(sock=editor)
    async with contextlib.aclosing(Server(choice)) as server:
        try:
            await acp.run_agent(
                cast(acp.Agent, server), writer, reader, observers=[server.on_message]
            )
        finally:
            writer.close()
