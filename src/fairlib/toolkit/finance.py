"""The time value of money, on decimals. Signs and argument names follow numpy-financial."""

from __future__ import annotations

import contextlib
import decimal
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field

from fairlib.core.errors import ToolError
from fairlib.tools.function import tool

MAX_FLOWS = 2_000
_WORKING = decimal.Context(prec=60, Emax=9_999, Emin=-9_999)
_RESULT = decimal.Context(prec=28)
# What is left of a sum that cancels out is rounding, far below any coin.
_SMALLEST = Decimal("1e-30")
_ZERO = Decimal(0)
# A rate is sought where 1 + rate lies between these powers of two, in steps of about 1%.
_SEARCH_OCTAVES, _STEPS_AN_OCTAVE = 20, 64

_SIGNS = "Money paid out is negative, and money received is positive."
Rate = Annotated[
    Decimal, Field(gt=-1, description="The rate for one period, as a fraction: 0.07 means 7%.")
]
Periods = Annotated[Decimal, Field(ge=0, description="The number of periods, such as months.")]
Flows = Annotated[
    list[Decimal],
    Field(
        min_length=1,
        max_length=MAX_FLOWS,
        description=f"One amount a period, in one currency, the first at time zero. {_SIGNS}",
    ),
]
Payment = Annotated[Decimal, Field(description=f"The amount of each period's payment. {_SIGNS}")]
Present = Annotated[Decimal, Field(description=f"The amount at time zero. {_SIGNS}")]
Future = Annotated[Decimal, Field(description=f"The amount after the last period. {_SIGNS}")]
When = Annotated[
    Literal["end", "begin"], Field(description="When in each period a payment is due.")
]


@tool(effect="read_only")
def npv(rate: Rate, cash_flows: Flows) -> Decimal:
    """Net present value, in the currency of the flows. The first flow is not discounted."""
    with _working():
        return _rounded(_discounted(_growth(rate), _flows(cash_flows)))


@tool(effect="read_only")
def irr(cash_flows: Flows) -> Decimal:
    """Internal rate of return for one period, as a fraction: 0.07 means 7%.

    If several rates give a net present value of zero, this is the one nearest to zero.
    """
    flows = _flows(cash_flows)
    if not min(flows) < 0 < max(flows):
        raise ToolError("A rate of return needs both a negative and a positive cash flow.")
    with decimal.localcontext(_WORKING, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN):
        step = 2 ** (1 / Decimal(_STEPS_AN_OCTAVE))
        roots = (_first_root(lambda g: _discounted(g, flows), s) for s in (step, 1 / step))
        rates = [growth - 1 for growth in roots if growth is not None]
        if not rates:
            raise ToolError("No rate was found at which the net present value is zero.")
        return _rounded(min(rates, key=abs))


@tool(effect="read_only")
def pmt(rate: Rate, nper: Periods, pv: Present, fv: Future = _ZERO, when: When = "end") -> Decimal:
    """The payment for each period that pays off a loan or reaches a target, in its currency."""
    if not nper:
        raise ToolError("A payment needs more than 0 periods.")
    with _working():
        grown, annuity = _factors(rate, nper, when)
        return _rounded(-(_exact(fv) + _exact(pv) * grown) / annuity)


@tool(effect="read_only")
def fv(
    rate: Rate, nper: Periods, pmt: Payment = _ZERO, pv: Present = _ZERO, when: When = "end"
) -> Decimal:
    """Future value of an amount and of regular payments, in their currency."""
    with _working():
        grown, annuity = _factors(rate, nper, when)
        return _rounded(-(_exact(pv) * grown + _exact(pmt) * annuity))


@tool(effect="read_only")
def pv(
    rate: Rate, nper: Periods, pmt: Payment = _ZERO, fv: Future = _ZERO, when: When = "end"
) -> Decimal:
    """Present value of regular payments and of a later amount, in their currency."""
    with _working():
        grown, annuity = _factors(rate, nper, when)
        return _rounded(-(_exact(fv) + _exact(pmt) * annuity) / grown)


