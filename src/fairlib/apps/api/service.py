"""What the routes share: the agent, its runs, and the rules for starting and deciding."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator, Collection
from typing import Annotated, Any

from fastapi import Depends, HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import Response, StreamingResponse

from fairlib.agents.agent import Agent
from fairlib.agents.run import Run
from fairlib.agents.session import Session
from fairlib.apps.api import shapes
from fairlib.apps.guard import USER
from fairlib.apps.runs import Runs, failure_of, going_in
from fairlib.core.errors import ConfigurationError, InputError, SessionConflictError
from fairlib.core.sharing import sharing_among
from fairlib.security.masking import Masker
from fairlib.storage.session_state import signature
from fairlib.tools.results import json_ready

KEEP_ALIVE_SECONDS = 15
_RETRY_SECONDS = 0.02


def event_stream(lines: AsyncIterator[str], **headers: str) -> StreamingResponse:
    unbuffered = {"cache-control": "no-cache", "x-accel-buffering": "no", **headers}
    return StreamingResponse(lines, media_type="text/event-stream", headers=unbuffered)


def _service_name(agent: Agent) -> str:
    """Servers of other agents may use the same store, and must not take over these runs."""
    instructions = agent.instructions if isinstance(agent.instructions, str) else None
    modules = [module.name for module in agent.modules]
    return f"serve {signature(sorted(agent.tools.get_all_tools()), modules, instructions)}"


class Service:
    def __init__(self, agent: Agent, users: Collection[str]) -> None:
        self.agent = agent
        limits = agent.config.server
        sharing = sharing_among(users, limits.writable_project)
        self.runs = Runs([agent], limits.max_runs, sharing, _service_name(agent))
        self.masker = Masker(config=agent.config)

    async def session(self, id: str, user: str | None) -> Session:
        if not await self.agent.store.sessions(user, id):
            raise HTTPException(404, "You have no session with this id.")
        return self.agent.session(id, user=user)

    async def run(self, id: str, user: str | None) -> Run:
        try:
            return await self.agent.aget_run(id, user)
        except (InputError, ConfigurationError):  # the second is for an id that is too long
            raise HTTPException(404, "You have no run with this id.") from None

    async def require_idle(self, session: Session) -> None:
        if await going_in(session):
            raise SessionConflictError("This session has a run: wait for it, or cancel it.")

    async def decide(
        self, session: Session, call_id: str, answer: shapes.Answer
    ) -> tuple[Run, int] | None:
        """The last decision resumes the run. Its new events follow the number."""
        await self.require_idle(session)
        if call_id not in [request.call_id for request in await session.apending()]:
            raise HTTPException(404, "No call with this id waits for approval.")
        await session.adecide(
            call_id,
            approve=answer.approve,
            reason=answer.reason,
            by=session.user,
            remember=answer.remember,
        )
        if await session.apending():
            return None
        while True:
            if run := await going_in(session):  # another decision came at the same time
                return run, await run.alast_sequence()
            try:
                return await self.runs.resume(session)
            except SessionConflictError:
                await asyncio.sleep(_RETRY_SECONDS)

    async def send(self, session: Session, text: str) -> None:
        if not await session.asend(text):
            raise SessionConflictError(
                "This session has no run that can take a message: start one."
            )

    async def state(self, run: Run) -> dict[str, Any]:
        return dict(json_ready(await shapes.state_of(run, self.masker)))

    async def reply(self, run: Run, how: str, after: int = 0) -> Response:
        if how == "stream":
            return self.events(run, after)
        if how == "wait":
            await failure_of(run)
        return shapes.AsciiJSON(await self.state(run), 202 if how == "background" else 200)

    def events(self, run: Run, after: int) -> Response:
        """The last is `end`, with the run's state."""

        def line(number: int, data: dict[str, Any]) -> str:
            return f"id: {number}\nevent: {data['type']}\ndata: {json.dumps(data)}\n\n"

        async def lines() -> AsyncIterator[str]:
            last = after
            async for batch in run.abatches(after, KEEP_ALIVE_SECONDS):
                last = batch[-1].sequence if batch else last
                sent = (line(e.sequence, shapes.event_data(e, self.masker)) for e in batch)
                yield "".join(sent) or ":\n\n"
            # A stop leaves the next number free for this.
            yield line(last + 1, {"type": "end", **await self.state(run)})

        return event_stream(lines(), **{"x-run-id": run.id})


async def _service(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


async def _user(connection: HTTPConnection) -> str | None:
    user: str | None = connection.scope[USER]
    return user


Served = Annotated[Service, Depends(_service)]
User = Annotated[str | None, Depends(_user)]
