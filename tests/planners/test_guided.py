import json
import math

import pytest

from fairlib import Agent, Verdict, tool


def with_odds(text, *chances):
    tokens = [{"token": text[:1], "logprob": math.log(chance)} for chance in chances]
    return {"content": text, "logprobs": {"content": tokens}}


def proposal(name, first=0.999, words=1.0, **arguments):
    written = json.dumps([{"name": name, "arguments": arguments}])
    return with_odds("<", first), with_odds(written, 0.001, words)


def guided(server, *tools, **options):
    return Agent("llamacpp:smollm2-1.7b", base_url=server.url, tools=tools, **options)


def sent(request):
    return "\n".join(message["content"] for message in request["messages"])


def test_an_unsure_opening_gets_an_answer_without_tools(chat_server, stock):
    server = chat_server(with_odds("<", 0.6), "Hello!")
    assert guided(server, stock, instructions="Be kind.").run("Hi") == "Hello!"
    assert sent(server.requests[1]) == "Be kind.\nHi"


@pytest.mark.parametrize(
    ("sku", "first", "words", "called"),
    [
        ("K2", 0.999, 0.01, True),
        ("B7", 0.999, 0.01, False),
        ("B7", 0.9999, 0.99, True),
        ("K2", 0.9, 0.9, True),
        ("K2", 0.9, 0.01, False),
        ("B7", 0.9, 0.99, False),
    ],
)
def test_copied_values_need_less_certainty_than_made_up(
    chat_server, stock, sku, first, words, called
):
    server = chat_server(*proposal("stock", first, words, sku=sku), "words", "words")
    assert guided(server, stock).run("Any K2?") == "words"
    assert bool(stock.asked) is called
    assert not {"response_format", "tools"} & server.requests[1].keys()


@pytest.mark.parametrize(
    "wrong",
    [
        '<tool_call>[{"name": "stok", "arguments": {"sku": "K2"}}]',
        '<tool_call>[{"name": "stock", "arguments": {"item": "K2"}}]',
        '<tool_call>[{"name": "stock", "arguments": {"sku": ["K2"]}}]',
        '<tool_call>[{"name": "stock", "argum',
        "<tool_call>[]",
    ],
)
def test_a_call_that_does_not_fit_is_written_again_under_the_constraint(chat_server, stock, wrong):
    opening, call = proposal("stock", sku="K2")
    server = chat_server(opening, wrong, call, "", "41")
    assert (guided(server, stock).run("Any K2?"), stock.asked) == ("41", ["K2"])
    assert '"sku"' in json.dumps(server.requests[2]["response_format"])


@pytest.mark.parametrize(("question", "called"), [("What time is it?", True), ("Hello!", False)])
def test_a_call_without_values_goes_by_the_tools_topic(chat_server, question, called):
    server = chat_server(*proposal("now", 0.95), "words", "words")
    now = tool(lambda: "noon", name="now", description="The current time.")
    assert guided(server, now).run_result(question).steps == 1 + called


def test_a_number_with_separators_counts_as_copied(chat_server, stock):
    server = chat_server(*proposal("stock", 0.9, 0.9, sku="300000"), "", "none")
    guided(server, stock).run("Any of item 300,000?")
    assert stock.asked == ["300000"]


@pytest.mark.parametrize(
    ("question", "given"),
    [
        ("Book two nights by the sea.", {"city": "Paris", "room": "Deluxe"}),
        ("Забронируй люкс в Париже", {"city": "Париж", "room": "люксовый"}),
        ("在巴黎订一间套房", {"city": "巴黎", "room": "套房"}),
    ],
)
def test_a_call_runs_with_all_its_arguments(chat_server, question, given):
    def book(city: str = "any", room: str = "any"):
        return {"city": city, "room": room}

    made = proposal("book", 0.999999, **given)
    result = guided(chat_server(*made, "", "ok"), book).run_result(question)
    assert json.loads(result.messages[2].content) == given


