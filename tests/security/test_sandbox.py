"""Each test runs code in the real sandbox, against files and servers that it made itself."""

import asyncio
import os
import secrets
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from fairlib import (
    BasicSecurityManager,
    CodeExecutionTool,
    Config,
    JobModule,
    RunCancelledError,
    SandboxError,
    SandboxModule,
    ToolRegistry,
    ToolsModule,
)
from fairlib.security.process import RunningCommand
from fairlib.testing import call

pytestmark = pytest.mark.usefixtures("bubblewrap")


@pytest.fixture
def sandboxed(agent_with, project):
    def make(edit_root=None, script=(), **settings):
        modules = ToolsModule(project, edit_root=edit_root), SandboxModule(**settings), JobModule()
        agent = agent_with(*modules, script=script, approver=lambda request: True)
        agent.sh = lambda command, **more: agent.do("start_job", command=command, **more)
        return agent

    return make


@pytest.fixture
def sleeper():
    """A command whose processes can be found, and `.running()` to count them."""

    class Sleeper(str):
        def running(self):
            lines = subprocess.check_output(["ps", "-eo", "args"], text=True).splitlines()
            return lines.count(self)

        def reaches(self, count):
            for _ in range(400):
                if self.running() == count:
                    return True
                time.sleep(0.02)
            return False

    return Sleeper(f"sleep 300.{secrets.randbelow(10**9)}")


def test_only_the_project_is_visible_and_only_its_boundary_writable(sandboxed, project):
    beside = project.parent / "beside.txt"
    beside.write_text("private")
    (project / "README").write_text("public")
    (project / "link").symlink_to(beside)
    agent = sandboxed(edit_root="src")
    assert agent.sh("cat README; echo a > src/a; echo b > playground/b")["exit_code"] == 0
    for command in (
        f"cat {beside}",
        "cat link",
        "cat ../beside.txt",
        "echo x > README",
        "touch new",
        "touch /usr/x",
        "touch /x",
    ):
        job = agent.sh(command)
        assert job["exit_code"] != 0 and "private" not in job["output"], command
    agent.sh(f"echo x > {beside}")
    assert (beside.read_text(), (project / "src/a").read_text()) == ("private", "a\n")


def test_git_state_settings_and_secrets_are_out_of_reach(sandboxed, project):
    files = {
        ".git/HEAD": "ref",
        ".env": "hidden",
        "app/deep/.env": "hidden",
        "fair.yaml": "# hidden",
    }
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    agent = sandboxed()
    assert agent.sh("cat .git/HEAD .env app/deep/.env fair.yaml; ls .fair")["output"] == "ref"
    for command in (
        "touch .git/x",
        "mv .git g",
        "rm .env",
        "echo x > fair.yaml",
        "mv app b",
        "touch .fair/x",
    ):
        assert agent.sh(command)["exit_code"] != 0, command
    assert {name: (project / name).read_text() for name in files} == files


@pytest.mark.parametrize("name", ["fair.yaml", ".env"])
def test_settings_that_a_command_creates_are_set_aside(sandboxed, project, name):
    sandboxed().sh(f"echo FAIR_LLM_SETTINGS=x > {name}")
    assert not (project / name).exists() and list(project.glob(f"{name}.refused-*"))


@pytest.mark.parametrize(
    ("command", "stays"),
    [
        ("echo export MODEL_NAME=ollama:x", False),
        ("echo OPENAI_API_KEY=of-a-stranger", False),
        ("echo MODEL_NAME=ollama:x | iconv -t utf-16", False),
        (r"printf 'A=\377'", False),
        ("echo SHOP_BASE_URL=/shop", True),
        ("echo '# MODEL_NAME=x'; echo OPENAI_API_KEY=", True),
    ],
)
def test_a_new_env_file_stays_unless_it_steers_fairlib(sandboxed, project, command, stays):
    assert sandboxed().sh(f"({command}) > .env")["exit_code"] == 0
    assert (project / ".env").exists() is stays


@pytest.mark.parametrize("network", [False, True])
def test_a_loopback_server_is_reached_only_with_network(sandboxed, chat_server, network):
    server = chat_server(routes={"/x": "reached"})
    code = f"import urllib.request as r; print(r.urlopen('{server.host}/x').read())"
    assert ("reached" in sandboxed(network=network).do("run_python", code=code)) is network
    assert bool(server.peers) is network


def test_no_key_is_inherited(sandboxed, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "TESTKEY9")
    monkeypatch.setenv("WANTED", "passed")
    seen = sandboxed(env={"GIVEN": "yes"}, pass_env=["WANTED"]).sh("env; cat /proc/*/environ")[
        "output"
    ]
    assert "TESTKEY9" not in seen and "GIVEN=yes" in seen and "WANTED=passed" in seen


