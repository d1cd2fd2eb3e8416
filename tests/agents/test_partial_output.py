import json
import random

import pytest
from pydantic import BaseModel

from fairlib import Agent, Message, PartialOutputEvent, ReActPlanner, Verdict
from fairlib.testing import ScriptedModel


class Offer(BaseModel):
    lines: list[str]
    euros: int


class InPieces(ScriptedModel):
    """Cuts its reply anywhere."""

    async def astream(self, messages, **kwargs):
        text, chance = (
            (await self.ainvoke(messages, **kwargs)).content,
            random.Random(len(messages[-1].content)),
        )
        at = 0
        while at < len(text):
            yield Message("assistant", text[at : (at := at + chance.randint(1, 5))])


def partials(events):
    return [event.output for event in events if isinstance(event, PartialOutputEvent)]


@pytest.mark.parametrize("seed", range(1, 6))
@pytest.mark.parametrize("form", ["%s", "```json\n%s\n```", "See [1]: %s Is that all?"])
def test_each_value_is_a_true_beginning_of_the_answer(form, seed):
    whole = {"euros": 120045, "lines": ['a "b" {c} 12', "é😀\n", "end 7"]}
    seen = partials(Agent(InPieces([form % json.dumps(whole)])).stream("?" * seed, output=Offer))
    assert len(seen) > 4 and seen[-1] == whole
    for value in seen:
        assert value["euros"] == 120045
        assert all(map(str.startswith, whole["lines"], value.get("lines", ())))


def test_all_the_values_together_grow_in_proportion_to_the_answer():
    lines = [f"line number {n}." for n in range(1000)]
    seen = partials(Agent(ScriptedModel([json.dumps(lines)])).stream("?", output=list[str]))
    assert seen[-1] == lines and sum(map(len, seen)) < 40 * len(lines)


def test_text_and_react_give_none():
    assert not partials(Agent(ScriptedModel(['{"a": "b c"}'])).stream("?"))
    action = {"tool_name": "final_answer", "tool_input": '{"a": "b"}'}
    model = ScriptedModel([json.dumps({"thought": "So it is.", "action": action})])
    assert not partials(Agent(model, planner=ReActPlanner).stream("?", output=dict[str, str]))


@pytest.mark.parametrize("place", ["sqlite"], indirect=True)
async def test_another_process_reads_them_and_a_validator_has_the_deps(process):
    async def affordable(offer, ctx):
        return Verdict(offer.euros <= ctx.deps[ctx.user], f"At most {ctx.deps[ctx.user]}.")

    offers = [{"lines": ["a b c"], "euros": euros} for euros in (90, 20)]
    agent = process(*map(json.dumps, offers), validator=affordable)
    run = await agent.session(user="ana").astart("?", output=Offer, deps={"ana": 50})
    assert (await run.aresult()).output.euros == 20
    assert "At most 50." in agent.model.requests[1].messages[-1].content
    same = await process().aget_run(run.id, user="ana")
    seen = partials([event async for event in same.aevents()])
    assert [value for value in seen if "euros" in value] == offers


def test_no_part_of_a_key_is_stored():
    key = "sk-" + "a1B2" * 10
    with Agent(InPieces([json.dumps(["use", key, "now"])]), store="store") as agent:
        run = agent.session().start("?", output=list[str])
        run.result()
        seen = partials(agent.get_run(run.id).events())
    assert seen[-1][-1] == "now" and "sk-a" not in repr(seen)


def test_a_validators_optional_parameter_is_left_alone():
    def short(answer, longest=3):
        return Verdict(len(answer) <= longest, "Shorter.")

    assert Agent(ScriptedModel(["Hello", "Hi"]), validator=short).run("?") == "Hi"
