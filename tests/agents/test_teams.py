import asyncio
import itertools
import json
from dataclasses import replace
from pathlib import Path

import pytest

from fairlib import (
    Agent,
    AgentEvent,
    ApprovalRequired,
    BasicSecurityManager,
    BudgetExceededError,
    ChildAgentModule,
    CitationVerificationEvent,
    CostBudget,
    CostRates,
    InMemoryCommunicator,
    PlanEvent,
    PlanningModule,
    ReActPlanner,
    ReflectionModule,
    RetrievalModule,
    RunCancelledError,
    SimpleAgent,
    ToolCallPostEvent,
    ToolExecutor,
    ToolRegistry,
    ToolsModule,
    WorkerAgentTool,
    WorkingMemory,
    build_worker_manager,
    tool,
)
from fairlib.core.sync import maybe_await
from fairlib.testing import ScriptedModel, call


def act(name, given):
    return json.dumps({"thought": "t", "action": {"tool_name": name, "tool_input": given}})


def acts(*pairs):
    actions = [{"tool_name": name, "tool_input": given} for name, given in pairs]
    return json.dumps({"thought": "t", "actions": actions})


def simple(script, *tools, **options):
    model, registry = ScriptedModel(script), ToolRegistry(tools)
    planner = ReActPlanner(model, registry)
    return SimpleAgent(model, planner, ToolExecutor(registry), WorkingMemory(), **options)


def worker(agent, name="w", effect="read_only"):
    return WorkerAgentTool(agent, name=name, description="Works.", side_effect=effect)


def by_question(**scripts):
    """Each run follows the script whose name ends its question, going by its own history."""

    async def reply(request):
        at = max(i for i, message in enumerate(request.messages) if message.is_question)
        script = scripts[request.messages[at].content.split()[-1]]
        step = script[sum(m.role == "assistant" for m in request.messages[at:])]
        return await maybe_await(step(request)) if callable(step) else step

    return ScriptedModel(itertools.repeat(reply))


def results(session):
    return [message.content for message in session.history() if message.role == "tool"]


async def test_eight_subtasks_run_at_once_each_with_an_empty_memory():
    together = asyncio.Barrier(8)

    async def meet(request):
        await asyncio.wait_for(together.wait(), 30)
        (asked,) = [m.content for m in request.messages if m.role == "user"]
        return act("final_answer", asked.upper())

    model = ScriptedModel(
        [acts(*(("w", f"part{n}") for n in range(8))), acts(("final_answer", "ok"))]
    )
    mail, seen = InMemoryCommunicator(), []
    manager = build_worker_manager(model, [worker(simple([meet] * 8))], communicator=mail)
    manager.events.subscribe(AgentEvent, lambda event: seen.append(event.agent_name))
    assert await manager.arun("go") == "ok"
    assert "[w] PART7" in model.requests[1].messages[-1].content
    assert set(seen) == {None, "w"} and mail.receive_message("manager").content.startswith("PART")


async def test_a_failed_worker_is_a_result_and_the_managers_limits_reach_it():
    @tool(effect="external_read")
    def fetch() -> str:
        return "fetched"

    fetch.network_egress = [("elsewhere.test", 443)]
    inner = simple([act("fetch", {}), RuntimeError("boom")], fetch)
    model = ScriptedModel([acts(("w", "go")), acts(("final_answer", "ok"))])
    guard = BasicSecurityManager(allowed_egress=[("a.test", 443)])
    await build_worker_manager(model, [worker(inner)], security_manager=guard).arun("go")
    assert "not on the list" in inner.llm.requests[1].messages[-1].content
    assert "w failed: RuntimeError: boom" in model.requests[1].messages[-1].content

    budget = CostBudget(session_usd_ceiling=1, rates=CostRates(0, 0.01))
    spender = simple(act("fetch", {"n": n}) for n in range(9))
    with pytest.raises(BudgetExceededError):
        await build_worker_manager(
            ScriptedModel([acts(("w", "go"))] * 2), [worker(spender)], budget=budget
        ).arun("go")
    assert 0 < len(spender.llm.requests) < 9


def test_n9_a_child_has_no_more_rights_than_its_parent(project):
    write = call("write_files", files=[{"path": "a.txt", "content": "x"}])
    for effect, mode in (("read_only", "interactive"), ("mutating", "continuous")):
        child = Agent(
            ScriptedModel([write, "tried"]), modules=[ToolsModule(project, auto_approve=True)]
        )
        parent = Agent(
            ScriptedModel([call("w", subtask="a"), "ok"]),
            tools=[worker(child, effect=effect)],
            mode=mode,
        )
        parent.run("create a.txt")
        assert "denied" in child.model.requests[1].messages[-1].content
    assert not (project / "a.txt").exists()


