"""The forms in which model families write a call, and a reader for each."""

from __future__ import annotations

import ast
import contextlib
import re
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from fairlib.core.decoding import Unquoted
from fairlib.core.jsontext import MAX_DEPTH, BrokenJSON, UnfinishedJSON, loads, read_value

# Reads the arguments that begin at a position, and says where they end.
Reader = Callable[[str, int], tuple[Any, int]]

_NAME = r"(?P<name>[\w.-]{1,128})"
_NAMESPACE = r"(?:(?:functions|default_api)\.)?"
_SPACE = re.compile(r"\s*")
_CUT_OFF = "it breaks off before it closes"


@dataclass(frozen=True)
class CallForm:
    """`head` matches from the start of a call to its arguments.

    `openings` say where such a call may follow prose. `NAME` stands for a tool's name: those
    are what is left when a server strips the marks.
    """

    head: re.Pattern[str]
    read: Reader
    openings: tuple[str, ...]


def _skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _unique(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    arguments: dict[Any, Any] = {}
    for key, value in pairs:
        if key in arguments:
            raise BrokenJSON(f"{key} is given twice")
        arguments[key] = value
    return arguments


def _read_json(text: str, start: int) -> tuple[Any, int]:
    if start == len(text):
        raise UnfinishedJSON(_CUT_OFF)
    if text[start] != "{":
        raise BrokenJSON("its arguments are not a JSON object")
    return read_value(text, start)


_PARAMETER = re.compile(
    r"\s*<parameter=([^>\n]+)>(?:\r?\n)?(.*?)(?:\r?\n)?</parameter>"
    r"(?=\s*(?:<parameter=|</function>|</tool_call>|\Z))",
    re.S,
)
_FUNCTION_END = re.compile(r"\s*(?:</function>|(?=</tool_call>))")


def _read_xml(text: str, position: int) -> tuple[Any, int]:
    if text.startswith("{", position):
        return read_value(text, position)
    pairs = []
    while parameter := _PARAMETER.match(text, position):
        if "\n<parameter=" in parameter[2]:
            raise BrokenJSON(f"{parameter[1]} has no </parameter>")
        pairs.append((parameter[1].strip(), Unquoted(parameter[2])))
        position = parameter.end()
    if end := _FUNCTION_END.match(text, position):
        return _unique(pairs), end.end()
    if "</function>" in text[position:]:
        raise BrokenJSON("each value must stand between <parameter=name> and </parameter>")
    raise UnfinishedJSON(_CUT_OFF)


_KEY_AND_VALUE = re.compile(
    r"\s*<arg_key>([^<\n]+)</arg_key>\s*<arg_value>(.*?)</arg_value>"
    r"(?=\s*(?:<arg_key>|</tool_call>|\Z))",
    re.S,
)


def _read_keys_and_values(text: str, position: int) -> tuple[Any, int]:
    pairs = []
    while pair := _KEY_AND_VALUE.match(text, position):
        if "<arg_key>" in pair[2]:
            raise BrokenJSON(f"{pair[1]} has no </arg_value>")
        pairs.append((pair[1].strip(), Unquoted(pair[2])))
        position = pair.end()
    if text.startswith("</tool_call>", _skip_space(text, position)):
        return _unique(pairs), position
    if "</tool_call>" in text[position:]:
        raise BrokenJSON("each value must stand between <arg_value> and </arg_value>")
    raise UnfinishedJSON(_CUT_OFF)


_PYTHON_TOKEN = re.compile(
    r"""(?P<quote>"{3}|'{3}|"|')(?:\\.|(?!(?P=quote))[^\\])*+(?P<closed>(?P=quote))?|[()]""", re.S
)
_JSON_WORDS = {"true": True, "false": False, "null": None}


def _read_python(text: str, start: int) -> tuple[Any, int]:
    depth = 0
    for token in _PYTHON_TOKEN.finditer(text, start):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if depth == 0:
            return _keywords(f"f{text[start : token.end()]}"), token.end()
    raise UnfinishedJSON(_CUT_OFF)


def _read_printed(text: str, start: int) -> tuple[Any, int]:
    arguments, end = _read_python(text, start)
    end = _skip_space(text, end)
    if end == len(text):
        raise UnfinishedJSON(_CUT_OFF)
    if text[end] != ")":
        raise BrokenJSON("print must hold one call and nothing else")
    return arguments, end + 1


def _keywords(source: str) -> dict[str, Any]:
    lines = source.encode(errors="replace").splitlines()

    def literal(node: ast.expr | None) -> Any:
        match node:
            case ast.Name(id=word) if word in _JSON_WORDS:
                return _JSON_WORDS[word]
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [literal(item) for item in items]
            case ast.Dict(keys=keys, values=values):
                return _unique(zip(map(literal, keys), map(literal, values), strict=True))
            case ast.Constant(value=str() | int() | None as value):
                return value
            case ast.Constant(value=float()) | ast.UnaryOp(operand=ast.Constant()):
                with contextlib.suppress(ValueError):  # as JSON, a number keeps all its digits
                    return loads(lines[node.lineno - 1][node.col_offset : node.end_col_offset])
                return float(ast.literal_eval(node))
        raise BrokenJSON("its values must be literals")

    try:
        with warnings.catch_warnings(action="ignore"):  # of escapes such as \d
            call = ast.parse(source, mode="eval").body
        if not isinstance(call, ast.Call) or call.args or not all(k.arg for k in call.keywords):
            raise BrokenJSON("each argument needs its name")
        return _unique((keyword.arg, literal(keyword.value)) for keyword in call.keywords)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError) as error:
        raise BrokenJSON(str(error)) from None


