"""Plan mode, and a summary on request: both are set between runs, and kept with the session."""

from dataclasses import replace
from pathlib import Path

import pytest

from fairlib import Agent, Context, InputError, JobModule, ToolsModule, tool
from fairlib.planners.native import NativePlanner
from fairlib.testing import ScriptedModel, call

WRITE = call("write_files", files=[{"path": "a.txt", "content": "new\n"}])


def test_nothing_with_an_effect_runs_whatever_is_approved_also_after_a_restart():
    ran = []

    def deploy() -> str:
        """Declares no effect."""
        ran.append("deploy")
        return "deployed"

    @tool(effect="read_only")
    def consult(ctx: Context) -> str:
        """Ask a helper."""
        return ctx.run(Agent(ScriptedModel([call("deploy"), "asked"]), tools=[deploy]), "Go")

    def agent(*replies):
        modules = [ToolsModule(auto_approve=True), JobModule()]
        model, more = ScriptedModel(replies), {"asker": lambda question: "blue", "store": "kept"}
        return Agent(model, tools=[deploy, consult], modules=modules, approver=bool, **more)

    Path("a.txt").write_text("old\n")
    with agent() as first:
        first.session("s").set_plan_mode(True)
    refused = [
        WRITE,
        call("write_files", files=[{"path": "playground/b", "content": "b"}]),
        call("delete_path", path="a.txt"),
        call("start_job", command="touch c"),
        call("deploy"),
    ]
    allowed = [call("grep", pattern="old"), call("ask_user", question="Colour?"), call("consult")]
    with agent([*refused, *allowed], "The plan.", WRITE, "Done.") as second:
        session = second.session("s")
        results = [m.content for m in session.run_result("Plan").messages if m.role == "tool"]
        assert all("plan mode only reads" in text for text in results[:5]), results
        assert results[5:] == ["a.txt:1: old", "blue", "asked"]
        assert not ran and Path("a.txt").read_text() == "old\n"
        assert not Path("c").exists() and not Path("playground/b").exists()
        request = second.model.requests[0]
        shown = {spec.name for spec in request.tools}
        assert "grep" in shown and not shown & {action.tool_name for action in refused}
        assert "plan mode" in request.messages[0].content

        session.set_plan_mode(False)
        session.run("Do it")
        assert Path("a.txt").read_text() == "new\n"
        assert "plan mode" not in second.model.requests[-1].messages[0].content


def test_a_call_approved_before_plan_mode_does_not_run_in_it():
    session = Agent(ScriptedModel([WRITE, "No."]), modules=[ToolsModule()]).session()
    (request,) = session.run_result("Write").pending
    session.decide(request.call_id, approve=True)
    session.set_plan_mode(True)
    assert session.resume() == "No." and not Path("a.txt").exists()


def test_a_fork_is_in_plan_mode_if_its_source_was_then_or_is_now():
    session = Agent(ScriptedModel(["1", "2", "3"])).session()
    free = session.run_result("free").run_id
    session.set_plan_mode(True)
    planned = session.run_result("planned").run_id
    assert session.fork(before=free).in_plan_mode()
    session.set_plan_mode(False)
    assert session.fork(before=planned).in_plan_mode()
    assert not session.fork(before=free).in_plan_mode()


def test_a_summary_replaces_what_the_model_sees_and_not_the_history():
    model = ScriptedModel(["word " * 900, "Ana likes tea.", "Tea.", "Again."], context_window=9000)
    with Agent(model, store="kept") as agent:
        session = agent.session("s")
        with pytest.raises(InputError, match="nothing to summarise"):
            session.compact()
        session.run("I am Ana")
        (before, window), spent = session.context_use(), session.usage().prompt_tokens
        assert session.compact("her drink") == "Ana likes tea."
        assert "her drink" in model.requests[-1].messages[0].content
        assert window == 9000 and session.context_use()[0] < 100 < 900 < before
        assert session.usage().prompt_tokens > spent + 900
        assert session.latest_run().status() == "answered"
        with pytest.raises(InputError, match="nothing to summarise"):
            session.compact()
    with Agent(model, store="kept") as agent:
        (session := agent.session("s")).run("What do I like?")
        session.run("Sure?")
        summary, *rest = [m.content for m in model.requests[-1].messages if m.role != "system"]
        assert summary.endswith("Ana likes tea.") and rest == ["What do I like?", "Tea.", "Sure?"]
        assert len(session.history()) == 6


def test_a_summary_leaves_a_waiting_call_and_a_failed_one_loses_nothing():
    model = ScriptedModel(["Hello. " * 50, WRITE, ValueError("down"), "We met.", "Written."])
    session = Agent(model, modules=[ToolsModule()]).session()
    session.run("Hi")
    (request,) = session.run_result("Write").pending
    with pytest.raises(Exception, match="down"):
        session.compact()
    session.compact()
    session.decide(request.call_id, approve=True)
    assert session.resume() == "Written."
    roles = [m.role for m in model.requests[-1].messages if m.role != "system"]
    assert roles == ["user", "user", "assistant", "tool"]


def test_a_summary_that_is_no_shorter_is_not_used():
    model = ScriptedModel(["Hello.", "They greeted each other at some length.", "Yes."])
    (session := Agent(model).session()).run("Hi")
    with pytest.raises(InputError, match="no shorter"):
        session.compact()
    session.run("Still there?")
    sent = [m.content for m in model.requests[-1].messages if m.role != "system"]
    assert sent == ["Hi", "Hello.", "Still there?"]


def test_a_step_of_two_requests_does_not_double_the_context():
    class Retrying(NativePlanner):
        async def anext_step(self, history, request):
            first = await super().anext_step(history, request)
            second = await super().anext_step(history, request)
            return replace(second, usage=first.usage + second.usage)

    model = ScriptedModel(["One.", "Two."])
    (session := Agent(model, planner=Retrying).session()).run("word " * 900)
    assert 900 < session.context_use()[0] < 0.6 * session.usage().prompt_tokens