def test_n10_parallel_approvals_are_named_and_resume_in_another_process():
    ran = []

    @tool(effect="external_read", approval=True)
    def peek(who: str) -> str:
        ran.append(who)
        return "seen"

    def team(*scripts):
        workers = [
            worker(Agent(ScriptedModel(scripts[0]), tools=[peek]), "a"),
            worker(simple(scripts[1], peek), "b"),
        ]
        return Agent(ScriptedModel(scripts[2]), tools=workers, store="s").session("s")

    both = [call("a", subtask="go"), call("b", subtask="go")]
    pending = (
        team([call("peek", who="a")], [act("peek", {"who": "b"})], [both]).run_result("go").pending
    )
    assert [request.agent_name for request in pending] == ["a", "b"]
    session = team(["A"], [act("final_answer", "B")], ["ok"])
    for request in pending:
        session.decide(request.call_id, approve=request.agent_name == "b")
    assert session.resume() == "ok" and ran == ["b"] and results(session) == ["A", "B"]


def spawn(task, **limits):
    return call("spawn_child", task=task, **limits)


def test_children_report_within_their_budgets_and_tools(stock):
    async def forever(request):
        await asyncio.sleep(60)

    model = by_question(
        go=[
            [
                spawn("notes", tools=[]),
                spawn("loops", max_steps=2),
                spawn("slow", seconds=0.05),
                spawn("costly", max_tokens=5),
            ],
            call("wait_children"),
            call("read_artifact", id="child-1", name="a.txt"),
            "ok",
        ],
        notes=[
            [
                call("stock", sku="no"),
                call("save_artifact", name="../b", content="x"),
                call("save_artifact", name="a.txt", content="hello"),
            ],
            "Saved it.",
        ],
        loops=[call("stock", sku="1"), call("stock", sku="2")],
        slow=[forever],
    )
    session = Agent(model, tools=[stock], modules=[ChildAgentModule("kids")]).session()
    session.run("go")
    *_, reports, artifact = results(session)
    assert "Status: completed\nSummary: Saved it.\nArtifacts: a.txt" in reports
    assert reports.count("out of budget") == 2 and "timed out" in reports
    assert artifact == "hello" and stock.asked == ["1", "2"] and not Path("kids/b").exists()
    lines = [json.loads(line) for log in Path("kids").glob("*.jsonl") for line in log.open()]
    assert {line["payload"]["agent_name"] for line in lines} == {f"child-{n}" for n in (1, 2, 3, 4)}


async def test_cancelling_cascades_and_depth_is_limited():
    reached, stopped = asyncio.Event(), []

    async def deepest(request):
        assert "spawn_child" not in [spec.name for spec in request.tools]
        reached.set()
        try:
            await asyncio.sleep(60)
        finally:
            stopped.append(True)

    wait = call("wait_children")
    model = by_question(go=[spawn("middle"), wait], middle=[spawn("deep"), wait], deep=[deepest])
    session = Agent(model, modules=[ChildAgentModule()]).session()
    run = asyncio.create_task(session.arun("go"))
    await asyncio.wait_for(reached.wait(), 30)
    session.cancel()
    with pytest.raises(RunCancelledError):
        await run
    assert stopped and (await session.astate("children"))[0]["status"] == "cancelled"


def test_a_message_reaches_a_child_by_its_task_id_and_its_approval_the_user():
    paid, sent = [], asyncio.Event()

    @tool(approval=True)
    def pay() -> str:
        paid.append(1)
        return "paid"

    async def after_the_message(request):
        await sent.wait()
        return "too early" if len(request.messages) < 3 else call("pay")

    def send(request):
        return call("send_message", to=request.messages[-1].content.split()[-1][:-1], message="pay")

    def new_process():
        child = [after_the_message, lambda r: call("pay") if not paid else "paid up", "paid up"]
        model = by_question(go=[spawn("child"), send, call("wait_children"), "ok"], child=child)
        agent = Agent(model, tools=[pay], modules=[ChildAgentModule()], store="s")
        agent.events.subscribe(
            ToolCallPostEvent, lambda e: e.tool_name == "send_message" and sent.set()
        )
        return agent.session("s")

    (request,) = new_process().run_result("go").pending
    assert request.agent_name == "child-1"
    (session := new_process()).decide(request.call_id, approve=True)
    assert session.resume() == "ok" and paid == [1] and "paid up" in results(session)[-1]


def plan(*steps):
    return json.dumps(
        {"steps": [{"id": id, "task": f"do {id}", "needs": [*needs]} for id, *needs in steps]}
    )


def planning(plans, model, *more, **options):
    planner = ScriptedModel(plans)
    agent = Agent(model, modules=[PlanningModule(model=planner, max_replans=1), *more], **options)
    agent.plans, agent.planner = [], planner
    agent.events.subscribe(PlanEvent, agent.plans.append)
    return agent


def test_a_simple_question_takes_the_plain_loop():
    agent = planning([], ScriptedModel(["4"]))
    assert agent.run("What is 2+2?") == "4" and not agent.model.requests[0].tools


