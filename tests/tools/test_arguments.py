"""A call runs with the arguments that the model wrote, or not at all."""

import dataclasses
import datetime
import enum
import json
import uuid
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

import pydantic.dataclasses
import pytest
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, RootModel, model_validator

from fairlib import (
    AbstractTool,
    Agent,
    PlannerParseError,
    ReActPlanner,
    ToolRegistry,
    tool,
    tool_from_schema,
)
from fairlib.testing import ScriptedModel, call

GOOD, BAD = {"amount": 40, "currency": "EUR"}, {"amount": 40, "currency_code": "EUR"}


class Payment(BaseModel):
    amount: int
    currency: str = "USD"


class Ignoring(Payment):
    model_config = ConfigDict(extra="ignore")


class OwnInit(Payment):
    def __init__(self, **data):
        super().__init__(**data)


@dataclasses.dataclass
class PlainPayment:
    amount: int
    currency: str = "USD"


@pydantic.dataclasses.dataclass
class CheckedPayment:
    amount: int
    currency: str = "USD"


class PaymentDict(TypedDict, total=False):
    amount: int
    currency: str


class Voucher(BaseModel):
    code: str = ""


class Open(BaseModel):
    model_config = ConfigDict(extra="allow")
    payment: Payment | None = None


class Order(BaseModel):
    default: PlainPayment | None = None
    parts: list["Order"] = []


def dispatch(kind, value):
    """The reply, and what the tool was given."""
    got = []

    def take(value: kind):
        got.append(value)

    return ToolRegistry([take]).dispatch("take", {"value": value}), got


@pytest.mark.parametrize(
    ("kind", "wrap"),
    [
        *(
            (kind, lambda p: p)
            for kind in (Payment, Ignoring, OwnInit, PlainPayment, CheckedPayment, PaymentDict)
        ),
        (Payment | None, lambda p: p),
        (Voucher | Payment, lambda p: p),
        (list[Payment], lambda p: [GOOD, p]),
        (tuple[int, Payment], lambda p: [1, p]),
        (dict[str, list[Payment | Voucher]], lambda p: {"a": [p]}),
        (RootModel[list[Payment]], lambda p: [p]),
        (Open, lambda p: {"payment": p, "note": "kept"}),
        (Order, lambda p: {"parts": [{"parts": [{"default": p}]}]}),
    ],
)
def test_an_unknown_field_is_an_error_at_any_depth(kind, wrap):
    reply, got = dispatch(kind, wrap(BAD))
    assert got == [] and "currency_code: there is no such field" in reply["error"]["message"]
    assert "EUR" in repr(dispatch(kind, wrap(GOOD))[1])


def test_an_iterable_is_checked_before_the_tool_runs():
    assert dispatch(Iterable[Payment], [GOOD, BAD])[1] == []
    assert list(dispatch(Iterable[Payment], [GOOD])[1][0]) == [Payment(**GOOD)]


def dispatch_by_schema(schema, value):
    take = tool_from_schema("take", "Take.", {"properties": {"value": schema}}, dict)
    return ToolRegistry([take]).dispatch("take", {"value": value})


@pytest.mark.parametrize("closing", ["additionalProperties", "unevaluatedProperties"])
@pytest.mark.parametrize("unknown", ["EUR", None])
def test_a_json_schema_refuses_an_unknown_field_or_passes_it_on(closing, unknown):
    payment = {"type": "object", "properties": {"amount": {"type": "integer"}}}
    given = [{"amount": 40, "currency_code": unknown}]
    reply = dispatch_by_schema({"type": "array", "items": {**payment, closing: False}}, given)
    assert "'currency_code' was unexpected" in reply["error"]["message"]
    reply = dispatch_by_schema({"type": "array", "items": payment}, given)
    assert reply == {"value": {"value": given}}


def test_a_null_that_openapi_allows_reaches_the_tool():
    schema = {"type": "string", "nullable": True}
    assert dispatch_by_schema(schema, None) == {"value": {"value": None}}
    assert "not of type" in dispatch_by_schema(schema, [])["error"]["message"]


def test_a_type_that_allows_extra_fields_gets_them():
    assert dispatch(Open, {"note": 1})[1][0].note == 1
    assert dispatch(dict[str, Any], BAD)[1] == [BAD]
    assert Payment.model_validate(BAD).currency == "USD"  # the user's class is as it was


def test_a_field_is_known_by_the_names_that_its_type_takes():
    class Named(BaseModel):
        source: str = Field("", alias="from")
        target: str = Field("", validation_alias=AliasChoices("to", "into"))

        @model_validator(mode="before")
        @classmethod
        def older_name(cls, data):
            return {"to" if key == "dest" else key: value for key, value in data.items()}

    for name in ("to", "into", "dest"):
        (got,) = dispatch(Named, {"from": "a", name: "b"})[1]
        assert (got.source, got.target) == ("a", "b")
    assert dispatch(Named, {"source": "a"})[1] == []
    assert dispatch(Named, {"to": "a", "into": "b"})[1] == []


