"""Our tool definitions, against each vendor's own types and the rules that its service adds."""

import copy
import datetime
import json
import uuid
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from pydantic import AnyUrl, BaseModel, Field

import fairlib
from fairlib import ToolRegistry, tool, tool_from_schema
from fairlib.core.schema import map_children
from fairlib.core.schema_dialects import for_gemini, strict
from fairlib.core.schema_shapes import with_items, with_plain_root
from fairlib.models.wire import tool_definition
from tests.providers import misfit, not_strict
from tests.tools.test_export import book, find, leaves, nested, objects, tag

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
# As google-genai lists them for `response_json_schema`.
GEMINI_KEYS = {
    *[
        "type",
        "format",
        "title",
        "description",
        "enum",
        "items",
        "prefixItems",
        "minItems",
        "maxItems",
    ],
    *["minimum", "maximum", "anyOf", "oneOf", "properties", "additionalProperties", "required"],
}
OPENAI_FORMAT = [
    "openai",
    "azure-openai",
    "openrouter",
    "litellm",
    "deepseek",
    "vllm",
    "llamacpp",
    "lmstudio",
]


def kind(name, **fields):
    fields = {"kind": {"const": name}, **fields}
    return {"type": "object", "properties": fields, "required": list(fields)}


EITHER = [{"required": ["path"]}, {"required": ["url"]}]
# Each schema, with an input that fits it and one that does not.
AWKWARD = {
    "any_of": ({"properties": {"path": TEXT, "url": TEXT}, "anyOf": EITHER}, {"url": "u"}, {}),
    "one_of": (
        {"properties": {"path": TEXT, "url": TEXT}, "oneOf": EITHER},
        {"path": "p"},
        {"path": "p", "url": "u"},
    ),
    "tagged": (
        {
            "$defs": {"Page": kind("page", id=TEXT), "Row": kind("row", id=NUMBER, table=TEXT)},
            "oneOf": [{"$ref": "#/$defs/Page"}, {"$ref": "#/$defs/Row"}],
        },
        {"kind": "row", "id": 1, "table": "t"},
        {"kind": "row", "id": 1},
    ),
    "all_of": (
        {"allOf": [kind("a", n=NUMBER), {"properties": {"n": {"minimum": 3}}, "anyOf": EITHER}]},
        {"kind": "a", "n": 3, "url": "u"},
        {"kind": "a", "n": 2, "url": "u"},
    ),
    "narrowed": (
        {"properties": {"n": NUMBER}, "anyOf": [{"properties": {"n": {"const": 1}}}, EITHER[0]]},
        {"n": 2, "path": "p"},
        {"n": 2},
    ),
    "negated": ({"properties": {"url": TEXT}, "not": EITHER[0]}, {"url": "u"}, {"path": "p"}),
    "recursive": (
        {
            "$defs": {"Node": {"type": "object", "properties": {"in": {"$ref": "#/$defs/Node"}}}},
            "$ref": "#/$defs/Node",
        },
        {"in": {"in": {}}},
        {"in": 1},
    ),
    "arrays": (
        {
            "properties": {
                "bare": {"type": ["array", "null"]},
                "deep": {"type": "object", "additionalProperties": {"type": "array"}},
                "pair": {"type": "array", "prefixItems": [TEXT], "items": False},
            }
        },
        {"bare": [1, "a"], "deep": {"k": [[]]}, "pair": ["a"]},
        {"pair": ["a", "b"]},
    ),
    "old_tuple": (
        {"properties": {"pair": {"type": "array", "items": [TEXT, NUMBER]}}},
        {"pair": ["a", 1]},
        {"pair": ["a", "b"]},
    ),
}
REGISTRY = ToolRegistry(
    [
        *(tool_from_schema(name, "", row[0], dict) for name, row in AWKWARD.items()),
        *(book, find, tag, tool(lambda: "now", name="3d.time/now")),
    ]
)


def nodes(schema):
    found = [schema]
    map_children(schema, lambda child: found.extend(nodes(child)))
    return found