@contextlib.contextmanager
def _working() -> Iterator[None]:
    try:
        with decimal.localcontext(_WORKING):
            yield
    except decimal.DecimalException:
        raise ToolError("The result is out of range: check the rate and the periods.") from None


def _exact(number: Decimal | float | str) -> Decimal:
    """Called as plain functions, the tools may be given any kind of number."""
    value = decimal.Context(prec=decimal.MAX_PREC, traps=[]).create_decimal(str(number).strip())
    if not value.is_finite() or value.adjusted() > 100:
        raise ToolError(
            "An amount must be a finite number, with at most 100 digits before the point."
        )
    return value


def _flows(amounts: Sequence[Decimal]) -> list[Decimal]:
    if isinstance(amounts, str | Mapping) or not (flows := list(map(_exact, amounts))):
        raise ToolError("cash_flows must be a list of at least one amount.")
    return flows


def _growth(rate: Decimal) -> Decimal:
    if _exact(rate) <= -1:
        raise ToolError("A rate must be above -1.")
    return 1 + _exact(rate)


def _factors(rate: Decimal, periods: Decimal, when: str) -> tuple[Decimal, Decimal]:
    """What 1 now grows to, and what 1 in each period does."""
    if when not in ("end", "begin") or _exact(periods) < 0:
        raise ToolError("when must be 'end' or 'begin', and nper 0 or more.")
    growth = _growth(rate)
    grown = growth ** _exact(periods)
    if growth == 1:
        return grown, _exact(periods)
    return grown, (grown - 1) / (growth - 1) * (growth if when == "begin" else 1)


def _discounted(growth: Decimal, flows: Sequence[Decimal]) -> Decimal:
    total = _ZERO
    for flow in reversed(flows):
        total = total / growth + flow
    return total


def _first_root(value_at: Callable[[Decimal], Decimal], step: Decimal) -> Decimal | None:
    """Walk from 1 by factors of `step` until the value reaches zero, at a step or between two."""
    behind = near = Decimal(1)
    if not (sign := value_at(near).compare(0)):
        return near

    def height(growth: Decimal) -> Decimal:
        return sign * value_at(growth)

    before, here = height(near / step), height(near)
    for _ in range(_SEARCH_OCTAVES * _STEPS_AN_OCTAVE):
        if (after := height(far := near * step)) <= 0:
            return _crossing(height, near, far)
        if before > here < after:  # two roots may lie within one step, or a double one
            bottom = _bottom(height, behind, far)
            if abs(lowest := height(bottom)) < after * _SMALLEST / 10**10:
                return bottom
            if lowest < 0:
                return _crossing(height, behind, bottom)
        behind, near, before, here = near, far, here, after
    return None


def _crossing(height: Callable[[Decimal], Decimal], above: Decimal, below: Decimal) -> Decimal:
    while abs(below - above) > _SMALLEST / 10**6:
        middle = (above + below) / 2
        above, below = (middle, below) if height(middle) > 0 else (above, middle)
    return below


def _bottom(height: Callable[[Decimal], Decimal], one: Decimal, other: Decimal) -> Decimal:
    """Halve towards where it falls. Heights that are far enough apart differ beyond rounding."""
    apart = (other - one) / 10**18
    while abs(other - one) > _SMALLEST / 10**6:
        middle = (one + other) / 2
        falls = height(middle + apart) < height(middle - apart)
        one, other = (middle, other) if falls else (one, middle)
    return one


def _rounded(value: Decimal) -> Decimal:
    """28 significant digits, written without an exponent where that is short."""
    if abs(value) < _SMALLEST:
        return _ZERO
    shortest = value.normalize(_RESULT)
    return Decimal(f"{shortest:f}") if shortest.adjusted() < _RESULT.prec else shortest