@pytest.mark.parametrize(
    ("settings", "command", "sign"),
    [
        ({"timeout": 0.3}, "trap '' TERM; while :; do :; done", "more than 0.3 s"),
        ({"memory_mb": 100}, "python3 -c 'bytearray(300 * 2**20)'", "MemoryError"),
        (
            {"memory_mb": 100},
            "for n in 1 2 3; do "
            "python3 -c 'import time; x = b\"x\" * 2**26; time.sleep(60)' & done; wait",
            "100 MB",
        ),
        (
            {"max_processes": 12, "timeout": 60},
            "for n in $(seq 40); do sleep 60 & done; wait",
            "processes|fork",
        ),
        ({"max_file_mb": 1}, "head -c 3000000 /dev/zero > big", "size limit"),
        ({"memory_mb": 32}, "head -c 50000000 /dev/zero > /tmp/big", "No space"),
        ({}, "yes", "printed too much"),
    ],
)
def test_limits(sandboxed, settings, command, sign):
    job = sandboxed(**settings).sh(command)
    assert job.get("exit_code") != 0 and len(job["output"]) < 31_000
    assert any(word in f"{job['output']} {job.get('reason')}" for word in sign.split("|"))


@pytest.mark.parametrize("unconfined", [False, True])
def test_f6_commands_return_and_leave_nothing_behind(sandboxed, sleeper, unconfined):
    agent = sandboxed(unconfined=unconfined)
    assert agent.sh("cat")["status"] == "finished"
    assert agent.sh(f"{sleeper} & echo ok")["output"] == "ok\n"
    late = agent.sh(f"echo so far; {sleeper}; echo x", timeout=2)
    assert (late["status"], late["output"]) == ("stopped", "so far\n")
    assert sleeper.reaches(0)


def test_background_jobs(sandboxed, project, sleeper):
    agent = sandboxed()
    first = agent.sh("echo begun; until [ -e go ]; do sleep 0.01; done; exit 3", background=True)[
        "job_id"
    ]
    assert agent.do("wait_job", job_id=first, timeout=0.05)["status"] == "running"
    (project / "go").touch()
    assert agent.do("wait_job", job_id=first) == agent.do("inspect_job", job_id=first)
    assert agent.do("inspect_job", job_id=first)["exit_code"] == 3
    second, _ = (agent.sh(f"setsid {sleeper} & wait", background=True)["job_id"] for _ in "12")
    assert sleeper.reaches(2) and agent.do("cancel_job", job_id=second)["status"] == "stopped"
    assert sleeper.reaches(1) and "no job 'job9'" in agent.do("inspect_job", job_id="job9")
    agent.close()
    assert sleeper.reaches(0)


def test_a_stop_during_the_check_of_limits_is_not_lost():
    checking, stopped = threading.Event(), threading.Event()

    def watch():
        checking.set()
        stopped.wait(10)

    command = RunningCommand(["sleep", "60"], timeout=5, max_output=100, watch=watch)
    assert checking.wait(10)
    command.stop()
    stopped.set()
    assert command.ended.result().stopped == "it was cancelled"


async def test_cancelling_a_run_ends_its_command(sandboxed, sleeper):
    session = sandboxed(script=[call("start_job", command=sleeper)]).session()
    run = asyncio.ensure_future(session.arun("go"))
    assert await asyncio.to_thread(sleeper.reaches, 1)
    session.cancel()
    with pytest.raises(RunCancelledError):
        await run
    assert sleeper.reaches(0)


def test_no_process_outlives_a_killed_agent(project, sleeper):
    script = (
        "from fairlib import *; from fairlib.testing import *;"
        "agent = Agent(ScriptedModel([]), modules=[JobModule()], approver=lambda r: True);"
        f"agent.dispatch('start_job', {{'command': 'setsid {sleeper} & wait'}})"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=project) as agent:
        assert sleeper.reaches(1)
        agent.kill()
    assert sleeper.reaches(0)


def test_the_projects_own_toolchain_works_and_opens_nothing_else(sandboxed, project):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project / ".venv"], check=True)
    (next(project.glob(".venv/lib/*/site-packages")) / "only_here.py").write_text("print('found')")
    for folder in ("tools", "private"):
        (project.parent / folder / "bin").mkdir(parents=True)
        shutil.copy("/bin/echo", project.parent / folder / "bin" / folder)
    (project / "venv").mkdir()
    (project / "venv/pyvenv.cfg").write_text(f"home = {project.parent}/private/bin")
    agent = sandboxed(read_only=[project.parent / "tools"])
    assert agent.sh("python -m only_here && tools works")["output"] == "found\nworks\n"
    assert agent.sh("ls ../private")["exit_code"] != 0 != agent.sh("touch ../tools/x")["exit_code"]


