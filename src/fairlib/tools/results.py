"""What a tool returned, as a model reads it and as a program receives it."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

from pydantic import Field
from pydantic_core import PydanticSerializationError

from fairlib.core.errors import ToolError, ToolInputValidationError, describe
from fairlib.core.interfaces.tools import TextResult, ToolOutput
from fairlib.core.jsontext import dumps, escape_surrogates
from fairlib.core.message import Image
from fairlib.core.types import ToolCallResult
from fairlib.tools.json_values import json_ready as json_ready

# Of base64. Anthropic refuses more, and would refuse every later request of the conversation.
MAX_IMAGE_CHARS = 5 * 2**20


def _parts(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def images_in(value: Any) -> tuple[Image, ...]:
    """A tool shows images by returning one, or a list that holds some."""
    return tuple(part for part in _parts(value) if isinstance(part, Image) and _fits(part))


class ShownResult(TextResult):
    """Text for the model, with images for the person alone."""

    images: tuple[Image, ...] = Field(default=(), exclude=True, repr=False)


def shown_images(result: ToolCallResult) -> tuple[Image, ...]:
    shown = result.succeeded and isinstance(result.value, ShownResult)
    return result.value.images if shown else result.images


def _fits(image: Image) -> bool:
    return len(image.data) <= MAX_IMAGE_CHARS


def render(value: Any) -> str:
    return escape_surrogates(_text_of(value))


def _text_of(value: Any) -> str:
    if isinstance(value, Image):
        return f"[{value.media_type}{'' if _fits(value) else ', left out: it is too large'}]"
    if any(isinstance(part, Image) for part in _parts(value)):
        return "\n".join(map(_text_of, value))
    if isinstance(value, ToolOutput):
        with contextlib.suppress(PydanticSerializationError):  # it holds an array, say
            return value.render()
    ready = json_ready(value)
    return ready if isinstance(ready, str) else dumps(ready)


def render_error(error: Exception) -> str:
    text = escape_surrogates(f"Error: {describe(error)}")
    if isinstance(error, ToolInputValidationError) and error.schema_hint:
        return f"{text} Expected input: {error.schema_hint}"
    return text


def capped(text: str, limit: int) -> str:
    """The head of a long text, with a note that says how much is missing."""
    if len(text) <= limit:
        return text
    return f"{text[:limit]}\n[truncated: {len(text) - limit} more characters]"


def dispatch_reply(result: ToolCallResult) -> dict[str, Any]:
    if result.error is not None:
        code = result.error.code if isinstance(result.error, ToolError) else ToolError.code
        return {"error": {"code": code, "message": result.observation.removeprefix("Error: ")}}
    value = result.value
    return {
        "value": value.result if type(value) in (TextResult, ShownResult) else json_ready(value)
    }