def test_the_model_sees_the_unknown_field_of_a_tool_class():
    class Pay(AbstractTool):
        name, description, input_schema = "pay", "Pay.", Payment

        async def acall(self, tool_input):
            return tool_input.currency

    model = ScriptedModel([call("pay", **BAD), call("pay", **GOOD), "Done"])
    Agent(model, tools=[Pay()]).run("Pay.")
    assert "currency_code" in model.requests[1].messages[-1].content
    assert model.requests[2].messages[-1].content == "EUR"


def test_a_key_with_two_values_is_refused():
    registry = ToolRegistry([tool(lambda amount: amount, name="pay")])
    reply = registry.dispatch("pay", '{"amount": 4, "amount": 40}')
    assert "given twice" in reply["error"]["message"]
    assert registry.dispatch("pay", '{"amount": 4, "amount": 4}') == {"value": 4}


@pytest.mark.parametrize(
    "reply",
    [
        '{"thought": "", "action": "pay", "currency": "EUR"}',
        '{"thought": "", "action": {"tool_name": "pay"}, "tool_input": {"currency": "EUR"}}',
        '{"action": {"tool_name": "pay", "tool_input": {"amount": 40}}, "currency": "EUR"}',
        'Action: {"action": "pay", "action_input": {"amount": 40}, "Currency": "EUR"}',
        'Action: pay\nAction Input: {"amount": 40}, "currency": "EUR"}',
    ],
)
def test_arguments_beside_an_action_are_not_dropped(reply):
    registry = ToolRegistry([tool(lambda amount=0, currency="USD": currency, name="pay")])
    with pytest.raises(PlannerParseError, match="outside|closes before"):
        ReActPlanner(ScriptedModel([reply]), registry).plan([], "Pay.")


@pytest.mark.parametrize(("name", "given"), [("now", {}), ("pay", {"amount": 40})])
def test_a_remark_beside_an_action_is_no_argument(name, given):
    tools = [tool(lambda: 9, name="now"), tool(lambda amount: amount, name="pay")]
    model = ScriptedModel([json.dumps({"action": name, "action_input": given, "reason": "asked"})])
    (action,) = ReActPlanner(model, ToolRegistry(tools)).plan([], "Go.").actions
    assert (action.tool_name, action.tool_input) == (name, given)


class Size(enum.Enum):
    BIG = "big"


@pytest.mark.parametrize("checks_first", [False, True])
@pytest.mark.parametrize(
    ("kind", "written", "meant"),
    [
        (datetime.date, "2025-03-04", datetime.date(2025, 3, 4)),
        (datetime.datetime, "2025-03-04T05:06:00", datetime.datetime(2025, 3, 4, 5, 6)),
        (uuid.UUID, str(uuid.UUID(int=1)), uuid.UUID(int=1)),
        (Decimal, "0.10", Decimal("0.10")),
        (Path, "a/b", Path("a/b")),
        (Size, "big", Size.BIG),
        (tuple[int, int], [1, 2], (1, 2)),
        (set[int], [1], {1}),
        (PlainPayment, GOOD, PlainPayment(40, "EUR")),
    ],
)
def test_a_strict_model_takes_the_json_of_its_schema(kind, written, meant, checks_first):
    class Strict(BaseModel):
        model_config = ConfigDict(strict=True)
        value: kind
        count: int = 0
        if checks_first:
            check = model_validator(mode="before")(classmethod(lambda cls, data: data))

    for given in (written, meant):
        assert dispatch(Strict, {"value": given})[1][0].value == meant
    assert dispatch(Strict, {"value": written, "count": True})[1] == []


def test_a_strict_parameter_takes_json():
    day = Annotated[datetime.date, Field(strict=True)]
    assert dispatch(list[day], ["2025-03-04"])[1] == [[datetime.date(2025, 3, 4)]]


def test_values_are_decoded_inside_dicts_tuples_and_unions():
    class Card(BaseModel):
        kind: Literal["card"]
        digits: list[int]
        limit: int = 5

    assert dispatch(dict[str, list[int]], {"a": "[1]"})[1] == [{"a": [1]}]
    assert dispatch(tuple[str, list[int]], ["[1]", "[1]"])[1] == [("[1]", [1])]
    given = {"kind": "card", "digits": "[4]", "limit": None}
    assert dispatch(Card | Voucher, given)[1] == [Card(kind="card", digits=[4])]
