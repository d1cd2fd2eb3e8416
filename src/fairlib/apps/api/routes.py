"""Sessions, runs, approvals, uploads and tools."""

from typing import Annotated, Any

from fastapi import APIRouter, Header, HTTPException, Query, Response, UploadFile

from fairlib.apps.api import shapes
from fairlib.apps.api.service import Caller, Served, User
from fairlib.apps.commands import model_name
from fairlib.apps.runs import going_in
from fairlib.apps.uploads import uploads_of
from fairlib.core.errors import InputError
from fairlib.core.pages import LARGEST_PAGE
from fairlib.core.sync import call_off_loop
from fairlib.core.types import ApprovalRequest

router = APIRouter()


@router.get("/tools")
async def tools(service: Served) -> list[dict[str, Any]]:
    """The agent's tools, with their schemas."""
    found = (await service.agent.atool_registry()).get_all_tools().values()
    return [{**vars(tool.tool_spec), "effect": tool.side_effect} for tool in found]


@router.post("/sessions", status_code=201)
async def create_session(
    service: Served, caller: Caller, body: shapes.NewSession | None = None
) -> dict[str, str]:
    """Begin a conversation, or import one."""
    session = service.agent.session(body.id if body else None, user=caller.user, deps=caller.deps)
    if not await session.acreate():
        raise HTTPException(409, "You have a session with this id already.")
    if body and body.messages:
        try:
            await session.aimport(body.messages, format=body.format, trusted=False)
        except InputError:
            await session.adelete()
            raise
    return {"id": session.id, "model": model_name(service.agent)}


@router.get("/sessions")
async def list_sessions(
    service: Served,
    user: User,
    response: Response,
    limit: Annotated[int | None, Query(ge=1, le=LARGEST_PAGE)] = None,
    after: str | None = None,
) -> list[shapes.SessionSummary]:
    """Your latest 100 conversations, oldest first. With `limit` or `after`, a page, newest first.

    The header `Link` gives the page of those before them.
    """
    page = await service.agent.asession_page(user, limit=limit or 100, after=after)
    shapes.link_next(response, limit or 100, page.next)
    found = page.items[::-1] if limit is None and after is None else page.items
    return [shapes.SessionSummary(**info._asdict()) for info in found]


@router.get("/sessions/{id}")
async def show_session(service: Served, user: User, id: shapes.SessionId) -> shapes.SessionDetail:
    """All its messages, what it has used, and the run that is going."""
    session = await service.session(id, user)
    run, (info, *_) = await going_in(session), await service.agent.store.sessions(user, id)
    return shapes.SessionDetail(
        **info._asdict(),
        messages=[message.to_dict() for message in await session.ahistory()],
        pending=await session.apending(),
        usage=await session.ausage(),
        run_id=run.id if run else None,
        agent=await session.acurrent_agent(),
    )


@router.delete("/sessions/{id}", status_code=204)
async def delete_session(service: Served, user: User, id: shapes.SessionId) -> None:
    """Erase it, with its children's sessions and files. Other files that its runs wrote stay."""
    sessions = await service.with_forks(id, user) or [await service.session(id, user)]
    for session in sessions:
        await service.require_idle(session)
    for session in reversed(sessions):
        await session.adelete()


@router.post("/sessions/{id}/runs", response_model=shapes.RunState)
async def start_run(
    service: Served, caller: Caller, id: shapes.SessionId, body: shapes.NewRun
) -> Response:
    """Ask. The run goes on if you disconnect."""
    session = await service.session(id, caller.user)
    run = await service.start(session, caller, body.input, client_tools=body.client_tools)
    return await service.reply(run, body.reply)


@router.post("/sessions/{id}/resume", response_model=shapes.RunState)
async def resume(
    service: Served, caller: Caller, id: shapes.SessionId, body: shapes.Waiting | None = None
) -> Response:
    """Go on with a run that was interrupted, or that failed."""
    run, after = await service.resume(await service.session(id, caller.user), caller)
    return await service.reply(run, body.reply if body else "wait", after)


@router.post("/sessions/{id}/messages", status_code=204)
async def send_message(
    service: Served, user: User, id: shapes.SessionId, body: shapes.NewMessage
) -> None:
    """Tell the run that is going something, before its next step."""
    await service.send(await service.session(id, user), body.input)


@router.get("/sessions/{id}/approvals")
async def list_approvals(
    service: Served, user: User, id: shapes.SessionId
) -> list[ApprovalRequest]:
    """The calls that wait for you. `preview` has the diff or the command."""
    return await (await service.session(id, user)).apending()


@router.post("/sessions/{id}/approvals/{call_id}", response_model=shapes.RunState)
async def decide(
    service: Served, caller: Caller, id: shapes.SessionId, call_id: str, body: shapes.NewDecision
) -> Response:
    """Approve or deny a call. The last answer resumes the run."""
    session = await service.session(id, caller.user)
    resumed = await service.answer(session, caller, call_id, body)
    return await service.reply_to_answer(session, resumed, body.reply)


@router.post("/sessions/{id}/results/{call_id}", response_model=shapes.RunState)
async def provide(
    service: Served, caller: Caller, id: shapes.SessionId, call_id: str, body: shapes.NewResult
) -> Response:
    """Give the result of a client tool. The last answer resumes the run."""
    session = await service.session(id, caller.user)
    resumed = await service.answer(session, caller, call_id, body)
    return await service.reply_to_answer(session, resumed, body.reply)


@router.get("/runs/{id}", response_model=shapes.RunState)
async def show_run(service: Served, user: User, id: str) -> Response:
    """Its status, and its outcome once it has one."""
    return shapes.AsciiJSON(await service.state(await service.run(id, user)))


@router.get("/runs/{id}/events")
async def run_events(
    service: Served, user: User, id: str, last_event_id: Annotated[int, Header(ge=0)] = 0
) -> Response:
    """Server-sent events, from the one after `Last-Event-ID`. After the `end`, it is a 204."""
    run = await service.run(id, user)
    has_stopped = await run.astatus() not in ("running", "interrupted")
    if has_stopped and last_event_id >= max(await run.alast_sequence(), 1):
        return Response(status_code=204)
    return service.events(run, last_event_id)


@router.post("/runs/{id}/cancel", response_model=shapes.RunState)
async def cancel_run(service: Served, user: User, id: str) -> Response:
    """Stop it."""
    await (run := await service.run(id, user)).acancel()
    return await service.reply(run, "wait")


@router.post("/uploads", status_code=201)
async def upload(service: Served, user: User, file: UploadFile) -> dict[str, str]:
    """Add a document to those that the agent searches for you alone."""
    add = uploads_of(service.agent).add
    return {"name": await call_off_loop(add, user, file.filename or "", await file.read())}


@router.get("/uploads")
async def list_uploads(service: Served, user: User) -> list[dict[str, str]]:
    """The documents that you have added."""
    return [{"name": name} for name in await call_off_loop(uploads_of(service.agent).names, user)]


@router.delete("/uploads/{name}", status_code=204)
async def delete_upload(service: Served, user: User, name: str) -> None:
    """Take one back. Passages that a session has been shown stay in that session."""
    if not await call_off_loop(uploads_of(service.agent).delete, user, name):
        raise HTTPException(404, "You have no upload of this name.")
