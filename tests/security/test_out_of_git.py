"""What users told an agent does not show in `git status`, and skills give out no secrets."""

import subprocess
from pathlib import Path

import pytest

import fairlib as f
from fairlib.testing import ScriptedModel, call

SAID = "My salary is 71000"


def write(name, text):
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def untracked():
    subprocess.run(["git", "init", "-q"], check=True)
    status = subprocess.check_output(["git", "status", "--porcelain", "-uall"], text=True)
    return [line[3:] for line in status.splitlines()]


def evaluate(folder, name="results.jsonl"):
    def interrupt(*_):  # which leaves the second file too
        raise InterruptedError

    cases, agent = [f.EvalCase(input=SAID, text="a")], f.Agent(ScriptedModel(["a"]))
    with pytest.raises(InterruptedError):
        f.evaluate(cases, agent, results=f"{folder}/{name}", on_outcome=interrupt)


def audit(folder):
    config = f.Config(authorization={"audit_log": f"{folder}/audit.jsonl"})
    pay = f.tool(lambda: "paid", name="pay", approval=True)
    model = ScriptedModel([call("pay"), "Done"])
    f.Agent(model, tools=[pay], approver=lambda _: True, config=config).run(SAID)


def batch(folder):
    with f.Agent(ScriptedModel(["a"]), store=folder) as agent:
        assert dict(agent.map([SAID], id="x"))[0].output == "a"


def facts(folder):
    f.FactStore(folder).remember(SAID, user="ana")


def facts_in_a_store(folder):
    f.FactStore(f.MarkdownStore(folder)).remember(SAID)


@pytest.mark.parametrize("folder", [".fair/kept", "data/kept"])
@pytest.mark.parametrize("keep", [evaluate, audit, batch, facts, facts_in_a_store])
def test_what_is_kept_stays_out_of_git(keep, folder):
    keep(folder)
    assert any(p.is_file() and p.name[0] != "." for p in Path(folder).rglob("*"))
    assert untracked() == []


def test_a_markdown_store_is_ignored_only_in_our_own_folder():
    for folder in (".fair/passages", "notes"):
        f.MarkdownStore(folder).add_documents(["A note."], ids=["a"])
    assert untracked() == ["notes/.format.json", "notes/a.md"]


def test_several_files_of_ours_share_a_folder():
    evaluate("out", "a [1].jsonl")
    evaluate("out", "b.jsonl")
    audit("out")
    write("out/mine.txt", "")
    assert untracked() == ["out/mine.txt"]


@pytest.mark.parametrize("keep", [evaluate, audit, facts, facts_in_a_store])
def test_the_users_own_files_stay_in_git(keep):
    write("notes/mine.md", "Mine.")
    keep("notes")
    assert "notes/mine.md" in untracked() and not Path("notes/.gitignore").exists()


@pytest.mark.parametrize("name", ["prod.env", "deploy/tls.key", "credentials/aws.txt", "mcp.json"])
def test_a_skill_gives_out_no_secret(name):
    write("skills/ship/SKILL.md", "Ship it.")
    write("skills/ship/prod.env.example", "TOKEN=")
    write(f"skills/ship/{name}", "hunter2")
    model = ScriptedModel([call("load_skill", name="ship", file=name), "Done"])
    result = f.Agent(model, modules=[f.SkillModule("skills")]).run_result("Go")
    told = " ".join(message.content for message in result.messages)
    assert "has no file" in told and "prod.env.example" in told and "hunter2" not in told


def test_a_link_to_a_secret_is_no_skill():
    write("skills/.env", "TOKEN=hunter2")
    Path("skills/setup.md").symlink_to(".env")
    with pytest.warns(match="a link to one"):
        f.Agent(ScriptedModel(["Done"]), modules=[f.SkillModule("skills")]).run("/setup")
