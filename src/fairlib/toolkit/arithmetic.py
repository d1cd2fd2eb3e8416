"""Evaluates typed arithmetic on exact fractions, without `eval` and within fixed limits."""

from __future__ import annotations

import ast
import decimal
import math
import operator
import re
import warnings
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction

from fairlib.core.errors import ToolError

MAX_CHARS = 1_000
MAX_DIGITS = 4_000
SHOWN_DIGITS = 15

_MAX_BITS = int(MAX_DIGITS * math.log2(10))
_WORKING = decimal.Context(prec=50, Emax=MAX_DIGITS, Emin=-MAX_DIGITS)
_SPELLINGS = str.maketrans({"×": "*", "·": "*", "÷": "/", "−": "-", "^": "**", "π": "pi", "$": ""})
_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
# An inexact value loses its last working digits, so that cbrt(1000) is 10 and not just below it.
_TRUSTED = decimal.Context(prec=40, Emax=MAX_DIGITS, Emin=-MAX_DIGITS)
_NUMBER = r"(?<![\w.])(\d+(?:\.\d+)?)"
_CONSTANTS = {
    "pi": Fraction("3.1415926535897932384626433832795028841971693993751"),
    "e": Fraction(_WORKING.exp(1)),
}
_OPERATORS: dict[type, Callable[[Fraction, Fraction], Fraction | int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


def calculate(expression: str) -> str:
    """The value in plain digits: exact if it ends, else to 15 significant digits or decimals."""
    if len(expression) > MAX_CHARS:
        raise ToolError(f"The expression is longer than {MAX_CHARS} characters.")
    source = _as_python(expression)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source, mode="eval")
        evaluation = _Evaluation(source)
        return _shown(evaluation.value(tree.body), evaluation.exact)
    except (SyntaxError, RecursionError, MemoryError):
        raise ToolError(f"{expression!r} is not an arithmetic expression.") from None
    except ZeroDivisionError:
        raise ToolError("Division by zero.") from None
    except (OverflowError, decimal.Overflow):
        raise ToolError(f"The result would have more than {MAX_DIGITS} digits.") from None
    except (ValueError, TypeError, decimal.InvalidOperation):
        raise ToolError(f"{expression!r} has no real value: check each argument.") from None


def with_plain_powers(text: str) -> str:
    return re.sub("[⁰¹²³⁴-⁹⁻]+", lambda raised: f"^{raised[0].translate(_RAISED)}", text)


def _as_python(expression: str) -> str:
    expression = with_plain_powers(expression)
    text = " ".join(expression.lower().translate(_SPELLINGS).split()).rstrip("=? ")
    text = text.replace("math.", "")
    if not re.search(r"[a-z]\w* ?\(", text):  # inside a call, a comma separates arguments
        text = re.sub(
            r"(?<![\d.,])\d{1,3}(?:,\d{3})+(?![\d,])", lambda m: m[0].replace(",", ""), text
        )
    text = re.sub(r"(?<=[\d)]) ?x ?(?=[\d(])", "*", text)
    if re.search(rf"[\d)] ?[-+] ?{_NUMBER} ?% ?(?:\)|[-+] |$)", text):
        raise ToolError("Adding a percentage is ambiguous: write 80 * (1 + 15/100), for example.")
    text = re.sub(rf"{_NUMBER} ?% ?of\b", r"(\1/100)*", text)
    text = re.sub(rf"{_NUMBER} ?%(?= ?(?:[*/)]|[-+] |$))", r"(\1/100)", text)
    text = re.sub(rf"{_NUMBER}!(?![=!])", r"factorial(\1)", text)
    return re.sub(r"√ ?(\d+(?:\.\d+)?)", r"sqrt(\1)", text).replace("√", "sqrt")


def _decimal(value: Fraction) -> Decimal:
    return _WORKING.divide(value.numerator, value.denominator)


def _whole(value: Fraction, limit: int | None = None) -> int:
    if value.denominator != 1:
        raise ValueError
    if limit is not None and abs(value) > limit:
        raise OverflowError
    return value.numerator


def _round(value: Fraction, places: Fraction = Fraction(0)) -> Fraction:
    """Halves go away from zero, as on paper."""
    scale = Fraction(10) ** _whole(places, MAX_DIGITS)
    return math.floor(abs(value) * scale + Fraction(1, 2)) / scale * (1 if value > 0 else -1)


def _log(value: Fraction, base: Fraction = _CONSTANTS["e"]) -> Decimal:
    if value <= 0 or base <= 0:
        raise ValueError
    return _WORKING.divide(_WORKING.ln(_decimal(value)), _WORKING.ln(_decimal(base)))


def _periodic(function: Callable[[float], float]) -> Callable[[Fraction], float]:
    def apply(angle: Fraction) -> float:
        if abs(angle) > 10**20:
            raise ValueError
        value = function(float(angle % (2 * _CONSTANTS["pi"]) if abs(angle) > 7 else angle))
        if abs(value) > 1e15:  # the tangent of a right angle
            raise ValueError
        return round(value, 15) if abs(angle) > 1 else value

    return apply


_FUNCTIONS: dict[str, Callable[..., Fraction | Decimal | float]] = {
    "abs": abs,
    "round": _round,
    "floor": math.floor,
    "ceil": math.ceil,
    "min": lambda *values: min(values),
    "max": lambda *values: max(values),
    "sum": lambda *values: sum(values),
    "gcd": lambda *values: math.gcd(*map(_whole, values)),
    "lcm": lambda *values: math.lcm(*(_whole(value, 10**100) for value in values)),
    "factorial": lambda n: math.factorial(_whole(n, MAX_DIGITS)),
    "comb": lambda n, k: math.comb(_whole(n, 10**9), _whole(k, MAX_DIGITS)),
    "exp": lambda x: _WORKING.exp(_decimal(x)),
    "ln": _log,
    "log": _log,
    "log2": lambda x: _log(x, Fraction(2)),
    "log10": lambda x: _log(x, Fraction(10)),
    "radians": lambda x: _decimal(x * _CONSTANTS["pi"] / 180),
    "degrees": lambda x: _decimal(x * 180 / _CONSTANTS["pi"]),
    **{name: _periodic(getattr(math, name)) for name in ("sin", "cos", "tan")},
    **{name: getattr(math, name) for name in ("asin", "acos", "atan")},
}
_STEPPED = ("round", "floor", "ceil", "gcd", "lcm", "factorial", "comb")
_ROOTS = {"sqrt": 2, "cbrt": 3}


class _Evaluation:
    def __init__(self, source: str) -> None:
        self.source = source
        self.exact = True

    def value(self, node: ast.expr) -> Fraction:
        result = self._evaluate(node)
        self.exact &= not isinstance(result, Decimal | float)
        value = Fraction(result)
        if max(value.numerator.bit_length(), value.denominator.bit_length()) > _MAX_BITS:
            raise OverflowError
        return value

    def _evaluate(self, node: ast.expr) -> Fraction | Decimal | float:
        match node:
            case ast.Constant(value=int(number)) if not isinstance(number, bool):
                return number
            case ast.Constant(value=float()):  # read from the text: 0.1 is no float
                literal = Decimal(ast.get_source_segment(self.source, node) or "")
                if abs(literal.adjusted()) > MAX_DIGITS:
                    raise OverflowError
                return Fraction(literal)
            case ast.Name(id=name) if name in _CONSTANTS:
                return _decimal(_CONSTANTS[name])
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                return self.value(operand) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left=left, op=ast.Pow(), right=right):
                return self._power(self.value(left), self.value(right))
            case ast.BinOp(left=left, op=ast.FloorDiv() | ast.Mod() as op, right=right):
                dividend, divisor = self.value(left), self.value(right)
                whole = math.floor(self._settled(dividend / divisor))
                rest = self._settled(dividend) - self._settled(whole * divisor)
                return whole if isinstance(op, ast.FloorDiv) else rest
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](self.value(left), self.value(right))
            case ast.Call(func=ast.Name(id=name), args=args, keywords=[]):
                return self._call(name, [self.value(argument) for argument in args])
        raise self._unknown(ast.unparse(node))

    def _call(self, name: str, values: list[Fraction]) -> Fraction | Decimal | float:
        if name == "pow":
            return self._power(*values)
        if name in _ROOTS:
            (value,) = values
            return self._power(value, Fraction(1, _ROOTS[name]))
        if name not in _FUNCTIONS:
            raise self._unknown(name)
        return _FUNCTIONS[name](*(map(self._settled, values) if name in _STEPPED else values))

    def _settled(self, value: Fraction) -> Fraction:
        return (
            value if self.exact else Fraction(_TRUSTED.divide(value.numerator, value.denominator))
        )

    def _power(self, base: Fraction, exponent: Fraction) -> Fraction | Decimal:
        size = max(base.numerator.bit_length(), base.denominator.bit_length())
        if exponent.denominator == 1 and size * abs(exponent) <= _MAX_BITS:
            return base**exponent.numerator
        if base < 0 and exponent.denominator % 2 == 0:
            raise ValueError
        if base == 0 and exponent < 0:
            raise ZeroDivisionError
        magnitude = _WORKING.power(_decimal(abs(base)), _decimal(exponent))
        if exponent.denominator == 1 and base.denominator == 1 and abs(base) > 1 and exponent > 0:
            return base**exponent.numerator  # small enough after all
        if magnitude == 0 and base != 0:
            raise OverflowError
        return magnitude.copy_negate() if base < 0 and exponent.numerator % 2 else magnitude

    @staticmethod
    def _unknown(part: str) -> ToolError:
        functions = ", ".join(["pow", *_ROOTS, *_FUNCTIONS])
        return ToolError(
            f"Cannot calculate {part!r}. Use numbers, + - * / // % **, pi, e, {functions}."
        )


def _shown(value: Fraction, exact: bool) -> str:
    digits = SHOWN_DIGITS
    if exact and value.denominator == 1:
        return str(value.numerator)
    if exact:
        ends = pow(10, 50, value.denominator) == 0
        digits = (50 if ends else SHOWN_DIGITS) + len(str(abs(int(value))).lstrip("0"))
    context = decimal.Context(prec=digits)
    rounded = context.normalize(context.divide(value.numerator, value.denominator))
    return format(rounded, "f" if exact or abs(rounded.adjusted()) < SHOWN_DIGITS else "e")
