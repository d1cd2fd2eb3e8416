"""Events as a store keeps them for other processes: JSON, masked, without prompts or images."""

from __future__ import annotations

import functools
import json
import typing
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

from pydantic import TypeAdapter

from fairlib.core import events
from fairlib.core.config import Config
from fairlib.core.errors import describe, rebuild_error
from fairlib.core.events import AgentEvent, RunFailedEvent
from fairlib.security.masking import Masker
from fairlib.tools.results import json_ready

FORMAT_VERSION = 1
_RESULT_FIELDS = ("output", "usage", "pending", "steps", "run_id", "session_id")
_PIECE_FIELDS = {"ModelStreamChunkEvent": "text", "ModelReasoningEvent": "reasoning"}
_ENDS_OF_STREAMS = (events.ModelStreamEndEvent, events.ModelInvocationEvent, RunFailedEvent)


class JsonEventCodec:
    def __init__(self, config: Config) -> None:
        self._config = config

    @functools.cached_property
    def _masker(self) -> Masker:
        return Masker(config=self._config)

    def encode(self, events: Sequence[AgentEvent]) -> str:
        data: dict[str, Any] = {"version": FORMAT_VERSION, "events": list(map(_as_data, events))}
        try:
            text = json.dumps(data, default=json_ready)
        except (TypeError, ValueError):  # keys that are not text
            text = json.dumps(json_ready(data))
        streams = _streams(data["events"])
        texts = ("".join(item[name] for item in items) for name, items in streams)
        if not any(map(self._masker.pattern.search, (text, *texts))):
            return text
        data = json.loads(text)
        # A key may be spread over pieces, so the last piece of a stream gets all its text.
        for name, items in _streams(data["events"]):
            whole = "".join(item[name] for item in items)
            if self._masker.pattern.search(whole):
                for item in items:
                    item[name] = whole if item is items[-1] else ""
        return json.dumps(self._masker.in_data(data))

    def ready(self, batch: Sequence[AgentEvent]) -> int:
        """A piece that may end inside a key waits for the rest, and so does all that follows it."""
        count, unsure = 0, dict[tuple[str | None, str], str]()
        for index, event in enumerate(batch, 1):
            if name := _PIECE_FIELDS.get(type(event).__name__):
                text = unsure.pop((event.run_id, name), "") + getattr(event, name)
                if self._masker.may_end_in_key(text):
                    unsure[event.run_id, name] = text
            elif isinstance(event, _ENDS_OF_STREAMS):
                unsure = {key: text for key, text in unsure.items() if key[0] != event.run_id}
            count = count if unsure else index
        return count

    def decode(self, text: str) -> list[AgentEvent]:
        return list(map(_from_data, json.loads(text)["events"]))


def _streams(items: list[dict[str, Any]]) -> list[tuple[str, list[dict[str, Any]]]]:
    """The pieces of each streamed reply and reasoning, with the field that has their text."""
    found: dict[tuple[Any, ...], list[dict[str, Any]]] = {}
    for item in items:
        if name := _PIECE_FIELDS.get(item["type"]):
            key = (name, item["run_id"], item["step"], item.get("stream_id"))
            found.setdefault(key, []).append(item)
    return [(key[0], pieces) for key, pieces in found.items()]


def without_prompts(event: AgentEvent) -> AgentEvent:
    """To be kept after its run. It would hold on to the history that its request had."""
    is_request = isinstance(event, events.ModelInvocationEvent)
    return replace(event, messages=(), reply=None) if is_request else event  # type: ignore[call-arg]


@functools.cache
def _stored_type(kind: Any) -> tuple[str, tuple[str, ...]]:
    """A module's own kind of event is stored as the nearest of ours."""
    known: Any = next(base for base in kind.__mro__ if getattr(events, base.__name__, None) is base)
    return known.__name__, tuple(field.name for field in fields(known) if field.repr)


def _as_data(event: AgentEvent) -> dict[str, Any]:
    kind: Any = type(event)
    name, names = _stored_type(kind)
    data = {"type": name, **{name: getattr(event, name) for name in names}}
    if error := data.get("error"):
        is_raised = isinstance(error, BaseException)
        data["error"] = [type(error).__name__, describe(error)] if is_raised else error
    if result := data.get("result"):
        data["result"] = {"messages": [], **{n: getattr(result, n) for n in _RESULT_FIELDS}}
    return data


@functools.cache
def _readers(kind: Any) -> dict[str, TypeAdapter[Any]]:
    """For the fields that JSON has no form of."""
    return {
        name: TypeAdapter(hint | None, config={"arbitrary_types_allowed": True})
        for name, hint in typing.get_type_hints(kind).items()
        if name != "error" and hint not in (str, int, bool, Any, str | None, int | None)
    }


def _from_data(data: dict[str, Any]) -> AgentEvent:
    kind = getattr(events, data.pop("type"))
    for name, reader in _readers(kind).items():
        if name in data:
            data[name] = reader.validate_python(data[name])
    if isinstance(data.get("error"), list):
        data["error"] = rebuild_error(*data["error"])
    event: AgentEvent = kind(**data)
    return event
