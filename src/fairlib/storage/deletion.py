"""Erases a session: its records, those of its nested runs, and its children's files."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from fairlib.core.errors import StoreError
from fairlib.core.ids import OF_A_CALL
from fairlib.core.interfaces.store import AbstractStore, SessionKey
from fairlib.core.records import ModuleState, Snapshot
from fairlib.core.sync import call_off_loop
from fairlib.storage import child_files
from fairlib.storage.session_log import SessionLog


async def delete_session(
    log: SessionLog,
    child_folders: Iterable[Path] = (),
    *,
    idle_since: datetime | None = None,
    erases_traces: bool = True,
) -> bool:
    """It waits for a run that is going. False if it does not exist, or was used since `idle_since`.

    The session stays listed until all is gone, so a deletion that breaks off can be repeated.
    """
    store, key = log.store, log.key
    if not (await store.sessions(*key) or await _nested(store, key)):
        return False
    async with log.writing(load=False) as writer:
        if idle_since and any(info.updated >= idle_since for info in await store.sessions(*key)):
            return False
        nested = await _nested(store, key)  # only now can its run start no more of them
        places = await child_places(store, [key, *nested], child_folders)
        await call_off_loop(child_files.erase, *places)
        for each in nested:
            await _append(store, each, Snapshot(()))
        await writer.append(Snapshot(()))
        await store.runs.erase(key)
        await store.waiting.keep_only(key, ())
        if erases_traces:
            await store.erase_traces(key)
        for each in nested:
            await _append(store, each, Snapshot((), deletes=True))
        await writer.append(Snapshot((), deletes=True))
    return True


async def _nested(store: AbstractStore, key: SessionKey) -> list[SessionKey]:
    ids = await store.ids_with_prefix(key.user, f"{key.id}/call_")
    return [SessionKey(key.user, id) for id in ids if OF_A_CALL.match(id, len(key.id) + 1)]


async def _append(store: AbstractStore, key: SessionKey, record: Snapshot) -> None:
    async with SessionLog(store, key).writing(load=False) as writer:
        await writer.append(record)


async def child_places(
    store: AbstractStore, keys: list[SessionKey], known: Iterable[Path]
) -> tuple[set[Path], set[str]]:
    """The folders that may hold the files of these sessions' children, and the children's ids."""
    # A child's record may name no folder, or the project may have moved since.
    roots = {*known, Path(child_files.DEFAULT_FOLDER)}
    roots |= {file.parent.parent / "children" for file in store.files}
    task_ids = set(filter(None, (child_files.task_id_of(key.id) for key in keys)))
    for key in keys:
        for child in await _children_of(store, key):
            task_ids.add(str(child.get("task_id")))
            roots |= {Path(str(child["folder"]))} if child.get("folder") else set()
    return roots, task_ids


async def _children_of(store: AbstractStore, key: SessionKey) -> list[dict[str, object]]:
    """A session whose records cannot be read can still be deleted."""
    saved = None
    with contextlib.suppress(StoreError):
        for _, record in await store.load(key):
            if isinstance(record, Snapshot):
                saved = record.module_state.get(child_files.STATE)
            elif isinstance(record, ModuleState) and record.module == child_files.STATE:
                saved = record.value
    return [child for child in saved if isinstance(child, dict)] if isinstance(saved, list) else []
