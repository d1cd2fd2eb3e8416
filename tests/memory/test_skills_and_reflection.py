import itertools
import json
from pathlib import Path

import pytest

from fairlib import (
    Agent,
    CompressionModule,
    Config,
    MaxStepsExceeded,
    ReflectionEvent,
    ReflectionModule,
    SkillModule,
    SkillProposedEvent,
    ToolPack,
)
from fairlib.memory.lessons import Lesson, LessonStore
from fairlib.testing import ScriptedModel, call
from tests.apps.test_cli import fair

BILLS = (
    "---\nname: bills\ndescription: Bills: add or void\ntags: [invoice]\npacks: money\n"
    "---\nVoid, never delete.\n"
)


def write(name, text):
    (path := Path("skills", name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def judged(score, lesson="Check the units."):
    return json.dumps({"critique": "wrong unit", "score": score, "lesson": lesson})


def test_n3_skills_load_or_are_reported():
    write("a/SKILL.md", "\ufeff---\r\nName: a\r\ndescription: One two\r\n  three\r\n---\r\nBody")
    write("bills/SKILL.md", BILLS)
    broken = write("c/SKILL.md", "---\nname: c\nBody")
    write("plain.md", "# Plain\n\nJust text.")
    with pytest.warns(UserWarning, match="never closes"):
        Agent(ScriptedModel([]), modules=[module := SkillModule()])
    assert {name: skill.description for name, skill in module.library.skills.items()} == {
        "a": "One two three",
        "bills": "Bills: add or void",
        "plain": "Just text.",
    }
    assert list(module.library.problems) == [str(broken.resolve())]
    listed = fair("skills")
    assert listed.returncode == 1 and "/bills" in listed.stdout and "never closes" in listed.stderr


@pytest.mark.parametrize(
    ("question", "applies"), [("/Bills 7", True), ("Two invoices", True), ("/etc is big", False)]
)
def test_a_command_or_a_tag_applies_a_skill_and_opens_its_pack(question, applies, stock):
    write("bills/SKILL.md", BILLS)
    write("tone.md", "---\nalways: Yes\n---\nBe brief.")
    model = ScriptedModel(["ok"])
    Agent(model, tools=[ToolPack("money", "", [stock])], modules=[SkillModule()]).run(question)
    system, asked = model.requests[0].messages
    assert "Be brief." in system.content and "- bills: Bills: add" in system.content
    assert ("never delete" in asked.content) == applies
    assert ("stock" in [spec.name for spec in model.requests[0].tools]) == applies


def test_n4_a_skill_loads_in_full_after_compaction():
    write("bills/SKILL.md", BILLS)
    load = call("load_skill", name="bills")
    model = ScriptedModel([load, "word " * 900, load, "ok"])
    compression = CompressionModule(max_tokens=800, model=ScriptedModel(["Earlier"]))
    session = Agent(model, modules=[SkillModule(), compression]).session()
    session.run("one")
    session.run("two")
    system, summary, *_, result = model.requests[-1].messages
    assert "- bills" in system.content and "Earlier" in summary.content
    assert "Void, never delete." in result.content


def test_only_the_files_beside_a_skill_can_be_read(agent_with):
    write("bills/SKILL.md", BILLS)
    write("bills/ref/rates.txt", "20%")
    Path("secret").write_text("no")
    Path("skills/bills/link").symlink_to(Path("secret").resolve())
    agent = agent_with(SkillModule())
    assert agent.do("load_skill", name="bills").endswith("ref/rates.txt")
    assert agent.do("load_skill", name="bills", file="ref/rates.txt") == "20%"
    for file in ("link", "../../secret"):
        assert "has no file" in agent.do("load_skill", name="bills", file=file)


def test_a_low_score_retries_then_signals_and_its_lesson_is_recalled():
    model = ScriptedModel(["5 m", "5 cm", "ok", "ok", "ok"])
    judge = ScriptedModel([judged(2), judged(3), *[judged(9)] * 3])
    agent, seen = Agent(model, modules=[ReflectionModule(model=judge)]), []
    agent.events.subscribe(ReflectionEvent, lambda event: seen.append((event.score, event.action)))
    assert agent.run("Convert 5 miles to metres") == "5 cm"
    assert seen == [(0.2, "retry"), (0.3, "replan")]
    assert "wrong unit" in model.requests[1].messages[-1].content
    agent.run("Convert 9 miles to feet")
    agent.run("Write a poem")
    agent.session(user="other").run("Convert 9 miles to feet")
    assert ["units" in r.messages[-1].content for r in model.requests[2:]] == [True, False, False]


def test_a_failed_run_leaves_a_lesson_and_a_failed_judge_costs_no_answer(stock):
    module = ReflectionModule(model=ScriptedModel([judged(0), RuntimeError("down")]))
    model = ScriptedModel([call("stock", sku="a"), "fine"])
    agent = Agent(model, tools=[stock], modules=[module], max_steps=1)
    with pytest.raises(MaxStepsExceeded):
        agent.run("Count")
    assert [lesson.text for lesson in module.store.lessons()] == ["Check the units."]
    with pytest.warns(UserWarning, match="down"):
        assert agent.run("Count") == "fine"


def test_repeated_lessons_propose_a_change_that_is_approved_and_undone():
    skill = write("bills/SKILL.md", BILLS.replace("\n", "\r\n"))
    before = skill.read_bytes()
    module = ReflectionModule(max_retries=0, model=ScriptedModel(itertools.repeat(judged(1))))
    agent, seen = Agent(ScriptedModel(["x"] * 3), modules=[SkillModule(), module]), []
    agent.events.subscribe(SkillProposedEvent, seen.append)
    for _ in range(3):
        assert not seen
        agent.run("/bills 7")
    assert "+- Check the units." in seen[0].diff and skill.read_bytes() == before
    assert seen[0].diff in fair("skills").stdout
    assert fair("skills", "--approve", seen[0].id).returncode == 0
    assert skill.read_bytes() == before + b"\r\n## Lessons\r\n\r\n- Check the units.\r\n"
    assert module.proposals.pending() == []
    assert fair("skills", "--undo", seen[0].id).returncode == 0 and skill.read_bytes() == before


def test_the_modules_prompts_go_by_the_name_skills():
    write("bills.md", BILLS)
    model, config = ScriptedModel(["ok"]), Config(module_prompts={"skills": {"index": "MINE"}})
    Agent(model, modules=[SkillModule()], config=config).run("Hello")
    assert "MINE" in model.requests[0].messages[0].content


def test_proposals_are_decided_wherever_skills_and_lessons_lie():
    (skill := Path("other/bills.md").resolve()).parent.mkdir()
    skill.write_text(BILLS)
    LessonStore("kept").save(
        Lesson("ab12", "Add tax.", "bills", 3, str(skill), str(skill.parent)), None
    )
    listed = fair("skills", "--memory", "kept")
    assert listed.returncode == 0 and "Proposal ab12" in listed.stdout
    assert fair("skills", "other", "--memory", "kept", "--approve", "ab12").returncode == 2
    assert fair("skills", "--memory", "kept", "--approve", "ab12").returncode == 0
    assert "Add tax." in skill.read_text()


def test_a_tag_and_a_keyword_of_one_character_apply(stock):
    write("cats.md", "---\ntags: [猫]\n---\nAsk its age.\n")
    model, pack = ScriptedModel(["ok", "ok"]), ToolPack("pets", "Pets.", [stock], keywords=["猫"])
    agent = Agent(model, tools=[pack], modules=[SkillModule("skills")])
    for question in ("我的猫病了", "我的狗病了"):
        agent.run(question)
    assert ["Ask its age" in r.messages[-1].content for r in model.requests] == [True, False]
    assert ["stock" in [spec.name for spec in r.tools] for r in model.requests] == [True, False]


def test_the_judge_sees_the_advice_that_it_may_give_again():
    judge = ScriptedModel([judged(1), judged(1)])
    module = ReflectionModule(model=judge, max_retries=0)
    for _ in range(2):
        Agent(ScriptedModel(["5"]), modules=[module]).run("Convert miles")
    material = json.loads(judge.requests[1].messages[-1].content)
    assert material["known_advice"] == ["Check the units."] and module.store.lessons()[0].count == 2
