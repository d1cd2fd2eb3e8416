import asyncio
import contextlib
import itertools
from pathlib import Path
from typing import AnyStr, Generic

import pytest
from pydantic import BaseModel

from fairlib import (
    AbstractChatModel,
    AbstractToolExecutor,
    Agent,
    AgentEvent,
    CompressionModule,
    Config,
    ConfigurationError,
    Context,
    DoneReason,
    InMemoryStore,
    InputError,
    LoopGuardError,
    LoopGuardTrippedEvent,
    MaxStepsExceeded,
    Message,
    ModelInvocationEvent,
    ModelStreamChunkEvent,
    Module,
    NativePlanner,
    RunCancelledError,
    SimpleAgent,
    ToolCallPostEvent,
    ToolExecutor,
    ToolRegistry,
    Usage,
    ValidatorRejectedError,
    Verdict,
    WorkerAgentTool,
    WorkingMemory,
    tool,
)
from fairlib.testing import ScriptedModel, call


class Count(BaseModel):
    units: int


def said(request):
    return [message.content for message in request.messages]


def simple(model, executor, **options):
    return SimpleAgent(
        model, NativePlanner(model, executor.tool_registry), executor, WorkingMemory(), **options
    )


def test_a_run_remembers_nothing_and_a_session_everything(stock):
    thinking = Message("assistant", "", [call("stock", sku="K2")], reasoning="hm")
    model = ScriptedModel(["a", "b", thinking, "41", "again"])
    agent = Agent(model, tools=[stock], instructions=lambda ctx: f"Serve {ctx.user}.")
    assert [agent.run("one"), agent.run("two")] == ["a", "b"]
    assert said(model.requests[1]) == ["Serve None.", "two"]
    result = agent.session("s", user="ana").run_result("count")
    assert (result.output, result.steps, len(result.messages)) == ("41", 2, 4)
    assert agent.session("s", user="ana").resume() == "41"
    agent.session("s", user="ana").run("and?")
    assert said(model.requests[-1]) == ["Serve ana.", "count", "", "41", "41", "and?"]
    assert model.requests[-1].messages[2].reasoning == "hm"
    assert agent.session("s", user="bo").history() == []


def test_usage_adds_up_over_steps_and_rejected_replies(stock):
    agent, calls = Agent(ScriptedModel([call("stock", sku="K2"), " ", "41"]), tools=[stock]), []
    agent.events.subscribe(ModelInvocationEvent, calls.append)
    assert agent.run_result("go").usage.prompt_tokens == sum(
        event.usage.prompt_tokens for event in calls
    )
    assert len(calls) == 3


def test_events_come_numbered_and_the_last_has_the_result(stock):
    events = list(
        Agent(ScriptedModel([call("stock", sku="K2"), "It is 41"]), tools=[stock])
        .session("s")
        .stream("go")
    )
    names = [
        name
        for name, _ in itertools.groupby(type(e).__name__.removesuffix("Event") for e in events)
    ]
    assert " ".join(names) == (
        "RunStarted AgentStep ModelInvocation ToolCallPre ToolCallPost "
        "AgentStep ModelStreamStart ModelStreamChunk ModelInvocation ModelStreamEnd RunFinished"
    )
    assert [event.sequence for event in events] == list(range(1, len(events) + 1))
    assert {(event.run_id, event.session_id) for event in events} == {
        (events[-1].result.run_id, "s")
    }
    assert events[-1].result.output == "It is 41"


def test_the_last_steps_calls_run_before_the_limit_is_raised(stock):
    with pytest.raises(MaxStepsExceeded) as caught:
        Agent(ScriptedModel([call("stock", sku="K2")]), tools=[stock], max_steps=1).run("go")
    assert caught.value.messages[-1].content == "41"


@pytest.mark.parametrize("how", ["task", "session", "stream"])
async def test_l1_cancelling_leaves_a_usable_history(how):
    running = asyncio.Event()

    async def b():
        running.set()
        await asyncio.sleep(60)

    model = ScriptedModel([[call("a"), call("b"), call("a")], "ok"])
    session = Agent(model, tools=[tool(lambda: "A", name="a"), b]).session()
    events = session.astream("go")
    task = asyncio.ensure_future(anext(events) if how == "stream" else session.arun("go"))
    await running.wait()
    if how == "stream":
        await task
        await events.aclose()
    else:
        (task if how == "task" else session).cancel()
        with pytest.raises(asyncio.CancelledError if how == "task" else RunCancelledError):
            await task
    assert asyncio.all_tasks() == {asyncio.current_task()}
    assert await session.arun("go on") == "ok"
    done, interrupted, never_began = said(model.requests[1])[2:5]
    assert done == "A" and "outcome is unknown" in interrupted and "interrupted" in never_began


