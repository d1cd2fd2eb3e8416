"""`fair sessions`."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import asdict

from fairlib.apps.terminal import note, say
from fairlib.apps.view import request_detail, request_title
from fairlib.core.errors import ApproverNotAllowedError, SessionNotFoundError
from fairlib.core.interfaces.store import AbstractStore, SessionKey
from fairlib.core.jsontext import dumps
from fairlib.core.message import Message
from fairlib.core.pages import LARGEST_PAGE
from fairlib.core.records import FORMAT_VERSION, Decision
from fairlib.core.sync import run_sync
from fairlib.core.types import ApprovalRequest
from fairlib.storage.approvals import waiting_requests
from fairlib.storage.deletion import delete_session
from fairlib.storage.session_log import SessionLog
from fairlib.tools.results import json_ready


def list_all(store: AbstractStore, user: str | None, as_json: bool) -> None:
    found = [info for info in run_sync(store.sessions(user)) if not info.is_nested]
    if as_json:
        print(json.dumps([json_ready(info._asdict()) for info in found]))
        return
    for info in found:
        say(f"{info.updated.astimezone():%Y-%m-%d %H:%M}  {info.status:<11}  {info.id}")
    if not found:
        note("There are no sessions. Those of a named user need --user.")


def _existing(store: AbstractStore, key: SessionKey) -> SessionLog:
    if not run_sync(store.sessions(*key)):
        raise SessionNotFoundError(f"There is no session {key.id!r}: check its id and --user.")
    return SessionLog(store, key)


def transcript(messages: Iterable[Message]) -> Iterable[str]:
    for message in messages:
        if message.content:
            yield f"{message.role}: {message.content}"
        yield from (f"call: {c.tool_name} {dumps(c.tool_input)}" for c in message.tool_calls or ())


def waiting_line(request: ApprovalRequest) -> str:
    return (
        f"{request.call_id} waits for approval. {request_title(request)}\n{request_detail(request)}"
    )


def show(store: AbstractStore, key: SessionKey, as_json: bool) -> None:
    messages = run_sync((log := _existing(store, key)).history())
    pending = log.state.latest_run.pending if log.state.latest_run else []
    if as_json:
        about = {"version": FORMAT_VERSION, **run_sync(store.sessions(*key))[0]._asdict()}
        about |= {"usage": asdict(log.state.spent.usage), "pending": pending}
        print(json.dumps({**json_ready(about), "messages": [m.to_dict() for m in messages]}))
        return
    for line in (*transcript(messages), *map(waiting_line, pending)):
        say(line)


def delete(store: AbstractStore, key: SessionKey) -> None:
    run_sync(delete_session(_existing(store, key)))
    note(f"Deleted {key.id}.")


def list_approvals(store: AbstractStore, user: str | None, roles: list[str], as_json: bool) -> None:
    """Of every user, unless one is named."""
    found, after = [], None
    while True:
        page = run_sync(waiting_requests(store, roles or None, False, LARGEST_PAGE, after))
        found += [each for each in page.items if user in (None, each.key.user)]
        if not (after := page.next):
            break
    if as_json:
        rows = [
            {"user": key.user, "session_id": key.id, "run_id": run_id, "request": request}
            for key, run_id, request in found
        ]
        print(json.dumps(json_ready(rows)))
        return
    for key, _, request in found:
        whose = f" of {key.user}" if key.user else ""
        who = f", for the role {' or '.join(request.roles)}" if request.roles else ""
        say(f"Session {key.id}{whose}{who}:\n{waiting_line(request)}\n")
    if not found:
        note("Nothing waits for approval.")


def decide(store: AbstractStore, key: SessionKey, decision: Decision) -> None:
    """Whoever can write to the store is believed about their name and roles."""
    try:
        run_sync(_existing(store, key).decide(decision))
    except ApproverNotAllowedError as refusal:
        raise ApproverNotAllowedError(f"{refusal} Say who decides with --by and --role.") from None
    note("It is recorded, and counts when the session is resumed.")
