import json
from pathlib import Path

import pytest

import fairlib as f
from fairlib.testing import ScriptedModel

ADD = "Thought: add\nAction:\ntool_name: safe_calculator\ntool_input: 2+2"
DONE = "Thought: done\nAction:\ntool_name: final_answer\ntool_input: four"
RESULT = "The result of '2+2' is 4"


class Shout(f.AbstractTool):
    name, description = "shout", "Upper case."
    input_schema, output_schema = f.StringInput, f.TextResult
    side_effect = f.SideEffect.READ_ONLY

    async def acall(self, tool_input):
        if not tool_input.input.isalpha():
            raise f.ToolError("letters only", tool_name=self.name)
        return f.TextResult(result=tool_input.input.upper())


def agent_of(replies, planner=f.SimpleReActPlanner, **options):
    llm, registry = ScriptedModel(replies), f.ToolRegistry([f.SafeCalculatorTool()])
    parts = planner(llm, registry), f.ToolExecutor(registry), f.WorkingMemory()
    return f.SimpleAgent(llm, *parts, **options)


def heard_on(agent):
    """The latest event of each type."""
    heard = {}
    agent.events.subscribe(f.AgentEvent, lambda event: heard.update({type(event): event}))
    return heard


def test_registries():
    registry, shout = f.ToolRegistry(), Shout()
    registry.register_tool(shout)
    with pytest.raises(f.ConfigurationError):
        registry.register_tool(Shout())
    assert registry.get_by_name("shout") is shout
    merged = f.CompositeToolRegistry([registry])
    merged.add_registry(f.ToolRegistry([f.SafeCalculatorTool()]))
    assert list(merged.get_all_tools()) == ["shout", "safe_calculator"] and merged.tool_count == 2


async def test_the_executor():
    executor = f.ToolExecutor(f.ToolRegistry([Shout()]))
    for given in (f.StringInput(input="a"), {"input": "a"}, '{"input": "a"}', "a"):
        assert await executor.aexecute("shout", given) == "A"
    assert (await Shout().invoke(f.StringInput(input="a"))).render() == "A"
    with pytest.raises(f.ToolError, match="letters only"):
        await executor.aexecute("shout", "a b")
    with pytest.raises(f.ToolInputValidationError) as caught:
        await executor.aexecute("shout", {"input": [], "other": 1})
    assert "input" in caught.value.schema_hint and caught.value.tool_name == "shout"
    good, bad = await executor.aexecute_batch([f.Action("shout", "a", "1"), f.Action("no", "")])
    assert good == f.ToolCallResult("shout", "A", True, f.SideEffect.READ_ONLY, None, "1")
    assert not bad.succeeded and isinstance(bad.error, f.FairlibError)


@pytest.mark.parametrize(
    ("tool", "name", "fields"),
    [
        (f.SafeCalculatorTool, "safe_calculator", "expression"),
        (f.AdvancedCalculusTool, "advanced_calculus_tool", "expression"),
        (f.WeatherTool, "weather", "query"),
        (f.WebSearcherTool, "web_searcher", "query search_type extract_content"),
        (f.GraphingTool, "graphing_tool", "input"),
        (f.WebDataExtractor, "web_data_extractor", "input"),
        (f.RAGQueryTool, "search_knowledge_base", "query"),
        (
            f.GradeEssayFromRubricTool,
            "grade_essay_from_rubric",
            "rubric content_feedback style_feedback fact_check_results essay",
        ),
        (
            f.GradeCodeFromRubricTool,
            "grade_code_from_rubric",
            "rubric test_results static_analysis logic_review code",
        ),
        (f.CodeExecutionTool, "run_code_with_tests", "student_code test_code"),
        (f.ListDirTool, "list_dir", "path"),
        (f.GlobTool, "glob", "pattern"),
        (f.GrepTool, "grep", "pattern path"),
        (f.ReadFileTool, "read_file", "path offset limit"),
    ],
)
def test_built_in_tools_keep_their_names_and_fields(tool, name, fields):
    ours = tool.input_schema.model_fields
    assert tool.name == name
    assert {key for key in ours if ours[key].is_required()} <= {*fields.split()} <= ours.keys()