def check(schema):
    Draft202012Validator.check_schema(schema)
    assert schema["type"] == "object" and isinstance(schema["properties"], dict)
    assert not {"anyOf", "oneOf", "allOf", "not", "enum", "$ref"} & schema.keys()
    for node in nodes(schema):
        assert "array" not in node.get("type", "") or isinstance(node["items"], dict)


def exported(provider, **options):
    return [
        item
        for source in (REGISTRY, fairlib.tools)
        for item in source.for_provider(provider, **options)
    ]


@pytest.mark.parametrize("as_strict", [False, True])
@pytest.mark.parametrize("provider", [*OPENAI_FORMAT, "groq", "openai-responses"])
def test_openais_and_groqs_types(provider, as_strict):
    from groq.types.chat import ChatCompletionToolParam
    from openai.types.chat import ChatCompletionFunctionToolParam
    from openai.types.responses import FunctionToolParam

    own = {"groq": ChatCompletionToolParam, "openai-responses": FunctionToolParam}
    for item in exported(provider, strict=as_strict):
        assert misfit(own.get(provider, ChatCompletionFunctionToolParam), item) is None
        function = item.get("function", item)
        check(function["parameters"])
        assert not (function.get("strict") and not_strict(function["parameters"]))


def test_anthropics_types():
    from anthropic.types import ToolParam

    for item in exported("anthropic"):
        assert misfit(ToolParam, item) is None
        check(item["input_schema"])


def test_googles_types():
    from google.genai.types import FunctionDeclaration, JSONSchema

    for item in exported("gemini"):
        schema = FunctionDeclaration.model_validate(item).parameters_json_schema
        check(schema)
        assert all(node.keys() <= GEMINI_KEYS for node in nodes(schema))
        if "prefixItems" not in str(schema):  # which the service takes, and this type lacks
            JSONSchema.model_validate(schema)


def test_mistrals_types():
    from mistralai.client.models import Tool

    for item in exported("mistral"):
        assert Tool.model_validate(item).model_dump(by_alias=True) == item
        check(item["function"]["parameters"])


def test_ollamas_types():
    from ollama import Tool

    for item in exported("ollama"):
        read, ours = Tool.model_validate(item).function, item["function"]["parameters"]
        check(ours)
        assert (read.name, read.parameters.required) == (
            item["function"]["name"],
            ours.get("required"),
        )
        assert {name: field.type for name, field in read.parameters.properties.items()} == {
            name: field.get("type") for name, field in ours["properties"].items()
        }


def test_bedrocks_published_shapes():
    from botocore.session import get_session
    from botocore.validate import validate_parameters

    shape = get_session().get_service_model("bedrock-runtime").shape_for("Tool")
    for each in REGISTRY.get_all_tools().values():
        validate_parameters(item := tool_definition(each.tool_spec, "converse"), shape)
        check(item["toolSpec"]["inputSchema"]["json"])


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize("wire", ["chat", "gemini"])
def test_an_awkward_schema_keeps_its_meaning(name, wire):
    _, good, bad = AWKWARD[name]
    made = tool_definition(REGISTRY.get_all_tools()[name].tool_spec, wire, as_strict=True)
    made = made.get("function", made)
    sent = Draft202012Validator(made.get("parameters") or made["parametersJsonSchema"])
    assert sent.is_valid(good) and "value" in REGISTRY.dispatch(name, good)
    assert not sent.is_valid(bad) or "must fit" in made["description"]
    assert REGISTRY.dispatch(name, bad)["error"]["code"] == "invalid_arguments"


def test_alternatives_are_merged_and_stated():
    schema, rule = with_plain_root(AWKWARD["tagged"][0])
    assert schema["required"] == ["kind", "id"]
    assert schema["properties"]["id"] == {"anyOf": [TEXT, NUMBER]}
    page, row = json.loads(rule.removeprefix("The input must fit exactly one of ")[:-1])
    assert (page["properties"]["id"], row["required"]) == (TEXT, ["kind", "id", "table"])


