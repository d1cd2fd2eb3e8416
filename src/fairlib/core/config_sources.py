"""Reads the layers that settings come from."""

from __future__ import annotations

import difflib
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel

from fairlib.core.errors import ConfigurationError, suggestion
from fairlib.core.files import read_text

Layer = dict[str, Any]

# Where two variables set one key, the later wins.
_VARIABLES = {
    "MODEL_NAME": "default_model",
    "OPENAI_BASE_URL": "openai_base_url",
    "OLLAMA_HOST": "ollama_host",
    "OPENAI_API_KEY": "api_keys.openai_api_key",
    "ANTHROPIC_API_KEY": "api_keys.anthropic_api_key",
    "GOOGLE_API_KEY": "api_keys.gemini_api_key",
    "GEMINI_API_KEY": "api_keys.gemini_api_key",
    "SEARXNG_URL": "search_engine.searxng_url",
    "BRAVE_API_KEY": "search_engine.brave_api_key",
    "HF_TOKEN": "api_keys.hf_token",
}
# Keys of fair-llm's settings that nothing here reads. Such a file loads, with a warning.
_WITHOUT_EFFECT = {
    "cache",
    "breaker",
    "sanitizer",
    "logging",
    "text_hygiene",
    "rag_system.vector_store.index_type",
    "mcp.auto_discover",
}


def variables() -> dict[str, str]:
    """The environment on top of `.env` in the working folder. Empty values count as unset."""
    found: dict[str, str | None] = {}
    if Path(".env").is_file():
        import io

        from dotenv import dotenv_values

        found = dotenv_values(stream=io.StringIO(read_text(Path(".env"))))
    layers = (*found.items(), *os.environ.items())
    return {name: value.strip() for name, value in layers if value and value.strip()}


def environment_layer() -> tuple[Layer, str | None]:
    """The settings in the environment, and the YAML file that it names."""
    found = variables()
    layer: Layer = {}
    for variable, key in _VARIABLES.items():
        if variable in found:
            section, _, name = key.rpartition(".")
            (layer.setdefault(section, {}) if section else layer)[name] = found[variable]
    return layer, found.get("FAIR_LLM_SETTINGS")


def yaml_layer(named: str | Path | None) -> tuple[Layer, str]:
    path = Path(named or "fair.yaml").expanduser()
    if not named and not path.exists():
        return {}, str(path)
    from fairlib.core.yaml_files import read_yaml

    data = read_yaml(path)
    if not isinstance(data, dict | None):
        raise ConfigurationError(
            f"{path} must hold `key: value` lines, such as `default_model: x`."
        )
    return data or {}, str(path)


def checked(layer: Mapping[str, Any], model: type[BaseModel], source: str) -> Layer:
    """The layer, less empty keys and keys without effect. A misspelt key is refused."""
    without_effect: list[str] = []

    def check(node: Any, annotation: Any, prefix: str) -> Any:
        if not isinstance(node, Mapping):
            return node
        if get_origin(annotation) is dict:
            item = get_args(annotation)[1]
            return {key: check(value, item, f"{prefix}{key}.") for key, value in node.items()}
        if not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
            return node
        fields, kept = annotation.model_fields, {}
        for key, value in node.items():
            name = str(key).lower().replace("-", "_")
            if name in fields:
                if value is not None:
                    kept[name] = check(value, fields[name].annotation, f"{prefix}{name}.")
            elif prefix + name in _WITHOUT_EFFECT or (
                prefix == "limits." and not difflib.get_close_matches(name, fields, cutoff=0.85)
            ):
                without_effect.append(prefix + name)
            else:
                siblings = (k.removeprefix(prefix) for k in _WITHOUT_EFFECT if k.startswith(prefix))
                known = [*fields, *(sibling for sibling in siblings if "." not in sibling)]
                raise ConfigurationError(
                    f"{source}: unknown setting '{prefix}{key}'. {suggestion(name, known)}"
                )
        return kept

    result: Layer = check(layer, model, "")
    if without_effect:
        names = ", ".join(without_effect)
        warnings.warn(f"{source}: these settings have no effect: {names}.", stacklevel=3)
    return result


def merged(*layers: Mapping[str, Any]) -> Layer:
    """Later layers win, key by key at every depth."""
    result: Layer = {}
    for layer in layers:
        for key, value in layer.items():
            if isinstance(value, Mapping):
                below = result.get(key)
                value = merged(below if isinstance(below, dict) else {}, value)
            result[key] = value
    return result