def test_prompt_blocks():
    builder = f.PromptBuilder()
    builder.role_definition = f.RoleDefinition("role")
    builder.worker_instructions.append(f.AgentCapability("w", "works").to_worker_instruction())
    builder.add_tool_registry(f.ToolRegistry([Shout()]))
    for name, text in (("a", "first"), ("b", "second"), ("a", "third")):
        builder.set_format_instruction(name, text)
        builder.set_example(name, text)
    copy = builder.clone()
    builder.remove_example("a")
    builder.remove_format_instruction("b")
    assert [example.text for example in copy.examples] == ["third", "second"]
    assert (builder.examples[0].name, len(builder.format_instructions)) == ("b", 1)
    with pytest.raises(f.ConfigurationError, match="no entry named 'a'"):
        builder.remove_example("a")
    system, question = builder.build_message_list([], "hello")
    assert all(part in system.content for part in ("role", "works", builder.render_tool_catalog()))
    assert "hello" in f.History([question]).render()


def test_a_planner_called_directly():
    planner = agent_of([DONE, ADD, "{"]).planner
    planner.prompt_builder.role_definition = f.RoleDefinition("a late role")
    assert "a late role" in planner.render_system_prompt()
    assert planner.plan([], "q", step=1, generation_options={"seed": 1}).text == "four"
    assert planner.llm.requests[0].options.keys() <= {"seed", "stop"}
    assert planner.plan([], "q").actions == [f.Action("safe_calculator", "2+2")]
    with pytest.raises(f.PlannerParseError) as caught:
        planner.plan([], "q")
    assert caught.value.raw_output == "{"
    with pytest.raises(f.ConfigurationError, match="write stream="):
        f.MultiActionReActPlanner(planner.llm, planner.tool_registry, None, True)


class Bare(f.AbstractPlanner):
    def __init__(self, *parts):
        self.seen = []

    async def aplan(self, history, user_input):
        self.seen.append((len(history), user_input))
        step = f.ToolCallBatch(f.Thought("t"), [f.Action("safe_calculator", "2+2")])
        return step if user_input else f.FinalAnswer(history[-1].content)


def test_a_planner_without_keywords():
    agent = agent_of([], Bare)
    assert agent.run("q") == "Observation: " + RESULT
    assert agent.planner.seen == [(0, "q"), (3, None)]
    with pytest.raises(f.ConfigurationError, match=r"add \*\*kwargs"):
        agent.run("q", generation_options={"seed": 1})


class Overriding(f.SimpleReActPlanner):
    async def anext_step(self, messages, request):
        return await super().anext_step(messages, request)


class Wrapping(f.AbstractPlanner):
    def __init__(self, *parts):
        self.inner = f.SimpleReActPlanner(*parts)

    async def aplan(self, messages, user_input=None, **kwargs):
        assert kwargs.keys() == {"step", "generation_options"}
        return await self.inner.aplan(messages, user_input, **kwargs)


@pytest.mark.parametrize("planner", [Overriding, Wrapping])
def test_a_planner_built_on_ours_keeps_the_role_and_the_options(planner):
    agent = agent_of([ADD, DONE], planner, role_description="a role")
    assert agent.run("the question", generation_options={"seed": 1}) == "four"
    for request in agent.llm.requests:
        text = "\n".join(message.content for message in request.messages)
        assert request.options["seed"] == 1 and request.options.keys() <= {"seed", "stop"}
        assert (text.count("a role"), text.count("the question")) == (1, 1)


async def test_a_streamed_run_and_its_events():
    agent, answer = agent_of(["{", ADD, DONE], stream=True), f.KVFinalAnswerStreamFilter()
    heard, chunks = heard_on(agent), []
    agent.events.subscribe(f.ModelStreamChunkEvent, chunks.append)
    assert await agent.arun(f.Message("user", "q", importance="pinned")) == "four"
    assert "Observation: " + RESULT in [message.content for message in agent.memory.history]
    start, end = heard[f.ModelStreamStartEvent], heard[f.ModelStreamEndEvent]
    assert not start.simulated
    assert (end.finish_reason.value, end.total_chars) == ("completed", len(DONE))
    last = [answer.feed(chunk.text) for chunk in chunks if chunk.stream_id == end.stream_id]
    assert "".join(last) + answer.finish() == "four"
    assert heard[f.ModelInvocationEvent].outcome == "completed"
    unparsed, post = heard[f.PlannerParseErrorEvent], heard[f.ToolCallPostEvent]
    assert (unparsed.step, unparsed.raw_output, unparsed.will_retry) == (0, "{", True)
    assert (post.call_index, post.succeeded, post.observation) == (0, True, RESULT)
    assert heard[f.AgentStepEvent].max_steps == 10


