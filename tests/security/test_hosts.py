"""The sandbox's proxy. Every name here leads to a server that the test started, or nowhere."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairlib import (
    ApprovalRequired,
    ConfigurationError,
    JobModule,
    SafetyModule,
    SandboxModule,
    Scope,
    ToolsModule,
)
from fairlib.security.proxy import MAX_QUESTIONS, _parse_request
from fairlib.testing import call
from tests.apps.test_cli import fair
from tests.servers import calls, wire_call

pytestmark = pytest.mark.usefixtures("bubblewrap")


@pytest.fixture
def online(agent_with, project, index):
    """An agent whose commands need no approval. `.asked` lists the questions about hosts."""

    def make(answer=None, *modules, script=(), scopes=(), options=(), **settings):
        def approver(request):
            agent.asked.append(request.reason)
            return answer

        agent = agent_with(
            ToolsModule(project),
            SandboxModule(**settings),
            JobModule(),
            *modules,
            script=script,
            seed_scopes=[{"actions": "execute"}, *scopes],
            approver=None if answer is None else approver,
            **dict(options),
        )
        agent.asked = []
        agent.sh = lambda command, **more: agent.do("start_job", command=command, **more)
        agent.get = lambda name, flags="", **more: agent.sh(curl(index, name, flags), **more)
        return agent

    index.files["/x"] = b"reached"
    return make


def curl(index, name, flags=""):
    return f"curl -sS -m 20 {flags} http://{name}:{index.port}/x"


@pytest.mark.parametrize("flags", ["", "--proxytunnel"])
def test_a_listed_host_is_reached_and_no_other_is_even_looked_up(online, index, flags):
    agent = online(hosts=["*.index.test", f"Index.Test:{index.port}"])
    assert agent.get("index.test", flags)["output"] == "reached"
    assert agent.get("files.index.test", flags)["output"] == "reached"
    for name in ("other.test", "notindex.test", "index.test.other.test"):
        job = agent.get(name, flags)
        assert "`hosts`" in job["refused_hosts"][f"{name}:{index.port}"]
    assert index.looked_up == ["index.test", "files.index.test"] and len(index.requests) == 2


def test_the_proxy_also_works_when_writes_are_not_traced(agent_with, project, index):
    index.files["/x"] = b"reached"
    modules = ToolsModule(project, snapshot=False), SandboxModule(hosts="index.test"), JobModule()
    agent = agent_with(*modules, seed_scopes=[{"actions": "execute"}])
    assert agent.do("start_job", command=curl(index, "index.test"))["output"] == "reached"


def test_there_is_no_way_around_the_proxy(online, index):
    agent = online(True, hosts=[f"127.0.0.1:{index.port}"])
    assert agent.get("127.0.0.1", "--noproxy '*'")["exit_code"] != 0
    assert not index.requests


def test_the_server_hears_the_host_that_was_allowed(online, index):
    online(hosts=["index.test"]).get("index.test", "-H 'Host: other.test' --proxy-user a:b")
    ((_, headers),) = index.requests
    assert headers.get_all("Host") == [f"index.test:{index.port}"]
    assert not any(name.lower().startswith("proxy") for name in headers)


@pytest.mark.parametrize(
    ("answer", "questions"), [(True, 2), ("always", 1), (False, 2), ("never", 1)]
)
def test_a_new_host_waits_for_the_approver(online, index, answer, questions):
    twice = call(
        "start_job", command=f"{curl(index, 'new.test')} & {curl(index, 'new.test')}; wait"
    )
    agent = online(answer, script=[twice, twice, "Done"])
    agent.run("go")
    assert agent.asked == [f"It would connect to new.test:{index.port}."] * questions
    assert len(index.requests) == (4 if answer in (True, "always") else 0)


def test_approving_a_command_approves_no_host(agent_with, project, index):
    def approver(request):
        return "host" not in request.arguments

    script = [call("start_job", command=curl(index, "new.test")), "Done"]
    agent = agent_with(ToolsModule(project), JobModule(), script=script, approver=approver)
    agent.run("go")
    log = [json.loads(line) for line in (project / ".fair/audit.jsonl").read_text().splitlines()]
    assert [line["decision"] for line in log] == ["allowed", "denied"] and not index.looked_up
    assert log[1]["touches"] == [f"connect to new.test:{index.port}"]


def test_auto_approve_allows_no_host(agent_with, project, index):
    agent = agent_with(ToolsModule(project, auto_approve=True), JobModule())
    assert agent.do("start_job", command=curl(index, "new.test"))["refused_hosts"]


def test_without_an_approver_a_named_host_pauses_the_run(online, index):
    target = f"new.test:{index.port}"
    command = f"{curl(index, 'new.test')}; {curl(index, 'other.test')}"
    session = online(script=[call("start_job", command=command, hosts=[target]), "Done"]).session()
    with pytest.raises(ApprovalRequired) as pause:
        session.run("go")
    (request,) = pause.value.requests
    assert request.scopes == (Scope(actions="connect", hosts=target),) and not index.requests
    session.decide(request.call_id, approve=True)
    assert session.resume() == "Done" and index.looked_up == ["new.test"]


def test_a_background_job_reaches_only_the_hosts_that_it_named(online, index):
    agent = online(True)
    command = f"{curl(index, 'new.test')}; {curl(index, 'other.test')}"
    job = agent.sh(command, background=True, hosts=[f"new.test:{index.port}"])
    job = agent.do("wait_job", job_id=job["job_id"])
    assert list(job["refused_hosts"]) == [f"other.test:{index.port}"] and len(agent.asked) == 1
    assert job["output"].startswith("reached")


def test_a_scope_allows_hosts_in_a_mode_that_never_asks(online, index):
    scopes = [{"actions": "connect", "hosts": ["*.index.test"]}]
    agent = online(True, scopes=scopes, options={"mode": "continuous"})
    assert agent.get("a.index.test")["output"] == "reached"
    assert agent.get("other.test")["refused_hosts"] and not agent.asked
    code = (
        f"import urllib.request as r; print(r.urlopen('http://a.index.test:{index.port}/x').read())"
    )
    assert "reached" in agent.do("run_python", code=code)


def test_the_agents_allowlist_and_the_off_switch_beat_a_yes(online, index):
    for agent in (
        online(True, SafetyModule(allowed_egress=["index.test"])),
        online(True, ask_for_hosts=False, hosts=["index.test"]),
    ):
        assert agent.get("new.test")["refused_hosts"] and not agent.asked
    assert agent.sh("true", hosts=["new.test"]).startswith("denied")
    assert online(True, ask_for_hosts=False).sh("echo $https_proxy")["output"] == "\n"
    assert not index.looked_up


@pytest.mark.parametrize("name", ["127.0.0.1", "localhost", "listed.test", "approved.test"])
def test_a_private_address_stays_closed_whatever_is_approved(online, index, name):
    index.is_public = False
    job = online(True, hosts=["listed.test"]).get(
        name, "--noproxy ''", hosts=[f"{name}:{index.port}"]
    )
    assert "private" in job["refused_hosts"][f"{name}:{index.port}"] and not index.requests


def test_the_settings_can_list_a_private_address(online, index):
    index.is_public = False
    agent = online(hosts=["index.test", f"127.0.0.1:{index.port}"])
    assert agent.get("index.test")["output"] == "reached"


def test_one_command_can_ask_only_so_often(online, index):
    agent = online(False)
    agent.get("h[1-30].test")
    assert len(agent.asked) == MAX_QUESTIONS


def test_a_projects_own_server_is_reached_by_the_name_localhost(online):
    code = """
