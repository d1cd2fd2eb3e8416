"""Forks of a conversation, and the export and erasure of a user."""

from fastapi import APIRouter, HTTPException, Response

from fairlib.apps.api import shapes
from fairlib.apps.api.service import Caller, Served, User, require_role
from fairlib.apps.identity import OPERATOR, Identity
from fairlib.core.errors import InputError

router = APIRouter()
_LONGEST_NAME = 160


@router.post("/sessions/{id}/fork", status_code=201)
async def fork(
    service: Served, user: User, id: shapes.SessionId, body: shapes.NewFork | None = None
) -> dict[str, str]:
    """A new session with these messages, or those `before` a run. No approval carries over."""
    session, body = await service.session(id, user), body or shapes.NewFork()
    if body.id and await service.agent.store.sessions(user, body.id):
        raise HTTPException(409, "You have a session with this id already.")
    return {"id": (await session.afork(body.before, body.id)).id}


@router.post("/runs/{id}/regenerate", response_model=shapes.RunState)
async def regenerate(
    service: Served, caller: Caller, id: str, body: shapes.NewAttempt | None = None
) -> Response:
    """Ask again, or ask an edited `input`, in a fork from before this run."""
    body = body or shapes.NewAttempt()
    run = await service.regenerate(await service.run(id, caller.user), caller, body.input)
    return await service.reply(run, body.reply)


def _whose(caller: Identity, name: str | None) -> str:
    if name not in (None, caller.user):
        require_role(caller, OPERATOR)
    if not (name := caller.user if name is None else name) or len(name) > _LONGEST_NAME:
        raise InputError(f"Give the user's name, of 1 to {_LONGEST_NAME} characters.")
    return name


@router.get("/user")
async def export_user(service: Served, caller: Caller, name: str | None = None) -> Response:
    """All that is kept of you. An `operator` can give another's `name`."""
    return shapes.AsciiJSON(await service.agent.aexport_user(_whose(caller, name)))


@router.delete("/user")
async def erase_user(service: Served, caller: Caller, name: str | None = None) -> dict[str, int]:
    """Cancel your runs, and erase all that is kept of you. An `operator` can give a `name`."""
    return {"sessions": await service.agent.aerase_user(_whose(caller, name))}
