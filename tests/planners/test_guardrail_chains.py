"""A question that needs one read's result for the next is not answered from a guess."""

import pytest

from fairlib import Agent, tool
from fairlib.testing import call
from tests.planners.guarded_model import Guarded, fields_of, held_to


def ask(replies, question):
    @tool(effect="read_only")
    def find(text: str) -> str:
        """Search the subscribers."""
        return "no. 1243: Callum Reid, plate KD482TR, route 5, owes 36 EUR"

    @tool(effect="read_only")
    def driverOf(route: str) -> str:
        """Who drives a route."""
        if not route.isdecimal():
            raise ValueError(f"No route {route.upper()}")
        return "Zoran" if route == "5" else "Katja"

    model = Guarded(replies, message="question")
    return Agent(model, tools=[find, driverOf]).run(question), model


def test_a_refused_name_is_searched_for_and_leads_to_a_key_in_plain_text():
    replies = [call("driverOf", route="Callum Reid"), call("find", text="Callum Reid")]
    answer, model = ask([*replies, call("driverOf", route="5"), "Zoran."], "Who has Callum Reid?")
    assert held_to(model.requests[1]) == ["find"]
    assert "5" in fields_of(model.requests[2])["route"]["enum"]
    assert answer == "Zoran."


@pytest.mark.parametrize("whom", ["Callum Reid", "KD482TR"])
def test_a_read_that_was_guessed_is_made_again_with_what_a_search_finds(whom):
    replies = [call("driverOf", route="8"), "Katja.", call("find", text=whom), "Katja; he owes."]
    answer, model = ask([*replies, call("driverOf", route="5"), "Zoran."], f"Who drives to {whom}?")
    assert held_to(model.requests[2]) == ["find"] and held_to(model.requests[4]) == ["driverOf"]
    assert answer == "Zoran."


def test_an_answer_that_names_a_function_is_a_plan():
    replies = [call("find", text="Callum"), "He owes. Use driverOf.", call("driverOf", route="5")]
    assert ask([*replies, "Zoran."], "Who drives to Callum?")[0] == "Zoran."


def school(replies, prompt, **labels):
    cancelled = []

    @tool(effect="read_only")
    def find_learner(name: str) -> list[dict]:
        """Search the learners."""
        return [{"id": 902, "name": "Rémi Roy", "credits": 4}, {"id": 745, "name": "Agnès Roy"}]

    @tool(effect="read_only")
    def lessons(learner_id: int) -> list[dict]:
        """A learner's lessons."""
        return [{"lesson_id": learner_id + 6000}]

    @tool
    def cancel(lesson_id: int) -> None:
        """Cancel a lesson."""
        cancelled.append(lesson_id)

    model = Guarded(replies, **labels)
    Agent(model, tools=[find_learner, lessons, cancel]).run(prompt)
    return cancelled, model


@pytest.mark.parametrize(("who", "cancelled"), [("Roy", []), ("Rémi Roy", [6902])])
def test_namesakes_are_asked_about_on_the_way_to_a_write(who, cancelled):
    replies = [call("cancel", lesson_id=1), call("find_learner", name="Roy")]
    replies += [call("lessons", learner_id=902), *(call("cancel", lesson_id=n) for n in cancelled)]
    assert school([*replies, "Reply."], f"Cancel the lesson of {who}.")[0] == cancelled


def test_a_read_may_not_guess_a_number_that_could_exist():
    @tool(effect="read_only")
    def find_work(title: str) -> dict:
        """Search the artworks."""
        return {"title": title, "gallery": 7}

    @tool(effect="read_only")
    def curator(gallery: int) -> str:
        """Who looks after a gallery."""
        return "Novak" if gallery == 7 else "Haddad"

    replies = [call("curator", gallery=5), call("find_work", title="Barn")]
    model = Guarded(
        [*replies, call("curator", gallery=7), "Novak."],
        message="question",
        parameter=lambda material: "id" if "Parameter: gallery" in material else "value",
    )
    assert Agent(model, tools=[find_work, curator]).run("Who has the Barn?") == "Novak."
    assert held_to(model.requests[1]) == ["find_work"]
    assert "Haddad" not in str(model.requests[-1].messages)