@pytest.mark.parametrize(
    ("error", "reason"), [(f.DegradedResponse("down"), "degraded"), (KeyError(), "error")]
)
def test_a_stream_that_breaks_says_why(error, reason):
    class Breaking(ScriptedModel):
        async def astream(self, messages, **kwargs):
            yield f.Message("assistant", "Thought: this is going well so far")
            raise error

    agent = agent_of([], stream=True)
    agent.llm, heard = Breaking([]), heard_on(agent)
    with pytest.raises(type(error)):
        agent.run("q")
    assert heard[f.ModelStreamEndEvent].finish_reason.value == reason


async def test_how_a_run_ends_without_an_answer():
    async def never(answer):
        return f.Verdict.reject("no")

    with pytest.raises(f.MaxStepsExceeded) as steps:
        await agent_of([ADD], max_steps=1).arun("q")
    assert steps.value.max_steps == 1 and steps.value.partial_history[0].content == "q"
    with pytest.raises(f.ValidatorRejectedError) as rejected:
        await agent_of([DONE] * 3).arun("q", validator=never)
    assert vars(rejected.value) == {
        "attempt_count": 3,
        "last_feedback": "no",
        "last_response": "four",
    }
    budget = f.CostBudget(session_usd_ceiling=0.5, rates=f.CostRates(1, 1))
    with pytest.raises(f.BudgetExceededError) as refused:
        await agent_of([DONE], budget=budget).arun("q")
    error = refused.value
    assert (error.scope.value, error.limit, error.observed) == ("session", 0.5, 0)
    assert error.estimate > 0.5 and budget.session_spent_usd == 0


async def test_hooks_traces_and_checkpoints():
    async def mark(ctx):
        return f.HookResult.modify_observation(f"{ctx.tool_name}: {ctx.observation}", reason="r")

    agent = agent_of([ADD, DONE, DONE], lifecycle_hooks=f.CallableLifecycleHooks(post_tool=mark))
    heard = heard_on(agent)
    trace = await agent.arun_with_trace("q", trace_metadata={"k": 1})
    assert trace.output == "four" and len(trace.to_dict()["steps"]) == 2
    assert "ToolCallPostEvent" in [event.event_type for event in trace.events]
    hook = heard[f.LifecycleHookEvent]
    assert (hook.hook_point.value, hook.action.value, hook.reason) == ("post_tool", "modify", "r")
    saved = agent.save_state("state.json")
    await agent.arun("more")
    agent.load_state("state.json")
    assert len(agent.memory.history) == saved.history_length == 4


async def test_workers():
    tool = f.WorkerAgentTool(agent_of([DONE] * 2), name="adder", description="Adds.")
    result = await tool.invoke({"subtask": "2+2"})
    assert (result.summary, result.worker_name, result.ok) == ("four", "adder", True)
    steps = [
        json.dumps({"thought": "t", "actions": [{"tool_name": name, "tool_input": "4"}]})
        for name in ("adder", "final_answer")
    ]
    manager = f.build_worker_manager(ScriptedModel(steps), [tool])
    assert await manager.arun("q") == "4"
    assert manager.memory.get_history()[2].content == "Observation: [adder] four"


def test_saved_keys():
    agent = agent_of([], max_steps=4)
    agent.planner.prompt_builder.set_example("one", "an example")
    saved = f.save_agent_config(agent, "agent.json")
    assert saved == json.loads(Path("agent.json").read_text())
    assert (saved["version"], saved["type"]) == ("1.2", "agent") and "workers" in saved
    assert "an example" in saved["prompts"]["rendered"]
    assert saved["model"].keys() >= {"adapter", "model_name", "provider", "adapter_kwargs"}
    assert saved["metadata"].keys() >= {"exported_at", "source"}
    assert (saved["agent"]["planner_type"], saved["agent"]["tools"]) == (
        "SimpleReActPlanner",
        ["SafeCalculatorTool"],
    )
    loaded = f.load_agent("agent.json", ScriptedModel([ADD, DONE]))
    assert (loaded.run("q"), loaded.max_steps) == ("four", 4)
    assert loaded.planner.prompt_builder.examples == [f.Example("an example", "one")]


