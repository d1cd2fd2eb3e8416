import random
from dataclasses import replace

import genai_prices
import pytest
from genai_prices.data import providers

from fairlib import (
    AbstractChatModel,
    Agent,
    BudgetExceededError,
    ConfigurationError,
    CostBudget,
    CostRates,
    Message,
    Usage,
)
from fairlib.core.interfaces.llm import ModelDescription
from fairlib.core.meter import Account
from fairlib.core.prices import listed_cost

SELLERS = {
    "openai-responses": "openai",
    "azure-responses": "azure",
    "bedrock": "aws",
    "gemini": "google",
    **{name: name for name in ("anthropic", "openrouter", "groq", "mistral", "together", "x-ai")},
}
CONTEXT_KEYS = ("service_tier", "speed", "processing")
PLAIN = Usage(1000, 100)


def theirs(seller, name, usage, context=None):
    counts = genai_prices.Usage(
        input_tokens=usage.prompt_tokens,
        output_tokens=usage.completion_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        cache_write_1h_tokens=usage.long_cache_write_tokens,
        output_reasoning_tokens=usage.reasoning_tokens,
        web_searches=usage.web_searches,
    )
    price = genai_prices.calc_price(counts, name, provider_id=seller, price_context=context)
    return float(price.total_price)


@pytest.mark.parametrize(("provider", "seller"), SELLERS.items())
def test_every_listed_model_costs_what_the_price_library_says(provider, seller):
    chance, compared = random.Random(3), 0
    for model in next(p for p in providers if p.id == seller).models:
        name = model.id.removeprefix("regional.")
        if not model.is_match(name):
            continue
        variants = [v.when for v in model.price_variants or () if v.when.keys() & CONTEXT_KEYS]
        for context in ({}, *variants):
            for prompt in (0, chance.randrange(5000), 200_000, 200_001, 900_000):
                read, reply = chance.randint(0, prompt), chance.randrange(9000)
                written = chance.randint(0, prompt - read)
                long_written = 0 if seller in ("openai", "azure") else chance.randint(0, written)
                usage = Usage(
                    prompt,
                    reply,
                    cache_read_tokens=read,
                    cache_write_tokens=written,
                    long_cache_write_tokens=long_written,
                    reasoning_tokens=chance.randint(0, reply),
                    web_searches=chance.randrange(3),
                    service_tier=next(iter(context.values()), "standard"),
                )
                if (ours := listed_cost(provider, name, usage)) is not None:
                    wanted = theirs(seller, name, usage, context)
                    assert ours == pytest.approx(wanted), (model.id, usage)
                    compared += 1
    assert compared > 50


@pytest.mark.parametrize(
    ("provider", "name", "seller", "listed_as"),
    [
        ("gemini", "models/gemini-3.6-flash", "google", "gemini-3.6-flash"),
        ("vertex", "publishers/google/models/gemini-3.6-flash", "google", "gemini-3.6-flash"),
        ("vertex", "claude-sonnet-4-5@20250929", "google", "claude-sonnet-4-5"),
        ("vertex", "claude-opus-5-6@default", "google", "claude-opus-5-6"),
        ("azure-responses", "gpt-6.1-sol", "openai", "gpt-6.1-sol"),
        ("litellm", "anthropic/claude-opus-5-6", "anthropic", "claude-opus-5-6"),
        ("bedrock", "apac.anthropic.claude-opus-5-6", "aws", "us.anthropic.claude-opus-5-6"),
        *(
            ("bedrock", f"arn:aws:bedrock:us-east-1:123456789012:{kind}/{name}", "aws", name)
            for kind, name in [
                ("inference-profile", "us.anthropic.claude-opus-5-6"),
                ("inference-profile", "global.anthropic.claude-opus-5-6"),
                ("foundation-model", "anthropic.claude-sonnet-4-5-20250929-v1:0"),
            ]
        ),
    ],
)
def test_a_name_as_its_cloud_writes_it_has_a_price(provider, name, seller, listed_as):
    assert listed_cost(provider, name, PLAIN) == pytest.approx(theirs(seller, listed_as, PLAIN))


@pytest.mark.parametrize(
    ("provider", "name"),
    [
        ("my-openai-proxy", "gpt-5.4"),
        ("custom", "gpt-5.4"),
        ("bedrock", "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/a1b2"),
    ],
)
def test_a_price_is_not_guessed(provider, name):
    assert listed_cost(provider, name, PLAIN) is None


