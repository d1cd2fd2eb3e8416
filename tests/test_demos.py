"""Each demo runs as a program, against a server that plays the model's part from a script."""

import json
import os
import subprocess
import sys
from pathlib import Path
from uuid import uuid4

import pytest

from tests.servers import calls, wire_call

DEMOS = Path(__file__).parent.parent / "demos"


def use(tool_name, /, **arguments):
    return lambda body: calls(wire_call(tool_name, json.dumps(arguments), uuid4().hex))


def echo(body):
    """An answer that shows what the model was last told."""
    return f"Told: {body['messages'][-1]['content']}"


def instructions(body):
    return body["messages"][0]["content"]


def calculate(expression, name="safe_calculator"):
    return [use(name, expression=expression), echo]


def grader(body):
    score = {"justification": "A scripted score.", "score": 3}
    if "rubric" not in instructions(body):
        return "A scripted review."
    if "grade_only" in body["messages"][-1]["content"]:
        return json.dumps(score)
    criterion = {"criterion": "", "max_score": 5, **score}
    return json.dumps({"graded_criteria": [criterion], "overall_feedback": "Scripted feedback."})


def parent_or_child(body):
    is_child, results = "another agent" in instructions(body), str(body).count("'role': 'tool'")
    parent = [use("spawn_child", task="What is 12 * 34?"), use("wait_children"), echo]
    return (calculate("12*34") if is_child else parent)[results](body)


SEARCH = use("search_knowledge_base", query="late fee")
TESTS = use("start_job", command="python3 -m unittest")
MEND = {"old": "price + percent", "new": "price + price * percent / 100"}
PLAN = [{"id": "a", "task": "Desk?"}, {"id": "b", "task": "Add 35.", "needs": ["a"]}]
TABLE = {"columns": ["city", "people"], "rows": [["Oslo", 717710], ["Bergen", 291940]]}
# The model's replies, and what the demo must then print, in order.
CASES = {
    "quick_start": (["Oslo.", "Fine.", lambda body: str(body["messages"])], ["Oslo.", "Miso"]),
    "own_tools": (
        [use("stock", sku="K2"), echo, use("order", sku="K2", units=10), echo],
        ["Told: 41", "Approving order.", "Told: Ordered 10 of K2."],
    ),
    "calculator_and_calculus": (
        [*calculate("6143*2879"), *calculate("derivative(x**3, x)", "advanced_calculus_tool")],
        ["17685697", "3*x**2"],
    ),
    "structured_output": (['{"city": "Lisbon", "nights": 3}'], ["(city='Lisbon', nights=3)"]),
    "streaming": (["It is wide. It is wet."], ["It is wide. It is wet.\n(3 tokens)"]),
    "usage_and_cut_off": (
        [{"content": "The moon", "finish": "length"}],
        ["10 tokens in, 3 out", "Cost: unknown", "Cut off: True"],
    ),
    "model_roles": ([lambda body: json.dumps(body)] * 2, ['tokens": 30', "Tutor", 'tokens": 60']),
    "model_comparison": (["391", "64", "Hi"] + ["No idea"] * 3, ["100%", "other", "33%"]),
    "retrieval_faiss": ([SEARCH, echo], ["Best passage: The late fee", "[S1]", "40 euros"]),
    "retrieval_chroma": ([SEARCH, echo], ["Best passage: The warehouse", "[S1]", "40 euros"]),
    "checked_citations": ([SEARCH, "It is 50 euros [S1]."], ["[S1] verified, unsupported"]),
    "own_module": ([echo, echo], ["Reply 1: Told: Which country is Oslo in?", "Reply 2"]),
    "personas": ([use("balance", account="A7"), instructions], ["['balance']", "120", "auditor"]),
    "skills": ([lambda body: str(body["messages"])], ["five working days"]),
    "files_and_jobs": (
        [TESTS, use("apply_patch", path="prices.py", edits=[MEND]), TESTS, "Mended."],
        ["FAILED", "OK", "+    return price + price *", "Undo: changed", "As it was: True"],
    ),
    "sandbox": (
        [use("run_python", code="print(sum(range(101)))"), echo],
        ["5050", "It could read a file outside: False"],
    ),
    "planning": (
        [json.dumps({"steps": PLAN}), use("price", product="desk"), echo, "324", echo],
        ["Desk? (pending)", "[step a] price", "Add 35. (done)", "324"],
    ),
    "team": (
        [use("mathematician", subtask="311 * 47?"), *calculate("311*47"), echo],
        ["[mathematician] safe_calculator", "Told: ", "14617"],
    ),
    "child_agents": ([parent_or_child] * 5, ["Started child-1", "Status", "408"]),
    "grade_essays": ([grader] * 30, ["'first.txt': 9", "grades.csv"]),
    "grade_code": ([grader] * 30, ["2 passed", "'first.py': 6", "grades.csv"]),
    "search_and_plot": (
        [
            use("web_searcher", query="x"),
            use("graphing_tool", data=TABLE, instructions="bar"),
            echo,
        ],
        ["717710", "A bar chart"],
    ),
    "mcp_tools": (calculate("123*456", "mcp_maths_safe_calculator"), ["56088"]),
    "another_loop": (
        ['{"name": "safe_calculator", "arguments": {"expression": "19*21"}}'],
        ["input_schema", "399"],
    ),
    "crash_and_resume": (
        [use("pay", invoice=17), echo],
        ["Paying invoice 17.\nThe first worker died.\nsucceeded at attempt 2", "17 is paid."],
    ),
    "continuous_mode": (["Lima."] + [echo] * 3, ["Lima.", "timer: Told: ", "drink water"]),
}


def test_every_demo_has_a_case_and_a_row_in_the_manual():
    names = {path.stem for path in DEMOS.glob("*.py")} - {"common", "committee"}
    listed = (DEMOS.parent / "docs/demos.md").read_text()
    assert names == {*CASES, "support"} == {name for name in names if f"`{name}.py`" in listed}


@pytest.mark.parametrize("name", CASES)
def test_demo(name, chat_server, site, request):
    if name in ("files_and_jobs", "sandbox", "grade_code"):
        request.getfixturevalue("bubblewrap")
    script, expected = CASES[name]
    hit = {"title": "Cities", "url": "https://example.org/", "content": "Oslo has 717710 people."}
    variables = {
        "FAIR_LLM_DEMO_MODEL": "openai:scripted",
        "OPENAI_BASE_URL": chat_server(*script).url,
        "SEARXNG_URL": site({"/search": {"results": [hit]}}).host,
    }
    more = ["openai:other"] if name == "model_comparison" else []
    command = [sys.executable, DEMOS / f"{name}.py", *more]
    shown = subprocess.check_output(command, env=os.environ | variables, text=True, timeout=280)
    rest = shown
    for text in expected:
        assert text in rest, shown
        rest = rest.partition(text)[2]
