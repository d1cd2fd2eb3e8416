"""What can be told of a call's arguments without asking a model."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from fairlib.core.jsontext import dumps
from fairlib.core.message import Action
from fairlib.core.types import ToolSpec
from fairlib.models.wire import replayed_arguments

# How programs name a key, whatever language their users speak.
_KEY_NAME = re.compile(r"(?:\A|_)(?i:ids?|uuid)\Z|[a-z](?:Id|ID)s?\Z")
_ADDRESS = re.compile(r"[^\s@]+@[^\s@]+\.\w+")
_CODE = re.compile(r"(?=.*\d\d)[A-Za-z][\w-]*", re.A)
_PATH = re.compile(r"[\w./-]*\w\.[A-Za-z](?:\w{0,4}|[a-z]{5,9})")
_LONGEST_CODE = 300
_WORD = re.compile(r"[\w-]+", re.A)
_TOKEN = re.compile(r"\w[\w.@/+-]*\w")
_LETTER_AND_DIGIT = re.compile(r"(?=.*\d)[A-Za-z][\w-]*|[0-9a-f]{8}[0-9a-f-]*", re.A)
_STEM = 5
# Four letters, or two of a script that is written without spaces.
_LONG_WORD = re.compile(r"[\u2e80-\ud7ff]{2,}|\w{4,}")


@functools.lru_cache(maxsize=1024)
def explicit(tool: ToolSpec) -> ToolSpec:
    """The tool, with each choice that has a default made required.

    A small model leaves out what it may, and so "Stop the fan" calls `set_fan()`, which starts it.
    """
    fields, required = tool.parameters.get("properties", {}), tool.parameters.get("required", [])
    choices = [
        name
        for name, field in fields.items()
        if name not in required
        and isinstance(field, dict)
        and isinstance(field.get("default"), bool | str)
        and field["default"] != ""
    ]
    if not choices:
        return tool
    return replace(tool, parameters={**tool.parameters, "required": [*required, *choices]})


def written(call: Action) -> str:
    arguments = ", ".join(f"{k}={dumps(v)}" for k, v in replayed_arguments(call).items())
    return f"{call.tool_name}({arguments})"


def with_defaults(call: Action, tool: ToolSpec) -> dict[str, Any]:
    """The arguments as the tool gets them, so that `page=1` equals no page."""
    fields = tool.parameters.get("properties", {}).items()
    defaults = {k: v["default"] for k, v in fields if isinstance(v, dict) and "default" in v}
    return defaults | replayed_arguments(call)


def is_key(name: str) -> bool:
    return bool(_KEY_NAME.search(name))


def is_name(text: str) -> bool:
    return text.istitle() and not any(map(str.isdigit, text))


def stems(text: str) -> set[str]:
    """The beginnings of a text's words, so that "Kettles" and "kettle" are the same."""
    return {word[:_STEM] for word in _LONG_WORD.findall(text.casefold())}


def looks_like_a_code(value: str) -> bool:
    shapes = (_ADDRESS, _CODE, _PATH)
    return len(value) <= _LONGEST_CODE and any(shape.fullmatch(value) for shape in shapes)


def stands_in(value: str, texts: Sequence[str]) -> bool:
    """Whether the value stands whole in one of the texts: `A-1` is not in `A-12`."""
    if len(value) > _LONGEST_CODE:
        return any(value in text for text in texts)
    forms = "|".join(map(re.escape, {value, dumps(value)[1:-1]}))
    whole = re.compile(rf"(?<![A-Za-z0-9])(?<!\w@)(?:{forms})(?![A-Za-z0-9@])", re.I)
    return any(whole.search(text) for text in texts)


def leaves(name: str, value: Any, with_flags: bool = False) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(str(key), item, with_flags)
    elif isinstance(value, list):
        for item in value:
            yield from leaves(name, item, with_flags)
    elif value is not None and value != "" and (with_flags or not isinstance(value, bool)):
        yield name, value


def code_matches(text: str) -> Iterator[re.Match[str]]:
    """The words of a plain text that are shaped like keys."""
    words = _TOKEN.finditer(text)
    return (w for w in words if looks_like_a_code(w[0]) or _LETTER_AND_DIGIT.fullmatch(w[0]))


def codes_in(text: str) -> list[str]:
    return [found[0] for found in code_matches(text)]


def without_codes(text: str) -> str:
    return _WORD.sub(lambda word: "" if _CODE.fullmatch(word[0]) else word[0], text)


def is_path(value: Any) -> bool:
    is_word = isinstance(value, str) and len(value) <= _LONGEST_CODE and len(value.split()) == 1
    return is_word and ("/" in value or bool(_PATH.fullmatch(value)))


def paths_in(text: str) -> list[str]:
    words = (word.rstrip(".").removeprefix("@") for word in re.findall(r"[\w./@-]+", text))
    return [w for w in dict.fromkeys(words) if len(w) <= _LONGEST_CODE and _PATH.fullmatch(w)]
