"""A small model reports a write in the user's language."""

import pytest

from fairlib import Agent, Config, ModelStreamChunkEvent, ModelStreamResetEvent, tool
from fairlib.testing import call
from tests.planners.guarded_model import Guarded

ENGLISH, GERMAN = "Order A-77 was refunded.", "Bestellung A-77 wurde erstattet."
REQUEST = "Erstatte die Bestellung A-77."


@tool(effect="mutating")
def refund(order_id: str) -> str:
    """Refund an order."""
    return "refunded"


@tool(effect="read_only")
def note(order_id: str) -> str:
    """An order's note."""
    return "Bitte klingeln."


def refunding(*answers, language="German"):
    return Guarded([call("refund", order_id="A-77"), *answers], language=language)


@pytest.mark.parametrize("native", [True, False])
def test_a_report_is_translated_and_only_that_is_kept(native):
    made = call("refund", order_id="A-77")
    tagged = ['<tool_call>[{"name": "refund"', made]
    replies = [*([made] if native else tagged), ENGLISH, GERMAN, "Gern."]
    model = Guarded(replies, native=native, language="German")
    session = Agent(model, tools=[refund]).session()
    assert session.run(REQUEST) == GERMAN
    assert [m.content for m in model.requests[-1].messages[-2:]] == [
        ENGLISH,
        "Translate your answer into German.",
    ]
    model.labels["message"] = "chat"
    session.run("Danke.")
    told = [message.content for message in model.requests[-1].messages]
    assert GERMAN in told and ENGLISH not in told


@pytest.mark.parametrize(
    "translation",
    ["Bestellung A-78 wurde erstattet.", "Das ging nicht.", "", call("refund", order_id="A-77")],
)
def test_a_translation_that_says_something_else_is_dropped(translation):
    agent, shown = Agent(refunding(ENGLISH, translation), tools=[refund]), []
    agent.events.subscribe(ModelStreamChunkEvent, lambda event: shown.append(event.text))
    agent.events.subscribe(ModelStreamResetEvent, lambda event: shown.clear())
    list(agent.stream(REQUEST))
    assert "".join(shown) == ENGLISH


@pytest.mark.parametrize("language", ["English", "unknown", "", {"German": 0.6, "Dutch": 0.4}])
def test_nothing_is_translated_without_a_plain_other_language(language):
    assert Agent(refunding(ENGLISH, language=language), tools=[refund]).run(REQUEST) == ENGLISH


@pytest.mark.parametrize(
    "keywords",
    [
        {"instructions": "Answer in English."},
        {"config": Config(guardrails={"disabled": ["language"]})},
    ],
)
def test_the_program_may_decide_the_language(keywords):
    assert Agent(refunding(ENGLISH), tools=[refund], **keywords).run(REQUEST) == ENGLISH


def test_an_answer_that_reports_no_write_may_be_meant_to_be_english():
    replies = [call("note", order_id="A-77"), "Please ring."]
    model = Guarded(replies, language="German", message="question")
    answer = Agent(model, tools=[note]).run("Was steht bei A-77, auf Englisch?")
    assert answer == "Please ring."