def test_l2_each_call_gets_its_result_and_the_run_goes_on(stock):
    def search():
        raise ValueError

    model = ScriptedModel([[call("stock", sku="K2"), call("search"), call("serch")], "ok"])
    assert Agent(model, tools=[stock, search]).run("go") == "ok"
    _, step, *results = model.requests[1].messages
    assert [r.tool_call_id for r in results] == [c.call_id for c in step.tool_calls]
    assert [r.content for r in results[:2]] == ["41", "Error: ValueError"]
    assert "stock, search" in results[2].content


def test_l3_a_circle_is_warned_and_stopped_but_polling_goes_on(stock):
    model, tripped = ScriptedModel([call("stock", sku="K2")] * 9), []
    agent = Agent(model, tools=[stock])
    agent.events.subscribe(LoopGuardTrippedEvent, tripped.append)
    with pytest.raises(LoopGuardError, match="repeated stock") as caught:
        agent.run("go")
    assert [(e.guard_type.value, e.count) for e in tripped] == [("repeat_signature", 3)]
    assert "same calls 3 times" in said(model.requests[3])[-1]
    assert sum(m.role == "tool" for m in caught.value.messages) == 5

    ticks = itertools.count()
    model = ScriptedModel([[call("poll"), call("stock", sku="K2")]] * 9 + ["ok"])
    assert Agent(model, tools=[stock, tool(lambda: next(ticks), name="poll")]).run("go") == "ok"


def test_a_run_of_errors_is_pointed_out():
    model = ScriptedModel([call("a"), call("b"), call("c"), "ok"])
    assert Agent(model).run("go") == "ok"
    assert "3 steps all failed" in said(model.requests[3])[-1]


async def test_v1_sessions_never_cross_and_turns_queue():
    async def echo(request):
        await asyncio.sleep(0.01)
        return "|".join(m.content for m in request.messages if m.role == "user")

    agent = Agent(ScriptedModel([echo] * 4))
    assert await asyncio.gather(
        agent.session("A").arun("I am Ana"), agent.session("B").arun("I am Bo")
    ) == ["I am Ana", "I am Bo"]
    both = await asyncio.gather(agent.session("A").arun("1"), agent.session("A").arun("2"))
    assert both == ["I am Ana|1", "I am Ana|1|2"]


def test_a_session_cannot_be_entered_from_its_own_run():
    model = ScriptedModel([call("again"), "ok"])
    agent = Agent(model, tools=[tool(lambda: agent.chat("deadlock"), name="again")])
    assert agent.chat("go") == "ok"
    assert "inside its own run" in said(model.requests[1])[-1]


def test_l4_a_sync_run_inside_an_async_tool():
    async def consult():
        return Agent(ScriptedModel(["inner"])).run("go")

    result = Agent(ScriptedModel([call("consult"), "ok"]), tools=[consult]).run_result("go")
    assert result.messages[2].content == "inner"


def test_x8_jobs_and_buses_stay_apart(stock):
    executor = ToolExecutor(ToolRegistry([stock]))
    first = simple(ScriptedModel([call("stock", sku="1"), "a", "b"]), executor, stateless=True)
    second = simple(ScriptedModel([call("stock", sku="2"), "c"]), executor)
    heard = [], []
    for agent, events in zip((first, second), heard, strict=True):
        agent.events.subscribe(ToolCallPostEvent, events.append)
    first.run("job 1"), first.run("job 2"), second.run("job 3")
    assert said(first.llm.requests[-1]) == ["job 2"]
    assert [[event.tool_input["sku"] for event in events] for events in heard] == [["1"], ["2"]]


