import json
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

from fairlib import (
    Agent,
    CallableLifecycleHooks,
    Config,
    ConfigurationError,
    Context,
    HookResult,
    HookVetoError,
    JobModule,
    LifecycleHookEvent,
    MCPModule,
    Persona,
    ReActPlanner,
    Scope,
    SimpleAgent,
    ToolExecutor,
    ToolPack,
    ToolRegistry,
    ToolsModule,
    Touch,
    WorkingMemory,
    tool,
    trust_settings,
)
from fairlib.core.records import decode_record, encode_record
from fairlib.testing import ScriptedModel, call


def write(path):
    return call("write_files", files=[{"path": path, "content": "x"}])


def files(project):
    return sorted(str(p.relative_to(project)) for p in project.rglob("*.txt"))


class Person:
    def __init__(self, *answers):
        self.answers, self.asked = list(answers), []

    def __call__(self, request):
        self.asked.append(request)
        return self.answers.pop(0)


def test_interactive_asks_and_remembers_for_the_session(agent_with, project):
    person = Person(True, "always", "never", False)
    made = [write(name) for name in ("a.txt", "src/b.txt", "src/c.txt", "lib/d.txt", "lib/e.txt")]
    script = [*made, "ok", write("src/f.txt"), "ok", write("src/g.txt"), "ok"]
    agent = agent_with(ToolsModule(project), script=script, approver=person)
    agent.chat("go"), agent.chat("more"), agent.run("in another session")
    assert files(project) == ["a.txt", "src/b.txt", "src/c.txt", "src/f.txt"]
    assert [request.touches[0][6:] for request in person.asked] == [
        "a.txt",
        "src/b.txt",
        "lib/d.txt",
        "src/g.txt",
    ]
    log = [json.loads(line) for line in (project / ".fair/audit.jsonl").read_text().splitlines()]
    assert [(line["decision"][0], line["by"][0]) for line in log] == [
        tuple(pair) for pair in ["aa", "aa", "ap", "da", "dp", "ap", "da"]
    ]


async def test_a_later_decision_can_be_remembered_and_is_stored(agent_with, project):
    agent = agent_with(ToolsModule(project), script=[write("s/a.txt"), write("s/b.txt"), "ok"])
    session = agent.session("one")
    (request,) = session.run_result("go").pending
    session.decide(request.call_id, approve=True, by="ana", remember=True)
    assert (session.resume(), files(project)) == ("ok", ["s/a.txt", "s/b.txt"])
    for _, record in await agent.store.load(session._log.key, 0):
        assert encode_record(decode_record(encode_record(record))) == encode_record(record)


def test_an_approval_is_for_what_was_shown(agent_with, project):
    session = agent_with(ToolsModule(project), script=[write("a.txt"), "ok"]).session()
    (request,) = session.run_result("go").pending
    (project / "a.txt").symlink_to(".env")
    session.decide(request.call_id, approve=True)
    session.resume()
    assert "no longer the call" in session.history()[2].content and not (project / ".env").exists()


def test_task_mode_asks_once_for_a_plan_and_forgets_it(agent_with, project):
    plan = call("propose_plan", plan="Write the docs.", paths=["docs"], commands=["make docs"])
    script = [
        plan,
        write("docs/a.txt"),
        write("docs/b/c.txt"),
        write("d.txt"),
        "ok",
        write("docs/e.txt"),
        "ok",
    ]
    person = Person(True, False, False)
    agent = agent_with(ToolsModule(project), script=script, mode="task", approver=person)
    agent.chat("go"), agent.chat("another task")
    assert files(project) == ["docs/a.txt", "docs/b/c.txt"] and len(person.asked) == 3
    assert (
        person.asked[0].preview == "Write the docs."
        and "execute make docs" in person.asked[0].reason
    )


def test_task_mode_without_a_plan_says_what_a_yes_allows(agent_with, project):
    person, script = Person(True), [write("a.txt"), write("b/c.txt"), "ok"]
    agent_with(ToolsModule(project), script=script, mode="task", approver=person).run("go")
    assert (
        files(project) == ["a.txt", "b/c.txt"]
        and "write anywhere in the project" in person.asked[0].reason
    )


