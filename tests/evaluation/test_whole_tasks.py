import itertools
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

import pytest

from fairlib import (
    Agent,
    ApprovalRule,
    ConfigurationError,
    Context,
    EvalCase,
    InputError,
    ToolsModule,
    Verdict,
    evaluate,
    tool,
)
from fairlib.evaluation.cases import load_cases
from fairlib.evaluation.final_state import state_problems
from fairlib.testing import ScriptedModel, call


@tool(effect="read_only")
def look(ctx: Context) -> dict:
    """Show the state."""
    return ctx.deps


@tool(idempotent=True)
def set_fan(ctx: Context, state: str = "on") -> str:
    """Switch the fan."""
    ctx.deps["fan"] = state
    return state


@tool
def book(ctx: Context, day: str) -> str:
    """Book a day."""
    if day == "never":
        raise ValueError("no such day")
    ctx.deps["days"].append(day)
    return "booked"


@tool(approval=True)
def refund(ctx: Context, order: int) -> str:
    """Refund an order."""
    ctx.deps["refunded"] = [order, ctx.user]
    return "refunded"


def agent(*script, **more):
    return Agent(ScriptedModel(script), tools=[look, set_fan, book, refund], **more)


def outcome(script, **keys):
    keys = {"input": "Go.", "deps": {"fan": "?", "days": []}, **keys}
    return evaluate([EvalCase(**keys)], agent(*script)).outcomes[0]


MONDAY = {"writes": [{"name": "book", "arguments": {"day": "Mon"}}], "state": {"days": ["Mon"]}}
FAN_ON = {"writes": [{"name": "set_fan", "arguments": {"state": "on"}}]}
FAN_OFF = {"writes": [{"name": "set_fan", "arguments": {"state": "off"}}]}


@pytest.mark.parametrize(
    ("script", "keys", "passed", "wrong"),
    [
        ([call("look"), call("book", day="Mon")], MONDAY, True, 0),
        ([], MONDAY, False, 0),
        ([call("book", day="Tue")], MONDAY, False, 1),
        ([call("book", day="Mon")] * 2, MONDAY, False, 1),
        ([call("book", day="never"), call("book"), call("book", day="Mon")], MONDAY, True, 0),
        ([call("set_fan")], FAN_ON, True, 0),
        ([call("set_fan")], FAN_OFF, False, 1),
        ([call("set_fan", state="on"), call("look"), call("set_fan")], FAN_ON, True, 0),
        ([call("set_fan"), call("set_fan", state="off")], FAN_OFF, False, 1),
        ([call("look")], {"writes": []}, True, 0),
        ([call("set_fan"), ValueError("down")], {"writes": []}, False, 1),
    ],
)
def test_a_wrong_write_is_one_that_ran_and_is_not_allowed(script, keys, passed, wrong):
    found = outcome([*script, "Done."], **keys)
    assert (found.passed, len(found.wrong_writes)) == (passed, wrong), found.reason


def test_a_task_needs_an_answer_and_a_scorer_cannot_excuse_a_wrong_write():
    case = EvalCase(input="Go.", deps={}, writes=[])
    (found,) = evaluate([case], agent(call("look"), call("look"), max_steps=1)).outcomes
    assert found.reason == "there was no answer"
    lenient = evaluate([case], agent(call("set_fan"), "ok"), scorer=lambda *_: Verdict.approve())
    assert lenient.failures[0].wrong_writes == ["set_fan {}"]


def test_wrong_writes_have_a_column_only_where_they_are_checked():
    cases = [EvalCase(input="a", deps={}, writes=[]), EvalCase(input="b", text="x")]
    report = evaluate(cases, agent([call("set_fan"), call("set_fan", state="off")], "ok", "no"))
    head, _, row = ([c.strip() for c in line.split("|")] for line in report.table().split("\n"))
    assert row[head.index("Wrong writes")] == "1"
    assert report.to_dict()["models"][0]["wrong_writes"] == 1
    assert "Wrong" not in evaluate(cases[1:], agent("x")).table()


def test_turns_share_a_conversation_and_each_run_has_its_own_deps():
    case = EvalCase(turns=["Monday?", "Book it."], deps={"days": []}, text="booked", **MONDAY)
    models = [ScriptedModel(["Free.", call("book", day="Mon"), "Booked."]) for _ in "ab"]
    assert not evaluate([case], agent(), models=models).failures
    assert [m.content for m in models[1].requests[1].messages[-3:]][::2] == case.turns
    assert case.deps == {"days": []}


@pytest.mark.parametrize(
    ("approvals", "state", "reason"),
    [
        ([{"name": "refund", "arguments": {"order": 7}}], [7, "ana"], ""),
        ([{"name": "refund", "approve": False}], None, ""),
        ([{"name": "refund", "arguments": {"order": 8}}], None, "approval was asked for"),
        ([{"name": "refund"}] * 2, None, "approval was asked for"),
        ([], None, "approval was asked for"),
        (None, None, "there was no answer"),
    ],
)
def test_a_case_answers_approvals_for_its_user(approvals, state, reason):
    keys = {"approvals": approvals, "user": "ana", "state": {"refunded": state}}
    found = outcome([call("refund", order=7), "Done."], **keys)
    assert found.passed == (not reason) and found.reason.startswith(reason)