def test_edits_to_a_simple_agents_memory_count():
    agent = simple(ScriptedModel(["a", "b", OSError("down"), "c"]), ToolExecutor(ToolRegistry()))
    agent.run("one")
    agent.memory.clear()
    agent.memory.add_message(Message("system", "note"))
    agent.run(Message("user", "two"), generation_options={"seed": 1})
    assert (said(agent.llm.requests[1]), agent.llm.requests[1].options) == (
        ["note", "two"],
        {"seed": 1},
    )
    with pytest.raises(OSError):
        agent.run("three")
    assert agent.run("three", resume=True) == "c"
    assert [m.content for m in agent.memory.history] == ["note", "two", "b", "three", "c"]


def test_an_executor_of_ones_own(stock):
    class Loud(AbstractToolExecutor):
        async def aexecute(self, tool_name, tool_input):
            return tool_name.upper()

    agent = simple(
        ScriptedModel([call("stock", sku="K2"), "ok"]), ToolExecutor(ToolRegistry([stock]))
    )
    agent.tool_executor = Loud()
    agent.run("go")
    assert said(agent.llm.requests[1])[-1] == "STOCK"


async def test_a_validator_sends_the_answer_back():
    async def polite(text):
        return Verdict.approve() if "please" in text else Verdict.reject("Say please.")

    agent = simple(ScriptedModel(["no", "please", "no", "no"]), ToolExecutor(ToolRegistry()))
    assert await agent.arun("go", validator=polite) == "please"
    assert "Say please." in said(agent.llm.requests[1])[-1]
    with pytest.raises(ValidatorRejectedError) as caught:
        await agent.arun("go", validator=polite, max_retries=1)
    assert (caught.value.attempt_count, caught.value.last_feedback) == (2, "Say please.")


def test_typed_output_corrects_itself():
    model = ScriptedModel(
        ['{"units": "many"}', 'Here:\n```json\n{"units": 41,}\n```', "[1, 2]", *"xyz"]
    )
    agent = Agent(model)
    assert agent.run("go", output=Count) == Count(units=41)
    assert "units: Input should be a valid integer" in said(model.requests[1])[-1]
    assert agent.run("go", output=list[int]) == [1, 2]
    with pytest.raises(ValidatorRejectedError):
        agent.run("go", output=Count)


def test_deps_and_call_ids_reach_the_tool_but_not_the_model_or_the_store():
    seen = []

    def refund(ctx: Context[dict], order: str):
        seen.append((ctx.deps["key"], ctx.user, ctx.call_id))

    store, model = InMemoryStore(), ScriptedModel([call("refund", order="7"), "ok"])
    session = Agent(model, tools=[refund], store=store).session(user="ana", deps={"key": "SECRET"})
    result = session.run_result("go")
    assert seen == [("SECRET", "ana", result.messages[1].tool_calls[0].call_id)]
    assert "SECRET" not in repr(store._logs) + repr(model.requests)


@pytest.mark.parametrize(
    ("prompt", "files"),
    [(" \n", ()), (None, ()), ("x" * 2_000_001, ()), ("go", ["no.txt"]), ("go", ["a.pdf"])],
    ids=range(5),
)
def test_bad_input_is_refused_and_not_recorded(prompt, files):
    Path("a.pdf").write_bytes(b"%PDF-1.4")
    session = Agent(ScriptedModel([])).session()
    with pytest.raises(InputError):
        session.run(prompt, files=files)
    assert session.history() == []


def test_a_text_file_goes_as_text():
    Path("notes.txt").write_bytes("fee\r\n40".encode("utf-8-sig"))
    model = ScriptedModel(["ok"])
    Agent(model).run("Fee?", files=["notes.txt"])
    assert said(model.requests[0]) == ["File notes.txt:\nfee\n40\n\nFee?"]


