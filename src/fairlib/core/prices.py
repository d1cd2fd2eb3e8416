"""What a model's tokens cost, in US dollars."""

from __future__ import annotations

import math
from dataclasses import dataclass

from fairlib.core.errors import ConfigurationError
from fairlib.core.message import Usage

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
    if provider not in _LISTED_AS:
        return None
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=usage.prompt_tokens,
        output_tokens=usage.completion_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
    )
    # An Azure deployment has a name of its own, and the reply says which model it stands for.
    for name in dict.fromkeys([model_name, usage.model or model_name]):
        try:
            price = genai_prices.calc_price(counts, name, provider_id=_LISTED_AS[provider])
        except (LookupError, ValueError):
            continue
        # Some models are listed without any price.
        if price.model_price.input_mtok is not None or name.endswith(":free"):
            return float(price.total_price)
    return None


def listed_window(provider: str, model_name: str) -> int | None:
    """The model's window in tokens, by the same list."""
    if provider not in _LISTED_AS:
        return None
    import genai_prices

    try:
        price = genai_prices.calc_price(
            genai_prices.Usage(), model_name, provider_id=_LISTED_AS[provider]
        )
    except (LookupError, ValueError):
        return None
    return price.model.context_window
