"""An operator at the store lists and answers what waits for a role."""

import json

from typer.testing import CliRunner

from fairlib import Agent, ApprovalRule, ApproverNotAllowedError, Config, tool
from fairlib.apps.cli.run_commands import app
from fairlib.testing import ScriptedModel, call


@tool(approval=ApprovalRule(["finance"]))
def pay(euros: int) -> str:
    return f"paid {euros}"


def sessions(*arguments):
    return CliRunner().invoke(app, ["sessions", *arguments, "--store", "store"])


def listed(*arguments):
    rows = json.loads(sessions("approvals", "--format", "json", *arguments).stdout)
    return [(row["user"], row["request"]["arguments"]["euros"]) for row in rows]


def test_an_operator_lists_and_decides_under_a_name(tmp_path):
    model = ScriptedModel([call("pay", euros=1), call("pay", euros=2), "Done."])
    config = Config(authorization={"audit_log": (audit := tmp_path / "audit.jsonl")})
    with Agent(model, tools=[pay], store="store", config=config) as agent:
        (request,) = (session := agent.session("s", user="ana")).run_result("Pay.").pending
        agent.session("s", user="bo").run_result("Pay.")
        assert f"s of ana, for the role finance:\n{request.call_id}" in sessions("approvals").stdout
        assert listed() == listed("--role", "finance") == [("ana", 1), ("bo", 2)]
        assert (listed("--user", "bo"), listed("--role", "legal")) == ([("bo", 2)], [])

        yes = ("approve", "s", request.call_id, "--user", "ana")
        for who in ("", "--by=sam", "--role=finance", "--by=ana --role=finance"):
            refusal = sessions(*yes, *who.split()).exception
            assert isinstance(refusal, ApproverNotAllowedError) and "--by" in str(refusal)
        assert sessions("list", "--by=sam").exit_code == 2
        assert sessions(*yes, "--by=sam", "--role=finance").exit_code == 0
        assert listed() == [("bo", 2)]
        assert session.resume() == "Done." and session.history()[2].content == "paid 1"
    assert "sam" in audit.read_text().splitlines()[-1]
