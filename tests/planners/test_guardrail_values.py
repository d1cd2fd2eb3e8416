"""A small model's write may not have an amount, a time or a choice that nobody gave."""

from typing import Literal

import pytest

from fairlib import Agent, Config, tool
from fairlib.testing import call
from tests.planners.guarded_model import Guarded, fields_of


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
    ("prompt", "pickup", "missing"),
    [
        ("Order bread for 9:15.", "09:15", "loaves"),
        ("Bestell 12 Brote.", "09:15", "pickup"),
        ("Bestell 12 Brote.", "Friday", "pickup"),
        ("Bestell 12 Brote.", "John Doe", "pickup"),
    ],
)
def test_the_user_is_asked_for_a_value_that_the_model_made_up(prompt, pickup, missing):
    placed, model = order(prompt, {"loaves": 12, "pickup": pickup})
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
        {"config": Config(guardrails={"disabled": ["values"]})},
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


def ship(prompt, calls, choice):
    """The parcels that were sent, and the model."""
    sent = []

    @tool(effect="mutating")
    def send(size: Literal["small", "large"], speed: Literal["slow", "fast"] = "slow") -> None:
        """Send a parcel."""
        sent.append((size, speed))

    model = Guarded([*(call("send", **each) for each in calls), "Reply."], choice=choice)
    Agent(model, tools=[send]).run(prompt)
    return sent, model


def test_a_choice_that_nobody_made_goes_back_to_its_default():
    calls = [{"size": "small", "speed": speed} for speed in ("fast", "slow")]
    sent, model = ship("Send a small one.", calls, "unknown")
    assert fields_of(model.requests[1])["speed"] == {"enum": ["slow"]}
    assert sent == [("small", "slow")]


def test_the_user_is_asked_for_a_choice_that_has_no_default():
    sent, model = ship("Send a parcel.", [{"size": "large", "speed": "slow"}], "unknown")
    assert sent == [] and "not told you the size" in model.requests[-1].messages[-1].content


def test_a_choice_in_other_words_stands():
    sent, _ = ship("Ein großes, es eilt.", [{"size": "large", "speed": "fast"}], "large")
    assert sent == [("large", "fast")]


@pytest.mark.parametrize("meant", ["off", "on"])
def test_a_record_s_present_value_is_written_only_if_it_is_meant(meant):
    switched = []

    @tool(effect="read_only")
    def devices() -> list[dict]:
        """All devices."""
        return [{"id": "D-17", "name": "Ventilator", "state": "on"}]

    @tool(effect="mutating")
    def switch(device_id: str, power: Literal["on", "off"]) -> None:
        """Switch a device."""
        switched.append(power)

    drafts = [call("switch", device_id="D-17", power=each) for each in dict.fromkeys(["on", meant])]
    model = Guarded([call("devices"), *drafts, "Done."], choice=meant)
    Agent(model, tools=[devices, switch]).run("Schalte den Ventilator.")
    assert switched == [meant]


def test_a_title_beside_a_longer_text_is_the_model_s_to_write():
    arguments = {"loaves": 2, "pickup": "Early", "note": "Please slice them thin."}
    placed, _ = order("Bestell 2 Brote.", arguments)
    assert placed == [(2, "Early")]


@pytest.mark.parametrize(
    ("replaces", "instructions", "written"),
    [("yes", None, []), ("no", None, ["KD482LM"]), ("yes", "Keep the plate.", ["KD482LM"])],
)
def test_an_old_value_is_not_stored_as_the_new_one(replaces, instructions, written):
    plates = []

    @tool(effect="read_only")
    def permits() -> list[dict]:
        """All permits."""
        return [{"id": "P-30", "holder": "Joana", "plate": "KD482LM"}]

    @tool(effect="mutating")
    def enter(permit_id: str, plate: str) -> None:
        """Enter a plate."""
        plates.append(plate)

    replies = [call("permits"), call("enter", permit_id="P-30", plate="KD482LM"), "Reply."]
    model = Guarded(replies, replaces=replaces)
    Agent(model, tools=[permits, enter], instructions=instructions).run("Enter Joana's plate.")
    assert plates == written
