import json
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairlib import (
    Agent,
    Config,
    ConfigurationError,
    GuardrailEvent,
    Message,
    ModelStreamChunkEvent,
    ModelStreamResetEvent,
    ToolsModule,
    tool,
)
from fairlib.core.message import DoneReason
from fairlib.core.types import ToolSpec
from fairlib.models.profiles import profile_for
from fairlib.planners.guardrails.pages import next_page
from fairlib.testing import ScriptedModel, call
from tests.planners.guarded_model import Guarded, fields_of, held_to


class Shop:
    def __init__(self):
        self.refunds, self.reads = [], []

    @tool(effect="read_only")
    def find_order(self, customer: str) -> list[dict]:
        """A customer's orders."""
        self.reads.append(customer)
        return [{"id": "A-77"}] if customer == "Ann" else []

    @tool(effect="read_only")
    def track(self, order_id: str) -> str:
        """Where an order is."""
        return "Oslo, gate 41"

    @tool
    def refund(self, order_id: str) -> str:
        """Refund an order."""
        self.refunds.append(order_id)
        return "ok"

    def run(self, model, *prompts, **keywords):
        agent = Agent(model, tools=[self.find_order, self.track, self.refund], **keywords)
        self.events = []
        agent.events.subscribe(GuardrailEvent, self.events.append)
        self.session = agent.session()
        return [self.session.run(prompt) for prompt in prompts][-1]

    @property
    def raised(self):
        return [event.guardrail for event in self.events]


FIND, REFUND = call("find_order", customer="Ann"), call("refund", order_id="A-77")


@pytest.fixture
def shop():
    return Shop()


@pytest.mark.parametrize("guess", ["A-1", "A-7", "order_of_ann", "Ann", "12345"])
def test_a_made_up_id_is_looked_up_first_and_leaves_no_trace(shop, guess):
    model = Guarded([call("refund", order_id=guess), FIND, REFUND, "Done."])
    assert shop.run(model, "Erstatte Ann ihre Bestellung.") == "Done."
    assert shop.refunds == ["A-77"]
    assert held_to(model.requests[1]) == ["find_order"]
    assert (shop.events[0].guardrail, shop.events[0].call) == ("ids", f'refund(order_id="{guess}")')
    assert fields_of(model.requests[2]) == {"order_id": {"enum": ["A-77"]}}
    assert [m.role for m in shop.session.history()].count("user") == 1


@pytest.mark.parametrize("prompt", ["Refund a-77.", "请退款A-77谢谢", "Refund (A-77)"])
def test_an_id_that_the_user_gave_runs_at_once(shop, prompt):
    shop.run(Guarded([REFUND, "Done."]), prompt)
    assert (shop.refunds, shop.raised) == (["A-77"], [])


def test_an_id_that_cannot_be_found_is_never_written(shop):
    guess, find = call("refund", order_id="B-20"), call("find_order", customer="Bob")
    model = Guarded([guess, find, find, find, "I found no order."])
    assert shop.run(model, "Refund Bob.") == "I found no order."
    assert (shop.refunds, shop.reads) == ([], ["Bob"])
    assert model.requests[-1].tools == []


@pytest.mark.parametrize("key", ["K2", "blue-widget"])
def test_any_key_that_the_user_typed_counts(shop, key):
    shop.run(Guarded([call("refund", order_id=key), "Done."]), f"Refund {key}, please.")
    assert shop.refunds == [key]


def test_a_larger_model_is_told_once_and_may_name_something_new(shop):
    new = call("refund", order_id="N-10")
    shop.run(Guarded([new, new, "Done."], small=False), "Open a refund.")
    assert (shop.refunds, shop.raised) == (["N-10"], ["ids"])


def test_tools_that_declare_no_effect_are_told_apart_once(shop):
    tools = [tool(shop.find_order.function), shop.refund]
    task = [call("refund", order_id="A-1"), FIND, REFUND, "Done."]
    model = Guarded(task * 2, effect=lambda m: "GET" if "find" in m else "POST")
    for _ in range(2):
        Agent(model, tools=tools).run("Refund Ann.")
    assert shop.refunds == ["A-77"] * 2
    assert held_to(model.requests[1]) == ["find_order"]
    assert [slot for slot, _ in model.asked].count("effect") == 2


