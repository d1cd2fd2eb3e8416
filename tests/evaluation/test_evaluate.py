import json
from pathlib import Path
from typing import Any

import pytest

from fairlib import (
    Agent,
    ConfigurationError,
    EvalCase,
    InputError,
    Persona,
    StoreError,
    Verdict,
    aevaluate,
    evaluate,
)
from fairlib.evaluation.cases import load_cases
from fairlib.evaluation.matching import contains
from fairlib.evaluation.report import wilson_interval
from fairlib.evaluation.scoring import pair_off
from fairlib.testing import ScriptedModel, call

CASES = [EvalCase(input=f"say {word}", text=word) for word in ("a", "b", "c")]


def written(name, text):
    Path(name).write_bytes(text.encode())
    return name


def test_yaml_and_jsonl_read_alike_however_they_were_saved():
    yaml_text = (
        "\ufeffcases:\r\n\r\n- Input: Open?\r\n  text: [no, 12:30, 007, 1.50, 2026-01-02]\r\n"
        "  calls:\r\n  - {name: f, arguments: {a: 1, b: true, c: no}}\r\n"
    )
    entry = {"input": "Open?", "text": ["no", "12:30", "007", "1.50", "2026-01-02"]}
    entry["calls"] = [{"name": "f", "arguments": {"a": 1, "b": True, "c": "no"}}]
    jsonl_text = f"\ufeff\r\n{json.dumps(entry)}\r\n\r\n"
    assert load_cases(written("a.yaml", yaml_text)) == load_cases(written("a.JSONL", jsonl_text))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("c.yaml", "- {input: a, text: b}\n- {input: a, txet: b}", "line 2.*Did you mean 'text'"),
        ("c.yaml", "- input: a\n  text: b\n  txet: c", "line 3.*Did you mean 'text'"),
        ("c.yaml", "- input: a\n  calls: [{name: f, argumnts: {}}]", "line 2.*'arguments'"),
        ("c.yaml", "- {input: a, text: b}\n- {input: a", "line 2: broken YAML"),
        ("c.yaml", "- input: a\n  text: b\n  input: c", "twice"),
        ("c.yaml", "- {input: a}", "line 1: nothing is expected"),
        ("c.yaml", "- {input: a, pattern: '('}", "line 1: pattern"),
        ("c.yaml", "- {id: x, input: a, text: b}\n- {id: x, input: a, text: b}", "line 2.*taken"),
        ("c.yaml", "", "no cases"),
        ("c.yaml", "- {input: a, text: b, Text: c}", "twice"),
        ("c.jsonl", '{"input": "a", "text": "b", "text": "c"}', "line 1.*twice"),
        ("c.jsonl", '{"input": "a", "text": "b"}\n\n{"input": "a"', "line 3: not one JSON"),
        ("c.jsonl", "[" * 10_000, "line 1"),
        ("c.jsonl", '["a"]', "line 1: a case needs keys"),
    ],
)
def test_a_bad_file_is_refused_before_any_model_is_called(name, text, message):
    model = ScriptedModel([])
    with pytest.raises(InputError, match=message):
        evaluate(written(name, text), Agent(model))
    assert model.requests == []


@pytest.mark.parametrize(
    ("answer", "expected", "found"),
    [
        ("It costs $1,200.00.", "1200", True),
        ("  PARIS,  France", "paris, france", True),
        ("pages 3-12", "12", False),
        ("It is 1200.", "12", False),
        ("It is 12.5", "12", False),
        ("It is 0.12", "12", False),
        ("It is -12", "12", False),
        ("−5", "5", False),
        ("答案是42。", "42", True),
        ("nothing", "no", False),
        *(
            (f"It is {n}.", "3", False)
            for n in ("3/4", "1/3", "3 / 4", "3 1/2", "3½", "3⁄4", "3万")
        ),
        *((f"It is {n}.", "3", False) for n in ("3,5", ".3", "3.000", "3,000", "3 000", "3'000")),
        *((f"It is {n}.", "3", False) for n in ("3:30", "2026-01-3", "3.1.4", "1e-3", "10^3")),
        *((f"It is {n}.", "3", False) for n in ("–3", "-$3", "3–5", "3 - 5", "$1-$3", "3~5")),
        *((f"It is {n}.", "3", True) for n in ("3.0", "$3.00", "+3", "(3)", "3%", "[1,2,3]")),
        *((f"Sum:{n}", "1200000", True) for n in ("1,200,000", "12,00,000", "1\u202f200\u202f000")),
        ("Python 3.1", "3.10", False),
        ("Python 3.10", "3.1", False),
        ("Python 3.10.2", "3.10", False),
        ("Python 3.10.", "3.10", True),
        ("It is $12.50", "12.5", True),
        ("It is 3/4.", "3/4", True),
        ("It is 13/45.", "3/4", False),
        ("At 12:30:15", "12:30", False),
        ("It is -$12", "-12", True),
        ("From 3-5", "-5", False),
        ("Agent 7", "007", False),
        ("- 12\n- 13", "12", True),
        ("12\n345", "345", True),
        ("3/4, or rather 3", "3", True),
        ("मेरा बेटा", "बेट", False),
        ("三十", "三", False),
    ],
)
def test_text_matches_as_whole_words(answer, expected, found):
    assert contains(answer, expected) is found