def test_modules_run_in_order_and_back(stock):
    trace = []

    class Tag(Module):
        prompts = {"mark": "default"}

        def __init__(self, name):
            self.name = name

        async def start(self):
            trace.append(f"start {self.name}")

        def close(self):
            trace.append(f"close {self.name}")

        def tools(self):
            return [stock] if self.name == "a" else []

        @contextlib.asynccontextmanager
        async def around_run(self, ctx):
            await ctx.asave_state(self.name, (ctx.state(self.name) or 0) + 1)
            yield

        def on_input(self, text, ctx):
            return text + self.name

        async def on_context(self, messages, ctx):
            return [*messages, Message("user", ctx.prompt(self.name, "mark"))]

        def on_output(self, text, ctx):
            return f"{text}{self.name}{ctx.state(self.name)}"

    model = ScriptedModel([">", ">", ">"])
    with Agent(
        model, modules=[Tag("a")], config=Config(module_prompts={"b": {"mark": "mine"}})
    ) as agent:
        agent.register_module(Tag("b"))
        assert [agent.chat("?"), agent.chat("?"), agent.run("?")] == [">b1a1", ">b2a2", ">b1a1"]
        assert agent.dispatch("stock", {"sku": "K2"}) == {"value": 41}
    assert said(model.requests[1]) == ["?ab", ">b1a1", "?ab", "default", "mine"]
    assert trace == ["start a", "start b", "close b", "close a"]
    with pytest.raises(ConfigurationError, match="Did you mean 'mark'"):
        Agent(model, modules=[Tag("b")], config=Config(module_prompts={"b": {"mrak": ""}}))


def test_a_model_with_only_ainvoke_and_a_wrapper():
    class Plain(AbstractChatModel):
        def __init__(self, inner=None):
            self.inner = inner

        async def ainvoke(self, messages, **kwargs):
            text = (await self.inner.ainvoke(messages)).content if self.inner else "hi"
            return Message("assistant", f"({text})")

    class Wrap(Module):
        def wrap_model(self, model):
            return Plain(model)

    agent, heard = Agent(Plain(), modules=[Wrap()]), []
    agent.events.subscribe(AgentEvent, heard.append)
    assert list(agent.stream("go"))[-1].result.output == "((hi))"
    assert sum(isinstance(event, ModelInvocationEvent) for event in heard) == 1
    with agent.override(model=ScriptedModel(["other"]), store=InMemoryStore()):
        assert agent.chat("go") == "(other)"
    assert agent.session("default").history() == [] and agent.run("go") == "((hi))"


@pytest.mark.parametrize(
    "doubtful",
    [
        "By [1], they are [2, 3]",
        "See [1]: [2, 3",
        Message("assistant", "[2]", usage=Usage(done_reason=DoneReason.LENGTH)),
    ],
)
def test_a_doubtful_typed_answer_is_asked_for_again(doubtful):
    agent = Agent(ScriptedModel([doubtful, "Here [as asked]: [2, 3]"]))
    assert agent.run("go", output=list[int]) == [2, 3]


def test_an_image_that_failed_a_turn_does_not_fail_the_next():
    Path("a.png").write_bytes(b"\x89PNG....")
    model = ScriptedModel([OSError("bad image"), "ok"])
    session = Agent(model).session()
    with pytest.raises(OSError):
        session.run("look", files=["a.png"])
    session.run("hi")
    assert [bool(request.messages[0].images) for request in model.requests] == [True, False]


async def test_any_handle_of_a_session_cancels_its_run():
    async def stop():
        agent.session("other").cancel()
        await asyncio.sleep(0.01)
        agent.session("s").cancel()
        await asyncio.sleep(60)

    agent = Agent(ScriptedModel([call("stop")]), tools=[stop])
    with pytest.raises(RunCancelledError):
        await agent.session("s").arun("go")


def test_a_module_cannot_edit_the_record(stock):
    class Shouting(Module):
        def on_context(self, messages, ctx):
            messages[0].content += "!"

    model = ScriptedModel([call("stock", sku="K2"), "41"])
    assert (
        Agent(model, tools=[stock], modules=[Shouting()]).run_result("q").messages[0].content == "q"
    )
    assert said(model.requests[1])[0] == "q!"


def test_a_tool_that_cancels_itself_or_yields():
    async def quits():
        raise asyncio.CancelledError

    async def counts():
        yield 1

    model = ScriptedModel([[call("quits"), call("counts")], "write </think> there"])
    assert Agent(model, tools=[quits, counts]).run("go") == "write </think> there"
    assert said(model.requests[1])[2:] == ["Error: quits was cancelled from within.", "[1]"]


def test_a_key_in_an_error_is_not_stored():
    key = "sk-" + "a1B2c3D4" * 6
    agent = Agent(ScriptedModel([RuntimeError(f"bad key {key}")]))
    with pytest.raises(RuntimeError):
        agent.session("s").run("q")
    stored = repr(asyncio.run(agent.store.load((None, "s"))))
    assert "bad key" in stored and key not in stored


