"""One session over a WebSocket: JSON commands in, events out."""

import asyncio
import contextlib
import json
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, WebSocket, WebSocketDisconnect
from pydantic import Field, TypeAdapter, ValidationError

from fairlib.agents.session import Session
from fairlib.apps.api import shapes
from fairlib.apps.api.service import Served, Service, User
from fairlib.apps.runs import LiveRun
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


async def _obey(service: Service, session: Session, command: Any) -> LiveRun | None:
    if isinstance(command, _Decide):
        return await service.decide(session, command.call_id, command)
    if command.type in ("run", "resume"):
        return service.runs.start(session, getattr(command, "input", None))
    if isinstance(command, _Say):
        service.send(session, command.input)
    elif run := service.runs.active_in(session):
        run.cancel()
    return None


def _why(error: Exception, service: Service) -> str:
    if isinstance(error, ValidationError):
        return explain_invalid(error)
    return str(error) if isinstance(error, HTTPException) else error_text(error, service.masker)


@router.websocket("/sessions/{id}/socket")
async def converse(socket: WebSocket, service: Served, user: User, id: shapes.SessionId) -> None:
    await socket.accept()
    try:
        session = await service.session(id, user)
    except HTTPException as error:
        await socket.close(_NOT_FOUND, error.detail)
        return

    async def relay(run: LiveRun | None, before: asyncio.Task[None] | None) -> None:
        if before:
            await before
        if run:
            async for batch in run.batches():
                for number, event in batch:
                    await socket.send_text(
                        json.dumps({"id": number, **shapes.event_data(event, service.masker)})
                    )
            await socket.send_text(json.dumps({"type": "end", **service.state(run)}))

    relaying = asyncio.create_task(relay(service.runs.active_in(session), None))
    try:
        with contextlib.suppress(WebSocketDisconnect):
            while (frame := await socket.receive())["type"] == "websocket.receive":
                try:
                    command = _COMMAND.validate_json(frame.get("text") or frame.get("bytes") or "")
                    if run := await _obey(service, session, command):
                        relaying = asyncio.create_task(relay(run, relaying))
                except (ValidationError, FairlibError, HTTPException) as error:
                    why = _why(error, service)
                    await socket.send_text(json.dumps({"type": "error", "message": why}))
    finally:
        await cancel_and_wait(relaying)
