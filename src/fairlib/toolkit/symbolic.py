"""Calculus by SymPy, as a program of its own, so that it can be stopped.

It reads a request on stdin. The text is parsed as syntax alone, and never evaluated as Python.
"""

from __future__ import annotations

import ast
import operator
import re
import sys
from typing import Any

import sympy
from sympy.core.alphabets import greeks

_FUNCTION_NAMES = (
    "sin cos tan cot sec csc asin acos atan sinh cosh tanh asinh acosh atanh exp log sqrt cbrt "
    "erf gamma factorial sign floor"
)
_FUNCTIONS = {name: getattr(sympy, name) for name in _FUNCTION_NAMES.split()}
_FUNCTIONS |= {"ln": sympy.log, "abs": sympy.Abs, "log10": lambda x: sympy.log(x, 10)}
_FUNCTIONS |= {f"arc{name}": _FUNCTIONS[f"a{name}"] for name in ("sin", "cos", "tan")}
_CONSTANTS = {"pi": sympy.pi, "e": sympy.E, "E": sympy.E, "I": sympy.I}
_CONSTANTS |= dict.fromkeys(("oo", "inf", "infinity"), sympy.oo)
_OPERATORS: dict[type[ast.AST], Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_USAGE = "Write derivative(f, x), integral(f, x) or integral(f, x, a, b)."
# Between 2 and x, or after a closing bracket, but not inside 1e5 or log10(.
_IMPLIED_PRODUCT = re.compile(
    r"(?<![\w.])(\d+\.?\d*+)(?![eE][-+]?\d)\s*(?=[A-Za-z(])|(\))\s*(?=[\w(])"
)
_MEMORY_BYTES = 2 * 2**30


def _value(node: ast.AST) -> Any:
    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            return sympy.Rational(repr(number))
        case ast.Name(id=name) if name not in _FUNCTIONS:
            return _CONSTANTS[name] if name in _CONSTANTS else sympy.Symbol(name, real=True)
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_value(left), _value(right))
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_value(operand))
        case ast.Call(ast.Name(id=name), arguments, []) if name.lower() in _FUNCTIONS:
            return _FUNCTIONS[name.lower()](*map(_value, arguments))
    raise ValueError(f"{ast.unparse(node)[:60]} is not maths that is known here.")


def answer(text: str) -> str:
    source = _IMPLIED_PRODUCT.sub(lambda found: f"{found[1] or found[2]}*", text.replace("^", "**"))
    match ast.parse(source.strip(), mode="eval").body:
        case ast.Call(ast.Name(id=kind), [_, ast.Name(), *_] as arguments, []):
            function, variable, *rest = map(_value, arguments)
        case _:
            raise ValueError(_USAGE)
    for name in map(str, function.free_symbols - {variable}):
        if str(variable) in name and name.isalpha() and name.lower() not in greeks:
            raise ValueError(
                f"{name} is unclear: write a product as x*y, and a function as sin(x)."
            )
    match kind.lower(), rest:
        case "derivative" | "diff", []:
            what, result = f"derivative of {function}", sympy.diff(function, variable)
        case "derivative" | "diff", [order]:
            what, result = (
                f"derivative of order {order} of {function}",
                sympy.diff(function, variable, order),
            )
        case "integral" | "integrate", []:
            what, result = f"indefinite integral of {function}", sympy.integrate(function, variable)
        case "integral" | "integrate", [low, high]:
            what = f"definite integral of {function} from {low} to {high}"
            result = sympy.integrate(function, (variable, low, high))
        case _:
            raise ValueError(_USAGE)
    if result.has(sympy.Integral, sympy.nan, sympy.zoo):
        raise ValueError(f"No closed form or finite value was found for the {what}.")
    return f"The {what} with respect to {variable} is: {result}"


if __name__ == "__main__":
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    try:
        print(answer(sys.stdin.read()))
    except SyntaxError:
        sys.exit(f"That cannot be read. {_USAGE}")
    except Exception as error:
        sys.exit(str(error) or type(error).__name__)
