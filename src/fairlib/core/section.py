"""The base of each section of the settings."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        validate_assignment=True,
        hide_input_in_errors=True,
        coerce_numbers_to_str=True,
        defer_build=True,
    )


def secret() -> Any:
    """A field that is left out of reprs and dumps."""
    return Field(default=None, repr=False, exclude=True)