def test_later_turns_see_no_small_talk_and_need_less_certainty(chat_server, stock):
    greeting = with_odds("<", 0.6), "Hello!"
    first, second = proposal("stock", sku="K2"), proposal("stock", 0.6, sku="K3")
    server = chat_server(*greeting, *first, "", "41", *second, "", "0")
    agent = guided(server, stock)
    assert [agent.chat(text) for text in ("Hi", "Any K2?", "And K3?")] == ["Hello!", "41", "0"]
    assert server.requests[2]["messages"][1:] == [{"role": "user", "content": "Hi\n\nAny K2?"}]
    assert stock.asked == ["K2", "K3"]


def test_a_result_leads_to_the_next_question_and_then_the_answer(chat_server, stock):
    best = tool(lambda: "K2", name="best_seller")
    first, second = proposal("best_seller"), proposal("stock", sku="K2")
    server = chat_server(*first, "Next: Stock of K2?", *second, "", "41 are left.")
    assert guided(server, best, stock).run("How many of the best seller?") == "41 are left."
    assert server.requests[3]["messages"][1:] == [{"role": "user", "content": "Stock of K2?"}]
    assert 'best_seller() = K2\nstock(sku="K2") = 41' in sent(server.requests[-1])
    assert "tool_call" not in sent(server.requests[-1])


def test_a_call_is_not_made_twice_in_a_turn(chat_server, stock):
    again = proposal("stock", sku="K2")
    server = chat_server(*again, "Next: Any K2?", *again, "41")
    assert guided(server, stock).run("Any K2?") == "41"
    assert stock.asked == ["K2"]


@pytest.mark.parametrize(("then", "asked"), [("Z9", ["K2", "Z9"]), ("41", ["K2"])])
def test_a_tool_is_used_again_only_for_a_new_part_of_the_question(chat_server, stock, then, asked):
    server = chat_server(
        *proposal("stock", sku="K2"), "Next: ?", *proposal("stock", sku=then), "ok", "ok"
    )
    assert guided(server, stock).run("Any K2 or Z9?") == "ok"
    assert stock.asked == asked


def test_only_reads_are_offered_in_place_of_a_tool_that_failed(chat_server, stock):
    broken, wipe = tool(lambda: 1 / 0, name="broken"), tool(lambda: None, name="wipe")
    failing = proposal("broken")
    opening, call = proposal("stock", sku="K2")
    server = chat_server(*failing, "Next: Any K2?", *failing, opening, failing[1], call, "", "41")
    assert guided(server, broken, wipe, stock).run("Any K2?") == "41"
    assert stock.asked == ["K2"]
    offered = json.dumps(server.requests[7]["response_format"])
    assert '"stock"' in offered and '"wipe"' not in offered and '"maxItems": 1' in offered
    assert "broken() failed: ZeroDivisionError" in sent(server.requests[-1])


def test_a_rejected_answer_is_asked_for_again_with_the_feedback(chat_server, stock):
    server = chat_server(*proposal("stock", sku="K2"), "", "lots", "41")
    agent = guided(server, stock, validator=lambda text: Verdict(text == "41", "Give the number."))
    assert agent.run("Any K2?") == "41"
    assert [m["role"] for m in server.requests[-1]["messages"]] == ["user", "assistant", "user"]
    assert "Give the number." in sent(server.requests[-1])


@pytest.mark.parametrize(("others", "called"), [(1, False), (6, True)])
def test_a_long_catalogue_lowers_the_threshold(chat_server, stock, others, called):
    server = chat_server(*proposal("stock", 0.7, 0.5, sku="K2"), "words", "words")
    more = [tool(lambda: 1, name=f"other{n}", description="Another.") for n in range(others)]
    guided(server, stock, *more).run("Any K2?")
    assert bool(stock.asked) is called


