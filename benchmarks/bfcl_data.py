"""Reads cases of the Berkeley Function Calling Leaderboard, and matches calls by its rules."""

import json
import re
from pathlib import Path

from fairlib import EvalCase
from fairlib.evaluation.scoring import pair_off

CATEGORIES = ["simple_python", "multiple", "parallel", "irrelevance"]
_JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array"}
_PYTHON_TYPES = {
    "integer": int,
    "number": float,
    "boolean": bool,
    "string": str,
    "array": list,
    "object": dict,
}


def json_schema(schema):
    converted = {key: value for key, value in schema.items() if key not in ("optional", "type")}
    if schema.get("type", "any") != "any":
        converted = {"type": _JSON_TYPES.get(schema["type"], schema["type"]), **converted}
    if "properties" in schema:
        converted["properties"] = {k: json_schema(v) for k, v in schema["properties"].items()}
    if "items" in schema:
        converted["items"] = json_schema(schema["items"])
    return converted


def read_cases(folder, category, count, offset=0):
    """`count` cases, spread evenly over the category's file and moved on by `offset` lines."""
    lines = Path(folder, f"{category}.jsonl").read_text(encoding="utf-8").strip().split("\n")
    count = min(count, len(lines))
    for index in range(count):
        entry = json.loads(lines[(index * len(lines) // count + offset) % len(lines)])
        functions = [{**f, "parameters": json_schema(f["parameters"])} for f in entry["function"]]
        yield EvalCase(
            id=entry["id"],
            input="\n\n".join(message["content"] for message in entry["question"][0]),
            group=category,
            metadata={"functions": functions, "truth": entry["ground_truth"]},
        )


def is_right(case, calls):
    """`calls` are (name, arguments) pairs, in any order."""
    schemas = {function["name"]: function["parameters"] for function in case.metadata["functions"]}

    def fits(truth, call):
        (name, allowed), (called, arguments) = next(iter(truth.items())), call
        if called != name or not isinstance(arguments, dict):
            return False
        fields = schemas[name]["properties"]
        return (
            all(key in arguments for key in schemas[name].get("required", ()))
            and _fields_match(arguments, allowed)
            and all(
                key in fields and _typed(v, fields[key], allowed[key])
                for key, v in arguments.items()
            )
        )

    return pair_off(case.metadata["truth"], calls, fits)


def _typed(value, schema, allowed):
    """An integer may stand for a float, and a value may have the type of the allowed ones."""
    declared = _PYTHON_TYPES.get(schema.get("type"), str)
    kinds = {declared, *(type(choice) for choice in allowed if choice != "")}
    return type(value) in kinds or (declared is float and type(value) is int)


def _fields_match(given, allowed):
    return all(key in given or "" in choices for key, choices in allowed.items()) and all(
        any(_equal(value, choice) for choice in allowed.get(key, ()))
        for key, value in given.items()
    )


def _equal(value, choice):
    if isinstance(choice, str):
        return isinstance(value, str) and _standard(value) == _standard(choice)
    if isinstance(choice, list):
        return (
            isinstance(value, list)
            and len(value) == len(choice)
            and all(map(_equal, value, choice))
        )
    if isinstance(choice, dict):
        return isinstance(value, dict) and _fields_match(value, choice)
    return value == choice


def _standard(text):
    return re.sub(r"[ ,./\-_*^]", "", text).lower().replace("'", '"')
