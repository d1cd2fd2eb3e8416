import dataclasses
import json

import pytest
from pydantic import BaseModel, ConfigDict

from fairlib import Agent
from fairlib.testing import ScriptedModel

MEANT = {"name": "Ines", "town": "Faro"}


class Contact(BaseModel):
    name: str | None = None
    town: str | None = None


@dataclasses.dataclass
class PlainContact:
    name: str | None = None
    town: str | None = None


class Letter(BaseModel):
    senders: list[Contact] = []


def answer(output, *replies):
    model = ScriptedModel(map(json.dumps, replies))
    return Agent(model).run("Who wrote?", output=output), model


@pytest.mark.parametrize("kind", [Contact, PlainContact])
@pytest.mark.parametrize(
    "wrong",
    [
        {"type": "object", "properties": MEANT},
        {"Contact": MEANT},
        {"result": [MEANT]},
        {"answer": json.dumps(MEANT)},
        {"name": "Contact", "arguments": MEANT},
        {"name": None, "town": None, "data": MEANT},
        {"name": "Ines", "city": "Faro"},
    ],
)
def test_a_wrapped_or_misnamed_value_is_asked_for_again(kind, wrong):
    output, model = answer(kind, wrong, MEANT)
    assert output == kind(**MEANT)
    assert "no such field" in model.requests[1].messages[-1].content


def test_a_wrapper_is_found_at_any_depth():
    output, _ = answer(Letter, {"senders": [{"contact": MEANT}]}, {"senders": [MEANT]})
    assert output == Letter(senders=[Contact(**MEANT)])


@pytest.mark.parametrize("text", ['Not {}, but {"contact": %s}', '{"contact": %s} (unknown: {})'])
def test_empty_braces_beside_a_wrapper_are_not_the_answer(text):
    model = ScriptedModel([text % json.dumps(MEANT), json.dumps(MEANT)])
    assert Agent(model).run("Who wrote?", output=Contact) == Contact(**MEANT)


def test_an_answer_that_loses_nothing_is_taken():
    class Open(Contact):
        model_config = ConfigDict(extra="allow")

    assert answer(Contact, {})[0] == Contact()
    assert answer(Contact, {**MEANT, "confidence": 0.9})[0] == Contact(**MEANT)
    assert answer(Open, {"age": 3})[0].age == 3


def test_json_in_a_string_is_decoded_by_the_declared_type():
    assert answer(Letter, {"senders": json.dumps([MEANT])})[0].senders == [Contact(**MEANT)]
    assert answer(Contact, {"name": "[1]"})[0].name == "[1]"
    assert answer(dict[str, list[int]], {"a": "[1]"})[0] == {"a": [1]}