@pytest.mark.parametrize(("mode", "asks"), [("task", 3), ("Continuous", 0)])
def test_seed_scopes_from_yaml(agent_with, project, mode, asks):
    scope = "{zone: project, actions: write, path_prefixes: [src/]}"
    Path("fair.yaml").write_text(f"authorization:\n  mode: {mode}\n  seed_scopes: [{scope}]\n")
    trust_settings()
    made = [
        write("src/a.txt"),
        write("src2/b.txt"),
        write("src/../c.txt"),
        call("refund"),
        call("plain"),
    ]
    tools = [tool(lambda: "ran", name="refund", approval=True), tool(lambda: "ran", name="plain")]
    person = Person(False, False, False)
    agent = agent_with(
        ToolsModule(project), script=[made, "ok"], tools=tools, approver=person, config=Config()
    )
    results = [message.content for message in agent.run_result("go").messages[2:-1]]
    assert ["denied" in result for result in results] == [False, True, True, True, False]
    assert (files(project), len(person.asked)) == (["src/a.txt"], asks)


@pytest.mark.parametrize(
    "command",
    [
        "ls; touch x",
        "ls $(touch x)",
        "ls > x",
        "lsblk",
        "ls `touch x`",
        "ls\ntouch x",
        "ls && touch x",
        "ls <(touch x)",
        "X=1 ls",
        "ls 'a",
    ],
)
def test_f7_a_listed_command_covers_no_other(agent_with, project, bubblewrap, command):
    scopes = [Scope(actions="execute", commands=["ls"])]
    agent = agent_with(ToolsModule(project), JobModule(), seed_scopes=scopes)
    assert agent.do("start_job", command=command).startswith("approval_required")
    assert (
        agent.do("start_job", command="ls -d '.'")["output"] == ".\n"
        and not (project / "x").exists()
    )


def test_a_remembered_command_is_that_command_alone():
    scope = Scope(actions="execute", commands="rm a", exact=True)
    assert [scope.covers(Touch("execute", line)) for line in ("rm a", "rm a b")] == [True, False]


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "auto"},
        {"seed_scopes": [{"actions": ["wirte"]}]},
        {"seed_scopes": [{"actions": "write", "path_prefix": "src"}]},
        {"seed_scopes": [{"actions": "write", "path_prefixes": "../x"}]},
        {"seed_scopes": [{"actions": ["write", "execute"], "path_prefixes": "src"}]},
        {"seed_scopes": [{"actions": "execute", "tools": "run_python"}]},
        {"lifecycle_hooks": print},
        {"persona": "nobody"},
    ],
)
def test_bad_rules_are_refused(options):
    with pytest.raises(ConfigurationError):
        Agent(ScriptedModel([]), **options)


def test_a_child_has_no_more_rights_than_its_parent(agent_with, project):
    child = agent_with(ToolsModule(project, auto_approve=True), script=[write("a.txt"), "ok"])

    def delegate(ctx: Context):
        return ctx.run(child, "go")

    agent_with(tools=[delegate], script=[call("delegate"), "ok"], mode="continuous").run("go")
    assert files(project) == []


def test_a_call_that_cannot_be_audited_does_not_run(agent_with, project):
    config = Config(authorization={"audit_log": "proj", "auto_approve": True})
    agent = agent_with(ToolsModule(project), script=[write("a.txt"), "ok"], config=config)
    assert "audit log" in agent.run_result("go").messages[2].content and files(project) == []


@pytest.mark.parametrize(
    ("pre", "post", "result", "asked"),
    [
        (lambda c: HookResult.proceed_default(), None, "41", ["K2"]),
        (lambda c: HookResult.veto("not today"), None, "denied by a hook: not today", []),
        (lambda c: 1 / 0, None, "ZeroDivisionError", []),
        (lambda c: False, None, "no HookResult", []),
        (lambda c: c.tool_input.update(sku="K9"), None, "41", ["K2"]),
        (lambda c: HookResult.modify_tool_input({"sku": "K9"}), None, "0", ["K9"]),
        (lambda c: HookResult.modify_tool_input({"sku": []}), None, "Invalid input", []),
        (None, lambda c: HookResult.modify_observation(f"{c.observation}!"), "41!", ["K2"]),
        (None, lambda c: HookResult.veto("private"), "ran, but a hook withheld", ["K2"]),
    ],
)
def test_python_hooks(agent_with, stock, pre, post, result, asked):
    hooks = CallableLifecycleHooks(pre_tool=pre, post_tool=post)
    agent = agent_with(tools=[stock], lifecycle_hooks=hooks)
    assert result in str(agent.do("stock", sku="K2")) and stock.asked == asked