def test_a_calculation_that_declares_no_effect_answers_a_question():
    double = tool(lambda: 42, name="double", description="Work it out.")
    labels = {"effect": {"GET": 0.5, "POST": 0.5}, "tool": "lookup", "action": "idea"}
    model = Guarded([call("double"), "42."], message="question", **labels)
    assert Agent(model, tools=[double]).run("What is twice 21?") == "42."
    assert model.requests[1].messages[-1].content == "42"


def test_several_reads_are_not_judged_by_the_first(shop):
    replies = [[FIND, call("find_order", customer="Bob")], "Ann has."]
    model = Guarded(replies, message="question", effect="GET", helps="no")
    Agent(model, tools=[tool(shop.find_order.function)]).run("Has Ann or Bob ordered?")
    assert sorted(shop.reads) == ["Ann", "Bob"]


def test_no_call_is_pushed_where_calls_are_forbidden(shop):
    model = Guarded(["Paris."], message="question")
    assert shop.run(model, "Where is A-77?", options={"tool_choice": "none"}) == "Paris."


def test_the_calls_before_a_doubtful_one_run(shop):
    model = Guarded([[FIND, call("refund", order_id="X-10")], REFUND, "Done."])
    shop.run(model, "Refund Ann.")
    assert (shop.reads, shop.refunds) == (["Ann"], ["A-77"])


def test_the_tagged_planner_has_the_same_guardrails(shop):
    def tagged(made):
        text = json.dumps([{"name": made.tool_name, "arguments": made.tool_input}])
        return Message("assistant", f"<tool_call>{text}</tool_call>")

    class Whole(Guarded):
        async def astream(self, messages, **options):
            yield await self.ainvoke(messages, **options)

    replies = [tagged(call("refund", order_id="A-1")), FIND, REFUND, "Done."]
    shop.run(Whole(replies, native=False), "Refund Ann.")
    assert (shop.refunds, shop.raised) == (["A-77"], ["ids", "ids"])


@pytest.mark.parametrize(
    ("message", "action"), [("chat", "past"), ("keep", "for"), ({"order": 0.6, "keep": 0.4}, "for")]
)
def test_a_write_that_nobody_asked_for_does_not_run(shop, message, action):
    model = Guarded([REFUND, "Fine."], message=message, action=action)
    assert shop.run(model, "Ayer devolví A-77.") == "Fine."
    assert (shop.refunds, shop.raised) == ([], ["second_look"])


@pytest.mark.parametrize(
    "labels",
    [
        {"message": "keep", "to_do": "Refund", "action": "past"},
        {"message": "chat", "action": "wanted"},
        {"message": {"order": 0.65, "question": 0.3}, "to_do": "Nothing", "action": "idea"},
        {"message": "chat", "action": "past", "tool": "always"},
        {"message": "question", "action": "idea", "effect": "GET"},
        {"message": "<think>", "action": "<think>"},
    ],
)
def test_a_write_runs_unless_every_question_speaks_against_it(shop, labels):
    shop.run(Guarded([REFUND, "Done."], **labels), "A-77 came back.")
    assert shop.refunds == ["A-77"]


def test_a_question_that_drew_a_write_is_looked_up(shop):
    model = Guarded(
        [REFUND, FIND, "Yes.", call("track", order_id="A-77"), "Yes, in Oslo."],
        message="question",
        action="idea",
    )
    shop.run(model, "Has Ann ordered?")
    assert (shop.refunds, shop.reads) == ([], ["Ann"])


def test_a_larger_model_is_asked_no_questions(shop):
    model = Guarded([FIND, REFUND, "Done."], small=False, message="chat", action="past")
    shop.run(model, "Ann's came back.")
    assert (shop.refunds, model.asked) == (["A-77"], [])


