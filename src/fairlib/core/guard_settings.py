"""The sections of the settings that say what an agent may do."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from fairlib.core.access import Hosts, Names, Scope
from fairlib.core.section import Section, secret

if TYPE_CHECKING:
    from fairlib.core.interfaces.llm import ModelCapabilities

Mode = Annotated[
    Literal["interactive", "task", "continuous"], BeforeValidator(lambda mode: str(mode).lower())
]


class AuthorizationSettings(Section):
    mode: Mode = "interactive"
    seed_scopes: list[Scope] = Field(default_factory=list)
    auto_approve: bool = False
    audit_log: Path | None = None


class ToolSettings(Section):
    disabled: Names = ()
    max_visible: int = Field(default=12, ge=1)
    search_by_meaning: bool = True


Guardrail = Literal[
    "rules",
    "schema",
    "defaults",
    "plain_tools",
    "errors",
    "ids",
    "records",
    "values",
    "edits",
    "overwrites",
    "repeats",
    "second_look",
    "pages",
    "follow_through",
    "language",
    "grounding",
]


# These overrule or narrow a model's own judgement, or cost further requests.
_FOR_SMALL_MODELS = (
    "rules",
    "plain_tools",
    "records",
    "values",
    "edits",
    "overwrites",
    "pages",
    "second_look",
    "follow_through",
    "language",
    "grounding",
)


class GuardrailSettings(Section):
    disabled: tuple[Guardrail, ...] = ()

    def uses(self, name: Guardrail, model: ModelCapabilities) -> bool:
        """Whether this guardrail applies to such a model, and is not disabled."""
        applies = model.guardrails and (model.small or name not in _FOR_SMALL_MODELS)
        return applies and name not in self.disabled


class ShellHook(Section):
    """`matcher` is a tool's name, a pattern with `*`, or a regular expression."""

    matcher: str = "*"
    shell: str = Field(min_length=1, repr=False)
    timeout: float = Field(default=30, gt=0)

    @field_validator("matcher")
    @classmethod
    def _readable(cls, matcher: str) -> str:
        try:
            re.compile(matcher.lstrip("*"))
        except re.error as error:
            raise ValueError(f"it is no regular expression ({error})") from None
        return matcher or "*"


def _one_or_more(value: Any) -> Any:
    return [value] if isinstance(value, dict) else value


class HookSettings(Section):
    pre_tool_use: Annotated[list[ShellHook], BeforeValidator(_one_or_more)] = []  # noqa: RUF012
    post_tool_use: Annotated[list[ShellHook], BeforeValidator(_one_or_more)] = []  # noqa: RUF012


class SecuritySettings(Section):
    enable_input_validation: bool = True
    max_input_length: int = Field(default=10_000, ge=1)
    allowed_egress: list[tuple[str, int | None] | str] | None = None
    allow_private_addresses: bool = False


def _as_texts(paths: Any) -> Any:
    listed = [paths] if isinstance(paths, str | Path) else paths
    return list(map(str, listed)) if isinstance(listed, list | tuple) else listed


class SandboxSettings(Section):
    """`env` maps names to values, and `pass_env` names variables to inherit."""

    read_only: Annotated[Names, BeforeValidator(_as_texts)] = ()
    env: dict[str, str] = Field(default_factory=dict, repr=False, exclude=True)
    pass_env: Names = ()
    hosts: Hosts = ()
    ask_for_hosts: bool = True
    network: bool = False
    unconfined: bool = False
    timeout: float = Field(default=600, gt=0)
    memory_mb: int = Field(default=2048, ge=16)
    max_processes: int = Field(default=256, ge=4)
    max_output_chars: int = Field(default=30_000, ge=100)
    max_file_mb: int = Field(default=1024, ge=1)


class Permissions(Section):
    """Limits on what an agent may do. Each field only narrows, and None sets no limit."""

    tools: Names | None = None
    read_only: bool = False
    scopes: list[Scope] | None = None


class PersonaSettings(Section):
    role: str = Field(min_length=1)
    permissions: Permissions = Field(default_factory=Permissions)


class SearchSettings(Section):
    backend: Literal["searxng", "brave", "ddgs", "google"] | None = None
    searxng_url: str | None = Field(default=None, repr=False)
    brave_api_key: str | None = secret()
    google_cse_search_api: str | None = secret()
    google_cse_search_engine_id: str | None = None
    web_search_cache_ttl: float = Field(default=3600, ge=0)
    web_search_cache_max_size: int = Field(default=100, ge=0)
    web_search_max_results: int = Field(default=8, ge=1, le=50)
