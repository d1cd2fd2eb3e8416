"""What a tool returns reaches the model whole."""

import collections
import dataclasses
import json
import sqlite3
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
import sqlalchemy
from pydantic import BaseModel
from sqlalchemy import orm

from fairlib import Agent, SqlStore, ToolOutput, ToolRegistry, tool
from fairlib.testing import ScriptedModel, call
from tests.servers import calls, wire_call

ODD = "re\udce7u.pdf"
JOIN = "select 1 as id, 'a' as name, 2 as id"
JOINED = {"id": 1, "name": "a", "id (2)": 2}


def seen_by_model(function):
    model = ScriptedModel([call("get"), "Done"])
    Agent(model, tools=[tool(function, name="get")]).run("Go")
    return json.loads(model.requests[-1].messages[-1].content)


class Holder(BaseModel):
    value: Any


class Output(ToolOutput):
    value: Any


@dataclasses.dataclass
class Plain:
    value: Any


def having(method, value):
    return type("Table", (), {method: lambda self: value})()


SALES = pd.DataFrame({"town": ["a", "a", "b"], "year": [1, 2, 1], "n": [1, 2, 3]})


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (pd.DataFrame({"n": range(200)}), [{"n": n} for n in range(200)]),
        (
            pd.DataFrame({"n": [2**60 + 1, 2], "x": [0.5, None], "s": [None, "b"]}),
            [{"n": 2**60 + 1, "x": 0.5, "s": None}, {"n": 2, "x": None, "s": "b"}],
        ),
        (
            pd.DataFrame({"day": pd.to_datetime(["2025-03-04", None])}, index=["p", "q"]),
            [{"index": "p", "day": "2025-03-04T00:00:00"}, {"index": "q", "day": None}],
        ),
        (pd.DataFrame([[1, 2]], columns=["id", "id"]), [{"id": 1, "id (2)": 2}]),
        (SALES.groupby("town")[["n"]].sum(), [{"town": "a", "n": 3}, {"town": "b", "n": 3}]),
        (SALES.groupby("town").agg({"n": ["max"]}).head(1), [{"town": "a", "n,max": 2}]),
        (SALES.groupby(["town", "year"])["n"].sum().head(1), [{"town": "a", "year": 1, "n": 1}]),
        (SALES["town"].value_counts(), {"a": 2, "b": 1}),
        (SALES.set_index("town")["n"].head(2), [{"town": "a", "n": 1}, {"town": "a", "n": 2}]),
        (pd.Series([1, None], dtype="Int64"), [1, None]),
        (pd.Series([0.1, None], dtype="Float32"), [0.1, None]),
        ([SALES.columns, pd.NA, pd.NaT], [["town", "year", "n"], None, None]),
        (np.arange(2000).reshape(2, -1), [list(range(1000)), list(range(1000, 2000))]),
        ([np.int8(1), np.bool_(False), np.float32(0.1), np.str_("a")], [1, False, 0.1, "a"]),
        ({np.int64(1): np.array([np.nan, np.inf])}, {"1": ["NaN", "Infinity"]}),
        (np.array(["2025-03-04"], "datetime64[ns]"), ["2025-03-04T00:00:00.000000000"]),
        (np.array([(1, 0.5)], [("n", int), ("x", float)]), [{"n": 1, "x": 0.5}]),
        *((kind(value=np.array([1])), {"value": [1]}) for kind in (Holder, Output, Plain)),
        *((having(m, [{"n": 1}]), [{"n": 1}]) for m in ("to_dicts", "to_pylist", "to_list")),
        (collections.namedtuple("Row", "id name")(1, "a"), {"id": 1, "name": "a"}),
        ([Decimal("0.10"), {"a": 1}.keys(), range(2)], ["0.10", ["a"], [0, 1]]),
        ([collections.UserList([np.int8(1)]), collections.UserString("ab")], [[1], "ab"]),
        ([b"ab", bytearray(b"ab"), memoryview(b"ab")], ["YWI="] * 3),
        ({ODD: [ODD, Path(ODD)]}, {ODD: [ODD, ODD]}),
        *((kind(value={ODD: ODD}), {"value": {ODD: ODD}}) for kind in (Holder, Output, Plain)),
    ],
)
def test_a_result_is_data(value, expected):
    assert json.dumps(seen_by_model(lambda: value)) == json.dumps(expected)


def test_database_rows_keep_their_column_names():
    class Base(orm.DeclarativeBase): ...

    class Person(Base):
        __tablename__ = "person"
        id: orm.Mapped[int] = orm.mapped_column(primary_key=True)

    def from_sqlite():
        connection = sqlite3.connect(":memory:")
        connection.row_factory = sqlite3.Row
        return {"rows": connection.execute(JOIN)}

    def from_sqlalchemy():
        with sqlalchemy.create_engine("sqlite://").connect() as connection:
            named = connection.execute(sqlalchemy.text("select 1 as id")).mappings().all()
            return [connection.execute(sqlalchemy.text(JOIN)).one(), *named, Person(id=1)]

    assert seen_by_model(from_sqlite) == {"rows": [JOINED]}
    assert seen_by_model(from_sqlalchemy) == [JOINED, {"id": 1}, {"id": 1}]


def test_a_generator_reaches_a_program_too():
    async def squares():
        return {"squares": (n * n for n in range(3))}

    assert ToolRegistry([squares]).dispatch("squares") == {"value": {"squares": [0, 1, 4]}}


def test_a_lone_surrogate_survives_the_wire_and_the_store(chat_server, tmp_path):
    opened = []

    def scans():
        return [ODD]

    def label(files: dict):
        opened.extend(files)
        raise OSError(f"no {ODD}")

    def copy_the_name(body):
        name = body["messages"][-1]["content"][1:-1]
        return calls(wire_call("label", f'{{"files": {{{name}: 1}}}}', "call_1"))

    server = chat_server(calls(wire_call("scans", "{}")), copy_the_name, "Done", "Again")
    for expected in ("Done", "Again"):
        store = SqlStore(f"sqlite:///{tmp_path}/store.db")
        with Agent("vllm:m", base_url=server.url, tools=[scans, label], store=store) as agent:
            assert agent.session("s").run("Go") == expected
    assert opened == [ODD]
    sent = server.requests[-1]["messages"]
    json.dumps(sent, ensure_ascii=False).encode()  # a provider takes only valid Unicode
    assert json.loads(sent[3]["tool_calls"][0]["function"]["arguments"]) == {"files": {ODD: 1}}
