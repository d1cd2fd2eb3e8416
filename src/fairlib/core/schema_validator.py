"""Checks values against a JSON Schema that someone else wrote."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from fairlib.core.jsontext import dumps
from fairlib.core.schema import Schema


def _check_pattern(validator: Any, pattern: str, value: Any, schema: Schema) -> Iterator[Exception]:
    """By `regex`, which knows `\\p{L}` as JSON Schema does, and can be given a time limit."""
    import jsonschema
    import regex

    if isinstance(value, str) and not regex.search(pattern, value, timeout=1):
        yield jsonschema.ValidationError(f"it does not match {pattern!r}")


def _check_type(validator: Any, declared: Any, value: Any, schema: Schema) -> Iterator[Exception]:
    """Knows `nullable`, which a schema that was made from OpenAPI 3.0 has for the type null."""
    import jsonschema

    if value is not None or schema.get("nullable") is not True:
        check = jsonschema.Draft202012Validator.VALIDATORS["type"]
        yield from check(validator, declared, value, schema)


def _format_checker() -> Any:
    """For the formats of MCP's forms. Without more packages, jsonschema skips `uri` and times."""
    import jsonschema

    checker = jsonschema.FormatChecker(["date"])

    def add(name: str, fits: Callable[[str], object]) -> None:
        checker.checks(name, ValueError)(lambda v: not isinstance(v, str) or bool(fits(v)))

    add("email", re.compile(r"[^@\s]+@[^@\s]+").fullmatch)
    add("uri", re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:\S+").fullmatch)
    add("date-time", lambda text: datetime.fromisoformat(text.upper()).tzinfo)
    return checker


class SchemaValidator:
    """Raises `ValueError`, with the place, if `schema` is not JSON Schema."""

    def __init__(self, schema: Schema, *, checks_formats: bool = False) -> None:
        import jsonschema
        import referencing

        older = re.search(r'"items": \[', dumps(schema))  # how tuples were once written
        assumed = jsonschema.Draft7Validator if older else jsonschema.Draft202012Validator
        dialect: Any = jsonschema.validators.validator_for(schema, assumed)
        try:
            dialect.check_schema(schema, format_checker=None)
        except jsonschema.SchemaError as error:
            raise ValueError(f"at {error.json_path}: {error.message}") from None
        checks = {"pattern": _check_pattern, "type": _check_type}
        dialect = jsonschema.validators.extend(dialect, checks)  # type: ignore[no-untyped-call]
        formats = _format_checker() if checks_formats else None
        # An empty registry: a `$ref` to a URL is never fetched.
        self._validator = dialect(schema, registry=referencing.Registry(), format_checker=formats)

    def problems(self, value: Any, name: str) -> str:
        """Empty if it fits. `name` stands for the value as a whole."""
        try:
            errors = list(self._validator.iter_errors(value))
        except BaseException as error:
            # If the stack runs out inside jsonschema's Rust parts, they raise no `Exception`.
            if type(error).__name__ == "PanicException":
                raise RecursionError("the schema refers to itself without end") from None
            raise
        found = [
            f"{'.'.join(map(str, error.absolute_path)) or name}: {error.message[:200]}"
            for error in errors
        ]
        return "; ".join(found[:10])