def test_pairing_finds_a_match_that_greed_would_miss():
    assert pair_off([{1, 2}, {1}], [1, 2], lambda allowed, n: n in allowed)
    assert not pair_off([{1}, {1}], [1, 2], lambda allowed, n: n in allowed)


def test_the_interval_is_wilsons():
    assert wilson_interval(8, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)


def test_calls_text_and_model_errors(stock):
    asks = [{"name": "stock", "arguments": {"sku": "k2"}}]
    cases = [EvalCase(input="go", calls=asks, text="41")] * 4 + [EvalCase(input="hi", calls=[])]
    right, wrong = call("stock", sku="K2"), call("stock", sku="Z")
    model = ScriptedModel([right, "41", wrong, "41", right, "4", OSError("down"), "hello"])
    report = evaluate(cases, Agent(model, tools=[stock]))
    assert [outcome.passed for outcome in report.outcomes] == [True, False, False, False, True]
    assert [f.reason[:14] for f in report.failures] == [
        "the calls were",
        "the answer lac",
        "OSError: down",
    ]
    assert report.failures[0].transcript[1]["tool_calls"][0]["tool_input"] == {"sku": "Z"}
    (row,) = report.summaries()
    assert (row.accuracy, row.errors, row.steps) == (0.4, 1, 1.4)
    assert "| 2/5" in report.table()


def test_models_stand_in_and_the_agent_is_left_as_it_was():
    own = ScriptedModel([])
    agent = Agent(own)
    report = evaluate(CASES, agent, models=[ScriptedModel("abc"), ScriptedModel("axx")])
    assert [row.passed for row in report.summaries()] == [3, 1]
    assert agent.model is own and agent.store._logs == {}


def test_a_judge_reads_the_rubric():
    cases = [EvalCase(input="joke", rubric="It is funny.")] * 2
    with pytest.raises(ConfigurationError, match="judge"):
        evaluate(cases, Agent(ScriptedModel([])))
    judge = ScriptedModel(['{"reason": "", "passed": true}', '{"reason": "dull", "passed": false}'])
    report = evaluate(cases, Agent(ScriptedModel("ab")), judge=judge)
    assert [outcome.reason for outcome in report.outcomes] == ["", "judge: dull"]
    assert json.loads(judge.requests[1].messages[-1].content)["answer"] == "b"


def test_it_resumes_and_reruns_only_what_broke_or_changed():
    evaluate(CASES[:2], Agent(ScriptedModel(["x", OSError()])), results="r.jsonl")
    with Path("r.jsonl").open("a") as file:
        file.write('{"version": 1, "key": "half')
    for replies in ("bc", ""):
        report = evaluate(CASES, Agent(ScriptedModel(replies)), results="r.jsonl")
        assert [outcome.output for outcome in report.outcomes] == ["x", "b", "c"]
    changed = Agent(ScriptedModel("abc"), instructions="New.")
    assert not evaluate(CASES, changed, results="r.jsonl").failures
    first = Agent(ScriptedModel("abc"), instructions=lambda ctx: "A")
    second = Agent(ScriptedModel("xxx"), instructions=lambda ctx: "B")
    assert [len(evaluate(CASES, a, results="r.jsonl").failures) for a in (first, second)] == [0, 3]


