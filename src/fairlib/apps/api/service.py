"""What the routes share: the agent, its runs, and the rules for starting and deciding."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator, Collection, Coroutine
from typing import Annotated, Any

from fastapi import Depends, HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import Response, StreamingResponse

from fairlib.agents.agent import Agent
from fairlib.agents.run import Run
from fairlib.agents.session import Session
from fairlib.apps.api import shapes
from fairlib.apps.api.metrics import Metrics
from fairlib.apps.chats import version_id, version_of
from fairlib.apps.guard import IDENTITY, USER
from fairlib.apps.identity import Identity, LoadUser, identity_from
from fairlib.apps.runs import Runs, TooManyRunsError, failure_of, going_in
from fairlib.core.approval import check_decision, why_not_allowed
from fairlib.core.errors import (
    ConfigurationError,
    InputError,
    NotPendingError,
    SessionConflictError,
)
from fairlib.core.message import Message
from fairlib.core.records import Decision
from fairlib.core.sharing import sharing_among
from fairlib.core.types import ApprovalRequest
from fairlib.security.masking import Masker
from fairlib.storage.session_state import signature
from fairlib.tools.results import json_ready

KEEP_ALIVE_SECONDS = 15
# The prefix of the ids of runs for OpenAI's clients. Those clients cannot follow a takeover.
COMPLETION = "chatcmpl-"
_RETRY_SECONDS = 0.02
_NEEDS_DEPS = "needs_deps"


def event_stream(lines: AsyncIterator[str], **headers: str) -> StreamingResponse:
    unbuffered = {"cache-control": "no-cache", "x-accel-buffering": "no", **headers}
    return StreamingResponse(lines, media_type="text/event-stream", headers=unbuffered)


def _service_name(agent: Agent) -> str:
    """Servers of other agents may use the same store, and must not take over these runs."""
    instructions = agent.instructions if isinstance(agent.instructions, str) else None
    modules = [*(module.name for module in agent.modules), *sorted(agent.handoffs)]
    return f"serve {signature(sorted(agent.tools.get_all_tools()), modules, instructions)}"


async def still_waiting(run: Run) -> list[ApprovalRequest]:
    """A request that has expired holds the run up no longer: a resume denies it."""
    return [request for request in await run.apending() if not request.is_expired]


class Service:
    """`users` are those of the tokens. Without tokens, any number may sign in."""

    def __init__(
        self,
        agent: Agent,
        users: Collection[str],
        load_user: LoadUser | None = None,
        output: Any = None,
        name: str | None = None,
        trusts_history: bool = True,
    ) -> None:
        self.agent, self.output, self.trusts_history = agent, output, trusts_history
        self.has_started = False
        limits = agent.config.server
        sharing = sharing_among(users or ("one", "another"), limits.writable_project)
        self._name = name or _service_name(agent)
        self._load_user = load_user
        self.runs = Runs([agent], limits.max_runs, sharing, self._name)
        self.masker = Masker(config=agent.config)
        self.metrics = Metrics(agent)
        self.tasks: set[asyncio.Task[None]] = set()

    def in_background(self, work: Coroutine[Any, Any, None]) -> None:
        self.tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self.tasks.discard)

    def _arguments(self, identity: Identity) -> dict[str, Any]:
        """A run that no other server could give its deps is left for its own client to resume."""
        is_bound = identity.deps is not None and self._load_user is None
        service = None if is_bound else self._name
        return {"deps": identity.deps, "output": self.output, "service": service}

    def _question(self, prompt: str | Message, caller: Identity) -> str | Message:
        if self._arguments(caller)["service"] is None:
            prompt = Message("user", prompt) if isinstance(prompt, str) else prompt
            prompt.metadata[_NEEDS_DEPS] = True
        return prompt

    async def start(
        self, session: Session, caller: Identity, prompt: str | Message, **more: Any
    ) -> Run:
        question, arguments = self._question(prompt, caller), self._arguments(caller) | more
        return await self.runs.start(session, question, caller.max_runs, **arguments)

    async def resume(self, session: Session, caller: Identity, **more: Any) -> tuple[Run, int]:
        return await self.runs.resume(session, caller.max_runs, **self._arguments(caller) | more)

    async def regenerate(self, run: Run, caller: Identity, prompt: str | None) -> Run:
        fork = self.agent.session(user=caller.user)
        question = None if prompt is None else self._question(prompt, caller)
        arguments = {k: v for k, v in self._arguments(caller).items() if v is not None}
        return await self.runs.regenerate(run, fork, question, caller.max_runs, **arguments)

    async def owner_of(self, session: Session) -> Identity | None:
        """The identity of the run's absent user, or None if the run cannot go on without them."""
        if self._load_user and session.user is not None:
            found = await identity_from(self._load_user, session.user)
            return found if found and found.user == session.user else None
        questions = [message for message in await session.ahistory() if message.is_question]
        is_bound = questions and questions[-1].metadata.get(_NEEDS_DEPS)
        return None if is_bound else Identity(session.user)

    async def take_over(self, run: Run) -> None:
        if owner := await self.owner_of(run.session):
            await run.aresume(**self._arguments(owner))
            self.metrics.takeovers.inc(run.is_here)
        else:  # the user has lost their account
            await run.acancel()

    async def hand_over(self) -> None:
        """Hand runs over to other servers. A run that none could take may finish here instead."""
        store = self.agent.store
        is_shared = store.runs.is_shared and not store.files
        await self.runs.hand_over(lambda run: is_shared and not run.id.startswith(COMPLETION))

    async def with_forks(self, id: str, user: str | None) -> list[Session]:
        """The session, and the forks that a front end's edits made later. Any may have expired."""
        base, first = version_of(id)
        ids = await self.agent.store.ids_with_prefix(user, f"{base}.fork")
        ids += [info.id for info in await self.agent.store.sessions(user, base)]
        found = map(version_of, ids)
        numbers = sorted(number for name, number in found if name == base and number >= first)
        return [self.agent.session(version_id(base, n), user=user) for n in numbers]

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

    def may_answer(self, caller: Identity, request: ApprovalRequest) -> bool:
        yes = Decision(request.call_id, True, None, caller.user, tuple(caller.roles))
        return why_not_allowed(yes, request.roles, request.user) is None

    def check_answer(
        self, caller: Identity, request: ApprovalRequest, answer: shapes.Answer
    ) -> None:
        if request.kind != "approval":
            raise NotPendingError(f"Call {request.call_id!r} waits for its result.")
        given = Decision(request.call_id, answer.approve, None, caller.user, tuple(caller.roles))
        check_decision(given, request)

    async def record(self, run: Run, caller: Identity, call_id: str, answer: shapes.Answer) -> None:
        await run.adecide(
            call_id,
            approve=answer.approve,
            reason=answer.reason,
            by=caller.user,
            remember=answer.remember,
            roles=caller.roles,
            arguments=answer.arguments,
        )

    async def answer(
        self,
        session: Session,
        caller: Identity,
        call_id: str,
        answer: shapes.Answer | shapes.ToolResult,
    ) -> tuple[Run, int] | None:
        """The last decision or result resumes the run. Its new events follow the number."""
        self.runs.require_open()
        await self.require_idle(session)
        run = await session.alatest_run()
        request = next((r for r in await session.apending() if r.call_id == call_id), None)
        if run is None or request is None:
            raise HTTPException(404, "No call with this id waits.")
        if isinstance(answer, shapes.ToolResult):
            await run.aprovide(call_id, answer.result, error=answer.error)
        else:
            self.check_answer(caller, request, answer)
            await self.record(run, caller, call_id, answer)
        if await still_waiting(run):
            return None
        owner = caller if caller.user == session.user else await self.owner_of(session)
        while owner:
            if going := await going_in(session):  # another decision came at the same time
                return going, await going.alast_sequence()
            try:
                return await self.resume(session, owner)
            except SessionConflictError:
                await asyncio.sleep(_RETRY_SECONDS)
            except TooManyRunsError:
                if owner is caller:
                    raise
                break  # the decision stands, and its user's client resumes
        return None

    async def reply_to_answer(
        self, session: Session, resumed: tuple[Run, int] | None, how: str
    ) -> Response:
        if resumed:
            return await self.reply(resumed[0], how, resumed[1])
        run = await session.alatest_run()
        assert run is not None
        return shapes.AsciiJSON(await self.state(run))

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
            if self.runs.is_closing:  # it was handed over, and ends on another server
                await failure_of(await self.run(run.id, run.user))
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


async def _caller(connection: HTTPConnection) -> Identity:
    identity: Identity = connection.scope[IDENTITY]
    return identity


def require_role(caller: Identity, role: str) -> None:
    """The one user of a server without tokens has every role."""
    if caller.user is not None and role not in caller.roles:
        raise HTTPException(403, f"This needs the role {role!r}.")


Caller = Annotated[Identity, Depends(_caller)]
Served = Annotated[Service, Depends(_service)]
User = Annotated[str | None, Depends(_user)]