@pytest.mark.parametrize(
    ("name", "guarded", "small"),
    [
        ("ollama:qwen3:1.7b", True, True),
        ("gguf:Qwen/Qwen3-4B-GGUF", True, True),
        ("llamacpp:SmolLM3", True, True),
        ("ollama:qwen3:14b", True, False),
        ("hf:Qwen/Qwen3-30B-A3B", True, False),
        ("llamacpp:mixtral-8x7b", True, False),
        ("groq:llama-3b", False, False),
    ],
)
def test_which_models_have_guardrails(name, guarded, small):
    profile = profile_for(*name.split(":", 1))
    assert (profile.guardrails, profile.small) == (guarded, small)


def test_an_order_after_a_report_counts(shop):
    model = Guarded([REFUND, "Done."], message="chat", to_do="Refund", action="past")
    shop.run(model, "A-77 kam zurück. Erstatte das.")
    assert shop.refunds == ["A-77"]


def test_a_ban_that_is_labelled_an_order_holds(shop):
    labels = {"message": {"order": 0.85, "keep": 0.14}, "to_do": {"Don": 0.64}, "action": "for"}
    shop.run(Guarded([REFUND, "Fine."], **labels), "Não reembolse A-77.")
    assert shop.refunds == []


@pytest.mark.parametrize("to_do", ["Nothing", "Don", "Leave", "Wait"])
def test_a_doubtful_ban_holds_if_the_model_names_no_work(shop, to_do):
    message = {"order": 0.3, "keep": 0.7}
    shop.run(Guarded([REFUND, "Fine."], message=message, to_do=to_do, action="for"), "A-77: nein.")
    assert shop.refunds == []


def test_a_bare_yes_is_judged_with_the_question_before_it(shop):
    model = Guarded(["Shall I refund A-77?", REFUND, "Done."], message="chat")
    shop.run(model, "A-77 is broken.", "Sì.")
    assert shop.refunds == ["A-77"]
    assert "Shall I refund" in dict(model.asked)["action"]


@pytest.mark.parametrize("small", [True, False])
def test_a_write_is_never_repeated_exactly(shop, small):
    model = Guarded([[REFUND] * (2 if small else 1), REFUND, REFUND, "Done."], small=small)
    assert shop.run(model, "Refund A-77.") == "Done."
    assert shop.refunds == ["A-77"]


def test_a_model_that_can_only_repeat_its_call_ends_with_the_result(shop):
    model = Guarded([REFUND, REFUND, REFUND, "<tool_call>{}"])
    assert (shop.run(model, "Refund A-77."), shop.refunds) == ("ok", ["A-77"])


def test_a_larger_model_may_poll(shop):
    model = Guarded([FIND, FIND, FIND, "A-77 still."], small=False, message="chat")
    shop.run(model, "Ann")
    assert shop.reads == ["Ann", "Ann"]


def test_a_claimed_write_is_made_and_the_claim_is_taken_back(shop):
    model = Guarded([FIND, "It is refunded.", REFUND, "Done."], reply="done")
    agent, shown = Agent(model, tools=[shop.find_order, shop.refund]), ""
    for event in agent.stream("Refund Ann."):
        if isinstance(event, ModelStreamResetEvent):
            shown = ""
        elif isinstance(event, ModelStreamChunkEvent):
            shown += event.text
    assert (shop.refunds, shown) == (["A-77"], "Done.")


@pytest.mark.parametrize(
    ("last", "answer"),
    [
        ("No such order.", "No such order."),
        ("Yes, refunded.", "I could not do that."),
    ],
)
def test_a_false_claim_is_not_the_answer_when_no_call_will_do(shop, last, answer):
    guess, find = call("refund", order_id="B-20"), call("find_order", customer="Bob")
    model = Guarded(
        [find, "It is refunded.", guess, find, find, last],
        reply=lambda material: "done" if "refunded" in material else "stuck",
    )
    assert shop.run(model, "Refund Bob.") == answer
    assert shop.refunds == []


@pytest.mark.parametrize("early", ["It is at gate 19.", "It is in A-77.", "It is in Paris."])
def test_an_answer_that_stops_at_a_key_follows_it(shop, early):
    replies = [FIND, early, call("track", order_id="A-77"), "Oslo, gate 41."]
    assert shop.run(Guarded(replies, message="question"), "Where is Ann's?") == "Oslo, gate 41."


