"""A small model is led from a made-up key to the right record, however the tools name theirs."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairlib import Agent, Config, GuardrailEvent, tool
from fairlib.core.types import ToolSpec
from fairlib.planners.guardrails.keys import keys_in
from fairlib.testing import call
from tests.planners.guarded_model import Guarded, fields_of, held_to


class Club:
    def __init__(self):
        self.cancelled, self.booked = [], []

    @tool(effect="read_only")
    def members(self, name: str) -> list[dict]:
        """Members, with their cards."""
        known = [{"card_no": 31, "name": "Eva Horn"}, {"card_no": 47, "name": "Eva Lind"}]
        return [member for member in known if name in member["name"]]

    @tool(effect="read_only")
    def bookings(self, card_no: int) -> list[dict]:
        """A member's bookings."""
        return [{"ref": 712, "sport": "tennis"}, {"ref": 348, "sport": "squash"}] * (card_no == 31)

    @tool
    def cancel(self, ref: int) -> str:
        """Cancel a booking."""
        self.cancelled.append(ref)
        return "ok"

    @tool
    def book(self, card_no: int) -> str:
        """Book a court."""
        self.booked.append(card_no)
        return "ok"

    def agent(self, model, **keywords):
        return Agent(model, tools=[self.members, self.bookings, self.cancel, self.book], **keywords)


@pytest.fixture
def club():
    return Club()


def guarded(replies, **labels):
    def kind(material):
        return "value" if "Parameter: name" in material else "id"

    return Guarded(replies, parameter=kind, **labels)


HORN, BOOKINGS = call("members", name="Eva Horn"), call("bookings", card_no=31)
TO_BOOKINGS = [call("cancel", ref=12345), HORN, BOOKINGS]


def test_a_key_without_id_in_its_name_is_found_through_two_look_ups(club):
    model = guarded([*TO_BOOKINGS, call("cancel", ref=348), "Done."])
    club.agent(model).run("Sag Eva Horns Squash ab.")
    assert club.cancelled == [348]
    assert fields_of(model.requests[2]) == {"card_no": {"enum": [31]}}
    assert fields_of(model.requests[3]) == {"ref": {"enum": [712, 348]}}


def test_the_call_that_was_put_off_survives_a_restart(club, tmp_path):
    first = guarded([call("book", card_no=12345), HORN])
    with pytest.raises(Exception, match="no reply"):
        club.agent(first, store=tmp_path / "s.db").session("s").run("Book Eva Horn.")
    second = guarded([call("book", card_no=31), "Done."])
    club.agent(second, store=tmp_path / "s.db").session("s").resume()
    assert (held_to(second.requests[0]), club.booked) == (["book"], [31])


def test_each_parameter_is_asked_about_once(club):
    model = guarded([call("book", card_no=1), HORN, call("book", card_no=31), "Done."] * 2)
    for _ in range(2):
        club.agent(model).run("Book Eva Horn.")
    assert sum("Parameter: card_no" in material for _, material in model.asked) == 1


def test_a_long_search_that_finds_nothing_is_tried_shorter(club):
    long = call("members", name="Frau Eva Horn")
    model = guarded([call("book", card_no=1), long, HORN, call("book", card_no=31), "Done."])
    club.agent(model).run("Buch für Frau Eva Horn.")
    assert fields_of(model.requests[2]) == {"name": {"enum": ["Eva Horn", "Frau Eva"]}}
    assert club.booked == [31]


def test_the_record_in_the_user_s_words_beats_the_first_of_the_list(club):
    def squash(material):
        return "1" if "squash" in material.splitlines()[0] else "2"

    model = guarded(
        [*TO_BOOKINGS, call("cancel", ref=712), call("cancel", ref=348), "Done."], record=squash
    )
    club.agent(model).run("Cancel Eva Horn's squash.")
    assert fields_of(model.requests[4]) == {"ref": {"enum": [348]}}
    assert club.cancelled == [348]


