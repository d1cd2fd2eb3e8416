"""A small model's write may not have an amount or a time that nobody gave."""

import pytest

from fairlib import Agent, Config, tool
from fairlib.testing import call
from tests.planners.guarded_model import Guarded


def order(prompt, arguments, *, small=True, label="unknown", **keywords):
    """The orders that were placed, and the model."""
    placed = []

    @tool(effect="mutating")
    def order_bread(loaves: float, pickup: str, note: str = "") -> str:
        """Order bread. The shop opens at 6."""
        placed.append((loaves, pickup))
        return "ok"

    model = Guarded([call("order_bread", **arguments), "Reply."], amount=label, small=small)
    Agent(model, tools=[order_bread], **keywords).run(prompt)
    return placed, model


@pytest.mark.parametrize(
    ("prompt", "missing"), [("Order bread for 9:15.", "loaves"), ("Bestell 12 Brote.", "pickup")]
)
def test_the_user_is_asked_for_a_figure_that_the_model_made_up(prompt, missing):
    placed, model = order(prompt, {"loaves": 12, "pickup": "09:15"})
    assert placed == []
    assert f"not told you the {missing}" in model.requests[-1].messages[-1].content
    assert not model.requests[-1].tools


@pytest.mark.parametrize(
    ("prompt", "arguments"),
    [
        ("Order 2,5 loaves for 9h15.", {"loaves": 2.5, "pickup": "09:15"}),
        ("Order 2 loaves for when they open.", {"loaves": 2.0, "pickup": "06:00"}),
        ("Order 2 loaves.", {"loaves": 2, "pickup": "any time", "note": "47"}),
    ],
)
def test_figures_that_were_given_cost_no_question(prompt, arguments):
    placed, model = order(prompt, arguments)
    assert len(placed) == 1 and "amount" not in dict(model.asked)


@pytest.mark.parametrize(
    "keywords",
    [
        {"label": {"1": 0.7, "unknown": 0.3}},
        {"small": False},
        {"instructions": "Choose loaves as you see fit."},
        {"config": Config(guardrails={"disabled": ["amounts"]})},
    ],
)
def test_a_figure_from_words_or_left_to_the_model_stands(keywords):
    placed, _ = order("Order a dozen for 9.", {"loaves": 12, "pickup": "09:00"}, **keywords)
    assert placed == [(12, "09:00")]


@pytest.mark.parametrize(("unknown", "rents"), [(0.85, [750]), (0.99, [])])
def test_a_value_that_was_read_may_be_changed_by_an_amount(unknown, rents):
    made = []

    @tool(effect="read_only")
    def lease() -> dict:
        """The lease."""
        return {"monthly_rent": 725}

    @tool(effect="mutating")
    def set_rent(rent: int) -> None:
        """Change the rent."""
        made.append(rent)

    model = Guarded([call("lease"), call("set_rent", rent=750), "Ok."], amount={"unknown": unknown})
    Agent(model, tools=[lease, set_rent]).run("Raise it by 25.")
    assert made == rents
