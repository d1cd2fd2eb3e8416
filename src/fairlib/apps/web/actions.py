"""What the page's buttons do. Each changes the store, and the tabs then draw what it holds."""

import json
from typing import Any

from fastapi import APIRouter, HTTPException, UploadFile
from pydantic import BaseModel, ConfigDict

from fairlib.apps.answering import DECLINED
from fairlib.apps.api import shapes, supervision
from fairlib.apps.chats import cancel_paused, chat_id, next_version_id, title_from, write_notes
from fairlib.apps.identity import Identity
from fairlib.apps.presets import module_names
from fairlib.apps.runs import failure_of, going_in
from fairlib.apps.uploads import takes_uploads, uploads_of
from fairlib.apps.web.panels import changes_of
from fairlib.apps.web.visit import Visit, Visiting
from fairlib.core.errors import InputError
from fairlib.core.message import Message
from fairlib.core.sync import call_off_loop
from fairlib.retrieval.uploads import stored_name

router = APIRouter(prefix="/page", include_in_schema=False)
# These commands change only what one tab shows.
_OF_THE_TAB: dict[str, dict[str, Any]] = {
    "/verbose": {"verbose": True},
    "/monitor": {"panel": "triggers"},
}


class Said(BaseModel):
    text: str


class Again(BaseModel):
    run: str
    text: str | None = None


class Decided(BaseModel):
    """`owner` and `session` are set for a request of the inbox."""

    call: str
    answer: str
    reason: str = ""
    arguments: str = ""
    owner: str | None = None
    session: str | None = None


class Answered(BaseModel):
    """The form's own fields come as `field0`, `field1` and so on."""

    model_config = ConfigDict(extra="allow")

    call: str
    answer: str


class Chosen(BaseModel):
    model: str
    modules: list[str] = []


@router.post("/send")
async def send(visit: Visiting, body: Said) -> dict[str, Any]:
    if (text := body.text.strip()).lower() in _OF_THE_TAB:
        return _OF_THE_TAB[text.lower()]
    conversation, store = visit.conversation, visit.agent.store
    reply = await conversation.handle(text)
    if reply.message:
        await _send(visit, reply.message)
    if conversation.choice != visit.choice:
        await visit.site.remember(visit.user, visit.id, model=conversation.choice.model)
    elif visit.notes and not visit.exists and await store.sessions(visit.user, visit.id):
        await write_notes(store, visit.user, visit.id, **visit.notes)
    visit.changed()
    if (id := chat_id(conversation.session.id)) != visit.id:
        return {"open": id if await store.sessions(visit.user, conversation.session.id) else ""}
    if reply.message and not reply.text:
        return {}
    heading = "Attachments" if reply.message else text.split()[0]
    return {"heading": heading, "output": reply.text} | (
        {"draft": reply.draft} if reply.draft else {}
    )


async def _send(visit: Visit, message: Message) -> None:
    session = visit.session
    if not (visit.exists and await session.asend(message.typed)):
        if visit.exists and (ending := await going_in(session)):  # it has its answer already
            await failure_of(ending)
        await visit.service.start(session, visit.caller, message)


@router.post("/stop")
async def stop(visit: Visiting) -> dict[str, Any]:
    if run := await visit.session.alatest_run():
        await run.acancel()
    visit.changed()
    return {}


@router.post("/retry")
async def retry(visit: Visiting) -> dict[str, Any]:
    await visit.service.resume(visit.session, visit.caller)
    visit.changed()
    return {}


@router.post("/again")
async def regenerate(visit: Visiting, body: Again) -> dict[str, Any]:
    await visit.service.require_idle(visit.session)
    run = await visit.service.run(body.run, visit.user)
    if chat_id(run.session_id) != visit.id:
        raise HTTPException(404, "This chat has no such message.")
    fork = visit.agent.session(next_version_id(visit.session.id), user=visit.user)
    await visit.service.runs.regenerate(run, fork, body.text, visit.caller.max_runs, stream=True)
    await cancel_paused(visit.session)
    visit.changed()
    return {}