def test_the_policy_sees_the_arguments_that_hooks_leave(agent_with, project):
    hooks = CallableLifecycleHooks(
        pre_tool=lambda c: HookResult.modify_tool_input(write("a.txt").tool_input)
    )
    agent = agent_with(ToolsModule(project), lifecycle_hooks=hooks)
    assert agent.do("write_files", **write("playground/a").tool_input).startswith(
        "approval_required"
    )


async def test_hooks_on_a_simple_agent_with_an_executor_of_its_own(stock):
    class Own(ToolExecutor):
        async def aexecute(self, tool_name, tool_input):
            return await super().aexecute(tool_name, tool_input)

    async def veto(context):
        return HookResult.veto("no")

    llm, registry = (
        ScriptedModel(["tool_name: stock\ntool_input: K2", "Final Answer: ok"]),
        ToolRegistry([stock]),
    )
    hooks = CallableLifecycleHooks(
        pre_tool=veto, pre_model=lambda c: HookResult.modify_request("edited")
    )
    agent = SimpleAgent(
        llm, ReActPlanner(llm, registry), Own(registry), WorkingMemory(), lifecycle_hooks=hooks
    )
    agent.events.subscribe(LifecycleHookEvent, (heard := []).append)
    assert (await agent.arun("go"), stock.asked, llm.requests[0].messages[1].content) == (
        "ok",
        [],
        "edited",
    )
    assert [(e.hook_point.value, e.action.value) for e in heard[:2]] == [
        ("pre_model", "modify"),
        ("pre_tool", "veto"),
    ]
    with pytest.raises(HookVetoError):
        await agent.arun("go", lifecycle_hooks=CallableLifecycleHooks(pre_model=veto))


def with_hooks(**hooks):
    Path("fair.yaml").write_text(json.dumps({"hooks": hooks}))


def test_shell_hooks_get_values_as_data(agent_with, stock):
    noting = (
        'printf "%s|" "$HOOK_TOOL_NAME" "$HOOK_TOOL_INPUT" "$HOOK_DURATION_MS" > env; cat > stdin'
    )
    with_hooks(
        post_tool_use=[{"matcher": "sto*", "shell": noting}, {"matcher": "other", "shell": "false"}]
    )
    trust_settings()
    assert agent_with(tools=[stock], config=Config()).do("stock", sku=(sku := "'; $(touch x)")) == 0
    name, given, milliseconds, _ = Path("env").read_text().split("|")
    assert (name, json.loads(given), milliseconds.isdigit()) == ("stock", {"sku": sku}, True)
    assert json.loads(Path("stdin").read_text())["observation"] == "0" and not Path("x").exists()


@pytest.mark.parametrize(
    ("shell", "why"),
    [("echo not now; exit 2", "not now"), ("kill -9 $$", "-9"), ("sleep 60", "more than 0.3 s")],
)
def test_a_failing_shell_hook_blocks(agent_with, stock, shell, why):
    with_hooks(pre_tool_use={"matcher": "st.+|x", "shell": shell, "timeout": 0.3})
    assert why in agent_with(tools=[stock], config=Config("fair.yaml")).do("stock", sku="K2")
    assert stock.asked == []


