"""Reads a conversation in OpenAI's form."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from fairlib.core.config import LimitSettings
from fairlib.core.errors import InputError
from fairlib.core.ids import new_call_id
from fairlib.core.jsontext import loads
from fairlib.core.message import Action, Image, Message, Pdf
from fairlib.memory.questions import attachment_of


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


def _read_call(function: _Function | None) -> Action:
    if function is None:
        raise InputError("Each of tool_calls needs its function.")
    given = function.arguments or {}
    try:
        arguments = loads(given) if isinstance(given, str) else given
    except (ValueError, RecursionError):
        arguments = None
    if function.input is not None or not isinstance(arguments, dict):
        arguments = {"input": function.input or given}  # providers take only objects
    return Action(function.name, arguments, new_call_id())


def _read_message(
    given: ChatMessage, calls: dict[str | None, Action], named: bool, limits: LimitSettings
) -> Message:
    """`calls` holds those that wait for a result, by the client's ids."""
    if given.audio:
        raise InputError("audio is not supported: send its text.")
    content = given.content or given.refusal or ""
    parts = [content] if isinstance(content, str) else [_read_part(p, limits) for p in content]
    text = "\n".join(part for part in parts if isinstance(part, str) and part)
    images = [part for part in parts if isinstance(part, Image)]
    pdfs = [part for part in parts if isinstance(part, Pdf)]
    if given.role == "tool" or given.role == "function":
        if (call := calls.pop(given.tool_call_id or given.name, None)) is None:
            raise InputError("This result must follow the assistant's message with its call.")
        result = Message.result_of(call, text, failed=False, images=images)
        result.pdfs = tuple(pdfs)
        return result
    calls.clear()
    if given.role == "assistant":
        calls |= {
            call.id: _read_call(call.function or call.custom) for call in given.tool_calls or ()
        }
        if given.function_call:
            calls[given.function_call.name] = _read_call(given.function_call)
    return Message(
        "system" if given.role == "developer" else given.role,
        f"{given.name}: {text}" if named and given.name and text else text,
        list(calls.values()) or None,
        images=images,
        pdfs=pdfs,
    )


def read_conversation(
    given: Sequence[ChatMessage], limits: LimitSettings
) -> tuple[dict[int, Message], Message]:
    """The history, by each message's place in the request, and the question.

    Calls in the history are the client's own, and are never run.
    """
    # Few providers have a field for a speaker's name, so with several it goes into the text.
    named = {
        role: len({each.name for each in given if each.role == role}) > 1
        for role in ("user", "assistant")
    }
    messages: dict[int, Message] = {}
    calls: dict[str | None, Action] = {}
    for number, each in enumerate(given):
        try:
            messages[number] = _read_message(each, calls, named.get(each.role, False), limits)
        except InputError as error:
            raise InputError(f"messages.{number}: {error}") from None
    # Providers refuse a message that holds nothing.
    history = {
        number: m
        for number, m in messages.items()
        if m.role == "tool" or m.content.strip() or m.images or m.pdfs or m.tool_calls
    }
    turns = [n for n, m in messages.items() if m.role == "user" or n in history]
    last = max((n for n in turns if messages[n].role != "system"), default=None)
    if last is None or messages[last].role != "user":
        raise InputError("messages must end with one from the user.")
    history.pop(last, None)
    return history, messages[last]