@pytest.mark.parametrize(
    ("record", "disabled", "booked"),
    [("unclear", [], []), ("1", [], []), ("all", [], [31, 47]), ("unclear", ["records"], [31])],
)
def test_nothing_is_written_if_two_records_fit(club, record, disabled, booked):
    replies = [call("members", name="Eva"), call("book", card_no=31), "Which Eva?"]
    replies += [call("book", card_no=47), "Both."]
    model = guarded([call("book", card_no=1), *replies], record=record)
    club.agent(model, config=Config(guardrails={"disabled": disabled})).run("Book Eva.")
    assert club.booked == booked


def test_an_order_to_list_is_not_pushed_to_a_write(club):
    model = guarded([HORN, "Her card is 31."], write="0")
    assert club.agent(model).run("List Eva Horn's card.") == "Her card is 31."


def test_an_order_that_finds_nothing_is_not_pushed_to_another_write(club):
    replies = [call("members", name="Eva Lind"), call("bookings", card_no=47), "She has none."]
    model = guarded(replies, reply="stuck", write="2")
    assert club.agent(model).run("Cancel Eva Lind's booking.") == "She has none."


def test_a_write_that_the_request_does_not_ask_for_gives_way_to_the_one_that_it_does(club):
    replies = [HORN, BOOKINGS, call("book", card_no=31), call("cancel", ref=348), "Done."]
    club.agent(guarded(replies, write="1")).run("Cancel Eva Horn's squash.")
    assert (club.booked, club.cancelled) == ([], [348])


def test_a_condition_is_left_to_the_model(club):
    model = guarded([*TO_BOOKINGS, "She has no golf."], condition="conditional", reply="done")
    assert club.agent(model).run("If Eva Horn has golf, cancel it.") == "She has no golf."


def test_a_denied_write_is_not_pushed_again():
    @tool(approval=True)
    def pay(amount: int) -> str:
        """Pay."""
        return "paid"

    model = Guarded([call("pay", amount=5), "I may not pay."], reply="stuck")
    assert Agent(model, tools=[pay], approver=lambda _: False).run("Pay 5.") == "I may not pay."


def test_a_question_is_put_again_after_its_results(club):
    model = guarded([HORN, BOOKINGS, "I cannot tell.", "Two."], message="question", reply="stuck")
    assert club.agent(model).run("How many bookings has Eva Horn?") == "Two."
    last = model.requests[-1].messages[-1].content
    assert "squash" in last and last.endswith("How many bookings has Eva Horn?")


@pytest.mark.parametrize("count", [80, 600, 3000])
def test_the_right_key_of_a_long_list_can_be_chosen(count):
    @tool(effect="read_only")
    def orders() -> list[dict]:
        """Orders."""
        return [{"id": f"A-{n + 10}", "item": "mug" if n else "kettle"} for n in range(count)]

    @tool
    def refund(order_id: str) -> str:
        """Refund an order."""
        return "ok"

    replies = [call("refund", order_id="X-99"), call("orders"), call("refund", order_id="A-10")]
    model = Guarded([*replies, "Done."])
    assert Agent(model, tools=[orders, refund]).run("Refund the kettle.") == "Done."
    assert "A-10" in fields_of(model.requests[2])["order_id"].get("enum", ["A-10"])


def spec(name, description, *required):
    return ToolSpec(name, description, {"required": list(required)})


TOOLS = {
    each.name: each
    for each in (
        spec("find_patient", "Search by name.", "name"),
        spec("visits", "A patient's appointments.", "patient_id"),
        spec("cancel", "", "appointmentId", "room_number", "owner_email"),
        spec("read", "", "paths"),
    )
}


