"""Provider-neutral messages, and the steps that a planner reads out of a reply."""

from __future__ import annotations

import base64
import functools
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, TypeVar, get_args

from pydantic import PlainSerializer, TypeAdapter, ValidationError

from fairlib.core.errors import InputError
from fairlib.core.jsontext import with_all_digits
from fairlib.core.validation import first_problem

T = TypeVar("T")
Role = Literal["system", "user", "assistant", "tool"]
OBSERVATION_PREFIX = "Observation: "
# In a step's metadata: the tools whose calls wait for its look-ups, with the keys that they lack.
PUT_OFF = "put_off"

_ROLES = get_args(Role)
_IMAGE_SIGNATURES = {
    rb"\x89PNG": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8": "image/gif",
    rb"RIFF....WEBP": "image/webp",  # WAV and AVI begin with RIFF too
}


def with_fields(value: T, /, **changes: Any) -> T:
    """A `dataclasses.replace` that skips validation.

    It is ten times faster, and each step uses it.
    """
    copy = object.__new__(type(value))
    own = vars(copy)
    own.update(vars(value), **changes)
    if "_derived" in own:  # drop cached conversions, which are now stale
        own["_derived"] = {}
    return copy


class DoneReason(StrEnum):
    """Why a model stopped writing."""

    STOP = auto()
    LENGTH = auto()
    TOOL_CALLS = auto()
    CONTENT_FILTER = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Usage:
    """What one model call used, or several added up. None means that it is not known.

    `prompt_tokens` includes those read from and written to the provider's cache, and
    `completion_tokens` includes reasoning. `cost` is in US dollars.

    `cache_write_tokens` includes `long_cache_write_tokens`, which are kept for an hour or more.
    `web_searches` and `code_sessions` count uses of the provider's own tools. Of a sum,
    `service_tier` and `request_id` are the last request's.
    """

    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_duration_ms: float | None = None
    model: str | None = None
    done_reason: DoneReason | None = None
    raw_done_reason: str | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cost: float | None = None
    reasoning_tokens: int | None = None
    long_cache_write_tokens: int | None = None
    web_searches: int | None = None
    code_sessions: int | None = None
    service_tier: str | None = None
    request_id: str | None = None

    def __add__(self, later: Usage) -> Usage:
        def total(first: Any, second: Any) -> Any:
            return first if second is None else second + (first or 0)

        if _NOTHING_USED in (self, later):
            return later if self == _NOTHING_USED else self
        return Usage(
            total(self.prompt_tokens, later.prompt_tokens),
            total(self.completion_tokens, later.completion_tokens),
            total(self.total_duration_ms, later.total_duration_ms),
            later.model or self.model,
            later.done_reason or self.done_reason,
            later.raw_done_reason or self.raw_done_reason,
            total(self.cache_read_tokens, later.cache_read_tokens),
            total(self.cache_write_tokens, later.cache_write_tokens),
            # One unknown price makes the sum unknown: it must not pass for free.
            None if self.cost is None or later.cost is None else self.cost + later.cost,
            total(self.reasoning_tokens, later.reasoning_tokens),
            total(self.long_cache_write_tokens, later.long_cache_write_tokens),
            total(self.web_searches, later.web_searches),
            total(self.code_sessions, later.code_sessions),
            later.service_tier or self.service_tier,
            later.request_id or self.request_id,
        )


_NOTHING_USED = Usage()


@dataclass(frozen=True)
class Image:
    """An image, as base64 text."""

    data: str = field(repr=False)
    media_type: str

    @classmethod
    def of(cls, source: Image | bytes | Path | str) -> Image:
        """An image from its bytes, its path, or base64 text."""
        if isinstance(source, Image):
            return source
        if isinstance(source, Path):
            try:
                source = source.read_bytes()
            except OSError as error:
                raise InputError(
                    f"Cannot read {source!s}: {error.strerror}. Check the path."
                ) from None
        elif isinstance(source, str):
            try:
                source = base64.b64decode(source.rpartition("base64,")[2], validate=True)
            except ValueError:
                raise InputError("An image must be bytes, a pathlib.Path or base64 text.") from None
        for signature, media_type in _IMAGE_SIGNATURES.items():
            if re.match(signature, source, re.S):
                return cls(base64.b64encode(source).decode(), media_type)
        raise InputError("An image must be PNG, JPEG, GIF or WebP.")

    @property
    def url(self) -> str:
        """The image as a `data:` URL."""
        return f"data:{self.media_type};base64,{self.data}"


@dataclass(frozen=True)
class Pdf:
    """A PDF file, as base64 text."""

    data: str = field(repr=False)
    name: str
    media_type: ClassVar[str] = "application/pdf"

    @property
    def url(self) -> str:
        """The file as a `data:` URL."""
        return f"data:{self.media_type};base64,{self.data}"


@dataclass(frozen=True)
class Source:
    """A page that the provider's own search found, and the model cited."""

    url: str
    title: str = ""
    quote: str = ""


@dataclass(frozen=True)
class Action:
    """One tool call.

    `call_id` is ours and unique; `provider_id` is what the provider called it. A call with a
    `problem` never runs: the problem is its result.
    """

    tool_name: str
    tool_input: Annotated[Any, PlainSerializer(with_all_digits)]
    call_id: str | None = None
    provider_id: str | None = None
    problem: str | None = None

    @classmethod
    def of(cls, call: Action | Mapping[str, Any]) -> Action:
        """An action from itself, or from a call in OpenAI's shape."""
        if isinstance(call, Action):
            return call
        if "tool_name" in call:
            return cls(**call)
        function = call.get("function", call)
        return cls(function["name"], function.get("arguments"), call.get("id"))