def test_prices_that_the_list_has_no_field_for():
    def extra(provider, name, base=PLAIN, **more):
        return listed_cost(provider, name, replace(base, **more)) - listed_cost(
            provider, name, base
        )

    written = replace(PLAIN, cache_write_tokens=1000)
    assert extra("openai", "gpt-6.1-sol", written, long_cache_write_tokens=1000) == pytest.approx(
        1000 * (2 * 2 - 2.5) / 1e6
    )
    assert extra("openai", "gpt-6.1-sol", code_sessions=2) == pytest.approx(0.06)
    assert extra("anthropic", "claude-opus-5-6", code_sessions=2) == 0
    # Its tokens are halved, and its fees are not.
    searched = replace(PLAIN, web_searches=1)
    assert extra("anthropic", "claude-3-7-sonnet", searched, service_tier="batch") == pytest.approx(
        -theirs("anthropic", "claude-3-7-sonnet", PLAIN) / 2
    )


def test_stated_rates_for_cached_tokens():
    usage = Usage(100, 1, cache_read_tokens=60, cache_write_tokens=30)
    assert CostRates(10, 7).cost_of(usage) == 1007
    assert CostRates(10, 7, 0).cost_of(usage) == 407
    assert CostRates(10, 7, 1, 20).cost_of(usage) == 100 + 7 + 60 + 600
    for wrong in ((1, 1, -1), (None,)):
        with pytest.raises(ConfigurationError, match="number of dollars"):
            CostRates(*wrong)


class Listed(AbstractChatModel):
    def __init__(self, name, usage=PLAIN):
        self.name, self.usage, self.asked = name, usage, 0

    def describe_config(self):
        provider, name = self.name.split(":")
        return ModelDescription("Listed", name, provider)

    async def ainvoke(self, messages, **options):
        self.asked += 1
        return Message("assistant", "ok", usage=self.usage)


CLAUDE, GPT = "anthropic:claude-opus-5-6", "openai:gpt-6.1-sol"
HOUR = {"type": "ephemeral", "ttl": "1h"}


@pytest.mark.parametrize("in_extra_body", [False, True])
@pytest.mark.parametrize(
    ("name", "options", "billed"),
    [
        (CLAUDE, {}, {}),
        (CLAUDE, {"speed": "fast"}, {"service_tier": "fast"}),
        (CLAUDE, {"cache_control": HOUR}, {"long_cache_write_tokens": 1000}),
        (GPT, {"prompt_cache_options": {"ttl": "12h"}}, {"long_cache_write_tokens": 1000}),
        (GPT, {"service_tier": "priority"}, {"service_tier": "priority"}),
        (GPT, {"service_tier": "flex"}, {"service_tier": "flex"}),
        (GPT, {"tools": [{"type": "code_interpreter"}]}, {"code_sessions": 1}),
        (GPT, {"tools": [{"type": "function", "name": "web_search"}]}, {}),
        (GPT, {"tools": [{"type": "web_search"}], "max_tool_calls": 1}, {"web_searches": 1}),
        (CLAUDE, {"tools": [{"type": "web_search_20260209", "max_uses": 8}]}, {"web_searches": 8}),
        ("gemini:gemini-3.6-flash", {"tools": [{"googleSearch": {}}]}, {"web_searches": 3}),
    ],
)
async def test_a_hold_is_the_dearest_bill_that_the_options_allow(
    name, options, billed, in_extra_body
):
    model, options = Listed(name), {"extra_body": options} if in_extra_body else options
    hold = await CostBudget(day_usd_ceiling=9).hold(Account(), model, 1000, 100, options)
    prompt = 1000 + 5000 * billed.get("web_searches", 0)
    dearest = Usage(prompt, 100, cache_write_tokens=prompt, **billed)
    assert hold.dollars == pytest.approx(model.cost_of(dearest))


def test_a_dearer_tier_is_refused_where_the_standard_one_fits():
    def run(ceiling, **options):
        budget = CostBudget(session_usd_ceiling=ceiling, estimated_completion_tokens=1000)
        return Agent(model, budget=budget, options=options).run_result("go").cost

    model = Listed(GPT)
    assert run(0.015) == pytest.approx(0.003)
    with pytest.raises(BudgetExceededError, match="session ceiling"):
        run(0.015, service_tier="priority")
    assert model.asked == 1
    assert run(1, service_tier="priority") == pytest.approx(0.006)
    model.usage = replace(PLAIN, service_tier="default")  # the provider had no room in that tier
    assert run(1, service_tier="priority") == pytest.approx(0.003)


@pytest.mark.parametrize(("reported", "charged"), [(0.02, 0.02), (None, 0.0225)])
def test_a_router_is_held_to_a_ceiling_by_the_costs_that_it_reports(reported, charged):
    model = Listed("openrouter:openrouter/auto", replace(PLAIN, cost=reported))
    agent = Agent(model, budget=(budget := CostBudget(total_usd_ceiling=0.1)))
    with pytest.raises(BudgetExceededError, match="total ceiling"):
        for _ in range(9):
            assert agent.run_result("go").cost == reported
    assert model.asked == 4 and budget.total_spent_usd == pytest.approx(4 * charged)