@pytest.mark.parametrize(
    ("source", "result", "kinds"),
    [
        ("find_patient", [{"id": 7, "born": 1984, "code": "X12"}], {"7": {"patient"}}),
        ("visits", [{"id": "A-1", "room": 12}], {"A-1": {"appointment"}, "12": {"room"}}),
        ("visits", {"rooms": [{"id": "r"}]}, {"r": {"room"}}),
        ("visits", {"email": "a@b.org", "doctor_id": 3}, {"a@b.org": {"owner"}, "3": set()}),
        ("find_patient", {"p77": {"name": "Ann Lee"}}, {"p77": {"patient"}}),
        ("visits", ["[e9qd] Monday 10:00"], {"e9qd": {"appointment"}}),
        (
            "find_patient",
            "17: Ann, 80 kg\nBob (id 18), #19",
            {key: {"patient"} for key in ("17", "18", "19")},
        ),
        ("visits", "conf/\nconf/a.ini", {"conf/a.ini": {"path"}}),
        ("visits", "2027-01-12 at 10:30, 3.50 euros", {}),
    ],
)
def test_keys_are_told_by_their_names_and_their_tools(source, result, kinds):
    text = result if isinstance(result, str) else json.dumps(result)
    assert {key.value: key.kinds for key in keys_in(text, TOOLS[source], TOOLS)} == kinds