def test_a_folders_commands_run_only_while_it_is_trusted(agent_with, stock):
    def settings(shell):
        server = {"command": "touch", "args": ["started"]}
        both = {"hooks": {"pre_tool_use": [{"shell": shell}]}, "mcp": {"servers": {"s": server}}}
        Path("fair.yaml").write_text(json.dumps(both))

    def ran():
        with warnings.catch_warnings(action="ignore"):
            reply = agent_with(MCPModule(), tools=[stock], config=Config()).do("stock", sku="K2")
        return reply == 41, Path("hooked").exists(), Path("started").exists()

    settings("touch hooked")
    trust = [sys.executable, "-m", "fairlib", "trust"]
    unasked = subprocess.run(trust, input="y\n", capture_output=True, text=True)
    assert (
        unasked.returncode == 1
        and "touch hooked" in unasked.stderr
        and "touch started" in unasked.stderr
    )
    assert ran() == (False, False, False)
    subprocess.run([*trust, "--yes"], check=True)
    assert ran() == (True, True, True)
    Path("hooked").unlink(), Path("started").unlink()
    settings("touch hooked; true")
    assert ran() == (False, False, False)


def test_a_persona_has_a_role_and_only_narrows(agent_with, project, stock):
    Path("editor.yaml").write_text(
        "role: You mend the docs.\npermissions:\n  tools: ['*_files']\n"
        "  scopes: [{actions: write, path_prefixes: docs}]\n"
    )
    script, person = (
        [[write("docs/a.txt"), write("b.txt"), call("stock", sku="K2")], "ok"],
        Person(True),
    )
    agent = agent_with(
        ToolsModule(project),
        tools=[stock],
        script=script,
        persona="editor.yaml",
        approver=person,
        instructions="Be brief.",
    )
    agent.run("go")
    request = agent.model.requests[0]
    assert request.messages[0].content == "Your name is editor. You mend the docs.\n\nBe brief."
    assert [tool.name for tool in request.tools] == ["read_files", "write_files"]
    assert (files(project), stock.asked) == (["docs/a.txt"], [])
    config = Config(personas={"critic": {"role": "Read.", "permissions": {"read_only": True}}})
    assert (
        "write_files"
        not in agent_with(
            ToolsModule(project), persona="critic", config=config
        ).tools.get_all_tools()
    )
    Path("editor.yaml").write_text("role: x\npermissions: {readonly: true}")
    with pytest.raises(ConfigurationError, match="Did you mean 'read_only'"):
        Persona.load("editor.yaml")


def pack(name, size, **more):
    return ToolPack(
        name,
        f"All about {name}.",
        [tool(lambda: "ran", name=f"{name}_{n}") for n in range(size)],
        **more,
    )


def test_packs_open_by_task_search_state_and_request_and_stay_few(agent_with):
    async def learn(ctx: Context):
        await ctx.aopen_pack("music")
        await ctx.asave_state("logged in", True)

    packs = [
        pack("billing", 6, keywords=["invoice"]),
        pack("travel", 6),
        pack("music", 6),
        pack("admin", 1, opens_when=lambda ctx: bool(ctx.state("logged in"))),
    ]
    script = [
        "ok",
        call("travel_0"),
        call("search_tools", query="my travels"),
        call("learn"),
        "ok",
        "ok",
    ]
    agent = agent_with(tools=[learn, *packs], script=script)
    agent.run("Send the invoices."), agent.chat("Hello"), agent.run("Hello")
    shown = [
        {tool.name.partition("_")[0] for tool in r.tools} - {"learn", "search"}
        for r in agent.model.requests
    ]
    assert shown == [{"billing"}, set(), set(), {"travel"}, {"music", "admin"}, set()]
    assert "not open now" in agent.model.requests[2].messages[-1].content
    assert max(len(request.tools) for request in agent.model.requests) <= 12


def test_a_disabled_tool_is_gone_for_good(agent_with, project):
    agent = agent_with(
        ToolsModule(project), config=Config(tools={"disabled": ["delete_path", "write_*"]})
    )
    assert "delete_path" not in agent.do("search_tools", query="delete") + str(
        agent.tool_registry().openai()
    )
    assert agent.do("delete_path", path="a").startswith("unknown_tool")
    assert agent.do("write_files").startswith("unknown_tool")


def test_ask_user(agent_with):
    assert agent_with(asker=lambda question: question[::-1]).do("ask_user", question="ab") == "ba"
    assert not agent_with(asker=input, mode="continuous").tools.get_all_tools()
