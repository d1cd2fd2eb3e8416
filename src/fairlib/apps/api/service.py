"""What the routes share: the agent, its runs, and the rules for starting and deciding."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Collection
from typing import Annotated, Any

from fastapi import Depends, HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import Response, StreamingResponse

from fairlib.agents.agent import Agent
from fairlib.agents.session import Session
from fairlib.apps.api import shapes
from fairlib.apps.guard import USER
from fairlib.apps.runs import LiveRun, Runs
from fairlib.core.errors import SessionConflictError
from fairlib.core.sharing import sharing_among
from fairlib.security.masking import Masker
from fairlib.tools.results import json_ready

KEEP_ALIVE_SECONDS = 15


def event_stream(lines: AsyncIterator[str], **headers: str) -> StreamingResponse:
    unbuffered = {"cache-control": "no-cache", "x-accel-buffering": "no", **headers}
    return StreamingResponse(lines, media_type="text/event-stream", headers=unbuffered)


class Service:
    def __init__(self, agent: Agent, users: Collection[str]) -> None:
        self.agent = agent
        limits = agent.config.server
        self.runs = Runs(limits.max_runs, sharing_among(users, limits.writable_project))
        self.masker = Masker(config=agent.config)

    async def session(self, id: str, user: str | None) -> Session:
        if not await self.agent.store.sessions(user, id):
            raise HTTPException(404, "You have no session with this id.")
        return self.agent.session(id, user=user)

    def run(self, id: str, user: str | None) -> LiveRun:
        if (run := self.runs.find(id, user)) is None:
            raise HTTPException(
                404, "No recent run of yours has this id: its session has the outcome."
            )
        return run

    def require_idle(self, session: Session) -> None:
        if self.runs.active_in(session):
            raise SessionConflictError("This session has a run: wait for it, or cancel it.")

    async def decide(self, session: Session, call_id: str, answer: shapes.Answer) -> LiveRun | None:
        """The last decision resumes the run."""
        self.require_idle(session)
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
        return self.runs.active_in(session) or self.runs.start(session, None)

    def send(self, session: Session, text: str) -> None:
        if not session.send(text):
            raise SessionConflictError(
                "This session has no run that can take a message: start one."
            )

    def state(self, run: LiveRun) -> dict[str, Any]:
        return dict(json_ready(shapes.state_of(run, self.masker)))

    async def reply(self, run: LiveRun, how: str) -> Response:
        if how == "stream":
            return self.events(run, 0)
        if how == "wait":
            await run.wait()
        return shapes.AsciiJSON(self.state(run), 202 if how == "background" else 200)

    def events(self, run: LiveRun, after: int) -> Response:
        """The last is `end`, with the run's state. A reader who has had that gets 204."""
        if run.status != "running" and after > run.count:
            return Response(status_code=204)

        def line(number: int, data: dict[str, Any]) -> str:
            return f"id: {number}\nevent: {data['type']}\ndata: {json.dumps(data)}\n\n"

        async def lines() -> AsyncIterator[str]:
            async for batch in run.batches(after, KEEP_ALIVE_SECONDS):
                yield (
                    "".join(line(n, shapes.event_data(e, self.masker)) for n, e in batch) or ":\n\n"
                )
            yield line(run.count + 1, {"type": "end", **self.state(run)})

        return event_stream(lines(), **{"x-run-id": run.id})


async def _service(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


async def _user(connection: HTTPConnection) -> str | None:
    user: str | None = connection.scope[USER]
    return user


Served = Annotated[Service, Depends(_service)]
User = Annotated[str | None, Depends(_user)]