@pytest.mark.parametrize("text", ["my notes", '{"version": 2, "key": "k"}'])
def test_a_file_that_is_not_ours_is_left_alone(text):
    with pytest.raises(StoreError):
        evaluate(CASES, Agent(ScriptedModel("abc")), results=written("r.jsonl", text))
    assert Path("r.jsonl").read_text() == text


def test_another_scorer_or_persona_is_another_evaluation():
    def passed(reply, scorer=None, **options):
        agent = Agent(ScriptedModel([reply]), **options)
        return evaluate(CASES[:1], agent, scorer=scorer, results="r.jsonl").outcomes[0].passed

    assert passed("a")
    assert not passed("a", lambda case, attempt: Verdict.reject("no"))
    assert not passed("z", persona=Persona(name="n", role="r"))


def test_a_scorer_without_a_verdict_breaks_only_its_case():
    report = evaluate(CASES, Agent(ScriptedModel(["a"] * 3)), scorer=lambda case, attempt: True)
    assert [o.errored and "Verdict" in o.reason for o in report.outcomes] == [True] * 3


def test_no_key_reaches_the_results():
    key = "sk-" + "a1B2c3D4" * 6
    evaluate(CASES[:2], Agent(ScriptedModel([RuntimeError(key), key])), results="r.jsonl")
    assert key not in Path("r.jsonl").read_text()


def test_cases_may_be_in_utf_16():
    Path("c.jsonl").write_text('{"input": "q", "text": "a"}\n', encoding="utf-16")
    assert load_cases("c.jsonl")[0].input == "q"


@pytest.mark.parametrize(
    ("kind", "typed", "right", "wrong"),
    [
        (str, "3.10", "3.10", "3.1"),
        (str, "3.10", "3.10", 3.1),
        (str, "007", "007", "7"),
        (str, "1e3", "1e3", "1000"),
        (str, "no", "no", "false"),
        (str, "12:30", "12:30", "750"),
        (str, "2026-01-02", "2026-01-02", "2026-1-2"),
        (str | None, "null", None, "None"),
        (float, "3.10", 3.1, 3.11),
        (float, "3.10", "3.1", "3.2"),
        (float, "1e3", 1000.0, 13),
        (int, "007", 7, 8),
        (int, "1", 1.0, True),
        (bool, "no", False, True),
        (list[str], "[3.10, 1.50]", ["3.10", "1.50"], ["3.1", "1.5"]),
        (dict[str, float], "{1: 2.50}", {"1": 2.5}, {"1": 2.6}),
        (Any, "3.10", "3.10", "3.1"),
    ],
)
def test_an_argument_is_compared_as_its_type(kind, typed, right, wrong):
    def use(value):
        return "done"

    use.__annotations__["value"] = kind
    text = f"- input: go\n  calls:\n  - name: use\n    arguments:\n      value: {typed}\n"
    model = ScriptedModel([call("use", value=right), "ok", call("use", value=wrong), "ok"])
    report = evaluate(written("c.yaml", text * 2), Agent(model, tools=[use]))
    assert [outcome.passed for outcome in report.outcomes] == [True, False]


@pytest.mark.parametrize("name", ["c.yaml", "c.jsonl"])
def test_numbers_in_a_case_stay_as_typed(name):
    line = '{"id": 1.10, "input": 1e3, "text": [3.10, true], "pattern": 2.50, "group": 4.0}'
    (case,) = load_cases(written(name, line if "json" in name else f"- {line}"))
    assert (case.id, case.input, case.pattern, case.group) == ("1.10", "1e3", "2.50", "4.0")
    assert case.text == ["3.10", "true"]


@pytest.mark.parametrize("by_function", [False, True])
async def test_an_agent_goes_on_serving_while_it_is_evaluated(by_function):
    agent, served = Agent(ScriptedModel(["own"]), store="store"), []

    async def stand_in(request):
        served.append(await agent.session("live").arun("Hi"))
        return "4"

    subject = (lambda case: agent) if by_function else agent
    cases = [EvalCase(input="2+2", text="4")]
    report = await aevaluate(cases, subject, models=[ScriptedModel([stand_in])])
    assert not report.failures and served == ["own"]
    assert [info.id for info in await agent.asessions()] == ["live"]
    await agent.aclose()
