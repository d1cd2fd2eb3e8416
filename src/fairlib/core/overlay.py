"""Lays the arguments of a tool or a module over its section of the settings."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from fairlib.core.config_sources import checked
from fairlib.core.errors import ConfigurationError
from fairlib.core.interfaces.tools import explain_invalid

S = TypeVar("S", bound=BaseModel)


def overlaid(section: S, given: Mapping[str, Any], where: str) -> S:
    """`where` names the call in errors."""
    kind = type(section)
    try:
        return kind(**{**dict(section), **checked(given, kind, where)})
    except ValidationError as error:
        raise ConfigurationError(f"In {where}, {explain_invalid(error)}.") from None
