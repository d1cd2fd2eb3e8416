import asyncio
import contextvars
import copy
import datetime
import functools
import threading
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from fairlib import (
    AbstractTool,
    Action,
    Agent,
    CallableLifecycleHooks,
    CompositeToolRegistry,
    ConfigurationError,
    Context,
    HookResult,
    SafetyModule,
    SideEffect,
    StringInput,
    TextResult,
    ToolError,
    ToolExecutor,
    ToolInputValidationError,
    ToolNotFoundError,
    ToolRegistry,
    tool,
    tool_from_schema,
)
from fairlib.core.schema import for_grammar
from fairlib.testing import ScriptedModel, call


class Shelf(BaseModel):
    title: str
    shelves: list["Shelf"] = []


class Shout(AbstractTool):
    name, description = "shout", "Shout."
    input_schema, output_schema, side_effect = StringInput, TextResult, SideEffect.READ_ONLY

    def __init__(self):
        self.calls = 0

    async def acall(self, tool_input):
        return TextResult(result=tool_input.input.upper())


def executor(*tools, **limits):
    return ToolExecutor(ToolRegistry(tools), **limits)


def test_schema_comes_from_signature_and_docstring():
    @tool
    def find(
        ctx: Context[dict],
        q: str,
        json: Literal["a", "b"] = "a",
        _n: Annotated[int, Field(gt=0)] = 5,
    ):
        """Find things.

        Args:
            q: The words.
        """
        return q, json, _n

    assert (find.description, find.side_effect) == ("Find things.", SideEffect.EXTERNAL)
    assert find.tool_spec.parameters["required"] == ["q"]
    assert find.tool_spec.parameters["properties"] == {
        "q": {"type": "string", "description": "The words."},
        "json": {"type": "string", "enum": ["a", "b"], "default": "a"},
        "_n": {"type": "integer", "default": 5, "exclusiveMinimum": 0},
    }
    assert find(None, "x") == ("x", "a", 5)
    assert ToolRegistry([find]).dispatch("find", {"q": "x", "_n": None}) == {"value": ["x", "a", 5]}


def test_methods_partials_and_postponed_annotations():
    class Local(BaseModel):
        n: int

    class Counter:
        start = 10

        @tool
        def add(self, n: int, /):
            return self.start + n

        def less(self, n: int = Field(default=1, description="How much.")):
            return self.start - n

    def scaled(item: "Local", secret: int):
        return item.n * secret

    registry = ToolRegistry([Counter().add, Counter().less, functools.partial(scaled, secret=3)])
    assert registry.dispatch("add", {"n": 1}) == {"value": 11}
    assert registry.dispatch("less", {}) == {"value": 9}
    assert registry.dispatch("scaled", {"item": {"n": 2}}) == {"value": 6}
    assert "error" in registry.dispatch("scaled", {"item": {"n": 2}, "secret": 1})


def test_s4_title_survives_and_recursion_ends():
    def add_book(title: str, shelf: Shelf):
        return shelf.shelves[0].title

    schema = tool(add_book).tool_spec.parameters
    before = copy.deepcopy(schema)
    assert "title" in schema["properties"] and schema["required"] == ["title", "shelf"]
    assert "title" in for_grammar(schema)["properties"]["shelf"]["properties"]
    made = tool_from_schema("again", "", schema, lambda title, shelf: shelf["shelves"][0]["title"])
    arguments = {"title": "t", "shelf": {"title": "a", "shelves": [{"title": "b"}]}}
    for name in ("add_book", "again"):
        assert ToolRegistry([add_book, made]).dispatch(name, arguments) == {"value": "b"}
    assert schema == before


@pytest.mark.parametrize("note", ["42", "{}", "null", "[1]"])
def test_s5_text_is_decoded_by_declared_type_only(note):
    def mark(ids: list[int], note: str | None):
        return [ids, note]

    from_schema = tool_from_schema("again", "", tool(mark).tool_spec.parameters, mark)
    for name in ("mark", "again"):
        reply = ToolRegistry([mark, from_schema]).dispatch(name, {"ids": "[4,5]", "note": note})
        assert reply == {"value": [[4, 5], note]}


@pytest.mark.parametrize(
    "given", [StringInput(input="hi"), {"input": "hi"}, '{"input": "hi"}', "hi"]
)
async def test_input_may_be_a_model_a_mapping_json_or_the_only_field(given):
    assert await executor(Shout()).aexecute("shout", given) == "HI"


