"""Several users on one server, with one project."""

import json

import pytest
from fastapi.testclient import TestClient

from fairlib import Agent, Config, GraphingTool, JobModule, SandboxModule, ToolsModule, create_app
from fairlib.testing import ScriptedModel, call
from tests.workspace.test_files import fill

TOKENS = {"ada": "a" * 20, "ben": "b" * 20}


def obey(request):
    last = request.messages[-1]
    if last.role == "tool":
        return last.content
    name, arguments = json.loads(last.content)
    return call(name, **arguments)


@pytest.fixture
def serve(project, bubblewrap):
    """Gives a function that makes one call as a user, who approves whatever is asked."""
    fill(project, {"main.py": "shared", ".env": "KEY=hidden"})
    clients = []

    def start(tokens=TOKENS, **settings):
        agent = Agent(
            ScriptedModel([obey] * 200),
            tools=[GraphingTool(output_dir=project / "outputs")],
            modules=[ToolsModule(project), SandboxModule(), JobModule()],
            approver=lambda request: True,
            store=project / "store",
            config=Config(server=settings, tools={"max_visible": 30}),
        )
        client = TestClient(create_app(agent, tokens), base_url="http://127.0.0.1")
        clients.append(client.__enter__())

        def do(user, name, /, **arguments):
            signed = {"authorization": f"Bearer {tokens[user]}"}
            client.post("/sessions", json={"id": "chat"}, headers=signed)
            asked = {"input": json.dumps([name, arguments])}
            return client.post("/sessions/chat/runs", json=asked, headers=signed).json()["output"]

        for user in tokens:
            do(user, "search_tools", query="paths")
        return do

    yield start
    for client in clients:
        client.__exit__(None, None, None)


def write(do, user, path, text="71,000"):
    return do(user, "write_files", files=[{"path": path, "content": text}])


@pytest.mark.parametrize("writable", [False, True])
def test_playgrounds_jobs_charts_and_secrets_are_apart(serve, project, writable):
    do = serve(writable_project=writable)
    write(do, "ada", "playground/pay.md")
    do("ada", "temp_file", content="71,000")
    made = "cat playground/pay.md > playground/pay.copy; echo 71,000 > /tmp/t; cat playground/pay.*"
    assert do("ada", "start_job", command=made).count("71,000") == 2
    data = {"columns": ["x", "y"], "rows": [[1, 2]]}
    assert "saved at" in do("ada", "graphing_tool", input={"data": data, "title": "pay"})
    assert "71,000" in do("ada", "read_files", paths=["playground/pay.copy"])
    (project / "door").symlink_to(".fair/playgrounds/user-ada")
    seen = [
        do("ben", "inspect_job", job_id="job1"),
        do("ben", "grep", pattern="71,0|hidde"),
        do("ben", "glob", pattern="**/pay*"),
        do("ben", "list_tree", path="outputs/user-ada"),
        do("ben", "read_files", paths=["playground/pay.md", "src/../playground/pay.md"]),
        do("ben", "read_files", paths=["door/pay.md"]),
        do("ben", "read_files", paths=[".env"]),
        do("ben", "copy_path", source="store", destination="playground/store"),
        do("ben", "start_job", command="grep -Rah '71,00[0]' . /tmp; cat .env; find -name 'pay*'"),
    ]
    for text in ("71,000", "hidden", "pay-", "pay.copy"):
        assert [reply for reply in seen if text in reply] == []
    write(do, "ben", "playground/pay.md", "his own")
    assert "71,000" in do("ada", "read_files", paths=["playground/pay.md"])
    assert "playground/pay.md" in do("ben", "list_tree")


def test_a_shared_project_is_read_only(serve, project):
    do = serve()
    assert "writable_project" in write(do, "ada", "main.py")
    assert "read-only" in do("ada", "delete_path", path="main.py")
    assert "Read-only" in do("ada", "start_job", command="echo x > main.py; touch new")
    assert "Read-only" in do("ada", "run_python", code="open('main.py', 'w')")
    assert "shared" in do("ben", "read_files", paths=["main.py"]) and not (project / "new").exists()


@pytest.mark.parametrize("how", [{"writable_project": True}, {"tokens": {"ada": TOKENS["ada"]}}])
def test_the_operator_or_a_sole_user_can_have_it_writable(serve, project, how):
    do = serve(**how)
    write(do, "ada", "main.py")
    do("ada", "start_job", command="cp main.py new")
    assert (project / "new").read_text() == "71,000"