@router.post("/decide")
async def decide(visit: Visiting, body: Decided) -> dict[str, Any]:
    try:
        arguments = json.loads(body.arguments) if body.answer == "correct" else None
    except (ValueError, RecursionError) as error:
        raise InputError(f"The arguments are not JSON: {error}") from None
    if body.answer == "correct" and not isinstance(arguments, dict):
        raise InputError("The arguments must be a JSON object.")
    answer = shapes.Answer(
        approve=body.answer in ("approve", "always", "correct"),
        remember=body.answer == "always",
        reason=body.reason.strip() or None,
        arguments=arguments,
    )
    if body.session is None:
        await visit.service.answer(visit.session, visit.caller, body.call, answer)
        visit.changed()
        return {}
    owner, id = body.owner or None, chat_id(body.session)
    theirs = await Visit.of(visit.site, Identity(owner), id)
    ruling = supervision.Ruling(user=owner, session_id=body.session, **dict(answer))
    await supervision.decide_for(theirs.service, visit.caller, body.call, ruling)
    theirs.changed()
    return {"panel": "inbox"}


@router.post("/answer")
async def answer_question(visit: Visiting, body: Answered) -> dict[str, Any]:
    asked = (r.question for r in await visit.session.apending() if r.call_id == body.call)
    if (question := next(asked, None)) is None:
        raise HTTPException(404, "No question with this id waits.")
    answer = shapes.ToolResult(error=DECLINED)
    if body.answer == "send":
        typed = body.model_extra or {}
        values = {
            field.name: field.parse(str(typed.get(f"field{number}", "")))
            for number, field in enumerate(question.fields())
        }
        answer = shapes.ToolResult(result={k: v for k, v in values.items() if v is not None})
    await visit.service.answer(visit.session, visit.caller, body.call, answer)
    visit.changed()
    return {}


@router.post("/rename")
async def rename(visit: Visiting, body: Said) -> dict[str, Any]:
    if not (visit.exists and (title := title_from(body.text))):
        raise InputError("Give a title, to a chat that has a message.")
    await write_notes(visit.agent.store, visit.user, visit.id, title=title)
    visit.changed()
    return {"close": True}


@router.post("/delete")
async def delete(visit: Visiting) -> dict[str, Any]:
    for session in reversed(await visit.versions()):
        if run := await going_in(session):
            await run.acancel()
        await session.adelete()
    await visit.agent.session(visit.id, user=visit.user).adelete()  # its notes, if it had expired
    visit.changed()
    return {"open": ""}


@router.post("/choose")
async def choose(visit: Visiting, body: Chosen) -> dict[str, Any]:
    site, model = visit.site, body.model.strip()
    await site.service_for(choice := site.choice_of(model, body.modules))
    modules = module_names(choice, visit.agent.config)
    await site.remember(visit.user, visit.id, model=model, modules=modules)
    visit.changed()
    return {"close": True}


@router.post("/undo")
async def undo(visit: Visiting, body: Said) -> dict[str, Any]:
    """The chat's latest change to files, or with `all` every one."""
    workspace, changes = await changes_of(visit)
    last, said = None if body.text == "all" else 1, []
    for session_id in dict.fromkeys(id for id, _ in changes[:last]):
        assert workspace is not None
        said.append(str(await call_off_loop(workspace.undo, last, visit.user, session_id)))
    visit.changed()
    return {"panel": "changes", "notice": "\n".join(said) or "There is nothing to undo."}


@router.post("/uploads")
async def upload(visit: Visiting, file: UploadFile) -> dict[str, Any]:
    site, given = visit.site, file.filename or ""
    choice, service = await site.chosen(visit.user, visit.notes, for_uploads=True)
    uploads = uploads_of(service.agent)
    is_known = stored_name(given) in uploads.names(visit.user)
    name = await call_off_loop(uploads.add, visit.user, given, await file.read())
    if "modules" in visit.notes and not takes_uploads(visit.agent):
        await site.remember(visit.user, visit.id, modules=module_names(choice, site.first.config))
    visit.changed()
    return {"notice": f"{name} {'replaced the one of that name' if is_known else 'was added'}."}


@router.post("/remove-upload")
async def remove_upload(visit: Visiting, body: Said) -> dict[str, Any]:
    _, service = await visit.site.chosen(visit.user, visit.notes, for_uploads=True)
    await call_off_loop(uploads_of(service.agent).delete, visit.user, body.text)
    visit.changed()
    return {"panel": "documents"}
