"""A question that a tool puts to the person in the middle of a call."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from fairlib.core.errors import InputError
from fairlib.core.schema_validator import SchemaValidator

# What a question is called in protocols that know only of tools that run in the client.
CLIENT_TOOL_NAME = "user_input"


@dataclass(frozen=True)
class Question:
    """What a paused call wants to know. Answer it with `run.provide(request.call_id, values)`.

    `schema` is the JSON Schema of the values. A question with a `url` asks the person to visit
    that page, and takes no values. `state` is what the tool needs to go on after a restart.
    """

    message: str
    schema: dict[str, Any] = field(default_factory=dict)
    url: str | None = None
    state: dict[str, Any] = field(default_factory=dict, repr=False)

    def checked_answer(self, given: Any) -> dict[str, Any]:
        """The values, from a mapping or its JSON. Raises `InputError` if they do not fit."""
        try:
            values = json.loads(
                given if isinstance(given, str) else json.dumps(given, allow_nan=False)
            )
        except (TypeError, ValueError, RecursionError):
            values = given
        values = {} if values is None else values
        if not isinstance(values, dict):
            raise InputError("The answer must be a JSON object with the values that are asked for.")
        schema = {"additionalProperties": False, **self.schema}
        if problems := SchemaValidator(schema, checks_formats=True).problems(values, "answer"):
            raise InputError(f"The answer does not fit: {problems}.")
        return values

    def fields(self) -> list[FormField]:
        """The values that are asked for, in order."""
        required = self.schema.get("required") or ()
        return [
            FormField(name, schema if isinstance(schema, dict) else {}, name in required)
            for name, schema in (self.schema.get("properties") or {}).items()
        ]


@dataclass(frozen=True)
class FormField:
    """One value of a question, as a form or a terminal asks for it."""

    name: str
    schema: Mapping[str, Any]
    is_required: bool

    @property
    def label(self) -> str:
        title, about = self.schema.get("title") or self.name, self.schema.get("description")
        return f"{title}: {about}" if about else str(title)

    @property
    def takes_several(self) -> bool:
        return self.schema.get("type") == "array"

    @property
    def choices(self) -> dict[str, Any]:
        """The allowed values by their titles. It is empty for free text and numbers."""
        if self.schema.get("type") == "boolean":
            return {"yes": True, "no": False}
        schema = self.schema.get("items") if self.takes_several else self.schema
        if not isinstance(schema, Mapping):
            return {}
        options = schema.get("oneOf") or schema.get("anyOf") or ()
        titled = (o for o in options if isinstance(o, dict) and "const" in o)
        values, names = schema.get("enum") or (), schema.get("enumNames")
        # The protocol's older way to give titles. A list that does not fit would hide values.
        if not (isinstance(names, list) and len(names) == len({*map(str, names)}) == len(values)):
            names = list(values)
        return dict(zip(map(str, names), values, strict=True)) | {
            str(option.get("title", option["const"])): option["const"] for option in titled
        }

    @property
    def default_text(self) -> str:
        """The default as a person would type it, or empty if there is none."""
        default = self.schema.get("default")
        values = default if isinstance(default, list) else [] if default is None else [default]
        choices = self.choices.items()
        return ", ".join(next((t for t, v in choices if v == each), str(each)) for each in values)

    def parse(self, text: str) -> Any:
        """The value that a person typed, or None for none. Raises `InputError` for a wrong one."""
        if not (text := text.strip()):
            if self.is_required and self.schema.get("default") is None:
                raise InputError(f"{self.name} needs a value.")
            return self.schema.get("default")
        if self.takes_several:
            return [self._one(part.strip()) for part in text.split(",") if part.strip()]
        return self._one(text)

    def _one(self, text: str) -> Any:
        if choices := self.choices:
            known = {str(value): value for value in choices.values()} | choices
            begun = [v for title, v in known.items() if title.lower().startswith(text.lower())]
            if text in known or (begun and begun.count(begun[0]) == len(begun)):
                return known[text] if text in known else begun[0]
            raise InputError(f"{self.name} must be one of: {', '.join(choices)}.")
        if self.schema.get("type") not in ("number", "integer"):
            return text
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            is_whole = self.schema["type"] == "integer"
            kind = "a whole number, such as 12" if is_whole else "a number, such as 12 or 1.5"
            raise InputError(f"{self.name} must be {kind}.") from None
