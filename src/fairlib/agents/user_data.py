"""All that is stored for a user: listed in pages, exported, erased, or expired."""

from __future__ import annotations

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairlib.agents.handoffs import reachable
from fairlib.core.errors import InputError
from fairlib.core.files import as_base64
from fairlib.core.ids import is_nested
from fairlib.core.interfaces.module import Module
from fairlib.core.interfaces.store import SessionInfo, SessionKey
from fairlib.core.pages import Page, read_cursor
from fairlib.core.sync import call_off_loop, maybe_await
from fairlib.storage import child_files
from fairlib.storage.deletion import child_places, delete_session
from fairlib.storage.session_log import SessionLog
from fairlib.storage.session_state import RunState
from fairlib.tools.results import json_ready

if TYPE_CHECKING:
    from fairlib.agents.agent import Agent

FORMAT_VERSION = 1


def child_folders(agent: Agent) -> list[Path]:
    services = (each._services for each in reachable(agent))
    return [path for each in services for path in each.get(child_files.ChildFolders, ())]


def _modules(agent: Agent) -> dict[str, Module]:
    """Its own by name, and as `agent/name` those of the agents that it can hand off to."""
    found: dict[str, Module] = {}
    for each in reachable(agent):
        prefix = "" if each is agent else f"{each.name}/"
        found |= {prefix + m.name: m for m in each.modules if m not in found.values()}
    return found


async def session_page(
    agent: Agent, user: str | None, limit: int, after: str | None
) -> Page[SessionInfo]:
    found = await agent.store.conversations(user, read_cursor(after, limit), limit + 1)
    cursor = str(found[limit - 1][0]) if len(found) > limit else None
    return Page([info for _, info in found[:limit]], cursor)


async def _sessions_of(agent: Agent, user: str) -> list[SessionInfo]:
    if not isinstance(user, str):
        raise InputError("Name the user, as text.")
    return await agent.store.sessions(user)


async def export_user(agent: Agent, user: str) -> dict[str, Any]:
    infos = await _sessions_of(agent, user)
    keys = [SessionKey(user, info.id) for info in infos]
    places = await child_places(agent.store, keys, child_folders(agent))
    kept = {name: await maybe_await(m.export_user(user)) for name, m in _modules(agent).items()}
    data = {
        "version": FORMAT_VERSION,
        "user": user,
        "sessions": [await _session_data(agent, info) for info in infos],
        "children": as_base64(await call_off_loop(child_files.read_all, *places)),
        "modules": {name: value for name, value in kept.items() if value is not None},
    }
    return dict(json_ready(data))


async def _session_data(agent: Agent, info: SessionInfo) -> dict[str, Any]:
    key = SessionKey(info.user, info.id)
    state, runs = await SessionLog(agent.store, key).replay()
    return {
        **info._asdict(),
        "messages": [message.to_dict() for message in state.messages],
        "unread": [message.text for message in await agent.store.runs.messages(key)],
        "state": state.module_state,
        "usage": state.spent.usage,
        "runs": [await _run_data(agent, key, run) for run in runs],
    }


async def _run_data(agent: Agent, key: SessionKey, run: RunState) -> dict[str, Any]:
    events, after = [], 0
    while batch := await agent.store.runs.events(key, run.run_id, after, agent._codec):
        events += json.loads(agent._codec.encode(batch))["events"]
        after = batch[-1].sequence
    return {
        "id": run.run_id,
        "end": run.end and run.end.status,
        "usage": run.usage,
        "decisions": list(run.decisions.values()),
        "events": events,
    }


async def erase_user(agent: Agent, user: str) -> int:
    infos = await _sessions_of(agent, user)
    for info in infos:
        if info.status == "running" and not info.is_nested:
            run = await agent.session(info.id, user=user).alatest_run()
            if run and await run.astatus() == "running":
                await run.acancel()
    # A nested one goes with its conversation, unless that is kept in another store.
    keys = [SessionKey(user, info.id) for info in sorted(infos, key=lambda info: info.is_nested)]
    count = await _delete(agent, keys)
    for module in _modules(agent).values():
        await maybe_await(module.erase_user(user))
    return count


async def expire_sessions(agent: Agent, idle_for: timedelta) -> int:
    if not (isinstance(idle_for, timedelta) and timedelta() < idle_for < timedelta(days=18_000)):
        raise InputError("idle_for must be a timedelta above 0, such as timedelta(days=30).")
    since = datetime.now(UTC) - idle_for
    keys = [key for key in await agent.store.idle_sessions(since) if not is_nested(key.id)]
    return await _delete(agent, keys, since) if keys else 0


async def _delete(agent: Agent, keys: list[SessionKey], idle_since: datetime | None = None) -> int:
    """SQLite's file is rebuilt once for all of them."""
    folders, deleted = child_folders(agent), []
    try:
        for key in keys:
            log = SessionLog(agent.store, key)
            if await delete_session(log, folders, idle_since=idle_since, erases_traces=False):
                deleted.append(key)
    finally:
        await agent.store.erase_all_traces(deleted)
    return len(deleted)
