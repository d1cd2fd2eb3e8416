"""What waits for approval in all users' sessions, for those whose roles let them decide."""

from typing import Any

from fastapi import APIRouter, HTTPException, Response
from pydantic import BaseModel

from fairlib.apps.api import shapes
from fairlib.apps.api.service import Caller, Served
from fairlib.apps.identity import SUPERVISOR, Identity
from fairlib.core.errors import ConfigurationError
from fairlib.core.types import ApprovalRequest

router = APIRouter()


class WaitingCall(BaseModel):
    user: str | None
    session_id: str
    run_id: str
    request: ApprovalRequest


class Ruling(shapes.Answer):
    """`user` and `session_id` are those of the list."""

    user: str | None
    session_id: str


def _roles_of(caller: Identity) -> list[str] | None:
    """None for one who sees every request."""
    if caller.user is None or SUPERVISOR in caller.roles:
        return None
    if not caller.roles:
        raise HTTPException(403, "This needs a role. Your own calls are in your sessions.")
    return list(caller.roles)


@router.get("/approvals")
async def list_all_approvals(
    service: Served,
    caller: Caller,
    response: Response,
    limit: shapes.PageSize = 50,
    after: str | None = None,
) -> list[WaitingCall]:
    """Oldest first: all for a `supervisor`, and else those that name one of your roles."""
    page = await service.agent.aapprovals(_roles_of(caller), limit=limit, after=after)
    shapes.link_next(response, limit, page.next)
    return [
        WaitingCall(
            user=w.run.user, session_id=w.run.session_id, run_id=w.run.id, request=w.request
        )
        for w in page.items
    ]


@router.post("/approvals/{call_id}")
async def decide_for(service: Served, caller: Caller, call_id: str, body: Ruling) -> dict[str, Any]:
    """Approve, correct or deny a call of the list. The run's answer goes only to its user."""
    roles = _roles_of(caller)
    try:
        session = service.agent.session(body.session_id, user=body.user)
        pending = await session.apending()
    except ConfigurationError:  # an id that no store could have
        pending = []
    if not any(
        (request.call_id, request.kind) == (call_id, "approval")
        and (roles is None or set(roles) & set(request.roles))
        for request in pending
    ):
        raise HTTPException(404, "No call with this id waits for you.")
    return {"resumed": await service.answer(session, caller, call_id, body) is not None}