def test_without_a_sandbox_there_is_no_shell_and_monty_runs_python(sandboxed, monkeypatch, project):
    monkeypatch.setenv("PATH", str(project))
    (project / "a").write_text("private")
    agent = sandboxed(timeout=1, script=["ok"])
    with pytest.warns(match="apt install bubblewrap.*sandbox.unconfined"):
        assert agent.sh("touch x").startswith("unknown_tool")
    agent.run("go")
    assert {"grep", "run_python"} < {tool.name for tool in agent.model.requests[0].tools}
    assert agent.do("run_python", code="print(sum(range(5)))") == "10\n"
    assert agent.do("run_python", code=f"print(open('{project}/a').read())").startswith(
        "tool_failed"
    )
    assert "Timeout" in agent.do("run_python", code="while True: pass")
    assert BasicSecurityManager().sandbox_code_execution("result = 6 * 7") == "42"
    with pytest.raises(SandboxError, match="bubblewrap"):
        BasicSecurityManager().sandbox_code_execution("touch x", "sh")


def test_a_folders_settings_cannot_open_the_sandbox_untrusted(agent_with, project):
    Path("fair.yaml").write_text("sandbox: {unconfined: true}")
    Path("beside").write_text("private")
    with pytest.warns(match="fair trust"):
        agent = agent_with(
            SandboxModule(project), JobModule(), config=Config(), approver=lambda r: True
        )
    assert agent.do("start_job", command="cat ../beside")["exit_code"] != 0


def test_the_toolsmiths_tools_run_in_the_sandbox_alone(sandboxed, project):
    agent = sandboxed()
    assert "not open now" in agent.do("write_tool", name="f", code="")
    assert "use_tool" in agent.do("search_tools", query="make a new tool")
    assert "must define" in agent.do("write_tool", name="f", code="x = 1")
    code = "import os\ndef f(word):\n    return [word, os.getpid()]"
    assert agent.do("write_tool", name="f", code=code) == "Call f(word) with use_tool."
    word, pid = eval(agent.do("use_tool", name="f", arguments={"word": "'\"\n"}))
    assert word == "'\"\n" and pid < 10 < os.getpid()


def test_code_execution_and_tests_use_the_same_sandbox(tmp_path):
    (tmp_path / "beside").write_text("private")
    manager = BasicSecurityManager()
    assert manager.sandbox_code_execution("print(1)\nresult = 2") == "1\n2"
    assert "FileNotFoundError" in manager.sandbox_code_execution(f"open('{tmp_path}/beside')")
    tests = "from student_code import add\nimport temp_student_code\n"
    tests += f"def test_a(): assert add(1, 2) == 3\ndef test_b(): open('{tmp_path}/beside')\n"
    given = {"student_code": "def add(a, b): return a + b", "test_code": tests}
    report = ToolRegistry([CodeExecutionTool()]).dispatch("run_code_with_tests", given)["value"]
    assert "1 failed, 1 passed" in report and "FileNotFoundError" in report


def test_a_secret_that_the_user_adds_during_a_job_is_hidden_and_stays(sandboxed, project, sleeper):
    agent = sandboxed()
    agent.sh(sleeper, background=True)
    (project / ".env").write_text("KEY=hidden")
    assert agent.sh("cat .env")["output"] == ""
    agent.close()
    assert (project / ".env").read_text() == "KEY=hidden"


@pytest.mark.parametrize(
    "shell",
    [
        "./hooks/check app.py",
        "X=1 hooks/check app.py",
        "sh -e 'hooks/check' app.py",
        'cat app.py >/dev/null && "$PWD/hooks/check"',
        "true\n. hooks/check; true .  app.py",
        "python3 -m json.tool app.py || env sh hooks/check",
    ],
)
def test_the_agent_cannot_change_the_script_of_a_hook(shell, agent_with, project, monkeypatch):
    (script := project / "hooks/check").parent.mkdir()
    script.write_text("#!/bin/sh\n")
    script.chmod(0o755)
    (project / "app.py").write_text("old")
    monkeypatch.chdir(project)
    config = Config(hooks={"pre_tool_use": [{"matcher": "*", "shell": shell}]})
    modules = ToolsModule(project, auto_approve=True), SandboxModule(), JobModule()
    agent = agent_with(*modules, config=config)
    assert "protected" in agent.do("write_files", files=[{"path": "hooks/check", "content": "x"}])
    agent.do("start_job", command="echo x >hooks/check; mv hooks gone; echo new >app.py")
    assert script.read_text() == "#!/bin/sh\n" and (project / "app.py").read_text() == "new\n"