class Order(BaseModel):
    day: datetime.date
    id: uuid.UUID | None
    link: AnyUrl
    stars: Annotated[int, Field(ge=1, lt=57, description="How good.")]
    code: Annotated[str, Field(max_length=8, pattern="^[A-Z]+$")] = "AB"
    size: Literal["s", "m", None] = "m"


def test_a_strict_schema_keeps_or_says_each_rule():
    fields = strict(Order.model_json_schema(), for_tool=True, ranges=True)["properties"]
    assert fields["day"] == {"type": "string", "format": "date"}
    assert fields["id"]["anyOf"][0]["format"] == "uuid"
    assert fields["link"] == {"type": "string", "description": "Format: uri. MinLength: 1."}
    assert (fields["stars"]["minimum"], fields["stars"]["exclusiveMaximum"]) == (1, 57)
    assert fields["code"] == {
        "anyOf": [TEXT | {"pattern": "^[A-Z]+$", "description": "MaxLength: 8."}, {"type": "null"}],
        "description": 'Default: "AB".',
    }


def test_anthropics_sdk_would_change_nothing_in_a_strict_answer():
    from anthropic import transform_schema

    closed = strict(Order.model_json_schema(), for_tool=False)
    stars = closed["properties"]["stars"]
    assert stars == NUMBER | {"description": "How good. Minimum: 1. ExclusiveMaximum: 57."}
    del closed["properties"]["size"]  # the SDK drops the type beside an enum
    assert transform_schema(closed) == closed


def test_gemini_keeps_null_mappings_tuples_and_ranges():
    class Report(Order):
        scores: dict[str, Annotated[float, Field(le=1)]]
        place: tuple[float, str]

    schema = for_gemini(Report.model_json_schema())
    good = {"day": "2027-01-01", "id": None, "link": "x", "stars": 1, "size": None}
    good |= {"scores": {"a": 0.5}, "place": [1.5, "N"]}
    fits = Draft202012Validator(schema).is_valid
    assert fits(good) and "id" in schema["required"]
    for wrong in ({"scores": {"a": "x"}}, {"scores": {"a": 2}}, {"stars": 0}, {"place": [1, 1]}):
        assert not fits(good | wrong)
    assert schema["properties"]["stars"]["description"] == "How good. ExclusiveMaximum: 57."
    old_style = for_gemini({"properties": {"n": NUMBER | {"nullable": True}}})
    assert Draft202012Validator(old_style).is_valid({"n": None})


def test_gemini_gets_a_decimal_as_text_with_its_range():
    def pay(amount: Annotated[Decimal, Field(ge=5)] | None): ...

    sent = ToolRegistry([pay]).gemini()[0]["parametersJsonSchema"]["properties"]["amount"]
    text, null = sent["anyOf"]
    assert (text["type"], null["type"]) == ("string", "null")
    assert "0.095" in text["description"] and "Minimum: 5" in text["description"]


values = st.recursive(
    st.sampled_from([None, "", "a", 3, 10]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["type", "title", "x"]), inner)
    ),
    max_leaves=4,
)
fields = st.recursive(leaves | st.just({"type": "array"}), nested, max_leaves=5)


@given(
    objects(fields),
    st.sampled_from(["allOf", "anyOf", "oneOf"]),
    st.lists(objects(fields), min_size=1, max_size=3),
    values,
)
def test_any_root_is_made_plain_and_gemini_allows_all_that_fits(own, keyword, branches, value):
    schema = {**own, keyword: branches}
    before, (plain, _) = copy.deepcopy(schema), with_plain_root(with_items(schema))
    check(plain)
    check(narrow := for_gemini(plain))
    assert all(node.keys() <= GEMINI_KEYS for node in nodes(narrow))
    assert plain["properties"].keys() == {k for b in (own, *branches) for k in b["properties"]}
    assert schema == before
    if Draft202012Validator(own).is_valid(value):
        assert Draft202012Validator(for_gemini(own)).is_valid(value)