async def test_a_bad_plan_is_asked_again_and_ready_steps_run_together():
    together = asyncio.Barrier(2)

    async def meet(request):
        await asyncio.wait_for(together.wait(), 30)
        return "41"

    def last(request):
        return f"saw {request.messages[-1].content.count('41')}"

    model = by_question(go=[None, lambda r: r.messages[-1].content], a=[meet], b=[meet], c=[last])
    agent = planning([plan("ab", "ba"), plan("az"), plan("a", "b", "cab")], model)
    assert "c. do c (done) saw 2" in await agent.arun("First this, then go")
    refusals = [request.messages[-1].content for request in agent.planner.requests]
    assert "wait for each other" in refusals[1] and "no step 'z'" in refusals[2]
    assert [step.status for step in agent.plans[0].steps] == ["pending"] * 3


def test_a_failed_step_is_replanned_a_bounded_number_of_times_keeping_finished_work(stock):
    answer = [None, lambda request: request.messages[-1].content]
    model = by_question(
        go=answer, a=[call("stock", sku="K2"), "41"], b=[RuntimeError("no")], c=["FAILED: no"]
    )
    agent = planning([plan("a", "ba"), plan("a", "ca")], model, tools=[stock])
    assert agent.run("Look around, then go") == "a. do a (done) 41\nc. do c (failed) FAILED: no"
    assert stock.asked == ["K2"] and agent.plans[-1].version == 2


@pytest.mark.parametrize("small", [False, True])
def test_a_model_that_copies_markers_is_shown_none_for_a_failed_step(small):
    answer = [None, lambda request: request.messages[-1].content]
    model = by_question(go=answer, a=[lambda request: request.messages[0].content])
    model._capabilities = replace(model._capabilities, small=small)
    assert ("FAILED:" in planning([plan("a")], model).run("Look around, then go")) != small


def test_a_low_score_replans():
    def judge(request):
        bad = json.loads(request.messages[-1].content)["result"] == "thin"
        return json.dumps({"critique": "too thin", "score": 2 if bad else 9})

    model = by_question(go=[None, "thin", None, "full"], a=["1"], b=["2"])
    agent = planning(
        [plan("a"), plan("b")], model, ReflectionModule(model=ScriptedModel([judge] * 4))
    )
    assert agent.run("Look around, then go") == "full"
    assert "too thin" in agent.planner.requests[1].messages[-1].content


def test_a_plan_resumes_in_another_process(stock):
    @tool(approval=True)
    def pay() -> str:
        return "paid"

    def new_process(*plans):
        model = by_question(
            go=[None, "ok"], a=[call("stock", sku="K2"), "41"], b=[call("pay"), "paid"], c=["c"]
        )
        return planning(plans, model, tools=[stock, pay], store="s").session("s")

    with pytest.raises(ApprovalRequired) as pause:
        new_process(plan("a", "b", "cab")).run("Look around, then go")
    (session := new_process()).decide(pause.value.requests[0].call_id, approve=True)
    assert (
        session.resume() == "ok"
        and stock.asked == ["K2"]
        and results(session)[0].count("(done)") == 3
    )


@pytest.mark.parametrize(
    ("question", "planned"),
    [
        ("Find the prices of a desk and a lamp, then work out their sum.", True),
        ("Найди цены стола и лампы, затем сложи их.", True),
        ("先查桌子和台灯的价格，再算出总和。", True),
        ("ابحث عن سعر المكتب، ثم احسب المجموع.", True),
        ("Aufgaben:\n1. Preis\n2. Summe", True),
        ("What is my plan?", False),
        ("Thanks, that will do.", False),
        ("Add 1,250,000 and 2,500,000.", False),
        ("你好，桌子多少钱？", False),
    ],
)
def test_the_shape_of_a_question_decides_on_a_plan(question, planned):
    agent = planning([plan("a")], ScriptedModel(["ok"] * 2))
    assert agent.run(question) == "ok" and bool(agent.plans) == planned


def test_the_answer_cites_what_the_steps_of_its_plan_found():
    class Papers:
        def retrieve(self, query, top_k):
            return [{"fee": "The fee is 40 euros.", "term": "The term is 3 years."}[query]]

    def step(query):
        def cite(request):
            marker, passage = request.messages[-1].content.splitlines()
            return f"{passage.rstrip('.')} {marker.split()[0]}."

        return [call("search_knowledge_base", query=query), cite]

    answer = [None, lambda request: request.messages[-1].content]
    model, checked = by_question(go=answer, a=step("fee"), b=step("term")), []
    agent = planning([plan("a", "b")], model, RetrievalModule(Papers()))
    agent.events.subscribe(CitationVerificationEvent, checked.append)
    agent.run("Look around, then go")
    report = checked[-1].report
    assert len(report.sources) == 2
    for check, source in zip(report.checks, report.sources, strict=True):
        assert source.content in check.claim