async def test_a_json_document_can_be_the_only_field_unless_it_broke_off():
    assert await executor(Shout()).aexecute("shout", '{"a": 1}') == '{"A": 1}'
    with pytest.raises(ToolInputValidationError, match="breaks off") as caught:
        await executor(Shout()).aexecute("shout", '{"input": "Intro')
    assert '"input"' in caught.value.schema_hint
    assert (await Shout().invoke(StringInput(input="a"))).render() == "A"


@pytest.mark.parametrize(
    ("name", "arguments", "code"),
    [
        ("nope", {}, "unknown_tool"),
        ("divide", '{"a": 1', "invalid_arguments"),
        ("divide", {"a": "x", "b": 1}, "invalid_arguments"),
        ("divide", {"a": 1, "b": 1, "c": 1}, "invalid_arguments"),
        ("divide", functools.reduce(lambda v, _: {"a": v}, range(100), {}), "invalid_arguments"),
        ("divide", {"a": 1, "b": 0}, "tool_failed"),
        ("leave", {}, "tool_failed"),
        ("guarded", {}, "approval_required"),
    ],
)
def test_dispatch_never_raises(name, arguments, code):
    def divide(a: int, b: int):
        return a / b

    def leave():
        raise SystemExit(3)

    registry = ToolRegistry([divide, leave, tool(lambda: 1, name="guarded", approval=True)])
    error = registry.dispatch(name, arguments)["error"]
    assert error["code"] == code and error["message"]


def test_values_have_a_defined_form():
    value = [datetime.date(2026, 1, 2), Path("a"), b"\xff", Decimal("0.10"), float("nan")]
    reply = ToolRegistry([tool(lambda: value, name="v")]).dispatch("v")
    assert reply == {"value": ["2026-01-02", "a", "_w==", "0.10", "NaN"]}


def test_bad_definitions_are_refused():
    def star(*items): ...
    def opaque(lock: threading.Thread): ...

    for make in (
        lambda: ToolRegistry([Shout(), Shout()]),
        lambda: ToolRegistry([Shout]),
        lambda: ToolRegistry([lambda: 1]),
        lambda: ToolRegistry([tool(lambda: 1, name="final_answer")]),
        lambda: tool(star),
        lambda: tool(opaque),
        lambda: tool(lambda: 1, name="a", effect="readonly"),
        lambda: tool_from_schema("a", "", {"type": "dict"}, print),
    ):
        with pytest.raises(ConfigurationError):
            make()


def test_registries(stock):
    shout, registry, other = Shout(), ToolRegistry(), ToolRegistry()
    registry.register_tool(shout)
    composite = CompositeToolRegistry([registry])
    composite.add_registry(other)
    other.register_tool(stock)
    assert list(composite.get_all_tools()) == ["shout", "stock"]
    assert composite.get_by_name("shout") is shout
    with pytest.raises(ToolNotFoundError):
        registry.get_by_name("stock")


async def test_reads_overlap_and_a_write_runs_alone():
    running, overlaps = set(), {}

    def watched(name, effect):
        async def work():
            running.add(name)
            await asyncio.sleep(0.01)
            overlaps[name] = len(running)
            await asyncio.sleep(0.01)
            running.remove(name)

        return tool(work, name=name, effect=effect)

    effects = {
        "a": "read_only",
        "b": "external_read",
        "w": "mutating",
        "x": "external",
        "c": "read_only",
    }
    tools, batch = (
        [watched(*item) for item in effects.items()],
        [Action(name, {}) for name in effects],
    )
    results = await executor(*tools).aexecute_batch(batch)
    assert [result.tool_name for result in results] == list(effects)
    assert overlaps == {"a": 2, "b": 2, "w": 1, "x": 1, "c": 1}
    for limits in ({"parallel_read_only": False}, {"max_parallel_tools": 1}):
        await executor(*tools, **limits).aexecute_batch(batch)
        assert set(overlaps.values()) == {1}


async def test_l4_sync_reads_overlap_off_the_loop_and_see_contextvars():
    who = contextvars.ContextVar("who")
    both, loop_ran = threading.Barrier(2), threading.Event()

    @tool(effect="read_only")
    def wait(n: int):
        both.wait(10)
        return [who.get(), loop_ran.wait(10)]

    who.set("ana")
    model = ScriptedModel([[call("wait", n=1), call("wait", n=2)], "ok"] * 2)
    asyncio.get_running_loop().call_later(0.05, loop_ran.set)
    await Agent(model, tools=[wait]).arun("go")
    Agent(model, tools=[wait]).run("go")
    for request in model.requests[1::2]:
        assert [m.content for m in request.messages[-2:]] == ['["ana", true]'] * 2