def test_an_agents_own_prompts_reach_the_requests_of_its_modules():
    model = ScriptedModel(itertools.repeat("ok"), context_window=2000)
    config = Config(agent_prompts={"summary": "MINE"})
    session = Agent(model, config=config, modules=[CompressionModule()]).session()
    for _ in range(14):
        session.run("word " * 150)
    assert any(request.messages[0].content == "MINE" for request in model.requests)


@pytest.mark.usefixtures("swept")
def test_prompts_under_nearly_a_modules_name_are_warned_of():
    config = Config(module_prompts={"compresion": {"x": "y"}, "memory": {"x": "y"}})
    with pytest.warns(UserWarning, match="compresion has no effect.*'compression'") as warned:
        Agent(ScriptedModel([]), config=config, modules=[CompressionModule()])
    assert len(warned) == 1


async def test_a_message_reaches_a_turn_that_had_to_wait():
    sent = []

    async def first(request):
        await asyncio.sleep(0.02)
        return "a"

    model = ScriptedModel([first, lambda request: sent.append(session.send("hi")) or "b", "c"])
    session = Agent(model).session()
    assert await asyncio.gather(session.arun("1"), session.arun("2")) == ["a", "c"]
    assert sent == [True] and not session.send("late")


def test_a_modules_hooks_may_be_sync_or_async_and_its_class_generic():
    seen = []

    class Either(Module, Generic[AnyStr]):
        @contextlib.contextmanager
        def around_run(self, ctx):
            yield
            seen.append("left")

        async def next_calls(self, ctx):
            return () if seen else [call("note")]

    note = tool(lambda: seen.append("called"), name="note")
    Agent(ScriptedModel(["ok"]), tools=[note], modules=[Either[str]()]).run("q")
    assert seen == ["called", "left"]


def test_siblings_take_the_same_parameters():
    def look(ctx: Context):
        return [ctx.deps, ctx.messages]

    Path("a.txt").write_text("attached")
    agent = Agent(model := ScriptedModel(["ok"]), tools=[look])
    assert agent.dispatch("look", deps="db") == {"value": ["db", []]}
    assert (session := agent.session()).run_with_trace("Read it", files=["a.txt"]).output == "ok"
    assert "attached" in model.requests[0].messages[-1].content
    assert session.title() == "Read it"


@pytest.mark.parametrize(
    "wrong", [{"context_window": -5}, {"approver": True}, {"modules": Module()}]
)
def test_an_unusable_argument_is_refused_at_once(wrong):
    with pytest.raises(ConfigurationError, match=next(iter(wrong))):
        Agent(ScriptedModel([]), **wrong)


def test_other_mistakes_are_explained():
    agent = Agent(ScriptedModel([]))
    with pytest.raises(ConfigurationError, match="one Config"):
        Agent(Config(default_model="vllm:a"), config=Config(default_model="vllm:b"))
    with pytest.raises(ConfigurationError, match="read_only"):
        WorkerAgentTool(agent, name="w", description="d", side_effect="readonly")
    for key in ({"id": 7}, {"user": 7}):
        with pytest.raises(InputError, match="must be text"):
            agent.session(**key)


class Stalls(ScriptedModel):
    """Its first reply never ends."""

    async def astream(self, messages, **kwargs):
        async for delta in super().astream(messages, **kwargs):
            yield delta
            if len(self.requests) == 1 and "Tartu" in delta.content:
                await asyncio.Event().wait()


@pytest.mark.parametrize("how", ["cancel", "close"])
@pytest.mark.parametrize("then", ["ask", "resume"])
def test_text_streamed_before_a_cancel_is_known_afterwards(how, then):
    model = Stalls(["First Riga, second Tartu and third Oulu.", "Tartu it is."])
    session = Agent(model).session()
    with contextlib.suppress(RunCancelledError), contextlib.closing(session.stream("Go")) as events:
        for event in events:
            if isinstance(event, ModelStreamChunkEvent) and "Tartu" in event.text:
                if how == "close":
                    break
                session.cancel()
    answer = session.run("The second.") if then == "ask" else session.resume()
    sent = model.requests[-1].messages
    said = [message.content for message in sent if message.role == "assistant"]
    assert (answer, said, sent[-1].role) == ("Tartu it is.", ["First Riga, second Tartu"], "user")
