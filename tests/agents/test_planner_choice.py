import functools
import json
from pathlib import Path

import pytest

import fairlib as f
from fairlib.testing import ScriptedModel

ADD = "tool_name: safe_calculator\ntool_input: 2+2"
DONE = "Final Answer: 4"


class Direct(f.AbstractPlanner):
    """It has no `llm`, as nothing says that a planner must."""

    def __init__(self, model, tools):
        self.model = model

    async def aplan(self, messages, user_input=None):
        return f.FinalAnswer((await self.model.ainvoke([f.Message("user", user_input)])).content)


@pytest.mark.parametrize(
    "planner", [f.SimpleReActPlanner, lambda model, tools: f.SimpleReActPlanner(model, tools)]
)
def test_the_planner_holds_under_override_and_in_an_evaluation(planner):
    agent = f.Agent(ScriptedModel([ADD, DONE]), tools=[f.SafeCalculatorTool()], planner=planner)
    with agent.override(model=ScriptedModel(["Final Answer: 5"])):
        assert agent.run("q") == "5"
    seen = []
    f.evaluate(
        [f.EvalCase(input="q")],
        agent,
        models=[ScriptedModel(["Final Answer: 6"])],
        scorer=lambda case, attempt: seen.append(attempt) or f.Verdict.approve(),
    )
    assert "'6'" in repr(seen) and "Final Answer" not in repr(seen)
    assert agent.run("q") == "4" and "is 4" in agent.model.requests[1].messages[-1].content


def test_the_planner_gets_the_model_as_modules_wrap_it():
    class Swap(f.Module):
        name = "swap"

        def wrap_model(self, model):
            return ScriptedModel(["wrapped"])

    agent = f.Agent(ScriptedModel([]), planner=Direct, modules=[Swap()])
    with agent.override(model=ScriptedModel([])):
        assert agent.run("q") == "wrapped"
    assert agent.run("q") == "wrapped"


def test_a_react_planner_gives_a_typed_answer():
    model = ScriptedModel(['Final Answer: {"apples": 4}'])
    agent = f.Agent(model, planner=f.SimpleReActPlanner)
    assert agent.run("q", output=dict[str, int]) == {"apples": 4}
    assert "additionalProperties" in model.requests[0].messages[0].content


@pytest.mark.parametrize(
    "bad", ["react", None, Direct(None, None), f.AbstractPlanner, lambda: 1, lambda m, t: None]
)
def test_a_bad_planner_is_refused(bad):
    with pytest.raises(f.ConfigurationError, match="planner must be a class"):
        f.Agent(ScriptedModel([]), planner=bad)


def test_a_batch_is_not_reused_under_another_planner():
    def answer(planner, reply):
        with f.Agent(ScriptedModel([reply]), planner=planner, store="sessions") as agent:
            return dict(agent.map(["q"], id="job")).popitem()[1].output

    assert answer(f.SimpleReActPlanner, DONE) == "4"
    assert answer(f.SimpleReActPlanner, "Final Answer: 5") == "4"
    final = {"thought": "t", "action": {"tool_name": "final_answer", "tool_input": "6"}}
    assert answer(f.ReActPlanner, json.dumps(final)) == "6"


def test_saving():
    for save in (f.save_agent_config, f.save_multi_agent_config):
        save(f.Agent(ScriptedModel([]), planner=f.SimpleReActPlanner), "a.json")
        assert f.load_agent("a.json", ScriptedModel([DONE])).run("q") == "4"
    Path("a.json").write_text(Path("a.json").read_text().replace("SimpleReAct", "Other"))
    with pytest.raises(f.ConfigurationError, match="unknown planner 'OtherPlanner'"):
        f.load_agent("a.json", ScriptedModel([]))
    own = functools.partial(f.SimpleReActPlanner, stream=False)
    f.save_agent_config(f.Agent(ScriptedModel([]), planner=own), "a.json")
    with pytest.raises(f.ConfigurationError, match="needs: planner="):
        f.load_agent("a.json", ScriptedModel([]))
    assert f.load_agent("a.json", ScriptedModel([DONE]), planner=own).run("q") == "4"