@dataclass
class Message:
    """One message of a conversation, or one piece of a streamed reply.

    `carried` holds data that a provider wants sent back unchanged, such as signatures.
    """

    role: Role
    content: str
    tool_calls: Sequence[Action] | None = None
    name: str | None = None
    tool_call_id: str | None = None
    images: Sequence[Image] = ()
    metadata: dict[str, Any] = field(default_factory=dict)
    importance: Literal["normal", "pinned"] = "normal"
    usage: Usage | None = None
    reasoning: str | None = None
    pdfs: Sequence[Pdf] = ()
    carried: Mapping[str, Any] | None = field(default=None, repr=False)
    sources: Sequence[Source] = ()

    def __post_init__(self) -> None:
        if self.role not in _ROLES:
            raise InputError(f"Unknown role {self.role!r}. Use one of: {', '.join(_ROLES)}.")
        own = vars(self)  # bypass `__setattr__`: there is no cache to clear yet
        own["content"], own["metadata"] = self.content or "", self.metadata or {}
        if self.tool_calls:
            own["tool_calls"] = [Action.of(call) for call in self.tool_calls]
        own["images"] = tuple(Image.of(image) for image in self.images) if self.images else ()
        own["pdfs"], own["sources"] = tuple(self.pdfs), tuple(self.sources)
        self._derived: dict[Hashable, Any] = {}

    def __setattr__(self, name: str, value: Any) -> None:
        self.__dict__[name] = value
        if self.__dict__.get("_derived"):
            self._derived.clear()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_derived": {}}

    def derived(self, key: Hashable, build: Callable[[Message], T]) -> T:
        """Return `build(self)`, cached until a field is assigned.

        So history is converted only once.
        """
        value: T | None = self._derived.get(key)
        if value is None:
            value = self._derived[key] = build(self)
        return value

    @staticmethod
    def all_derived(
        messages: Sequence[Message], key: Hashable, build: Callable[[Message], T]
    ) -> list[T]:
        """`derived` for a whole history, without a call for each message that has its value."""
        return [message._derived.get(key) or message.derived(key, build) for message in messages]

    @classmethod
    def result_of(
        cls, call: Action, text: str, *, failed: bool = True, images: Sequence[Image] = ()
    ) -> Message:
        """Make the message that holds a call's result."""
        metadata: dict[str, Any] = {"provider_id": call.provider_id} if call.provider_id else {}
        if failed:
            metadata["failed"] = True
        return cls("tool", text, None, call.tool_name, call.call_id, images, metadata)

    @property
    def is_question(self) -> bool:
        """True for what the user said, and false for the loop's own corrections."""
        return self.role == "user" and "feedback" not in self.metadata

    @property
    def typed(self) -> str:
        """The user's own words, without the text of files that came with them."""
        return str(self.metadata.get("typed", self.content))

    def to_dict(self) -> dict[str, Any]:
        """Return the message as JSON data."""
        data: dict[str, Any] = _codec().dump_python(self, mode="json", exclude_defaults=True)
        return data

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Message:
        """Make a message from JSON data."""
        if not isinstance(data, Mapping):
            raise InputError(
                f"A message must be a Message or a mapping, not {type(data).__name__}."
            )
        fields = {**data, "content": data.get("content") or ""}
        try:
            if data.get("tool_calls"):
                fields["tool_calls"] = [Action.of(call) for call in data["tool_calls"]]
            return _codec().validate_python(fields)
        except ValidationError as error:
            raise InputError(f"In a message, {first_problem(error)}.") from None
        except (KeyError, TypeError, AttributeError):
            raise InputError("Each of a message's tool_calls must be a call with a name.") from None


@functools.cache
def _codec() -> TypeAdapter[Message]:
    return TypeAdapter(Message)


def without_result(tool_names: Sequence[str], messages: Sequence[Message]) -> list[str]:
    """Those of the tools that have not succeeded in these messages."""
    done = {m.name for m in messages if m.role == "tool" and not m.metadata.get("failed")}
    return [name for name in tool_names if name not in done]


def join_deltas(deltas: Sequence[Message]) -> Message:
    """The whole reply that the pieces of a stream add up to."""
    if len(deltas) == 1:
        return deltas[0]
    return Message(
        "assistant",
        "".join(delta.content for delta in deltas),
        [call for delta in deltas for call in delta.tool_calls or ()] or None,
        metadata={key: value for delta in deltas for key, value in delta.metadata.items()},
        usage=next((delta.usage for delta in reversed(deltas) if delta.usage), None),
        carried=next((delta.carried for delta in reversed(deltas) if delta.carried), None),
        reasoning="".join(delta.reasoning or "" for delta in deltas) or None,
        sources=[source for delta in deltas for source in delta.sources],
    )


@dataclass(frozen=True)
class Thought:
    """What a model wrote before its tool calls."""

    text: str


@dataclass(frozen=True)
class Observation:
    """The result of a tool call, with the tool's name."""

    tool_name: str
    tool_output: Any


@dataclass(frozen=True)
class FinalAnswer:
    """A step that ends the run. `reply` is the model's message, with its reasoning."""

    text: str
    usage: Usage | None = None
    reply: Message | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class ToolCallBatch:
    """A step that calls tools. `reply` is the model's message, with its reasoning."""

    thought: Thought
    actions: Sequence[Action]
    usage: Usage | None = None
    reply: Message | None = field(default=None, compare=False, repr=False)
