"""Reads a conversation in OpenAI's or Anthropic's form. Nothing that it names is fetched."""

from __future__ import annotations

import base64
import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from fairlib.core.config import LimitSettings
from fairlib.core.errors import InputError
from fairlib.core.jsontext import loads
from fairlib.core.message import Action, Image, Message, Pdf
from fairlib.core.validation import first_problem
from fairlib.memory.questions import attachment_of

M = TypeVar("M", bound=BaseModel)


class _Picture(BaseModel):
    url: str


class _File(BaseModel):
    file_data: str | None = None
    filename: str | None = None


class _Part(BaseModel):
    type: str
    text: str | None = None
    refusal: str | None = None
    image_url: _Picture | str | None = None
    file: _File | None = None


class _Function(BaseModel):
    name: str
    arguments: str | dict[str, Any] | None = None
    input: str | None = None


class _Call(BaseModel):
    id: str
    function: _Function | None = None
    custom: _Function | None = None


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: list[_Part] | str | None = None
    name: str | None = None
    refusal: str | None = None
    audio: dict[str, Any] | None = None
    tool_calls: list[_Call] | None = None
    tool_call_id: str | None = None
    function_call: _Function | None = None


def _read_file(file: _File, limits: LimitSettings) -> str | Image | Pdf:
    if file.file_data is None:
        raise InputError("file_id is not supported: send file_data.")
    try:
        data = base64.b64decode(file.file_data.rpartition(",")[2], validate=True)
    except ValueError:
        raise InputError("file_data must be base64, or a data: URL of it.") from None
    return attachment_of(Path(file.filename or "file"), data, limits.max_file_bytes)


def _read_part(part: _Part, limits: LimitSettings) -> str | Image | Pdf:
    match part:
        case _Part(type="text" | "refusal"):
            return part.text or part.refusal or ""
        case _Part(type="image_url", image_url=_Picture(url=url) | str(url)):
            if not url.startswith("data:"):
                raise InputError("image_url must be a data: URL. Nothing is fetched.")
            return Image.of(url)
        case _Part(type="file", file=_File() as file):
            return _read_file(file, limits)
        case _Part(type="image_url" | "file"):
            raise InputError(f"A part's {part.type} is missing.")
    raise InputError(f"{part.type} is not supported: send text, image_url or file.")


def _sorted(parts: Sequence[str | Image | Pdf]) -> tuple[str, list[Image], list[Pdf]]:
    return (
        "\n".join(part for part in parts if isinstance(part, str) and part),
        [part for part in parts if isinstance(part, Image)],
        [part for part in parts if isinstance(part, Pdf)],
    )


class _Calls:
    """Pairs results with their calls, by the ids that the list has."""

    def __init__(self) -> None:
        self.waiting: dict[str | None, Action] = {}
        self._count = 0

    def add(self, their_id: str, name: str, arguments: dict[str, Any]) -> None:
        # Numbered, so that a list that is sent again gives the same prompt, which a server caches.
        self._count += 1
        self.waiting[their_id] = Action(name, arguments, f"call_{self._count:024x}")

    def result(
        self, their_id: str | None, parts: Sequence[str | Image | Pdf], *, failed: bool = False
    ) -> Message:
        if (call := self.waiting.pop(their_id, None)) is None:
            raise InputError("This result must follow the assistant's message with its call.")
        text, images, pdfs = _sorted(parts)
        result = Message.result_of(call, text, failed=failed, images=images)
        result.pdfs = tuple(pdfs)
        return result


def _read_call(function: _Function | None) -> tuple[str, dict[str, Any]]:
    if function is None:
        raise InputError("Each of tool_calls needs its function.")
    given = function.arguments or {}
    try:
        arguments = loads(given) if isinstance(given, str) else given
    except (ValueError, RecursionError):
        arguments = None
    if function.input is not None or not isinstance(arguments, dict):
        arguments = {"input": function.input or given}  # providers take only objects
    return function.name, arguments


def _read_message(given: ChatMessage, calls: _Calls, named: bool, limits: LimitSettings) -> Message:
    if given.audio:
        raise InputError("audio is not supported: send its text.")
    content = given.content or given.refusal or ""
    parts = [content] if isinstance(content, str) else [_read_part(p, limits) for p in content]
    if given.role == "tool" or given.role == "function":
        return calls.result(given.tool_call_id or given.name, parts)
    calls.waiting.clear()
    if given.role == "assistant":
        for call in given.tool_calls or ():
            calls.add(call.id, *_read_call(call.function or call.custom))
        if given.function_call:
            calls.add(given.function_call.name, *_read_call(given.function_call))
    text, images, pdfs = _sorted(parts)
    return Message(
        "system" if given.role == "developer" else given.role,
        f"{given.name}: {text}" if named and given.name and text else text,
        list(calls.waiting.values()) or None,
        images=images,
        pdfs=pdfs,
    )


