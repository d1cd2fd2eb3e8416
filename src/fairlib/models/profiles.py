"""What is particular to a provider or a model family. Pass `profile={...}` to override a field."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from pydantic import TypeAdapter, ValidationError

from fairlib.core.errors import ConfigurationError, suggestion
from fairlib.core.interfaces.tools import explain_invalid


@dataclass(frozen=True)
class Profile:
    base_url: str = ""
    # The environment variable that holds the key, and whether the provider works without one.
    key_variable: str | None = None
    needs_key: bool = False
    # A server of one's own: slow to load, and running the model's own strict chat template.
    self_hosted: bool = False
    # False for a model that has no native calls, or is known to do better without them.
    native_tools: bool = True
    vision: bool = True
    context_window: int | None = None
    max_tokens_key: str = "max_tokens"
    # Where `stop` is refused, the text is cut here instead.
    takes_stop: bool = True
    takes_top_k: bool = True
    # The field that carries reasoning back on turns with calls, if the provider wants it.
    reasoning_key: str | None = None
    # For a model that calls tools whether or not they fit: see ModelCapabilities.
    call_threshold: float | None = None
    default_options: Mapping[str, Any] = field(default_factory=dict)


PROVIDERS: dict[str, dict[str, Any]] = {
    "openai": {
        "base_url": "https://api.openai.com/v1",
        "key_variable": "OPENAI_API_KEY",
        "needs_key": True,
        "max_tokens_key": "max_completion_tokens",
        "takes_top_k": False,
    },
    "deepseek": {
        "base_url": "https://api.deepseek.com/v1",
        "key_variable": "DEEPSEEK_API_KEY",
        "needs_key": True,
        "takes_top_k": False,
        "reasoning_key": "reasoning_content",
    },
    "ollama": {"base_url": "http://localhost:11434", "self_hosted": True},
    "vllm": {
        "base_url": "http://localhost:8000/v1",
        "key_variable": "VLLM_API_KEY",
        "self_hosted": True,
    },
    "llamacpp": {
        "base_url": "http://localhost:8080/v1",
        "key_variable": "LLAMA_API_KEY",
        "self_hosted": True,
    },
    "lmstudio": {
        "base_url": "http://localhost:1234/v1",
        "key_variable": "LM_API_TOKEN",
        "self_hosted": True,
    },
    "hf": {"self_hosted": True, "native_tools": False, "vision": False},
}

# `openai` at another address is some compatible server, of which little can be assumed.
_COMPATIBLE = {
    "needs_key": False,
    "self_hosted": True,
    "max_tokens_key": "max_tokens",
    "takes_top_k": True,
}

# Patterns are searched for in the lower-cased model name. Later rows win.
MODEL_FAMILIES: list[tuple[str, dict[str, Any]]] = [
    (
        r"(^|/)(o\d|gpt-[5-9])",
        {"max_tokens_key": "max_completion_tokens", "takes_stop": False},
    ),
    (r"^deepseek-(chat|reasoner|v\d)", {"reasoning_key": "reasoning_content"}),
    (
        r"smollm2",
        {
            "native_tools": False,
            "vision": False,
            "context_window": 8192,
            "call_threshold": 0.975,
            "default_options": {"temperature": 0},
        },
    ),
]


def profile_for(
    provider: str,
    model_name: str,
    base_url: str | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Profile:
    if provider not in PROVIDERS:
        raise ConfigurationError(
            f"Unknown provider {provider!r}. {suggestion(provider, PROVIDERS)}"
        )
    values = dict(PROVIDERS[provider])
    if base_url:
        if provider == "openai" and base_url.rstrip("/") != values["base_url"]:
            values |= _COMPATIBLE
        values["base_url"] = base_url
    for pattern, quirks in MODEL_FAMILIES:
        if re.search(pattern, model_name.lower()):
            values |= quirks
    known = [item.name for item in fields(Profile)]
    for name in overrides or ():
        if name not in known:
            raise ConfigurationError(f"A profile has no field {name!r}. {suggestion(name, known)}")
    if not overrides:
        return Profile(**values)
    try:
        return TypeAdapter(Profile).validate_python({**values, **overrides})
    except ValidationError as error:
        raise ConfigurationError(f"In the profile, {explain_invalid(error)}.") from None
