"""Follows a run for one client, across takeovers and other people's decisions."""

from __future__ import annotations

import asyncio
import contextlib
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterable, Iterator

from starlette.responses import Response

from fairlib.agents.run import Run
from fairlib.apps.api import shapes
from fairlib.apps.api.front_ends.transcript import Change, Transcript
from fairlib.apps.api.service import KEEP_ALIVE_SECONDS, Service, event_stream, still_waiting
from fairlib.apps.identity import Identity
from fairlib.apps.view import error_text
from fairlib.core.errors import FairlibError, SessionConflictError

_POLL_SECONDS, _SLOWEST_POLL = 0.05, 2


class Encoder(ABC):
    """Each method gives the lines of one protocol."""

    @abstractmethod
    def begin(self, run: Run, transcript: Transcript) -> Iterator[str]:
        """The transcript has what happened before this request."""

    @abstractmethod
    def change(self, change: Change) -> Iterator[str]: ...

    @abstractmethod
    def end(self, state: shapes.RunState) -> Iterator[str]:
        """`state.pending` has only what this client can answer."""


def follow(
    service: Service, caller: Identity, run: Run, after: int, encoder: Encoder, **headers: str
) -> Response:
    """Events up to the number `after` are not sent one by one, but given to `encoder.begin`."""
    lines = _Follower(service, caller, run, after, encoder).lines()
    return event_stream(lines, **{"x-run-id": run.id, "x-session-id": run.session_id}, **headers)


class _Follower:
    def __init__(
        self, service: Service, caller: Identity, run: Run, after: int, encoder: Encoder
    ) -> None:
        self._service, self._caller, self._run, self._encoder = service, caller, run, encoder
        self._transcript = Transcript(run.id, is_typed=service.output is not None)
        self._known, self._last, self._has_begun = after, 0, False

    def _begin(self) -> str:
        has_begun, self._has_begun = self._has_begun, True
        return "" if has_begun else "".join(self._encoder.begin(self._run, self._transcript))

    def _encode(self, changes: Iterable[Change]) -> str:
        begun = self._begin()
        return begun + "".join(line for each in changes for line in self._encoder.change(each))

    async def lines(self) -> AsyncIterator[str]:
        run, transcript = self._run, self._transcript
        try:
            async for text in self._until_it_needs_the_client():
                yield text
            state = await shapes.state_of(run, self._service.masker)
            result = await run.aresult() if state.status == "answered" else None
        except FairlibError as error:  # the store is down, or a limit forbids going on
            why, result = error_text(error, self._service.masker), None
            state = shapes.RunState(
                id=run.id, session_id=run.session_id, status="interrupted", error=why
            )
        if result:
            yield self._encode(transcript.catch_up(result.messages))
            yield self._encode(transcript.answer(result))
        elif state.status == "paused":
            yield self._encode(transcript.pause(state.pending))
            waiting = (request for request in state.pending if not request.is_expired)
            state.pending = [r for r in waiting if self._service.may_answer(self._caller, r)]
        else:
            yield self._encode(
                transcript.keep() if state.status == "cancelled" else transcript.drop()
            )
        if state.status in ("running", "interrupted") or (
            state.status == "paused" and not state.pending
        ):
            state.status = "interrupted"
            state.error = state.error or "The run was interrupted: connect again."
        yield "".join(self._encoder.end(state))

    async def _until_it_needs_the_client(self) -> AsyncIterator[str]:
        run, service, has_recovered = self._run, self._service, False
        if not self._known:
            yield self._begin()
        status = await run.astatus()
        while True:
            is_free = status == "paused" and not await still_waiting(run)
            if not service.runs.is_closing and (is_free or status == "interrupted"):
                has_recovered = status == "interrupted"
                with contextlib.suppress(SessionConflictError):  # another server was first
                    await service.resume(run.session, self._caller)
            async for text in self._events():
                yield text
            status = await run.astatus()
            if status == "running":
                continue
            if service.runs.is_closing or status not in ("paused", "interrupted"):
                return
            if status == "interrupted" and has_recovered:
                return
            pending = await still_waiting(run)
            if any(service.may_answer(self._caller, request) for request in pending):
                return
            if pending:
                yield self._encode(self._transcript.pause(pending))
                yield self._encode(self._transcript.note("approval", {"pending": pending}))
                async for text in self._others_deciding():
                    yield text
                yield self._encode(self._transcript.note("approval", {"pending": []}))
            await asyncio.sleep(_POLL_SECONDS)
            status = await run.astatus()

    async def _others_deciding(self) -> AsyncIterator[str]:
        began = said_at = time.monotonic()
        while not self._service.runs.is_closing and await still_waiting(self._run):
            await asyncio.sleep(min(_POLL_SECONDS + (time.monotonic() - began) / 10, _SLOWEST_POLL))
            if time.monotonic() - said_at > KEEP_ALIVE_SECONDS:
                said_at = time.monotonic()
                yield ":\n\n"

    async def _events(self) -> AsyncIterator[str]:
        async for batch in self._run.abatches(self._last, KEEP_ALIVE_SECONDS):
            lines = []
            for event in batch:
                self._last = event.sequence
                if event.sequence <= self._known:
                    list(self._transcript.take(event))
                else:
                    lines.append(self._encode(self._transcript.take(event)))
            if text := "".join(lines) if batch else ":\n\n":
                yield text
