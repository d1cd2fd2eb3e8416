import copy
import datetime
import json
import re
from decimal import Decimal
from typing import Annotated, Literal

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

import fairlib
from fairlib import Agent, ConfigurationError, ToolRegistry, tool, tool_from_schema
from fairlib.core.records import Step, decode_record, encode_record
from fairlib.core.schema_dialects import portable, strict
from fairlib.testing import ScriptedModel
from tests.providers import not_strict, subschemas

CHAT = [
    "openai",
    "azure-openai",
    "openrouter",
    "litellm",
    "mistral",
    "groq",
    "ollama",
    "vllm",
    "lmstudio",
]
PORTABLE_KEYS = {
    "type",
    "description",
    "default",
    "enum",
    "items",
    "properties",
    "required",
    "anyOf",
}


class Shelf(BaseModel):
    title: str
    inner: list["Shelf"] = []


def find(q: str, limit: Annotated[int, Field(ge=1)] = 5):
    return [q, limit]


def tag(meta: dict):
    return meta


def book(
    shelf: Shelf, price: Decimal, day: datetime.date, note: str | None, kind: Literal["a"] = "a"
):
    return [str(price), note]


@pytest.fixture
def registry():
    return ToolRegistry([find, tag, book, tool(lambda: "now", name="3d.time/now")])


def test_which_providers_get_the_portable_schema(registry):
    plain = [
        n for n in [*CHAT, "gemini", "anthropic"] if "minimum" not in str(registry.for_provider(n))
    ]
    assert plain == ["ollama", "vllm", "lmstudio"]
    assert registry.openai(portable=True) == registry.for_provider("Ollama") != registry.openai()
    registry.anthropic()[0]["input_schema"]["properties"].clear()
    assert registry.anthropic()[0]["input_schema"]["properties"]
    with pytest.raises(ConfigurationError, match="Known: openai, .*gemini.*lmstudio"):
        registry.for_provider("gemeni")


def test_s1_the_portable_schema():
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": {"Tag": {"type": "string", "maxLength": 3}},
        "properties": {
            "tags": {"type": "array", "items": {"$ref": "#/$defs/Tag"}, "uniqueItems": True},
            "mode": {"const": "fast"},
            "pattern": {"type": ["string", "null"], "description": "Any."},
        },
        "required": ["tags", "pattern"],
        "additionalProperties": False,
    }
    registry = ToolRegistry([tool_from_schema("t", "", schema, lambda **given: given)])
    assert registry.openai(portable=True)[0]["function"]["parameters"] == {
        "type": "object",
        "properties": {
            "tags": {"type": "array", "items": {"type": "string"}},
            "mode": {"type": "string", "enum": ["fast"]},
            "pattern": {"type": "string", "description": "Any."},
        },
        "required": ["tags"],
    }
    assert registry.dispatch("t", {"tags": ["a"]}) == {"value": {"tags": ["a"], "pattern": None}}
    for wrong in ({"tags": ["a", "a"]}, {"tags": ["long"]}, {"tags": [], "more": 1}):
        assert registry.dispatch("t", wrong)["error"]["code"] == "invalid_arguments"


def test_s2_strict_mode(registry):
    found, tagged, recursive, _ = (item["function"] for item in registry.openai(strict=True))
    assert found["strict"] and not_strict(found["parameters"]) is None
    assert found["parameters"]["properties"]["limit"]["anyOf"] == [
        {"type": "integer", "minimum": 1},
        {"type": "null"},
    ]
    assert "strict" not in tagged and "strict" not in recursive
    assert registry.dispatch("find", '{"q": "x", "limit": null}') == {"value": ["x", 5]}
    flags = [item["strict"] for item in registry.for_provider("openai-responses", strict=True)]
    assert flags == [True, False, False, True]


def test_s3_wire_names_are_valid_and_map_back():
    names = ["crm.notes/add", "crm_notes_add", "x" * 79 + "a", "x" * 79 + "b", "3d", "é"]
    registry = ToolRegistry([tool(lambda n=None, name=name: name, name=name) for name in names])
    sent = [item["name"] for item in registry.anthropic()]
    assert all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name) for name in sent)
    assert [registry.dispatch(name, "{}")["value"] for name in sent] == names


def test_decimals_are_strings_and_never_pass_through_a_float(registry):
    fields = registry.gemini()[2]["parametersJsonSchema"]["properties"]
    assert fields["price"]["type"] == "string" and "0.095" in fields["price"]["description"]
    assert fields["day"] == {"type": "string", "format": "date"}
    for written in ("0.10", '"0.10"', "12345678901234567890.123456789", "0.3"):
        arguments = f'{{"shelf": {{"title": "t"}}, "day": "2026-01-02", "price": {written}}}'
        assert registry.dispatch("book", arguments) == {"value": [written.strip('"'), None]}
    loose = ToolRegistry([tool(lambda x: [x, type(x).__name__], name="any")])
    assert loose.dispatch("any", '{"x": 1.50}') == {"value": [1.5, "float"]}


