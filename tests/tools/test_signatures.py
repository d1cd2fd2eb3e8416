"""Tools as people write them."""

from __future__ import annotations

import dataclasses
import functools
import types
from typing import TYPE_CHECKING, Annotated, Generic, NotRequired, TypedDict, TypeVar

import pytest
from pydantic import BaseModel, Field
from typing_extensions import Doc

from fairlib import Agent, ConfigurationError, Context, ToolRegistry, tool
from fairlib.testing import ScriptedModel

if TYPE_CHECKING:
    import datetime as dt
    from collections.abc import Sequence

    from not_installed import Database

T = TypeVar("T")


class Size(TypedDict):
    grams: Annotated[int, "With the packaging"]
    note: NotRequired[Annotated[str, "For the driver"]]


class Parcel(TypedDict):
    size: Size
    inside: NotRequired[list[Parcel]]


class Page(TypedDict, Generic[T]):
    items: list[T]


@dataclasses.dataclass
class Load:
    sizes: Annotated[dict[str, Size], "By label"]
    day: dt.date | None = None


class Address(BaseModel):
    town: Annotated[str, "As on the map"]


def fields(function):
    return tool(function).tool_spec.parameters["properties"]


def run(function, **arguments):
    registry = ToolRegistry([function])
    (name,) = registry.get_all_tools()
    reply = registry.dispatch(name, arguments)
    return reply["value"] if "value" in reply else reply["error"]["code"]


def test_text_in_annotated_is_the_description():
    def ship(
        a: Annotated[int, "Plain"],
        b: Annotated[int, Field(gt=0), "Beside a rule"],
        c: Annotated[int, "In a union"] | None,
        d: Annotated[int, Doc("A Doc")],
        e: Annotated[int, "Loses", Field(description="Wins")],
        size: Size,
        address: Address,
    ): ...

    shown = fields(ship)
    described = [shown[name]["description"] for name in "abcde"]
    assert described == ["Plain", "Beside a rule", "In a union", "A Doc", "Wins"]
    assert shown["size"]["properties"]["note"]["description"] == "For the driver"
    assert shown["address"]["properties"]["town"]["description"] == "As on the map"


def test_the_standard_typed_dict_works_at_any_depth():
    class Inner(TypedDict):
        n: int

    class Outer(TypedDict):
        inner: Inner

    def weigh(parcel: Parcel, load: Load, page: Page[Size], local: Outer):
        inner = parcel["inside"][0]["size"]["grams"]
        return [inner, load.sizes["a"], load.day.year, page["items"], local["inner"]["n"]]

    size = {"grams": 2}
    given = {
        "parcel": {"size": size, "inside": [{"size": size}]},
        "load": {"sizes": {"a": size}, "day": "2025-03-04"},
        "page": {"items": [size]},
        "local": {"inner": {"n": 1}},
    }
    assert run(tool(weigh), **given) == [2, size, 2025, [size], 1]
    assert run(tool(weigh), **{**given, "page": {"items": [{}]}}) == "invalid_arguments"
    assert Agent(ScriptedModel(['{"grams": 2}'])).run("Weight?", output=Size) == size


class Tariff:
    rate = 3

    @classmethod
    @tool
    def class_above(cls, units: int):
        return units * cls.rate

    @tool
    @classmethod
    def class_below(cls: type[Tariff], units: int):
        return units * cls.rate

    @classmethod
    def class_bare(cls, units: int):
        return units * cls.rate

    @staticmethod
    @tool
    def static_above(units: int):
        return units * 4

    @tool
    @staticmethod
    def static_below(units: int):
        return units * 4

    @tool
    def odd_self(this, units: int):
        return units * this.rate

    async def __call__(self, units: int):
        """The price."""
        return units * self.rate


class Dearer(Tariff):
    rate = 4


@pytest.mark.parametrize(
    "function",
    [
        *(
            getattr(owner, name)
            for owner in (Dearer, Dearer())
            for name in ("class_above", "class_below", "class_bare", "static_above", "static_below")
        ),
        Dearer().odd_self,
        Dearer(),
        types.MethodType(vars(Tariff)["class_above"].__func__, Dearer),  # as Python 3.13 binds it
        functools.partial(Tariff.__call__, Dearer()),
        functools.partial(Dearer()),
        functools.cache(Dearer.class_bare),
    ],
)
def test_methods_and_callable_objects_are_tools(function):
    assert run(function, units=5) == 20


def test_a_parameter_may_be_named_cls():
    def enrol(cls: str):
        return cls

    assert run(enrol, cls="5b") == "5b"
    assert tool(Dearer()).description == "The price."


def test_a_partial_of_a_tool_still_needs_its_approval():
    @tool(approval=True)
    def pay(account: str, amount: int): ...

    assert run(functools.partial(pay, account="a"), amount=1) == "approval_required"


def test_types_under_type_checking():
    def unseen(ctx: Context[Database], db: Database, n: int) -> Database:
        return n

    def seen(days: Sequence[dt.date]):
        return days[0].year

    def missing(db: Database): ...
    def unknown(db: Nowhere): ...  # noqa: F821

    assert run(functools.partial(unseen, db=None), n=1) == 1
    assert run(seen, days=["2025-03-04"]) == 2025
    with pytest.raises(ConfigurationError, match="missing.*'Database'.*not_installed"):
        tool(missing)
    with pytest.raises(ConfigurationError, match="'Nowhere'.*not defined"):
        tool(unknown)


@pytest.mark.parametrize(
    "docstring",
    [
        "Price.\n\nArgs:\n    n: Units.\n\nReturns:\n    In cents.\n\nRaises:\n    OSError: No.",
        "Price.\n\nArgs:\n    n: Units.\n\nReturns: In cents.",
        "Price.\n\nReturns: In cents.",
        "Price.\n\nYields:\n    In cents.",
        "Price.\n\n:param n: Units.\n:returns: In cents.",
        "Price.\n\nReturns\n-------\nIn cents.",
    ],
)
def test_the_model_is_told_what_a_tool_returns(docstring):
    def price(n: int): ...

    price.__doc__ = docstring
    assert tool(price).description == "Price.\n\nReturns: In cents."