async def test_jobs_and_sessions():
    queue, sessions = f.FileWorkQueue("queue"), f.JsonSessionStore("sessions")
    queue.enqueue({"goal": "q"}, job_id="one")
    job = queue.claim(worker_id="w")
    for method in (queue.confirm_claim, queue.renew, queue.release):
        method("one", worker_id="w", lease_token=job.lease_token)
    runner = f.CheckpointWorkRunner(queue, worker_id="w", sessions=sessions)
    ended = await runner.run_one(agent_of([DONE]))
    assert (ended.status.value, ended.attempt) == ("succeeded", 2)
    assert await runner.run_one(agent_of([])) is None and sessions.list_sessions() == ["one"]
    sessions.restore_agent("one", fresh := agent_of([]))
    assert fresh.memory.history[0].content == "q"
    sessions.save_agent("two", fresh, metadata={"k": 1}, status="running")
    saved = sessions.load("two")
    assert (saved.metadata, saved.status) == ({"k": 1}, "running")


async def test_small_parts():
    assert await f.TextParser().aprocess_input(" Hi ") == "hi"
    assert f.EchoPreprocessor().process_input(" Hi ") == " Hi "
    post, message = f.InMemoryCommunicator(), f.Message("user", "hi")
    post.register_agent("a")
    post.broadcast(message)
    assert [await post.areceive_message("a"), post.receive_message("a")] == [message, None]
    bus, heard = f.AgentEventBus(), []
    handle = bus.subscribe(f.AgentStepEvent, heard.append)
    bus.emit(event := f.AgentStepEvent(step=0, max_steps=1, history_length=0))
    bus.unsubscribe(handle)
    bus.emit(event)
    assert heard == [event]


def test_an_override_of_a_built_in_aplan_is_refused():
    class Older(f.SimpleReActPlanner):
        async def aplan(self, history, user_input=None):
            return await super().aplan(history, user_input)

    agent = agent_of([DONE], Older)
    for ask in (agent.run, lambda text: agent.planner.plan([], text)):
        with pytest.raises(f.ConfigurationError, match="Older overrides aplan.*anext_step"):
            ask("q")
    assert not agent.llm.requests


def test_a_planner_with_another_model_is_refused():
    agent, other = agent_of([DONE]), agent_of([DONE])
    with pytest.raises(f.ConfigurationError, match="another model"):
        f.SimpleAgent(agent.llm, other.planner, agent.tool_executor, agent.memory)
    agent.planner = other.planner
    with pytest.raises(f.ConfigurationError, match="another model"):
        agent.run("q")
    agent.llm = other.llm
    assert agent.run("q") == "four" and len(other.llm.requests) == 1


def test_a_role_and_a_capability_both_reach_the_model():
    able = f.AgentCapability("adder", "adds sums")
    (agent := agent_of([DONE], role_description="a role", capability=able)).run("q")
    system = agent.llm.requests[0].messages[0].content
    assert "a role" in system and "adds sums" in system


class OwnMemory(f.WorkingMemory):
    pass


@pytest.mark.parametrize("memory", [f.WorkingMemory, OwnMemory])
def test_another_session_has_runs_and_its_own_history(memory):
    agent = agent_of([DONE, ADD, DONE, DONE])
    agent.memory = memory()
    agent.run("private")
    run = agent.session("other").start("first")
    assert run.result().output == "four" and run.status() == "answered"
    agent.session("other").run("second")
    seen = "\n".join(message.content for message in agent.llm.requests[-1].messages)
    assert (seen.count("first"), seen.count(RESULT), seen.count("private")) == (1, 1, 0)
    assert agent.memory.history[0].content == ("first" if memory is OwnMemory else "private")


def test_resume_does_not_add_a_question_that_is_in_memory():
    agent = agent_of([DONE, DONE], stateless=True)
    agent.memory.add_message(f.Message("user", "q"))
    assert agent.run("q", resume=True) == agent.run("other", resume=True) == "four"
    assert [m.content for m in agent.memory.history] == ["q", "four", "other", "four"]
