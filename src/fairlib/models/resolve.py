"""From whatever names a model to an adapter for it."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

import httpx2

from fairlib.core.config import Config
from fairlib.core.errors import ConfigurationError, suggestion
from fairlib.core.interfaces.llm import AbstractChatModel
from fairlib.models.anthropic import AnthropicAdapter
from fairlib.models.gemini import GeminiAdapter
from fairlib.models.http import HttpAdapter
from fairlib.models.huggingface import EMBEDDED_MODEL, HUB_ALIASES, HuggingFaceAdapter
from fairlib.models.load_balancer import LoadBalancerAdapter
from fairlib.models.ollama import OllamaAdapter, ollama_url
from fairlib.models.openai import OpenAIAdapter
from fairlib.models.openai_responses import OpenAIResponsesAdapter
from fairlib.models.profiles import PROVIDERS, key_in, provider_row

_OTHER_SPELLINGS = {"huggingface": "hf", "local": "hf"}
# In order of preference: the provider, and the model to use when only its key is known.
_KEYED_DEFAULTS = {
    "openai": OpenAIAdapter.default_model,
    "anthropic": AnthropicAdapter.default_model,
    "gemini": GeminiAdapter.default_model,
    "deepseek": "deepseek-chat",
    "mistral": "mistral-small-latest",
    "groq": "openai/gpt-oss-120b",
    "openrouter": "openrouter/auto",
}
_ADAPTER_BY_WIRE: dict[str, type[HttpAdapter]] = {
    "chat": OpenAIAdapter,
    "responses": OpenAIResponsesAdapter,
    "anthropic": AnthropicAdapter,
    "gemini": GeminiAdapter,
}
_PROBE_SECONDS = 1.0


def resolve_model(
    name: str | None,
    config: Config,
    *,
    base_url: str | None = None,
    context_window: int | None = None,
) -> AbstractChatModel:
    """An adapter for `provider:name`, an alias or a hub id, or for the model that is at hand."""
    arguments: dict[str, Any] = {}
    if name is None and config.default_model is None:
        provider, model_name = _detect(config, base_url)
    elif alias := config.models.get(name := (config.default_model if name is None else name) or ""):
        provider, model_name = alias.provider.lower(), alias.model_name
        given = {"temperature": alias.temperature, "max_tokens": alias.max_tokens}
        options = {key: value for key, value in given.items() if value is not None}
        if not all(isinstance(alias.kwargs.get(key, {}), dict) for key in ("options", "profile")):
            raise ConfigurationError(
                f"In models.{name}.kwargs, options and profile must be mappings."
            )
        arguments = {**alias.kwargs, "options": {**options, **alias.kwargs.get("options", {})}}
    else:
        provider, model_name = _split(name.strip(), config, base_url)
    if context_window:
        arguments["profile"] = {**arguments.get("profile", {}), "context_window": context_window}
    if base_url:
        arguments["base_url"] = base_url
    return _build(_OTHER_SPELLINGS.get(provider, provider), model_name, config, arguments)


def _split(name: str, config: Config, base_url: str | None) -> tuple[str, str]:
    prefix, colon, rest = name.partition(":")
    if colon and prefix.lower() in (*PROVIDERS, *_OTHER_SPELLINGS):
        return prefix.lower(), rest.strip()
    from_settings = name == config.default_model
    if name and (base_url or config.openai_base_url):
        return "openai", name
    if from_settings and config.ollama_host:
        return "ollama", name
    if not colon and ("/" in name or name in HUB_ALIASES):
        return "hf", name
    if from_settings and not colon and config.api_keys.openai_api_key:
        return "openai", name
    providers = ", ".join(PROVIDERS)
    if colon:
        raise ConfigurationError(
            f"Unknown provider {prefix!r}. Write provider:name, with one of: {providers}."
        )
    raise ConfigurationError(
        f"Unknown model {name!r}. Write provider:name ({providers}), or an alias from the "
        f"settings. {suggestion(name, config.models)}"
    )


def _build(
    provider: str, model_name: str, config: Config, arguments: dict[str, Any]
) -> AbstractChatModel:
    try:
        if provider == "hf":
            if "base_url" in arguments:
                raise ConfigurationError("An hf model runs in this process: leave base_url out.")
            return HuggingFaceAdapter(model_name, config=config, **arguments)
        if provider == "ollama":
            if "base_url" in arguments:
                arguments["host"] = arguments.pop("base_url")
            return OllamaAdapter(model_name, config=config, **arguments)
        if provider == "load_balancer":
            if "base_url" in arguments:
                arguments["manager_ip"] = arguments.pop("base_url")
            return LoadBalancerAdapter(model_name=model_name, config=config, **arguments)
        adapter = _ADAPTER_BY_WIRE[provider_row(provider).get("wire", "chat")]
        return adapter(model_name=model_name, provider=provider, config=config, **arguments)
    except (TypeError, ValueError) as error:
        raise ConfigurationError(
            f"Check the kwargs of the alias for {model_name}: {error}."
        ) from None


def _detect(config: Config, base_url: str | None) -> tuple[str, str]:
    provider, model_name, why = _at_hand(config, base_url)
    print(
        f"Using {provider}:{model_name} ({why}). "
        "Choose another with --model, MODEL_NAME or Agent('provider:name').",
        file=sys.stderr,
    )
    return provider, model_name


def _at_hand(config: Config, base_url: str | None) -> tuple[str, str, str]:
    if server := base_url or config.openai_base_url:
        key = config.api_keys.openai_api_key
        headers = {"authorization": f"Bearer {key}"} if key else {}
        served = _listed(f"{server.rstrip('/')}/models", "data", headers)
        if len(served) == 1 or (served and not key):
            return "openai", served[0]["id"], "the first that the server lists"
        if not key:
            raise ConfigurationError(
                "The server at the base URL lists no model: start it, or name one with MODEL_NAME."
            )
    for provider, model_name in _KEYED_DEFAULTS.items():
        if key_in(variable := PROVIDERS[provider]["key_variable"], config):
            return provider, model_name, f"{variable} is set"
    for model in _listed(f"{ollama_url(config.ollama_host)}/api/tags", "models", {}):
        family = (model.get("details") or {}).get("family", "")
        if "embed" not in model["name"] and "bert" not in family:
            return "ollama", model["name"], "Ollama is running"
    return "hf", EMBEDDED_MODEL, "found no usable key and no Ollama with a model"


def _listed(url: str, key: str, headers: Mapping[str, str]) -> list[dict[str, Any]]:
    try:
        response = httpx2.get(url, headers=headers, timeout=_PROBE_SECONDS, trust_env=False)
        return [entry for entry in response.json()[key] if isinstance(entry, dict)]
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, KeyError, TypeError):
        return []