def test_a_lead_is_held_to_the_keys_that_were_found(shop):
    model = Guarded(
        [FIND, "It is A-77.", call("track", order_id="A-77"), "Oslo."], message="question"
    )
    shop.run(model, "Where is Ann's order?")
    (only,) = model.requests[2].options["response_schema"]["anyOf"]
    assert only["properties"]["arguments"]["properties"] == {"order_id": {"enum": ["A-77"]}}


def test_an_amount_is_not_taken_for_a_key_before_a_look_up(shop):
    model = Guarded([call("refund", order_id="950"), FIND, REFUND, "Done."])
    shop.run(model, "Give Ann her 950 back.")
    assert shop.refunds == ["A-77"]


def test_a_refusal_is_asked_again_without_tools_if_none_fits(shop):
    replies = ["I have no tool for that.", call("find_order", customer="France"), "Paris."]
    model = Guarded(replies, message="question", helps="no")
    assert shop.run(model, "What is the capital of France?") == "Paris."
    assert shop.reads == []


def test_a_tool_that_fits_is_preferred_to_an_answer_from_nowhere(shop):
    model = Guarded(
        ["It is in Paris.", call("track", order_id="A-77"), "Oslo."], message="question"
    )
    assert shop.run(model, "Where is A-77?") == "Oslo."


def test_a_write_that_has_nothing_to_do_with_the_request_does_not_run(shop):
    assert shop.run(Guarded([REFUND, "A poem."], helps="no"), "Write a poem on A-77.") == "A poem."
    assert shop.refunds == []


def test_a_long_answer_is_judged_by_its_opening_and_shown_once_and_whole(shop):
    long = " ".join(["Words"] * 80)
    model = Guarded([long, long], message="chat")
    events = list(Agent(model, tools=[shop.refund]).stream("Tell me a story."))
    assert "".join(e.text for e in events if isinstance(e, ModelStreamChunkEvent)) == long
    assert len(dict(model.asked)["reply"]) < 200


def test_a_question_about_the_answer_does_not_make_it_cut_off(shop):
    model = Guarded(["Hello."], message="chat")
    assert Agent(model, tools=[shop.refund]).run_result("Hi.").usage.done_reason is DoneReason.STOP
    assert model.asked[-1][0] == "reply"


def test_a_choice_with_a_default_must_be_written():
    states = []

    @tool
    def set_fan(state: Literal["on", "off"] = "on", note: str | None = None) -> None:
        """Switch the fan."""
        states.append(state)

    model = Guarded([call("set_fan"), call("set_fan", state="off"), "Stopped."])
    Agent(model, tools=[set_fan]).run("Stop the fan.")
    assert model.requests[0].tools[0].parameters["required"] == ["state"]
    assert states == ["off"]
    assert "required" not in set_fan.tool_spec.parameters


PAGED = ToolSpec(
    "rows",
    "",
    {
        "properties": {
            "page": {"default": 1},
            "offset": {"default": 0},
            "cursor": {"default": None},
            "status": {"default": "open"},
        }
    },
)
ROWS = [{"name": "kettle", "status": "open"}, {"name": "电风扇", "status": "open"}]