def from_openai(
    given: Sequence[ChatMessage | Mapping[str, Any]], limits: LimitSettings
) -> list[Message]:
    """One message for each that is given, empty ones too."""
    checked = _validated(ChatMessage, given)
    # Few providers have a field for a speaker's name, so with several it goes into the text.
    named = {
        role: len({each.name for each in checked if each.role == role}) > 1
        for role in ("user", "assistant")
    }
    messages, calls = [], _Calls()
    for number, each in enumerate(checked):
        with _at(number):
            messages.append(_read_message(each, calls, named.get(each.role, False), limits))
    return messages


class _Source(BaseModel):
    type: str
    data: str = ""


class Block(BaseModel):
    type: str
    text: str = ""
    title: str | None = None
    source: _Source | str | None = None
    id: str | None = None
    name: str | None = None
    input: dict[str, Any] = {}
    tool_use_id: str | None = None
    content: list[Block] | str | None = None
    is_error: bool | None = None


class AnthropicMessage(BaseModel):
    role: Literal["system", "user", "assistant"]
    content: list[Block] | str


def _read_block(block: Block, limits: LimitSettings) -> str | Image | Pdf:
    match block:
        case Block(type="text"):
            return block.text
        case Block(type="thinking" | "redacted_thinking"):  # only the model that wrote it reads it
            return ""
        case Block(type="image", source=_Source(type="base64", data=data)):
            return Image.of(data)
        case Block(type="document", source=_Source(type="base64", data=data)):
            return _read_file(_File(file_data=data, filename=block.title), limits)
        case Block(type="document", source=_Source(type="text", data=data)):
            return f"File {block.title or 'file'}:\n{data}"
        case Block(type="image" | "document"):
            raise InputError(f"The source of each {block.type} must be data. Nothing is fetched.")
    raise InputError(f"A block of type {block.type} is not supported here.")


def _blocks(content: list[Block] | str | None) -> list[Block]:
    return content if isinstance(content, list) else [Block(type="text", text=content or "")]


def _read_turn(given: AnthropicMessage, calls: _Calls, limits: LimitSettings) -> Iterator[Message]:
    parts, uses = [], []
    for block in _blocks(given.content):
        if block.type == "tool_result" and given.role == "user":
            inner = [_read_block(each, limits) for each in _blocks(block.content)]
            yield calls.result(block.tool_use_id, inner, failed=bool(block.is_error))
        elif block.type == "tool_use" and given.role == "assistant":
            uses.append(block)
        else:
            parts.append(_read_block(block, limits))
    if not (parts or uses) and given.content:  # more results may follow in another message
        return
    calls.waiting.clear()
    for use in uses:
        if not (use.id and use.name):
            raise InputError("Each tool_use needs its id and name.")
        calls.add(use.id, use.name, use.input)
    text, images, pdfs = _sorted(parts)
    yield Message(given.role, text, list(calls.waiting.values()) or None, images=images, pdfs=pdfs)


def from_anthropic(
    given: Sequence[AnthropicMessage | Mapping[str, Any]],
    limits: LimitSettings,
    system: Sequence[Block | Mapping[str, Any]] | str | None = None,
) -> list[Message]:
    """Each tool_result becomes a message of its own. Thinking is left out."""
    messages: list[Message] = []
    calls = _Calls()
    if system:
        (opening,) = _validated(AnthropicMessage, [{"role": "system", "content": system}])
        messages += _read_turn(opening, calls, limits)
    for number, each in enumerate(_validated(AnthropicMessage, given)):
        with _at(number):
            messages += _read_turn(each, calls, limits)
    return messages


def holds_something(message: Message) -> bool:
    """Providers refuse any other message."""
    parts = (message.content.strip(), message.images, message.pdfs, message.tool_calls)
    return message.role == "tool" or any(parts)


def _validated(kind: type[M], given: Sequence[M | Mapping[str, Any]]) -> list[M]:
    checked = []
    for number, each in enumerate(given):
        with _at(number):
            checked.append(kind.model_validate(each))
    return checked


@contextlib.contextmanager
def _at(number: int) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise InputError(f"messages.{number}: {first_problem(error)}.") from None
    except InputError as error:
        raise InputError(f"messages.{number}: {error}") from None
