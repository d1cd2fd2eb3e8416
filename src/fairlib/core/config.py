"""Settings, layered: arguments, then the environment and `.env`, then YAML, then defaults."""

from __future__ import annotations

import os
import string
import warnings
from pathlib import Path
from typing import Any, cast

from pydantic import Field, PrivateAttr, ValidationError, field_validator

from fairlib.core import guard_settings as guards
from fairlib.core import trust
from fairlib.core.config_sources import checked, environment_layer, merged, yaml_layer
from fairlib.core.errors import ConfigurationError, suggestion
from fairlib.core.mcp_settings import MCPServerConfig, servers_in
from fairlib.core.prompts.slots import AGENT_PROMPTS
from fairlib.core.rag_settings import RagSettings
from fairlib.core.section import Section, secret
from fairlib.core.server_settings import ServerSettings, TriggerSettings

# A slot's text, or its text by model name with "default" for the rest.
PromptOverride = str | dict[str, str]


class ApiKeys(Section):
    openai_api_key: str | None = secret()
    anthropic_api_key: str | None = secret()
    gemini_api_key: str | None = secret()
    hf_token: str | None = secret()


class ModelSettings(Section):
    """A model alias. `kwargs` go to its adapter."""

    provider: str
    model_name: str
    temperature: float | None = None
    max_tokens: int | None = Field(default=None, gt=0)
    kwargs: dict[str, Any] = Field(default_factory=dict, repr=False)


class LLMSettings(Section):
    timeout: float = Field(default=120, gt=0)
    max_retries: int = Field(default=3, ge=0)
    retry_delay: float = Field(default=0.5, ge=0)
    max_retry_wait: float = Field(default=60, ge=0)


class StreamingSettings(Section):
    enabled: bool = False


class ToolDispatchSettings(Section):
    parallel_read_only: bool = True
    max_parallel_tools: int = Field(default=8, ge=1)
    max_actions_per_turn: int = Field(default=16, ge=1)
    max_observation_chars: int = Field(default=50_000, ge=1)
    timeout: float = Field(default=300, gt=0)


class MCPSettings(Section):
    enabled: bool = True
    servers: list[MCPServerConfig] = Field(default_factory=list)
    tool_prefix: str = "mcp"

    @field_validator("servers", mode="before")
    @classmethod
    def _listed(cls, given: Any) -> list[MCPServerConfig]:
        return servers_in(given, "mcp.servers")


class OrchestrationLimits(Section):
    """`max_attempts` of 0 sets no limit."""

    claim_lease_seconds: float = Field(default=300, gt=0)
    max_attempts: int = Field(default=0, ge=0)
    base_backoff_seconds: float = Field(default=0.5, ge=0)
    max_backoff_seconds: float = Field(default=30, ge=0)


class LimitSettings(Section):
    orchestration: OrchestrationLimits = Field(default_factory=OrchestrationLimits)
    max_input_chars: int = Field(default=2_000_000, ge=1)
    max_file_bytes: int = Field(default=20_000_000, ge=1)


_SHIPPED_ALIASES = {
    "openai_gpt4": {"provider": "openai", "model_name": "gpt-4o"},
    "anthropic_claude": {"provider": "anthropic", "model_name": "claude-opus-4-8"},
    "gemini_flash": {"provider": "gemini", "model_name": "gemini-3.6-flash"},
}