@pytest.mark.parametrize(
    ("arguments", "result", "question", "wanted"),
    [
        ({}, {"rows": ROWS, "page": 1, "total_pages": 3}, "open toaster", {"page": [2]}),
        ({}, {"rows": ROWS, "page": 1, "has_more": True}, "toaster", {"page": [2]}),
        ({"page": 2}, {"rows": ROWS, "nextPage": 3}, "toaster", {"page": [3]}),
        ({}, {"rows": ROWS, "next_offset": 2}, "toaster", {"offset": [2]}),
        ({}, {"rows": ROWS, "next_cursor": "c9"}, "toaster", {"cursor": ["c9"]}),
        ({}, "Page 1 of 2\nkettle\nlamp", "toaster", {"page": [2]}),
        ({"page": 2}, "kettle, lamp (page 2/2)", "toaster", None),
        ({"page": 3}, {"rows": ROWS, "page": 3, "total_pages": 3}, "toaster", None),
        ({}, {"rows": ROWS, "page": 1, "has_more": False}, "toaster", None),
        ({}, {"rows": ROWS, "next_page": None}, "toaster", None),
        ({}, {"rows": [], "page": 1}, "toaster", None),
        ({}, {"rows": ROWS[:1], "status": "ok"}, "toaster", None),
        ({}, {"rows": ROWS, "next_page": 2}, "Kettles?", None),
        ({}, {"rows": ROWS, "next_page": 2}, "电风扇多少钱", None),
        ({}, ROWS, "toaster", {"page": [2]}),
        ({}, ROWS[:1], "toaster", None),
        ({}, {"data": {"lamp": 4}, "meta": {"nextCursor": "k2"}}, "toaster", {"cursor": ["k2"]}),
        ({}, {"data": {"lamp": 4}, "meta": {"nextCursor": None}}, "toaster", None),
        ({}, "Ann: 6 boxes\nBob: 4 boxes\n-- more: offset=2 --", "Eva's boxes", {"offset": [2]}),
        ({}, {"rows": ROWS, "page": "1/3"}, "toaster", {"page": [2]}),
        ({"page": 3}, {"rows": ROWS, "page": "3/3"}, "toaster", None),
        ({"page": 2}, {"rows": ROWS, "page": 2, "pages_left": 1}, "toaster", {"page": [3]}),
        ({"page": 3}, {"rows": ROWS, "page": 3, "pages_left": 0}, "toaster", None),
    ],
)
def test_the_next_page_is_told_by_shape(arguments, result, question, wanted):
    text = result if isinstance(result, str) else json.dumps(result)
    held = next_page(call("rows", **arguments), text, PAGED, question)
    assert (held and {k: v["enum"] for k, v in held.parameters["properties"].items()}) == wanted


@pytest.mark.parametrize(("has_more", "wanted"), [(True, {"enum": [2, 1]}), (False, None)])
def test_a_flag_alone_leads_on_from_a_count_that_starts_at_zero(has_more, wanted):
    spec = ToolSpec("rows", "", {"properties": {"skip": {"default": 0}}})
    held = next_page(call("rows"), json.dumps({"rows": ROWS, "more": has_more}), spec, "toaster")
    assert (held and held.parameters["properties"]["skip"]) == wanted


KEYS = st.sampled_from(["page", "next_page", "offset", "cursor", "rows", "x"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 5) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.dictionaries(KEYS, VALUES, max_size=2), VALUES)
def test_no_result_makes_the_same_page_the_next(arguments, result):
    held = next_page(call("rows", **arguments), json.dumps(result), PAGED, "")
    fields = held.parameters["properties"] if held else {"": {"enum": [...]}}
    assert {key: field["enum"][0] for key, field in fields.items()} != arguments


def test_a_list_is_read_on_to_the_row():
    @tool(effect="read_only")
    def rows(page: int = 1) -> dict:
        """Products."""
        return {
            "rows": [["kettle", "lamp"], ["toaster", "mat"]][page - 1],
            "page": page,
            "pages": 9,
        }

    model = Guarded([call("rows"), call("rows", page=2), "Yes."], message="question")
    assert Agent(model, tools=[rows]).run("Is there a toaster?") == "Yes."
    assert ["response_schema" in request.options for request in model.requests] == [0, 1, 0]


@pytest.mark.parametrize("model", [ScriptedModel, Guarded])
def test_a_tool_waits_for_what_it_requires(model):
    ran = []

    @tool(effect="read_only")
    def check() -> None:
        """Check."""
        ran.append("check")

    @tool(requires="check")
    def ship() -> None:
        """Ship."""
        ran.append("ship")

    model = model([call("ship"), call("check"), call("ship"), "Done.", call("ship"), "Done."])
    session = Agent(model, tools=[check, ship]).session()
    session.run("Ship.")
    session.run("Again.")
    assert ran == ["check", "ship", "ship"]
    assert "call check" in model.requests[1].messages[-1].content
    assert isinstance(model, Guarded) == ("response_schema" in model.requests[1].options)