import http.server as h, threading, urllib.request as r
server = h.HTTPServer(("localhost", 0), h.SimpleHTTPRequestHandler)
threading.Thread(target=server.handle_request).start()
print(r.urlopen(f"http://localhost:{server.server_port}/").status)"""
    assert online().do("run_python", code=code).endswith("200\n")


@pytest.mark.parametrize("host", ["", "*.a.test", "https://a.test", "a.test:0", "a b", "a\nb.test"])
def test_a_model_names_single_hosts(online, host):
    agent = online(True)
    assert "is no host" in agent.sh("true", hosts=[host]) and not agent.asked


def test_a_wrong_entry_in_the_settings_is_refused(online):
    with pytest.raises(ConfigurationError, match="hosts"):
        online(hosts=["https://index.test/simple"])


@given(
    st.sampled_from(["GET http://", "CONNECT ", "GET https://", "GET "]),
    st.text("aA.@:/[]1\\ \r\n\x1b\xe9", max_size=10),
)
def test_a_request_names_one_plain_host_or_is_refused(start, target):
    request = _parse_request(f"{start}{target} HTTP/1.1\r\n\r\n".encode("latin-1"))
    if request:
        assert set(request.host) <= set("a.:1") and 0 < request.port < 2**16
        assert request.head is None or request.head.count(b"\r\nHost: ") == 1


@pytest.mark.parametrize("is_named", [False, True])
def test_fair_ask_names_a_refused_host_and_its_setting(chat_server, index, monkeypatch, is_named):
    host = f"new.test:{index.port}"
    job = {"command": curl(index, "new.test"), "hosts": [host] * is_named}
    model = chat_server(calls(wire_call("start_job", json.dumps(job), "c1")), "No luck.")
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    monkeypatch.setenv("OPENAI_API_KEY", "a-key-for-the-tests")
    run = fair("ask", "Get it.", "--preset", "coding", "--auto-approve", "--model", "openai:gpt-4o")
    assert f"approval to reach {host}" in run.stderr and "sandbox.hosts" in run.stderr
    assert "--auto-approve" not in run.stderr and not index.requests
