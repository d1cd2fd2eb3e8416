"""One session over a WebSocket: JSON commands in, events out."""

import asyncio
import contextlib
import json
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, WebSocket, WebSocketDisconnect
from pydantic import Field, TypeAdapter, ValidationError

from fairlib.agents.run import Run
from fairlib.agents.session import Session
from fairlib.apps.api import shapes
from fairlib.apps.api.service import Caller, Served, Service
from fairlib.apps.identity import Identity
from fairlib.apps.view import error_text
from fairlib.core.errors import FairlibError
from fairlib.core.interfaces.tools import explain_invalid
from fairlib.core.sync import cancel_and_wait

router = APIRouter()
_NOT_FOUND = 4404


class _Say(shapes.NewMessage):
    type: Literal["run", "message"]


class _Decide(shapes.Answer):
    type: Literal["decide"]
    call_id: str


class _Plain(shapes.Body):
    type: Literal["cancel", "resume"]


_COMMAND: TypeAdapter[Any] = TypeAdapter(
    Annotated[_Say | _Decide | _Plain, Field(discriminator="type")]
)


async def _obey(
    service: Service, session: Session, caller: Identity, command: Any
) -> tuple[Run, int] | None:
    """The run that it starts or resumes, and the number that its new events follow."""
    if isinstance(command, _Decide):
        return await service.answer(session, caller, command.call_id, command)
    if command.type == "run":
        return await service.start(session, caller, command.input), 0
    if command.type == "resume":
        return await service.resume(session, caller)
    if isinstance(command, _Say):
        await service.send(session, command.input)
    elif run := await session.alatest_run():
        is_idle = await run.astatus() in ("paused", "interrupted") and not await run.ais_active()
        after = await run.alast_sequence()
        await run.acancel()
        if is_idle:  # its events are not being relayed
            return run, after
    return None


def _why(error: Exception, service: Service) -> str:
    if isinstance(error, ValidationError):
        return explain_invalid(error)
    return str(error) if isinstance(error, HTTPException) else error_text(error, service.masker)


@router.websocket("/sessions/{id}/socket")
async def converse(
    socket: WebSocket, service: Served, caller: Caller, id: shapes.SessionId
) -> None:
    await socket.accept()
    try:
        session = await service.session(id, caller.user)
    except HTTPException as error:
        await socket.close(_NOT_FOUND, error.detail)
        return

    async def relay(run: Run | None, after: int, before: asyncio.Task[None] | None) -> None:
        if before:
            await before
        if run:
            async for event in run.aevents(max(after, sent.get(run.id, 0))):
                data = {"id": event.sequence, **shapes.event_data(event, service.masker)}
                await socket.send_text(json.dumps(data))
                sent[run.id] = event.sequence
            await socket.send_text(json.dumps({"type": "end", **await service.state(run)}))

    sent: dict[str, int] = {}
    latest = await session.alatest_run()
    active = latest if latest and await latest.ais_active() else None
    relaying = asyncio.create_task(relay(active, 0, None))
    try:
        with contextlib.suppress(WebSocketDisconnect):
            while (frame := await socket.receive())["type"] == "websocket.receive":
                try:
                    command = _COMMAND.validate_json(frame.get("text") or frame.get("bytes") or "")
                    if started := await _obey(service, session, caller, command):
                        relaying = asyncio.create_task(relay(*started, relaying))
                except (ValidationError, FairlibError, HTTPException) as error:
                    why = _why(error, service)
                    await socket.send_text(json.dumps({"type": "error", "message": why}))
    finally:
        await cancel_and_wait(relaying)