NAMES = st.sampled_from(["id", "room", "p77", "rooms", "", "名"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text("aB1#-/.@ \n", max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(VALUES)
def test_every_key_stands_in_its_result(value):
    text = json.dumps(value, ensure_ascii=False)
    for key in keys_in(text, TOOLS["visits"], TOOLS):
        assert json.dumps(key.value, ensure_ascii=False)[1:-1] in text or key.value in text


@pytest.mark.parametrize(("helps", "booked"), [("yes", [31]), ("no", [])])
def test_after_a_false_claim_only_the_claimed_write_is_pushed_for(club, helps, booked):
    replies = [HORN, "I have booked it.", call("book", card_no=31), "Reply."]
    model = guarded(
        replies,
        helps=helps,
        reply=lambda material: "done" if "booked" in material else "information",
        write=lambda material: "2" if "I have booked" in material else "1",
    )
    club.agent(model).run("Put Eva Horn down for a court.")
    assert held_to(model.requests[2]) == ["book"]
    assert (club.booked, club.cancelled) == (booked, [])


@pytest.mark.parametrize(("options", "limit"), [({}, 2048), ({"max_tokens": 9000}, 9000)])
def test_a_call_under_a_grammar_cannot_run_on_without_end(club, options, limit):
    model = guarded([call("book", card_no=12345), HORN, call("book", card_no=31), "Done."])
    club.agent(model, options=options).run("Book for Eva Horn.")
    assert held_to(model.requests[1]) and model.requests[1].options["max_tokens"] == limit


def test_a_short_key_leads_on_like_a_long_one(club):
    model = guarded([*TO_BOOKINGS, call("cancel", ref=348), "Done."])
    club.agent(model).run("Annule le match d'Eva Horn.")
    assert held_to(model.requests[3]) == ["cancel"]


def test_records_are_shown_by_the_fields_that_differ(club):
    model = guarded([*TO_BOOKINGS, call("cancel", ref=712), "Done."])
    club.agent(model).run("Annule le match d'Eva Horn.")
    assert dict(model.asked)["record"].startswith("1. sport: squash\n2. sport: tennis\n")


def test_a_choice_that_holds_in_both_orders_outweighs_a_doubt(club):
    def tennis(material):
        return {"1" if "tennis" in material.splitlines()[0] else "2": 0.3, "unclear": 0.7}

    model = guarded([*TO_BOOKINGS, call("cancel", ref=712), "Done."], record=tennis)
    club.agent(model).run("Annule le match d'Eva Horn sur terre battue.")
    assert club.cancelled == [712]


def test_a_question_is_not_answered_before_the_person_in_it_is_looked_up():
    club, asked = Club(), []

    @tool(effect="read_only")
    def coaches() -> str:
        """The coaches."""
        return "Kira (tennis), Bruno (squash)"

    model = guarded([call("coaches"), "Kira.", HORN, "Bruno."], message="question")
    agent = Agent(model, tools=[coaches, club.members])
    agent.events.subscribe(GuardrailEvent, lambda event: asked.append(event.guardrail))
    assert agent.run("Who coaches Eva Horn?") == "Bruno."
    assert asked == ["follow_through"]


def mail_agent(model, sent):
    @tool(effect="read_only")
    def contacts(query: str) -> list[dict]:
        """Search the contacts."""
        return [{"email": f"{name}@kiwi.example", "firm": "Kiwi"} for name in ("ann", "bo")]

    @tool(effect="read_only")
    def inbox() -> list[dict]:
        """The inbox."""
        return [{"id": 204, "from": "news@shop.example"}]

    @tool
    def add_contact(email: str) -> None:
        """Add a contact."""

    @tool
    def send(to: str) -> None:
        """Send an email."""
        sent.append(to)

    return Agent(model, tools=[contacts, inbox, add_contact, send])


def test_a_found_address_goes_to_a_parameter_of_another_name_and_so_does_the_next():
    sent, both = [], ["ann@kiwi.example", "bo@kiwi.example"]
    replies = [call("send", to="all@kiwi.com"), call("contacts", query="Kiwi")]
    replies += [call("send", to=both[0]), "Sent.", call("send", to=both[1]), "Sent."]
    model = Guarded(replies, record="all")
    mail_agent(model, sent).run("Mail everyone at Kiwi.")
    assert fields_of(model.requests[2]) == {"to": {"enum": both}}
    assert fields_of(model.requests[4]) == {"to": {"enum": both[1:]}}
    assert sent == both


def test_a_record_that_was_listed_by_name_is_read_before_it_is_replaced():
    notes = {"market list": "eggs, rice", "bike": "58213"}

    @tool(effect="read_only")
    def titles() -> list[str]:
        """The titles of all notes."""
        return list(notes)

    @tool(effect="read_only")
    def read_note(title: str) -> str:
        """A note."""
        return notes[title]

    @tool
    def save_note(title: str, text: str) -> None:
        """Save a note."""
        notes[title] = text

    replies = [call("save_note", title="Rice", text="no rice"), call("titles")]
    replies += [call("read_note", title="market list")]
    replies += [call("save_note", title="market list", text="eggs"), "Done."]
    model = Guarded(replies, parameter=lambda m: "id" if "Parameter: title" in m else "value")
    Agent(model, tools=[titles, read_note, save_note]).run("Take rice off my market note.")
    assert fields_of(model.requests[2]) == {"title": {"enum": ["market list", "bike"]}}
    assert notes == {"market list": "eggs", "bike": "58213"}


@pytest.mark.parametrize("first", ["change", "select"])
def test_after_an_error_the_model_looks_at_what_there_is(first):
    def run_query(sql: str) -> str:
        if "products" not in sql:
            raise ValueError("no such table")
        return "fine"

    change = tool(run_query, name="change", description="Change rows.", effect="mutating")
    select = tool(run_query, name="select", description="Read rows.", effect="read_only")

    @tool(effect="read_only")
    def schema() -> str:
        """The tables."""
        return "products(title, price)"

    replies = [call(first, sql="x stock"), "I cannot.", call("schema")]
    model = Guarded(
        [*replies, call(first, sql="x products"), "Done."],
        message="order" if first == "change" else "question",
        reply=lambda material: "stuck" if "cannot" in material else "information",
    )
    assert Agent(model, tools=[change, select, schema]).run("The stock of Azul.") == "Done."
    assert "schema" in held_to(model.requests[2]) and held_to(model.requests[3]) == [first]
    assert not any("no such table" in m.content for m in model.requests[3].messages)


def test_a_name_that_a_write_refuses_is_looked_up():
    sent = []

    @tool(effect="read_only")
    def contacts(query: str) -> list[dict]:
        """Search the address book."""
        return [{"email": "ann@kiwi.example", "name": "Ann"}]

    @tool
    def send(to: str) -> None:
        """Send an email."""
        if "@" not in to:
            raise ValueError(f"invalid address: {to}")
        sent.append(to)

    replies = [call("send", to="Ann"), call("contacts", query="Ann")]
    model = Guarded([*replies, call("send", to="ann@kiwi.example"), "Sent."])
    Agent(model, tools=[contacts, send]).run("Mail Ann.")
    assert held_to(model.requests[1]) == ["contacts"] and sent == ["ann@kiwi.example"]


def hive_agent(model, fed):
    @tool
    def hives() -> str:
        """all hives"""
        return "#2 Juno\n#58 Diana"

    @tool
    def feed(hive_id: int, litres: int) -> None:
        """note a feeding"""
        fed.append((hive_id, litres))

    return Agent(model, tools=[hives, feed])


def test_an_amount_does_not_stand_in_for_an_id_and_a_doubtful_listing_is_a_read():
    fed, replies = [], [call("feed", hive_id=2, litres=2), call("hives")]
    replies += [call("feed", hive_id=58, litres=2), "Done."]
    model = Guarded(replies, effect={"GET": 0.4}, tool={"lookup": 0.75})
    hive_agent(model, fed).run("Diana got 2 litres. Note it.")
    assert held_to(model.requests[1]) == ["hives"] and fed == [(58, 2)]


def test_a_number_that_was_given_twice_may_be_both():
    fed = []
    model = Guarded([call("feed", hive_id=2, litres=2), "Done."])
    hive_agent(model, fed).run("Hive 2 got 2 litres. Note it.")
    assert fed == [(2, 2)]


@pytest.mark.parametrize(("prompt", "booked"), [("Book Eva.", []), ("Book Eva Horn.", [31])])
def test_namesakes_are_not_told_apart_by_the_model_s_guess(club, prompt, booked):
    def horn(material):
        return "1" if "Horn" in material.splitlines()[0] else "2"

    replies = [call("book", card_no=1), call("members", name="Eva"), call("book", card_no=31)]
    club.agent(guarded([*replies, "Reply."], record=horn)).run(prompt)
    assert club.booked == booked


def test_a_person_is_searched_for_though_a_list_has_keys_of_the_right_kind():
    @tool(effect="read_only")
    def free_berths() -> list[dict]:
        """The free berths."""
        return [{"berth_id": "A5"}]

    @tool(effect="read_only")
    def find_boat(query: str) -> list[dict]:
        """Search the boats."""
        return [{"owner": "Harriet Boyle", "berth_id": "B3"}]

    @tool
    def power_on(berth_id: str) -> str:
        """Switch the power on."""
        return berth_id

    replies = [call("power_on", berth_id="Z99"), call("free_berths")]
    replies += [call("find_boat", query="Harriet Boyle"), call("power_on", berth_id="B3"), "Done."]
    model = Guarded(replies)
    Agent(model, tools=[free_berths, find_boat, power_on]).run("Harriet Boyle needs power.")
    assert held_to(model.requests[2]) == ["find_boat"]


def test_a_search_is_offered_though_its_text_was_taken_for_a_key():
    @tool(effect="read_only")
    def find_orders(customer: str) -> list[dict]:
        """A customer's orders."""
        return [{"id": "A-77", "customer": customer}]

    @tool
    def cancel(order_id: str, customer: str) -> str:
        """Cancel an order."""
        return order_id

    replies = [call("cancel", order_id="B-20", customer="x"), call("find_orders", customer="Ann")]
    model = guarded([*replies, call("cancel", order_id="A-77", customer="Ann"), "Done."])
    Agent(model, tools=[find_orders, cancel]).run("Cancel the order of Ann.")
    assert held_to(model.requests[1]) == ["find_orders"]