def test_a_model_without_parallel_calls_is_held_to_one(chat_server, stock):
    opening, call = proposal("stock", sku="K2")
    twice = json.dumps(json.loads(call["content"]) * 2)
    server = chat_server(opening, f"<tool_call>{twice}", call, "", "41")
    Agent("llamacpp:smollm2-360m", base_url=server.url, tools=[stock]).run("Any K2?")
    assert stock.asked == ["K2"] and '"maxItems": 1' in json.dumps(server.requests[2])


def test_an_unusable_further_call_does_not_cost_the_answer(chat_server, stock):
    (opening, call), cut = proposal("stock", sku="K2"), {"content": '[{"na', "finish": "length"}
    server = chat_server(opening, call, "Next: And B7?", opening, cut, cut, "41")
    assert (guided(server, stock).run("Any K2?"), stock.asked) == ("41", ["K2"])


def together(*calls):
    written = json.dumps([{"name": name, "arguments": given} for name, given in calls])
    return with_odds("<", 0.9999), with_odds(written, 0.001, 1.0)


def stock_of_k2_alone(effect):
    def stock(sku: str) -> int:
        asked.append(sku)
        return {"K2": 41}[sku]

    asked = []
    return tool(stock, effect=effect), asked


@pytest.mark.parametrize(
    ("question", "called"), [("Any in stock?", True), ("Who wrote Emma?", False)]
)
def test_a_made_up_value_needs_more_certainty_if_the_tool_was_not_spoken_of(
    chat_server, stock, question, called
):
    server = chat_server(*proposal("stock", 0.99, 0.99, sku="B7"), "words", "words")
    guided(server, stock).run(question)
    assert bool(stock.asked) is called


def test_a_number_in_words_counts_as_copied(chat_server, stock):
    server = chat_server(*proposal("stock", 0.9, 0.9, sku="12"), "", "none")
    guided(server, stock).run("Any of item twelve?")
    assert stock.asked == ["12"]


def test_a_call_that_is_written_twice_runs_once(chat_server):
    stock, asked = stock_of_k2_alone("mutating")
    server = chat_server(*together(*[("stock", {"sku": "K2"})] * 2), "", "41")
    guided(server, stock).run("Any K2?")
    assert asked == ["K2"]


@pytest.mark.parametrize(
    ("effect", "again", "tried"),
    [
        ("read_only", "K2", ["seller", "K2"]),
        ("read_only", "B7", ["seller"]),
        ("mutating", None, ["seller"]),
    ],
)
def test_a_failed_read_is_written_again_with_the_results(chat_server, effect, again, tried):
    stock, asked = stock_of_k2_alone(effect)
    best = tool(lambda: "K2", name="best_seller", effect="read_only")
    early = together(("best_seller", {}), ("stock", {"sku": "seller"}))
    server = chat_server(*early, *(proposal("stock", 0.9999, sku=again) if again else ()), "", "ok")
    assert guided(server, best, stock).run("Stock of the best seller?") == "ok"
    assert asked == tried
    assert "best_seller() = K2" in sent(server.requests[2])


def test_a_value_that_an_error_names_goes_to_no_other_tool(chat_server):
    stock, asked = stock_of_k2_alone("read_only")
    price = tool(lambda sku: asked.append("price"), name="price", effect="read_only")
    failing = proposal("stock", sku="Z9")
    server = chat_server(*failing, "Next: Any Z9?", *failing, *proposal("price", sku="Z9"), "None.")
    assert guided(server, stock, price).run("Any Z9?") == "None."
    assert asked == ["Z9"]


def test_the_answer_is_asked_for_without_the_loops_warnings(chat_server):
    stock, _ = stock_of_k2_alone("read_only")
    steps = [(*proposal("stock", sku=sku), "Next: ?") for sku in ("A1", "A2", "A3")]
    server = chat_server(*steps[0], *steps[1], *steps[2][:2], "", "None.")
    result = guided(server, stock).run_result("Any A1, A2 or A3?")
    assert any("all failed" in message.content for message in result.messages)
    assert result.output == "None." and "all failed" not in sent(server.requests[-1])
