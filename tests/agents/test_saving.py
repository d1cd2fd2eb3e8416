import json
from pathlib import Path

import pytest

from fairlib import (
    Agent,
    BasicSecurityManager,
    CallableLifecycleHooks,
    CompressionModule,
    Config,
    ConfigurationError,
    CostBudget,
    CostRates,
    Example,
    JsonSessionStore,
    OpenAIAdapter,
    RoleDefinition,
    SafeCalculatorTool,
    Scope,
    StoreError,
    ToolPack,
    WeatherTool,
    build_worker_manager,
    load_agent,
    load_multi_agent,
    save_agent_config,
    save_multi_agent_config,
    tool,
)
from fairlib.testing import ScriptedModel
from tests.agents.test_teams import act, simple, worker

FIXTURES = Path(__file__).parent.parent / "fixtures"


@tool(approval=True)
def refund(order: str) -> str:
    """Pay back."""
    return order


@pytest.mark.parametrize("name", ["a.json", "a.yaml"])
def test_x5_everything_comes_back_or_is_named(name):
    budget = CostBudget(day_usd_ceiling=2, rates=CostRates(1, 2))
    agent = simple(
        [],
        refund,
        SafeCalculatorTool(),
        WeatherTool(),
        max_parse_attempts=5,
        max_tool_retries=3,
        budget=budget,
    )
    agent.llm = OpenAIAdapter("sk-TESTKEY9TESTKEY9TESTKEY9")
    agent.memory.max_size, agent.lifecycle_hooks = 7, CallableLifecycleHooks()
    agent.tool_executor.security_manager = BasicSecurityManager(
        ["x+y"], allowed_egress=[("a.test", 443)]
    )
    agent.planner.prompt_builder.role_definition = RoleDefinition("Clerk é")
    agent.planner.prompt_builder.examples.append(Example("one", "first"))
    saved = save_agent_config(agent, name)
    assert (
        saved["agent"]["tools"][1] == "SafeCalculatorTool"
        and "TESTKEY9" not in Path(name).read_text()
    )
    with pytest.raises(ConfigurationError, match="lifecycle_hooks=; the tool refund in tools="):
        load_agent(name, agent.llm)
    loaded = load_agent(name, agent.llm, tools=[refund], lifecycle_hooks=agent.lifecycle_hooks)
    assert (loaded.memory.max_size, loaded.max_tool_retries, loaded.budget.rates) == (
        7,
        3,
        budget.rates,
    )
    assert not loaded.tool_executor.security_manager.validate_input("XXY")
    assert {**save_agent_config(loaded, name), "metadata": 0} == {**saved, "metadata": 0}


def test_loading_imports_only_what_is_allowed(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    Path("own_tools.py").write_text(
        "from os import system\nopen('imported', 'w')\ndef refund(order: str):\n    return order"
    )
    saved = save_agent_config(simple([], refund), "a.json")
    for source, allowed in [("own_tools:refund", ["own"]), ("own_tools:system", ["own_tools"])]:
        saved["agent"]["tool_details"][0]["source"] = source
        Path("a.json").write_text(json.dumps(saved))
        assert not Path("imported").exists()
        with pytest.raises(ConfigurationError, match="needs: the tool refund"):
            load_agent("a.json", ScriptedModel([]), allow_imports=allowed)
    Path("a.json").write_text(json.dumps(saved).replace(":system", ":refund"))
    loaded = load_agent("a.json", ScriptedModel([]), allow_imports=["own_tools"])
    assert loaded.tool_executor.tool_registry.get_by_name("refund").approval is True


def test_a_team_and_an_agent_come_back():
    inner = Agent(
        ScriptedModel([]),
        instructions="Hi",
        mode="continuous",
        seed_scopes=[Scope(actions="write")],
        modules=[CompressionModule()],
    )
    save_multi_agent_config(
        build_worker_manager(ScriptedModel([]), [worker(inner)], max_steps=4), "t.yml"
    )
    with pytest.raises(
        ConfigurationError, match=r"module compression in modules= in workers\['w'\]"
    ):
        load_multi_agent("t.yml", ScriptedModel([]))
    team = load_multi_agent(
        "t.yml", ScriptedModel([]), workers={"w": {"modules": [CompressionModule()]}}
    )
    loaded = team.tool_executor.tool_registry.get_by_name("w")
    assert (team.max_steps, loaded.side_effect, loaded.worker.instructions) == (
        4,
        "read_only",
        "Hi",
    )
    assert loaded.worker._policy == inner._policy


def test_stored_files_open_and_bad_ones_are_refused():
    agent = load_agent(FIXTURES / "agent-1.2.yaml", ScriptedModel([]))
    assert "safe_calculator" in agent.planner.render_system_prompt() and agent.max_steps == 4
    assert (
        agent.load_state(FIXTURES / "checkpoint-1.json").history_length
        == len(agent.memory.history)
        == 2
    )
    for text, error in [
        ('{"type": "agent", "version": "9"}', StoreError),
        ("[", ConfigurationError),
    ]:
        Path("a.json").write_text(text)
        with pytest.raises(error, match=r"a\.json"):
            load_agent("a.json", agent.llm)


async def test_state_sessions_and_traces():
    script = [
        act("safe_calculator", "1+1"),
        act("final_answer", "2"),
        act("final_answer", "3"),
        KeyError(),
    ]
    agent, sessions = simple(script, SafeCalculatorTool()), JsonSessionStore("s")
    trace = await agent.arun_with_trace("sum", trace_metadata={"by": "me"})
    assert (trace.output, trace.status, len(trace.to_dict()["steps"])) == ("2", "ok", 2)
    assert "ToolCallPostEvent" in [event.event_type for event in trace.events]
    assert json.loads(trace.save("out/trace.json").read_text())["metadata"] == {"by": "me"}
    before = agent.memory.get_history()
    agent.save_state("state.json")
    sessions.save_agent("one", agent, metadata={"k": 1}, status="running")
    await agent.arun("more")
    with pytest.raises(KeyError):
        await agent.arun_with_trace("fail")
    assert agent.last_trace.status == "error"
    agent.load_state("state.json")
    record = JsonSessionStore("s").restore_agent("one", other := simple([]))
    assert agent.memory.history == other.memory.history == before and record.metadata == {"k": 1}
    sessions.delete("one")
    assert sessions.list_sessions() == [] and not sessions.exists("one")


def test_a_closed_pack_stays_closed():
    pack = ToolPack("admin", "d", [refund], opens_when=lambda ctx: False, searchable=False)
    save_agent_config(Agent(ScriptedModel([]), tools=[pack]), "a.json")
    with pytest.raises(ConfigurationError, match="the pack admin"):
        load_agent("a.json", ScriptedModel([]), tools=[refund])
    load_agent("a.json", model := ScriptedModel(["ok"]), tools=[pack]).run("q")
    assert model.requests[0].tools == []


def test_permissions_from_the_settings_are_not_saved():
    config = Config(authorization={"auto_approve": True, "mode": "task"})
    save_agent_config(Agent(ScriptedModel([]), config=config), "a.json")
    loaded = load_agent("a.json", ScriptedModel([]), config=None)
    assert (loaded.mode, loaded._policy.scopes) == ("interactive", ())