class Config(Section):
    """All settings. `Config()` reads the layers afresh, and keywords go on top."""

    default_model: str | None = None
    openai_base_url: str | None = Field(default=None, repr=False)
    ollama_host: str | None = Field(default=None, repr=False)
    api_keys: ApiKeys = Field(default_factory=ApiKeys)
    models: dict[str, ModelSettings] = Field(default_factory=dict)
    llm: LLMSettings = Field(default_factory=LLMSettings)
    streaming: StreamingSettings = Field(default_factory=StreamingSettings)
    tool_dispatch: ToolDispatchSettings = Field(default_factory=ToolDispatchSettings)
    limits: LimitSettings = Field(default_factory=LimitSettings)
    mcp: MCPSettings = Field(default_factory=MCPSettings)
    authorization: guards.AuthorizationSettings = Field(
        default_factory=guards.AuthorizationSettings
    )
    tools: guards.ToolSettings = Field(default_factory=guards.ToolSettings)
    hooks: guards.HookSettings = Field(default_factory=guards.HookSettings)
    security: guards.SecuritySettings = Field(default_factory=guards.SecuritySettings)
    sandbox: guards.SandboxSettings = Field(default_factory=guards.SandboxSettings)
    personas: dict[str, guards.PersonaSettings] = Field(default_factory=dict)
    search_engine: guards.SearchSettings = Field(default_factory=guards.SearchSettings)
    rag_system: RagSettings = Field(default_factory=RagSettings)
    server: ServerSettings = Field(default_factory=ServerSettings)
    triggers: list[TriggerSettings] = Field(default_factory=list)
    agent_prompts: dict[str, PromptOverride] = Field(default_factory=dict)
    module_prompts: dict[str, dict[str, PromptOverride]] = Field(default_factory=dict)
    _source: Path | None = PrivateAttr(default=None)
    _untrusted: frozenset[str] = PrivateAttr(default=frozenset())

    def __init__(self, settings_file: str | Path | None = None, /, **arguments: Any) -> None:
        environment, named_file = environment_layer()
        from_file, file_name = yaml_layer(settings_file or named_file)
        from_file = checked(from_file, Config, file_name)
        layers = merged(
            {"models": _SHIPPED_ALIASES},
            from_file,
            environment,
            checked(arguments, Config, "Config()"),
        )
        try:
            super().__init__(**layers)
        except ValidationError as error:
            problem = error.errors()[0]
            key = ".".join(map(str, problem["loc"]))
            raise ConfigurationError(f"Setting {key}: {problem['msg']}.") from None
        check_slots(self.agent_prompts, AGENT_PROMPTS, "agent_prompts")
        self._source = Path(file_name).absolute() if Path(file_name).exists() else None
        chosen = settings_file or os.environ.get("FAIR_LLM_SETTINGS", "").strip()
        guarded = trust.guarded_parts(from_file)
        if guarded and not chosen and not trust.is_trusted(Path(file_name), from_file):
            self._untrusted = frozenset(guarded)

    @property
    def source(self) -> Path | None:
        """The YAML file that was read."""
        return self._source

    def distrusts(self, section: str) -> bool:
        """Whether a section came with the folder, and the user has not trusted it. If so, warns."""
        if section in self._untrusted:
            warnings.warn(
                f"The {section} section of {self._source} is not used until you have read it and "
                "run `fair trust`.",
                stacklevel=2,
            )
        return section in self._untrusted

    def mcp_servers(self) -> list[MCPServerConfig]:
        """Those of the settings that may be reached."""
        servers = self.mcp.servers if self.mcp.enabled else []
        return [s for s in servers if not (s.needs_trust and self.distrusts("mcp"))]

    def prompt(self, slot: str, model_name: str, **values: object) -> str:
        """One of fairlib's prompts, as overridden for this model, with its `$names` filled in."""
        check_slots(self.agent_prompts, AGENT_PROMPTS, "agent_prompts")
        text = overridden(self.agent_prompts.get(slot), model_name, AGENT_PROMPTS[slot])
        return string.Template(text).safe_substitute(values)

    def module_prompt(self, module: Any, slot: str, model_name: str) -> str:
        override = self.module_prompts.get(module.name, {}).get(slot)
        return overridden(override, model_name, module.prompts[slot])


def check_slots(overrides: dict[str, PromptOverride], known: Any, section: str) -> None:
    for slot in overrides:
        if slot not in known:
            raise ConfigurationError(f"{section} has no slot {slot!r}. {suggestion(slot, known)}")


def overridden(override: PromptOverride | None, model_name: str, default: str) -> str:
    if isinstance(override, dict):
        return override.get(model_name, override.get("default", default))
    return default if override is None else override


def load_settings(path: str | Path | None = None) -> Config:
    """Read the layers afresh, with `path` as the YAML file. `settings` does not change."""
    return Config(path)


def configure_settings(path: str | Path | None = None) -> Config:
    """Read the layers afresh, and make them what `settings` shows."""
    global _current
    _current = load_settings(path)
    return _current


def current_settings() -> Config:
    return _current or configure_settings()


def reset_settings() -> None:
    """Forget the process's settings, so that their next use reads the layers again."""
    global _current
    _current = None


class _CurrentSettings:
    """Stands for the process's settings, so that importing it reads no file."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(current_settings(), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(current_settings(), name, value)

    def __repr__(self) -> str:
        return repr(current_settings())

    @property  # type: ignore[misc]
    def __class__(self) -> type[Any]:
        return Config


_current: Config | None = None
settings = cast(Config, _CurrentSettings())


def trust_settings(path: str | Path = "fair.yaml", trusted: bool = True) -> None:
    """Let a folder's settings, as they are now, run commands and open the sandbox."""
    layer, name = yaml_layer(path)
    trust.set_trust(Path(name), checked(layer, Config, name), trusted)
