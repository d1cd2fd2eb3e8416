"""What is particular to a model at a provider. Pass `profile={...}` to override a field."""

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
from fairlib.models.options import efforts_at
from fairlib.models.providers import OPENAI, PROVIDERS, find_provider


@dataclass(frozen=True)
class Profile:
    # The wire format: chat, responses, anthropic, gemini, converse, ollama or none.
    wire: str = "chat"
    base_url: str = ""
    address_variable: str | None = None
    # The environment variable that holds the key, and whether the provider works without one.
    key_variable: str | None = None
    needs_key: bool = False
    # The header that carries the key, if not `Authorization: Bearer`.
    key_header: str | None = None
    # Whose library gives the credentials when there is no key: aws, azure or google.
    cloud: str | None = None
    # A server of one's own: slow to load, and running the model's own strict chat template.
    self_hosted: bool = False
    # One system message, then alternating roles, and the model's turn between result and user.
    strict_roles: bool = False
    # False for a model that has no native calls, or is known to do better without them.
    native_tools: bool = True
    strict_tools: bool = False
    portable_schema: bool = False
    max_tools: int | None = None
    # The provider's own tools, by the names that `options={"tools": [...]}` takes.
    provider_tools: Mapping[str, Any] = field(default_factory=dict)
    # The same service's Responses API, for the requests that Chat Completions refuses.
    responses_provider: str | None = None
    tools_need_responses: bool = False
    # Whose batch API it has: openai or anthropic.
    batch_api: str | None = None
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
    # The fields of the body for each `reasoning_effort`.
    efforts: Mapping[str, Any] = field(default_factory=lambda: efforts_at("reasoning_effort"))
    # The field that carries reasoning back, if the provider wants it.
    reasoning_key: str | None = None
    encrypted_reasoning: bool = False
    # Whether the default planner checks each step: see docs/guardrails.md.
    guardrails: bool = False
    # A few billion parameters at most, so that it needs plainer prompts and fewer tools.
    small: bool = False
    parallel_calls: bool = True
    # In place of the price list.
    rates: CostRates | None = None
    default_options: Mapping[str, Any] = field(default_factory=dict)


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
    "max_tools": None,
    "provider_tools": {},
    "responses_provider": None,
    "batch_api": None,
}
_OF_OPENAI_MODELS = (
    *("strict_tools", "pdfs", "call_id_pattern", "max_tools"),
    *("provider_tools", "responses_provider", "batch_api"),
)

# Families that several providers serve. Patterns are searched for in
# `provider:name`, in lower case. Later rows win.
MODEL_FAMILIES: list[tuple[str, dict[str, Any]]] = [
    # OpenAI's own models behind a gateway are still OpenAI's.
    (r"^openai:(o\d|gpt-[4-9])", {key: OPENAI[key] for key in _OF_OPENAI_MODELS}),
    (r"^(azure-)?openai:gpt-(5\.[6-9]|[6-9])", {"tools_need_responses": True}),
    (
        r"[:/](o\d|gpt-[5-9])",
        {
            "max_tokens_key": "max_completion_tokens",
            "takes_stop": False,
            "takes_temperature": False,
            "encrypted_reasoning": True,
        },
    ),
    (r"[:/]deepseek-(chat|reasoner|flash|pro|v\d)", {"reasoning_key": "reasoning_content"}),
    (
        r"[:/](mistral|ministral|devstral|magistral|codestral)",
        {"strict_roles": True, "call_id_pattern": "[A-Za-z0-9]{9}"},
    ),
    (
        r"smollm2",
        {
            "native_tools": False,
            "vision": False,
            "context_window": 8192,
            "default_options": {"temperature": 0},
        },
    ),
    # Under five billion parameters, by the size in its name. Other servers take any name.
    (r"^(gguf|hf|ollama):.*[-_:]([0-4](\.\d)?b|\d{3}m)\b", {"small": True}),
    (r"smollm", {"guardrails": True, "small": True}),
    # It sometimes recites its tools, at length, before it calls one.
    (r"smollm3", {"default_options": {"stop": ["<tools>"]}}),
    # In a list, these repeat a call without end.
    (r"smollm2.(135|360)m", {"parallel_calls": False}),
]


def address_of(provider: str, config: Config) -> str | None:
    """The address that the user has set for a provider, if any."""
    variable = find_provider(provider).profile.get("address_variable")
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
    entry, name = find_provider(provider), model_name.lower()
    values = {"base_url": "", **entry.profile}
    if base_url:
        if base_url.rstrip("/") != values["base_url"]:
            values |= _COMPATIBLE if provider == "openai" else {}
            # A gateway, or a local server that speaks the format, may want no key.
            values["needs_key"] = values.get("needs_key", False) and not values["base_url"]
        values["base_url"] = base_url
    shared = (row for pattern, row in MODEL_FAMILIES if re.search(pattern, f"{provider}:{name}"))
    own = (row for pattern, row in entry.families if re.search(pattern, name))
    for quirks in (*shared, *own):
        options = {**values.get("default_options", {}), **quirks.get("default_options", {})}
        values |= {**quirks, "default_options": options}
    known = [item.name for item in fields(Profile)]
    for key in (*values, *(overrides or ())):
        if key not in known:
            raise ConfigurationError(f"A profile has no field {key!r}. {suggestion(key, known)}")
    if provider in PROVIDERS and not overrides:
        return Profile(**values)
    try:
        return TypeAdapter(Profile).validate_python({**values, **(overrides or {})})
    except ValidationError as error:
        raise ConfigurationError(f"In the profile, {explain_invalid(error)}.") from None
