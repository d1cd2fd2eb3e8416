"""Says which calls with effects a stopped run had made, so that nobody makes them again."""

from __future__ import annotations

import contextlib

from fairlib.core.errors import StoreError
from fairlib.core.interfaces.store import AbstractStore, SessionKey
from fairlib.core.jsontext import dumps
from fairlib.core.message import Action
from fairlib.core.records import CallResult, Input, Started, Step

WRITES_HEADING = "\nThese calls with effects were made already. Do not repeat them:\n"
_OUTCOMES = {"done": "gave", "failed": "failed, maybe in part:"}
# For a call's arguments, and for its result.
_PART_CHARS = 400
# Below the usual cap on a result, so that many calls are shortened and none is cut out.
_REPORT_CHARS = 30_000


def _shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]} ... {text[-limit // 2 :]}"


def report_of(lines: list[str]) -> str:
    """To follow other text. It is empty if there are none."""
    room = max(80, _REPORT_CHARS // (len(lines) or 1))
    return (
        WRITES_HEADING + "\n".join(f"- {_shortened(line, room)}" for line in lines) if lines else ""
    )


def _lines(call: Action, result: CallResult | None) -> list[str]:
    """The call, and those that its own result reports."""
    text, _, reported = (result.text if result else "").partition(WRITES_HEADING)
    outcome = "may or may not have taken effect"
    if result and result.status in _OUTCOMES:
        outcome = f"{_OUTCOMES[result.status]} {_shortened(' '.join(text.split()), _PART_CHARS)}"
    own = f"{call.tool_name} {_shortened(dumps(call.tool_input), _PART_CHARS)} {outcome}"
    return [own, *(line.removeprefix("- ") for line in reported.splitlines())]


async def _own_writes(
    store: AbstractStore, key: SessionKey, run_id: str | None
) -> dict[str, list[str]]:
    """By the id of the call. The whole log is read, since a compaction hides earlier steps."""
    calls: dict[str | None, Action] = {}
    results: dict[str, CallResult | None] = {}
    wanted = True
    for _, record in await store.load(key, whole=True):
        match record:
            case Input():
                wanted = run_id in (None, record.run_id)
            case Step():
                calls |= {call.call_id: call for call in record.message.tool_calls or ()}
            case Started() if wanted:
                results[record.call_id] = None
            case CallResult() if record.call_id in results:
                results[record.call_id] = record
    return {id: _lines(calls[id], result) for id, result in results.items()}


async def _nested_ids(store: AbstractStore, key: SessionKey) -> list[str]:
    with contextlib.suppress(StoreError):  # a store of the user's own may have no listing
        return await store.ids_with_prefix(key.user, f"{key.id}/call_")
    return []


async def _writes(
    store: AbstractStore, key: SessionKey, run_id: str | None, nested: list[str] | None
) -> list[str]:
    own, lines = await _own_writes(store, key, run_id), []
    nested = await _nested_ids(store, key) if own and nested is None else nested
    for call_id, (line, *reported) in own.items():
        below = await _writes_in_call(store, key, call_id, nested or [])
        # An agent that a tool called directly has no session here: only the result tells of it.
        lines += [line, *(below or reported)]
    return lines


async def _writes_in_call(
    store: AbstractStore, key: SessionKey, call_id: str, nested: list[str]
) -> list[str]:
    prefix, lines = f"{key.id}/{call_id}.", []
    for id in nested:
        if id.startswith(prefix) and "/call_" not in id.removeprefix(prefix):
            lines += await _writes(store, SessionKey(key.user, id), None, nested)
    return lines


async def writes_of_run(
    store: AbstractStore, key: SessionKey, run_id: str | None = None
) -> list[str]:
    """A line for each, with those of its nested runs. Without `run_id`, of the whole session."""
    return await _writes(store, key, run_id, None)


async def writes_of_call(store: AbstractStore, key: SessionKey, call_id: str) -> list[str]:
    """Those of the runs that are nested in one call, at any depth."""
    return await _writes_in_call(store, key, call_id, await _nested_ids(store, key))