def test_a_failed_or_unknown_requirement_does_not_count():
    @tool
    def check() -> None:
        """Check."""
        raise ValueError("no")

    shipped = []
    ship = tool(lambda: shipped.append(1), name="ship", description="Ship.", requires=["check"])
    for tools, said in [([check, ship], "call check first"), ([ship], "no tool here")]:
        model = ScriptedModel([[call("check"), call("ship")], "No."])
        Agent(model, tools=tools).run("Ship.")
        assert said in model.requests[1].messages[-1].content
    assert shipped == []
    with pytest.raises(ConfigurationError, match="names of other tools"):
        tool(lambda: 1, name="ship", description="Ship.", requires=[check])


def test_a_file_is_not_overwritten_unread_or_cut_to_one_line(tmp_path):
    (tmp_path / "a.ini").write_text("host = x\nport = 1\nlog = on\n")

    def write(content):
        return call("write_files", files=[{"path": "a.ini", "content": content}])

    whole = "host = x\nport = 2\nlog = on\n"
    replies = [
        write("port=2"),
        call("read_files", paths=["a.ini"]),
        write("port = 2"),
        write(whole),
    ]
    model = Guarded([*replies, "Done."])
    Agent(model, modules=[ToolsModule(tmp_path, auto_approve=True)]).run(
        "Set the port in a.ini to 2."
    )
    assert (tmp_path / "a.ini").read_text() == whole
    assert held_to(model.requests[1]) == ["read_files"]
    shown = {tool.name: tool.parameters["properties"] for tool in model.requests[0].tools}
    assert "stat_path" not in shown and list(shown["read_files"]) == ["paths", "offset"]
    assert [m.name for m in model.requests[2].messages if m.role == "tool"] == ["read_files"]
    assert "remove 3 of the 3 lines" in model.requests[3].messages[-1].content


@pytest.mark.parametrize("wrong", ["ruta/a/compra.txt", "purchase.txt"])
def test_a_file_keeps_the_name_that_the_user_gave(tmp_path, wrong):
    writes = [
        call("write_files", files=[{"path": p, "content": "x"}]) for p in (wrong, "compra.txt")
    ]
    agent = Agent(Guarded([*writes, "Hecho."]), modules=[ToolsModule(tmp_path, auto_approve=True)])
    agent.run("Escribe x en compra.txt.")
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["compra.txt"]


@pytest.mark.parametrize(
    ("old", "content", "new"),
    [
        (b"a\n", "b", b"a\nb\n"),
        (b"a\n", "\nb", b"a\nb\n"),
        (b"a", "b", b"a\nb"),
        (b"a\r\n", "b\nc\n", b"a\r\nb\r\nc\r\n"),
        (b"\xef\xbb\xbfa\n", "é", b"\xef\xbb\xbfa\n\xc3\xa9\n"),
        ("a\n".encode("utf-16"), "b", "a\nb\n".encode("utf-16")),
        (b"caf\xe9\n", "b", b"caf\xe9\nb\n"),
    ],
)
def test_appended_lines_follow_the_file(tmp_path, old, content, new):
    (tmp_path / "a.txt").write_bytes(old)
    adding = call("write_files", files=[{"path": "a.txt", "content": content, "append": True}])
    modules = [ToolsModule(tmp_path, auto_approve=True)]
    Agent(ScriptedModel([adding, "Done."]), modules=modules).run("Add it.")
    assert (tmp_path / "a.txt").read_bytes() == new


def test_a_guardrail_can_be_disabled_and_other_models_have_none(shop):
    guess = call("refund", order_id="A-1")
    shop.run(
        Guarded([guess, "Done."]), "Refund Ann.", config=Config(guardrails={"disabled": ["ids"]})
    )
    shop.run(ScriptedModel([guess, "Done."]), "Refund Ann.")
    assert shop.refunds == ["A-1", "A-1"]
    with pytest.raises(ConfigurationError, match="guardrails"):
        Config(guardrails={"disabled": ["idz"]})