def test_digits_survive_a_saved_step_and_a_typed_answer():
    class Price(BaseModel):
        amount: Decimal

    digits = "0.12345678901234567890123"
    made = fairlib.Message("assistant", "", [fairlib.Action("pay", f'{{"amount": {digits}}}')])
    result = Agent(ScriptedModel([made, f'{{"amount": {digits}}}'])).run_result("go", output=Price)
    saved = decode_record(encode_record(Step(result.messages[1])))
    assert (
        saved.message.tool_calls[0].tool_input
        == {"amount": digits}
        == {"amount": str(result.output.amount)}
    )


@pytest.mark.parametrize(
    ("name", "arguments", "code", "hint"),
    [
        ("npv", '{"rate": ', "invalid_arguments", "breaks off"),
        ("nvp", "{}", "unknown_tool", "npv"),
        (None, None, "unknown_tool", "npv"),
        ("npv", {"rate": "7%", "cash_flows": [1]}, "invalid_arguments", "rate: .*0.07 means 7%"),
        ("npv", "[1, 2]", "invalid_arguments", "JSON object"),
    ],
)
def test_dispatch_explains_a_bad_call(name, arguments, code, hint):
    error = fairlib.tools.dispatch(name, arguments)["error"]
    assert error["code"] == code and re.search(hint, error["message"])


@pytest.mark.parametrize("asynchronous", [False, True])
async def test_the_tools_run_in_a_langgraph_tool_node(registry, asynchronous):
    from langchain_core.messages import AIMessage
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode

    tools = [*registry.langchain(), *fairlib.tools.langchain()]
    graph = (
        StateGraph(MessagesState)
        .add_node("tools", ToolNode(tools))
        .add_edge(START, "tools")
        .compile()
    )
    made = [
        ("find", {"q": "x"}),
        ("npv", {"rate": "0.1", "cash_flows": [0, 11]}),
        ("find", {"q": []}),
    ]
    asked = AIMessage(
        "", tool_calls=[{"name": n, "args": a, "id": str(i)} for i, (n, a) in enumerate(made)]
    )
    state = (
        await graph.ainvoke({"messages": [asked]})
        if asynchronous
        else graph.invoke({"messages": [asked]})
    )
    found, value, failed = state["messages"][1:]
    assert (json.loads(found.content), value.content, failed.status) == (["x", 5], "10", "error")
    assert tools[0].invoke({"q": "y", "limit": 2}) == ["y", 2]


leaves = st.sampled_from(
    [
        {"type": "string", "minLength": 1},
        {"type": ["integer", "null"], "maximum": 9},
        {"const": 3},
        {"enum": ["a", None]},
        {"$ref": "#"},
        {},
        True,
    ]
)


def objects(inner):
    fields = st.dictionaries(st.sampled_from(["type", "title", "x"]), inner)
    return fields.map(
        lambda given: {"type": "object", "properties": given, "required": list(given)[:1]}
    )


def nested(inner):
    choices = st.lists(inner, min_size=1, max_size=3).map(lambda given: {"anyOf": given})
    return objects(inner) | choices | inner.map(lambda given: {"type": "array", "items": given})


@given(objects(st.recursive(leaves, nested, max_leaves=8)))
def test_any_schema_has_valid_narrow_forms(schema):
    before, narrow, closed = copy.deepcopy(schema), portable(schema), strict(schema, for_tool=True)
    jsonschema.Draft202012Validator.check_schema(narrow)
    assert all(node.keys() <= PORTABLE_KEYS for node in subschemas(narrow))
    assert narrow["properties"].keys() == schema["properties"].keys()
    assert closed is None or not_strict(closed) is None
    assert schema == before


async def test_langchain_passes_on_an_argument_named_config():
    (deploy,) = ToolRegistry([tool(lambda config="prod": config, name="deploy")]).langchain()
    assert deploy.invoke({"config": "test"}) == await deploy.ainvoke({"config": "test"}) == "test"


def test_schemas_as_other_tools_write_them():
    either = [{"properties": {name: {"type": "string"}}, "required": [name]} for name in "ab"]
    fields = {
        "word": {"pattern": "^\\p{L}+$"},
        "pair": {"type": "array", "items": [{"type": "integer"}]},
    }
    registry = ToolRegistry(
        [tool_from_schema("t", "", {"anyOf": either, "properties": fields}, dict)]
    )
    assert list(registry.gemini()[0]["parametersJsonSchema"]["properties"]) == [
        "a",
        "b",
        "word",
        "pair",
    ]
    assert "value" in registry.dispatch("t", {"a": "x", "word": "été", "pair": [1]})
    assert "error" in registry.dispatch("t", {"a": "x", "word": "1"})
