"""What a front end's request does to its conversation.

A front end sends all its messages each time, and none of them is trusted. The store has the
history. Of the request, only the last question counts, and answers to calls that wait.
"""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

from fastapi import HTTPException

from fairlib.agents.run import Run
from fairlib.agents.session import Session
from fairlib.apps.api import shapes
from fairlib.apps.api.front_ends.transcript import Transcript
from fairlib.apps.api.service import Service
from fairlib.apps.chats import next_version_id
from fairlib.apps.identity import Identity
from fairlib.core.errors import InputError, NotPendingError
from fairlib.core.ids import call_of
from fairlib.core.message import Message
from fairlib.core.sync import call_off_loop
from fairlib.memory.message_lists import from_openai


@dataclass
class Question:
    """`content` is in OpenAI's form. With `is_again`, its first answer is to be replaced."""

    id: str
    content: list[dict[str, Any]]
    is_again: bool = False
    client_tools: list[Any] = field(default_factory=list)
    # What the page knows. It follows the question, and a change in it is no edit.
    context: str = ""
    results: dict[str, shapes.ToolResult] = field(default_factory=dict)
    decisions: dict[str, shapes.Answer] = field(default_factory=dict)


def file_part(url: str, media_type: str, name: str | None = None) -> dict[str, Any]:
    if not url.startswith("data:"):
        raise InputError("Send a file as data. Nothing is fetched.")
    if media_type.startswith("image/"):
        return {"type": "image_url", "image_url": url}
    default = "file.pdf" if media_type == "application/pdf" else "file.txt"
    return {"type": "file", "file": {"file_data": url, "filename": name or default}}


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


class Thread:
    """A session, and a fork of it for each edit or regeneration. The last fork goes on."""

    def __init__(self, service: Service, caller: Identity, id: str, found: list[Session]) -> None:
        self._service, self._caller, self._id = service, caller, id
        self._sessions = found or [service.agent.session(id, user=caller.user)]
        self.session = self._sessions[-1]

    @classmethod
    async def open(cls, service: Service, caller: Identity, id: str) -> Thread:
        return cls(service, caller, id, await service.with_forks(id, caller.user))

    async def _find(self, question: Question) -> Run | None:
        """Its run has an id made from the message's, so a repeated request starts no second."""
        for session in reversed(self._sessions):
            prefix = f"run_{_digest(session.user, session.id, question.id)}"
            for run in await session.aruns():
                if run.id == question.id or run.id.startswith(prefix):
                    return run
        return None

    async def _is_edited(self, run: Run, question: Question) -> bool:
        if run.id != question.id:
            return not run.id.endswith(_digest(question.content))
        given = {id: message.typed for id, message, _ in await self.history(run.session)}
        return question.content != [{"type": "text", "text": given.get(run.id)}]

    async def take(self, question: Question) -> tuple[Run, int]:
        """The run to show, and the number that its new events follow."""
        run = await self._find(question)
        if run and not (question.is_again or await self._is_edited(run, question)):
            latest = await self.session.alatest_run()
            if latest is None or latest.id != run.id:
                raise HTTPException(409, "The conversation has gone on since this message.")
            after = await latest.alast_sequence()
            await self._answer(latest, question)
            return latest, after
        if question.results or question.decisions:
            raise NotPendingError("No call waits: this question has not been asked yet.")
        context = {"type": "text", "text": question.context}
        given = [{"role": "user", "content": [*question.content, context]}]
        (message,) = await call_off_loop(from_openai, given, self._service.agent.config.limits)
        if question.context:
            message.metadata["typed"] = message.content.removesuffix(question.context).strip()
        if run is None:
            return await self._start(self.session, question, message), 0
        await self._service.require_idle(self.session)
        fork = await run.session.afork(run.id, next_version_id(self.session.id))
        try:
            started = await self._start(fork, question, message)
        except Exception:  # a refused edit must not take the answer away
            if not await fork.alatest_run():
                await fork.adelete()
            raise
        if replaced := await self.session.alatest_run():
            await replaced.acancel()  # nobody should approve its calls now
        return started, 0

    async def _start(self, session: Session, question: Question, message: Message) -> Run:
        run_id = f"run_{_digest(session.user, session.id, question.id)}{_digest(question.content)}"
        return await self._service.start(
            session, self._caller, message, run_id=run_id, client_tools=question.client_tools
        )

    async def _answer(self, run: Run, question: Question) -> None:
        """Apply the client's results and decisions. Those that the run already has are ignored."""
        if not (question.results or question.decisions) or await run.ais_active():
            return
        pending = {request.call_id: request for request in await run.apending()}
        seen = Transcript(run.id)
        async for event in run.aevents():
            list(seen.take(event))
        history = await run.session.ahistory()
        made = {call.call_id for message in history for call in message.tool_calls or ()}
        for id in question.results:
            if id in pending and pending[id].kind != "result":
                raise NotPendingError(f"Call {id!r} waits for approval, and takes no result.")
            if id not in pending and call_of(id) not in made and id not in seen.decisions:
                raise NotPendingError(f"Call {id!r} is not pending.")
        for id, answer in question.decisions.items():
            if id in pending:
                self._service.check_answer(self._caller, pending[id], answer)
            elif id not in made and id not in seen.decisions:
                raise NotPendingError(f"Call {id!r} is not pending.")
            elif seen.decisions.get(id) not in (None, answer.approve):
                raise NotPendingError(f"Call {id!r} has been decided already.")
        for id in pending:
            if result := question.results.get(id):
                await run.aprovide(id, result.result, error=result.error)
            elif id in question.decisions:
                await self._service.record(run, self._caller, id, question.decisions[id])

    async def history(
        self, session: Session | None = None
    ) -> list[tuple[str, Message, Transcript]]:
        """Each question with an id and what followed it. A run's own question has the run's id."""
        session = session or self.session
        groups: list[list[Message]] = []
        for message in await session.ahistory():
            if message.is_question:
                groups.append([message])
            elif groups:
                groups[-1].append(message)
        ids = [f"{self._id}-{number}" for number in range(len(groups))]
        runs = [run.id for run in await session.aruns()][-len(ids) :] if ids else []
        ids[len(ids) - len(runs) :] = runs
        turns = [(id, group[0], Transcript(id)) for id, group in zip(ids, groups, strict=True)]
        for (_, _, transcript), group in zip(turns, groups, strict=True):
            transcript.restore(group[1:])
        return turns