_GEMMA_QUOTES = ('<|"|>', "<escape>")
_QUOTED = re.compile(r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'""", re.S)
_KEY = r"""(?:<\|"\|>|<escape>|["'])?([\w.$-]+)(?:<\|"\|>|<escape>|["'])?\s*:"""
_GEMMA_KEY = re.compile(_KEY)
# With its quotes stripped, text ends at the next key or with its object.
_BARE_END = {"}": re.compile(rf"\}}|,\s*(?:\}}|{_KEY})"), "]": re.compile(r"[],]")}


def _read_gemma(text: str, position: int, closing: str = "}", depth: int = 0) -> tuple[Any, int]:
    if depth > MAX_DEPTH:
        raise BrokenJSON(f"it is nested deeper than {MAX_DEPTH} levels")
    for quote in _GEMMA_QUOTES:
        if text.startswith(quote, position):
            end = text.find(quote, position + len(quote))
            if end < 0:
                raise UnfinishedJSON(_CUT_OFF)
            return text[position + len(quote) : end], end + len(quote)
    if text.startswith(("{", "["), position):
        return _read_gemma_items(text, position, depth)
    if text.startswith(('"', "'"), position):
        if quoted := _QUOTED.match(text, position):
            return read_value(f"[{quoted[0]}]")[0][0], quoted.end()
    elif bare := _BARE_END[closing].search(text, position):
        return Unquoted(text[position : bare.start()].rstrip()), bare.start()
    raise UnfinishedJSON(_CUT_OFF)


def _read_gemma_items(text: str, position: int, depth: int) -> tuple[Any, int]:
    closing = "}" if text[position] == "{" else "]"
    keys, values = [], []
    position = _skip_space(text, position + 1)
    while not text.startswith(closing, position):
        if text.find(closing, position) < 0:
            raise UnfinishedJSON(_CUT_OFF)
        if closing == "}":
            key = _GEMMA_KEY.match(text, position)
            if key is None:
                raise BrokenJSON("each argument needs its name")
            keys.append(key[1])
            position = _skip_space(text, key.end())
        value, position = _read_gemma(text, position, closing, depth + 1)
        values.append(value)
        position = _skip_space(text, position)
        if text.startswith(",", position):
            position = _skip_space(text, position + 1)
        elif position < len(text) and text[position] != closing:
            raise BrokenJSON("a comma is missing")
    return (_unique(zip(keys, values, strict=True)) if closing == "}" else values), position + 1


FORMS = {
    # Qwen3-Coder has parameters inside, and Llama 3.1 has JSON.
    "xml": CallForm(
        re.compile(rf"<function={_NAME}>\s*"),
        _read_xml,
        ("<function=", "<tools>", "<function_call>"),
    ),
    "gemma": CallForm(
        re.compile(rf"call:{_NAME}\s*(?=\{{)"),
        _read_gemma,
        ("<|tool_call>", "<start_function_call>", "call:NAME{"),
    ),
    "harmony": CallForm(
        re.compile(
            r"(?:assistant|<\|channel\|>|commentary|analysis| ){0,5}"
            r"to=functions\.(?P<name>[\w.-]{1,128}?)"
            r"(?:<\|(?:channel|constrain|message)\|>|commentary|json|(?<=[ >])code|\s){0,9}"
            r"(?=\{|\Z)"
        ),
        _read_json,
        (
            *("<|channel|>", "<|start|>", "to=functions."),
            *("commentary to=functions.NAME", "assistantcommentary to=functions.NAME"),
        ),
    ),
    "mistral": CallForm(
        re.compile(rf"{_NAME}(?:(?:\[CALL_ID\]\w+)?\[ARGS\]\s*|(?=\{{))"),
        _read_json,
        ("[TOOL_CALLS]", "NAME[ARGS]", 'NAME{"'),
    ),
    "glm": CallForm(
        re.compile(rf"(?<=<tool_call>){_NAME}\s*(?=<arg_key>|</tool_call>)"),
        _read_keys_and_values,
        (),
    ),
    # Gemma 3.
    "printed": CallForm(
        re.compile(rf"(?<=```tool_code\n)print\({_NAMESPACE}{_NAME}(?=\()"), _read_printed, ()
    ),
    "pythonic": CallForm(
        re.compile(rf"(?:\[\s*)?{_NAMESPACE}(?P<name>[\w.-]{{1,128}}?)(?:\.call)?(?=\()"),
        _read_python,
        (
            *("<|tool_call_start|>", "<|python_tag|>", "<|python_start|>", "```tool_code"),
            *("[NAME(", "[functions.NAME(", "[default_api.NAME("),
        ),
    ),
}

# Marks around and between calls, which say nothing of the calls themselves.
OPENING_MARKS = (
    *("<tool_call>", "<|tool_call>", "<start_function_call>", "[TOOL_CALLS]", "<|start|>"),
    *("<|tool_call_start|>", "<|python_tag|>", "<|python_start|>", "```tool_code"),
    *("<tools>", "<function_call>"),
)
CLOSING_MARKS = (
    *("</tool_call>", "<tool_call|>", "<end_function_call>", "</function>", "<|call|>", "<|end|>"),
    *("<|tool_call_end|>", "<|python_end|>", "<|eom_id|>", "<|eot_id|>", "<|im_end|>", "</s>"),
    *("<|tool_response>", "<start_function_response>", "</tools>", "</function_call>"),
)
