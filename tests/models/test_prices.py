import random

import genai_prices
import pytest
from genai_prices.data import providers

from fairlib import Usage
from fairlib.core.prices import listed_cost


@pytest.mark.parametrize(
    ("provider", "listed_as"),
    [("openai", "openai"), ("anthropic", "anthropic"), ("gemini", "google"), ("openrouter",) * 2],
)
def test_every_listed_model_costs_what_the_price_library_says(provider, listed_as):
    chance, compared = random.Random(3), 0
    for model in next(p for p in providers if p.id == listed_as).models:
        for prompt in (0, chance.randrange(5000), 200_000, 200_001, 900_000):
            read = chance.randint(0, prompt)
            written, reply = chance.randint(0, prompt - read), chance.randrange(9000)
            usage = Usage(prompt, reply, cache_read_tokens=read, cache_write_tokens=written)
            ours = listed_cost(provider, model.id, usage)
            if ours is None:
                continue
            counts = genai_prices.Usage(
                input_tokens=prompt,
                output_tokens=reply,
                cache_read_tokens=read,
                cache_write_tokens=written,
            )
            theirs = genai_prices.calc_price(counts, model.id, provider_id=listed_as)
            assert ours == pytest.approx(float(theirs.total_price)), model.id
            compared += 1
    assert compared > 50
