"""What is particular to a provider or a model family. Pass `profile={...}` to override a field."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from pydantic import TypeAdapter, ValidationError

from fairlib.core.config import Config
from fairlib.core.config_sources import variables
from fairlib.core.errors import ConfigurationError, suggestion
from fairlib.core.interfaces.tools import explain_invalid
from fairlib.core.prices import CostRates


@dataclass(frozen=True)
class Profile:
    # The wire format: chat, responses, anthropic, gemini, ollama, or embedded for none.
    wire: str = "chat"
    base_url: str = ""
    address_variable: str | None = None
    # The environment variable that holds the key, and whether the provider works without one.
    key_variable: str | None = None
    needs_key: bool = False
    # The header that carries the key, if not `Authorization: Bearer`.
    key_header: str | None = None
    # A server of one's own: slow to load, and running the model's own strict chat template.
    self_hosted: bool = False
    # One system message, then alternating roles, and the model's turn between result and user.
    strict_roles: bool = False
    # False for a model that has no native calls, or is known to do better without them.
    native_tools: bool = True
    strict_tools: bool = False
    portable_schema: bool = False
    # A call's id that does not match this is replaced on the wire.
    call_id_pattern: str = ".+"
    vision: bool = True
    images_in_results: bool = False
    pdfs: bool = False
    context_window: int | None = None
    max_tokens_key: str = "max_tokens"
    seed_key: str = "seed"
    # Where `stop` is refused, the text is cut here instead.
    takes_stop: bool = True
    takes_names: bool = True
    takes_stream_options: bool = True
    # False where `chat()` must leave out its default temperature.
    takes_temperature: bool = True
    refused_options: tuple[str, ...] = ()
    # The field that carries reasoning back on turns with calls, if the provider wants it.
    reasoning_key: str | None = None
    encrypted_reasoning: bool = False
    # For a model that calls tools whether or not they fit: see ModelCapabilities.
    call_threshold: float | None = None
    parallel_calls: bool = True
    # In place of the price list.
    rates: CostRates | None = None
    default_options: Mapping[str, Any] = field(default_factory=dict)


def _hosted(base_url: str, key_variable: str, **quirks: Any) -> dict[str, Any]:
    return {"base_url": base_url, "key_variable": key_variable, "needs_key": True, **quirks}


def _own(base_url: str, key_variable: str | None, **quirks: Any) -> dict[str, Any]:
    at_home = {"self_hosted": True, "strict_roles": True, "rates": CostRates()}
    return {"base_url": base_url, "key_variable": key_variable, **at_home, **quirks}


_CACHE_EVERYTHING = {"cache_control": {"type": "ephemeral"}}
_OPENAI = _hosted(
    "https://api.openai.com/v1",
    "OPENAI_API_KEY",
    address_variable="OPENAI_BASE_URL",
    max_tokens_key="max_completion_tokens",
    refused_options=("top_k",),
    call_id_pattern=".{1,40}",
    strict_tools=True,
    pdfs=True,
)

PROVIDERS: dict[str, dict[str, Any]] = {
    "openai": _OPENAI,
    "openai-responses": {
        **_OPENAI,
        "wire": "responses",
        "refused_options": ("top_k", "seed", "presence_penalty", "frequency_penalty", "logprobs"),
        "call_id_pattern": ".{1,64}",
        "images_in_results": True,
        "default_options": {"store": False},
    },
    "azure-openai": {
        **_OPENAI,
        "base_url": "",
        "address_variable": "AZURE_OPENAI_ENDPOINT",
        "key_variable": "AZURE_OPENAI_API_KEY",
        "key_header": "api-key",
        "pdfs": False,
    },
    "anthropic": _hosted(
        "https://api.anthropic.com",
        "ANTHROPIC_API_KEY",
        wire="anthropic",
        address_variable="ANTHROPIC_BASE_URL",
        call_id_pattern="[A-Za-z0-9_-]+",
        images_in_results=True,
        pdfs=True,
        takes_temperature=False,
        refused_options=("seed", "presence_penalty", "frequency_penalty", "logprobs"),
        default_options={"max_tokens": 16_000, **_CACHE_EVERYTHING},
    ),
    "gemini": _hosted(
        "https://generativelanguage.googleapis.com",
        "GEMINI_API_KEY",
        wire="gemini",
        address_variable="GOOGLE_GEMINI_BASE_URL",
        key_header="x-goog-api-key",
        images_in_results=True,
        pdfs=True,
        refused_options=("logprobs",),
    ),
    "deepseek": _hosted(
        "https://api.deepseek.com/v1",
        "DEEPSEEK_API_KEY",
        refused_options=("top_k", "response_schema"),
        reasoning_key="reasoning_content",
    ),
    "mistral": _hosted(
        "https://api.mistral.ai/v1",
        "MISTRAL_API_KEY",
        strict_roles=True,
        call_id_pattern="[A-Za-z0-9]{9}",
        seed_key="random_seed",
        takes_names=False,
        takes_stream_options=False,
        refused_options=("top_k", "logprobs"),
    ),
    "groq": _hosted(
        "https://api.groq.com/openai/v1",
        "GROQ_API_KEY",
        max_tokens_key="max_completion_tokens",
        takes_names=False,
        refused_options=("top_k", "logprobs"),
    ),
    "openrouter": _hosted("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", pdfs=True),
    "litellm": {
        "base_url": "http://localhost:4000/v1",
        "address_variable": "LITELLM_PROXY_API_BASE",
        "key_variable": "LITELLM_PROXY_API_KEY",
    },
    "ollama": _own(
        "http://localhost:11434", None, wire="ollama", portable_schema=True, images_in_results=True
    ),
    "vllm": _own("http://localhost:8000/v1", "VLLM_API_KEY", portable_schema=True),
    "llamacpp": _own("http://localhost:8080/v1", "LLAMA_API_KEY", portable_schema=True),
    "lmstudio": _own("http://localhost:1234/v1", "LM_API_TOKEN", portable_schema=True),
    "hf": _own("", None, wire="embedded", native_tools=False, vision=False),
}

# `openai` at another address is some compatible server, of which little can be assumed.
_COMPATIBLE = {
    "needs_key": False,
    "self_hosted": True,
    "strict_roles": True,
    "strict_tools": False,
    "pdfs": False,
    "call_id_pattern": ".+",
    "max_tokens_key": "max_tokens",
    "refused_options": (),
}

# Patterns are searched for in `provider:name`, in lower case. Later rows win.
MODEL_FAMILIES: list[tuple[str, dict[str, Any]]] = [
    # OpenAI's own models behind a gateway are still OpenAI's.
    (
        r"^openai:(o\d|gpt-[4-9])",
        {key: _OPENAI[key] for key in ("strict_tools", "pdfs", "call_id_pattern")},
    ),
    (
        r"[:/](o\d|gpt-[5-9])",
        {
            "max_tokens_key": "max_completion_tokens",
            "takes_stop": False,
            "takes_temperature": False,
            "encrypted_reasoning": True,
        },
    ),
    (r":deepseek-(chat|reasoner|v\d)", {"reasoning_key": "reasoning_content"}),
    (r"^openrouter:anthropic/", {"default_options": _CACHE_EVERYTHING}),
    (r"^gemini:(models/)?gemini-[12]\.", {"images_in_results": False}),
    (
        r"[:/](mistral|ministral|devstral|magistral|codestral)",
        {"strict_roles": True, "call_id_pattern": "[A-Za-z0-9]{9}"},
    ),
    (r"^ollama:.*[:-]cloud$", {"rates": None}),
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
    # It never opens a call, so one is drafted, and kept if its values are in the question.
    # In a list, it repeats that call without end.
    (r"smollm2.360m", {"call_threshold": 1e-9, "parallel_calls": False}),
]


def provider_row(provider: str) -> dict[str, Any]:
    if provider not in PROVIDERS:
        raise ConfigurationError(f"Unknown provider {provider!r}. Known: {', '.join(PROVIDERS)}.")
    return dict(PROVIDERS[provider])


def address_of(provider: str, config: Config) -> str | None:
    """The address that the user has set for a provider, if any."""
    variable = provider_row(provider).get("address_variable")
    in_settings = config.openai_base_url if variable == "OPENAI_BASE_URL" else None
    return in_settings or variables().get(variable or "")


def key_in(variable: str | None, config: Config) -> str | None:
    """The key of that variable, from the settings or the environment."""
    if variable is None:
        return None
    return getattr(config.api_keys, variable.lower(), None) or variables().get(variable)


def profile_for(
    provider: str,
    model_name: str,
    base_url: str | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Profile:
    values = provider_row(provider)
    if base_url:
        if base_url.rstrip("/") != values["base_url"]:
            values |= _COMPATIBLE if provider == "openai" else {}
            # A gateway, or a local server that speaks the format, may want no key.
            values["needs_key"] = not values["base_url"]
        values["base_url"] = base_url
    for pattern, quirks in MODEL_FAMILIES:
        if re.search(pattern, f"{provider}:{model_name}".lower()):
            options = {**values.get("default_options", {}), **quirks.get("default_options", {})}
            values |= {**quirks, "default_options": options}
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