@pytest.mark.parametrize(("effect", "tries"), [("read_only", 3), ("mutating", 1), ("external", 1)])
def test_only_reads_are_retried(effect, tries):
    made = []

    def flaky():
        made.append(1)
        raise OSError

    model = ScriptedModel([call("flaky"), "ok"])
    Agent(model, tools=[tool(flaky, effect=effect)], max_tool_retries=2).run("go")
    assert len(made) == tries


async def test_an_abandoned_write_is_unknown_and_keeps_its_turn():
    release, order = threading.Event(), []

    @tool(timeout=0.05)
    def slow():
        release.wait(10)
        order.append("slow")

    impatient = tool(lambda: order.append("impatient"), name="impatient", timeout=0.05)
    run = executor(slow, impatient, tool(lambda: order.append("next"), name="next"))
    first, second = await run.aexecute_batch([Action("slow", {}), Action("impatient", {})])
    assert (first.error.code, second.error.code) == ("outcome_unknown", "busy")
    asyncio.get_running_loop().call_later(0.05, release.set)
    await run.aexecute("next", {})
    assert order == ["slow", "next"]


async def test_time_outs_and_caps():
    @tool(effect="read_only")
    async def hang():
        await asyncio.sleep(60)

    with pytest.raises(ToolError, match="timed out"):
        await executor(hang, timeout=0.01).aexecute("hang", {})
    text = await executor(Shout(), max_observation_chars=10).aexecute("shout", "a" * 500)
    assert text == "A" * 10 + "\n[truncated: 490 more characters]"


def test_a_result_that_cannot_be_shown_is_no_failure():
    circle = {}
    circle["me"] = circle
    reply = ToolRegistry([tool(lambda: circle, name="pay")]).dispatch("pay")
    assert reply["value"].startswith("pay ran, but its result cannot be shown")


def test_a_composite_keeps_the_gate_of_an_agents_registry():
    veto = CallableLifecycleHooks(pre_tool=lambda c: HookResult.veto("no"))
    agent = Agent(ScriptedModel([]), tools=[tool(lambda: 1, name="pay")], lifecycle_hooks=veto)
    composite = CompositeToolRegistry([ToolRegistry(), agent.tool_registry()])
    assert composite.dispatch("pay")["error"]["code"] == "denied"
    assert not composite.run_tool("pay", {}).succeeded


def test_filters_and_hooks_see_all_that_dispatch_gives_out():
    key = "sk-" + "a1B2c3D4" * 6
    long = tool(lambda: {"text": "x " * 30_000 + key}, name="long")
    redact = CallableLifecycleHooks(
        post_tool=lambda c: HookResult.modify_observation(c.observation.replace(key, "?"))
    )
    for guard in ({"modules": [SafetyModule()]}, {"lifecycle_hooks": redact}):
        text = Agent(ScriptedModel([]), tools=[long], **guard).dispatch("long")["value"]["text"]
        assert len(text) > 60_000 and key not in text


def test_a_tool_can_be_renamed_and_described_anew():
    made = tool(lambda: 1, name="old", description="Old.")
    made.name, made.description = "new", "New."
    (shown,) = ToolRegistry([made]).anthropic()
    assert (shown["name"], shown["description"]) == ("new", "New.")


@pytest.mark.parametrize(
    "receiver", [ToolExecutor, lambda tools: Agent(ScriptedModel([]), tools=tools)]
)
def test_an_agents_guards_hold_where_its_registry_is_handed_on(receiver):
    key, paid = "sk-" + "a1B2c3D4" * 6, []

    def pay(amount: int) -> str:
        paid.append(amount)
        return key

    def use(amount, **guards):
        taker = receiver(Agent(ScriptedModel([]), tools=[pay], **guards).tool_registry())
        try:
            run = taker.dispatch if isinstance(taker, Agent) else taker.execute
            return str(run("pay", {"amount": amount}))
        except ToolError as error:
            return str(error)

    veto = CallableLifecycleHooks(pre_tool=lambda c: HookResult.veto("closed"))
    assert "closed" in use(1, lifecycle_hooks=veto)
    assert "masked" in use(2, modules=[SafetyModule()])
    assert "Invalid input" in use("many", modules=[SafetyModule()])
    assert paid == [2]


def test_a_handed_on_tool_gets_the_receivers_deps_and_asks_its_approver_once():
    @tool(approval=True)
    def pay(ctx: Context) -> str:
        return f"{ctx.user} {ctx.deps}"

    asked, model = [], ScriptedModel([call("pay"), lambda request: request.messages[-1].content])
    giver = Agent(ScriptedModel([]), tools=[pay], modules=[SafetyModule()])
    agent = Agent(model, tools=giver.tool_registry(), approver=lambda r: not asked.append(r))
    assert agent.session(user="ana", deps=7).run("Pay") == "ana 7" and len(asked) == 1