@pytest.mark.parametrize("approve", [True, False])
def test_a_case_follows_a_hand_off_and_answers_for_a_supervisor(approve):
    @tool(approval=ApprovalRule(["supervisor"]))
    def pay(ctx: Context, euros: int = 5) -> str:
        ctx.deps["paid"] = euros
        return "paid"

    script = [call("look"), call("pay"), call("transfer_to_triage")]
    refunds = Agent(ScriptedModel(script), name="refunds", description="Pays.", tools=[look, pay])
    model = ScriptedModel([call("transfer_to_refunds"), "Done.", "Bye."])
    triage = Agent(model, name="triage", description="Greets.", handoffs=[refunds])
    refunds.add_handoff(triage)
    case = EvalCase(
        turns=["Pay me.", "Thanks."],
        user="ana",
        deps={},
        approvals=[{"name": "pay", "approve": approve}],
        writes=[{"name": "pay", "arguments": {"euros": 5}}] * approve,
        state={"paid": 5 if approve else None},
        text="Bye",
    )
    (found,) = evaluate([case], triage).outcomes
    assert (found.passed, found.reason, found.wrong_writes) == (True, "", [])


def test_each_listed_approval_is_used_once_and_the_agent_keeps_its_approver():
    subject = agent(call("refund", order=7), call("refund", order=8), "Done.")
    approvals = [{"name": "refund"}, {"name": "refund", "approve": False}]
    case = EvalCase(input="Go.", deps={}, approvals=approvals, state={"refunded": [7, None]})
    assert not evaluate([case], subject).failures and subject.approver is None


@dataclass
class Shop:
    orders: dict = field(default_factory=lambda: {7: {"total": Decimal("3.10"), "open": False}})
    tags: tuple = ("a", "b")

    @property
    def count(self):
        return len(self.orders)


@pytest.mark.parametrize(
    ("state", "problem"),
    [
        ("{orders: {7: {total: 3.10, open: no}}, count: 1, tags: [a, B]}", None),
        ("{orders: {7: {total: 3.1}}}", None),
        ("{orders: {8: null}}", None),
        ("{orders: {7: null}}", "state.orders.7 is {"),
        ("{orders: {8: {}}}", "state.orders.8 is missing"),
        ("{orders: {7: {open: true}}}", "state.orders.7.open is false, not true"),
        ("{tags: [a]}", "state.tags has 2 items, not 1"),
        ("{count: {}}", "state.count is 1, not {}"),
        ("{cuont: 1}", "state.cuont is missing"),
    ],
)
def test_state_is_found_in_keys_and_attributes(state, problem):
    Path("c.yaml").write_text(f"- {{input: Go, state: {state}}}")
    found = next(state_problems(load_cases("c.yaml")[0].state, Shop()), None)
    assert found is None if problem is None else found.startswith(problem)


def write(**files):
    return call("write_files", files=[{"path": p, "content": c} for p, c in files.items()])


@pytest.mark.parametrize(
    ("script", "passed", "wrong"),
    [
        ([write(a="1\r\n3"), call("delete_path", path="old"), call("temp_file")], True, 0),
        ([write(a="1\n3\n")], False, 0),
        ([write(a="3\n"), call("delete_path", path="old")], False, 1),
        ([write(a="1\n3\n", b="", new="x"), call("delete_path", path="old")], False, 2),
    ],
)
def test_files_are_checked_as_they_end(script, passed, wrong):
    files = {"a": "1\n2\n", "b": "kept", "old": "x"}
    case, folders = EvalCase(input="Go.", files=files, final_files={"a": "1\n3\n", "old": None}), []

    def make(case):
        folders.append(case.project)
        return agent(*script, "Done.", modules=[ToolsModule(case.project, auto_approve=True)])

    (found,) = evaluate([case], make).outcomes
    assert (found.passed, len(found.wrong_writes)) == (passed, wrong), found.reason
    assert not folders[0].exists()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("input: a, turns: [b], writes: []", "not both"),
        ("turns: [a, ' '], writes: []", "must not be empty"),
        ("input: a, final_files: {../x: y}", "not inside"),
        ("input: a, final_files: {/x: y}", "folder/name.txt"),
        ("input: a, files: {'C:x': y}, writes: []", "folder/name.txt"),
        ("input: a, approvals: [{name: f, aprove: no}]", "Did you mean 'approve'"),
        ("input: a, user: ana", "nothing is expected"),
    ],
)
def test_a_bad_task_is_refused(keys, message):
    Path("c.yaml").write_text(f"- {{{keys}}}")
    with pytest.raises(InputError, match=message):
        load_cases("c.yaml")


@pytest.mark.parametrize("keys", [{"final_files": {}}, {"state": {"a": 1}}])
def test_a_check_that_has_nothing_to_look_at_is_refused(keys):
    with pytest.raises(ConfigurationError, match="Case 1 has"):
        evaluate([EvalCase(input="Go.", **keys)], agent())


def test_an_interrupted_evaluation_of_tasks_goes_on():
    cases = [EvalCase(input=text, files={"a": "1"}, final_files={}) for text in "abc"]
    model = ScriptedModel(itertools.repeat("Done."))

    def make(case):
        return Agent(model, modules=[ToolsModule(case.project)])

    def stop(outcome, done, total):
        if done == 2:
            raise InputError("stop")

    with pytest.raises(InputError):
        evaluate(cases, make, results="r.jsonl", on_outcome=stop)
    assert not evaluate(cases, make, results="r.jsonl").failures
    assert len(model.requests) == 3
