"""What a model's tokens cost, in US dollars."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from fairlib.core.errors import ConfigurationError
from fairlib.core.message import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

# Providers, by their names in the price list.
_LISTED_AS = {
    "openai": "openai",
    "openai-responses": "openai",
    "azure-openai": "azure",
    "anthropic": "anthropic",
    "gemini": "google",
    "deepseek": "deepseek",
    "mistral": "mistral",
    "groq": "groq",
    "openrouter": "openrouter",
    "litellm": "litellm",
}


@dataclass(frozen=True)
class CostRates:
    """A price that you state yourself. Cached tokens cost the same as others."""

    usd_per_prompt_token: float = 0.0
    usd_per_completion_token: float = 0.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_dollars(name, value)

    def cost_of(self, usage: Usage) -> float:
        prompt = (usage.prompt_tokens or 0) * self.usd_per_prompt_token
        return prompt + (usage.completion_tokens or 0) * self.usd_per_completion_token


def check_dollars(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise ConfigurationError(f"{name} must be a number of dollars, 0 or more, not {value!r}.")


def listed_cost(provider: str, model_name: str, usage: Usage) -> float | None:
    """By the list that genai-prices was installed with, which is never updated over the network."""
    # An Azure deployment has a name of its own, and the reply says which model it stands for.
    for name in (model_name, usage.model or model_name):
        if model := _listed(provider, name):
            prices = model.get_prices(datetime.now(UTC))
            # Some models are listed without any price.
            if prices.input_mtok is not None or name.endswith(":free"):
                return _cost_at(vars(prices), usage)
    return None


def listed_window(provider: str, model_name: str) -> int | None:
    """The model's window in tokens, by the same list."""
    model = _listed(provider, model_name)
    return model.context_window if model else None


@functools.lru_cache(maxsize=256)
def _listed(provider: str, model_name: str) -> ModelInfo | None:
    if provider not in _LISTED_AS:
        return None
    import genai_prices

    try:
        return genai_prices.calc_price(
            genai_prices.Usage(), model_name, provider_id=_LISTED_AS[provider]
        ).model
    except (LookupError, ValueError):
        return None


def _cost_at(prices: Mapping[str, Any], usage: Usage) -> float:
    """The library's own sum checks the price list anew each time: an eighth of a step's CPU."""
    prompt = usage.prompt_tokens or 0
    cached = {
        "cache_read_mtok": usage.cache_read_tokens or 0,
        "cache_write_mtok": usage.cache_write_tokens or 0,
    }
    counts = {kind: count for kind, count in cached.items() if prices.get(kind) is not None}
    counts["input_mtok"] = max(0, prompt - sum(counts.values()))
    counts["output_mtok"] = usage.completion_tokens or 0
    tokens = sum(_rate(prices.get(kind), prompt) * count for kind, count in counts.items())
    return float((tokens + 1000 * _rate(prices.get("requests_kcount"), prompt)) / 1_000_000)


def _rate(price: Any, prompt_tokens: int) -> Decimal:
    """A long prompt can move all of a request's tokens to a higher tier."""
    if price is None or isinstance(price, Decimal):
        return price or Decimal(0)
    reached = [price.base, *(tier.price for tier in price.tiers if prompt_tokens > tier.start)]
    return Decimal(reached[-1])
