from decimal import Decimal

import numpy_financial as npf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fairlib
from fairlib import fv, irr, npv, pmt, pv

amounts = st.decimals(-100_000, 100_000, places=2)
rates = st.decimals("-0.2", "0.5", places=3)


def close_to(expected):
    return pytest.approx(float(expected), rel=1e-8, abs=1e-6)


def test_the_worked_example():
    flows = [-5000, 1200, 1500, 1800, 2100]
    value = fairlib.tools.dispatch("npv", {"rate": "0.07", "cash_flows": flows})["value"]
    assert value.startswith("503.06954321")
    assert abs(npv(irr(flows), flows)) < Decimal("1e-20")


def test_exact_results_are_plain():
    results = [
        npv("0", ["0.1", "0.2"]),
        irr([-100, 110]),
        fv("0.1", 2, pv=-1000),
        pmt(0, 10, 1000),
        irr([-1, 1]),
    ]
    assert list(map(str, results)) == ["0.3", "0.1", "1210", "-100", "0"]


@given(rates, st.lists(amounts, min_size=1, max_size=12))
def test_npv_agrees_with_numpy_financial(rate, flows):
    assert float(npv(rate, flows)) == close_to(npf.npv(float(rate), list(map(float, flows))))


@pytest.mark.filterwarnings("ignore:invalid value")
@given(rates, st.integers(1, 30), amounts, amounts, st.sampled_from(["end", "begin"]))
def test_annuities_agree_with_numpy_financial(rate, periods, first, second, when):
    for ours, theirs in ((pmt, npf.pmt), (fv, npf.fv), (pv, npf.pv)):
        expected = theirs(float(rate), periods, float(first), float(second), when)
        assert float(ours(rate, periods, first, second, when)) == close_to(expected)


@settings(max_examples=40)
@given(st.integers(1, 9999), st.lists(st.integers(1, 9999), min_size=1, max_size=8))
def test_irr_agrees_with_numpy_financial(paid, received):
    assert float(irr([-paid, *received])) == close_to(npf.irr([-paid, *received]))


@pytest.mark.parametrize("flows", [[-100, 230, -132], [-5, 10.5, 1, -8, 1], [0, -100, 0, 74, 0]])
def test_of_several_rates_the_nearest_to_zero(flows):
    assert float(irr(flows)) == close_to(npf.irr(flows))


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("irr", {"cash_flows": [1, 2]}, "both a negative and a positive"),
        ("irr", {"cash_flows": [-1, 1, -1]}, "No rate"),
        ("npv", {"rate": -1, "cash_flows": [1]}, "greater than -1"),
        ("npv", {"rate": "NaN", "cash_flows": [1]}, "finite"),
        ("npv", {"rate": 0, "cash_flows": [1] * 2001}, "at most 2000"),
        ("pmt", {"rate": 0, "nper": 0, "pv": 1}, "more than 0 periods"),
        ("fv", {"rate": 5, "nper": "1e50", "pv": 1}, "out of range"),
        ("fv", {"rate": 5, "nper": 1, "pv": "1e999999"}, "100 digits"),
    ],
)
def test_bad_input(name, arguments, cause):
    assert cause in fairlib.tools.dispatch(name, arguments)["error"]["message"]


@pytest.mark.parametrize(
    "call",
    [lambda: npv(0.1, "123"), lambda: npv("abc", [1]), lambda: irr([]), lambda: pmt(0.05, -10, 1)],
)
def test_as_plain_functions_they_check_their_input_too(call):
    with pytest.raises(fairlib.ToolError, match="must be"):
        call()


@pytest.mark.parametrize(
    "rates",
    ["0.1 0.101", "0.1 0.1", "0.1 0.100001 2", "0.001 0.002", "-0.001 -0.002", "-0.3 -0.301 0.5"],
)
def test_irr_finds_the_nearest_of_rates_that_lie_close(rates):
    flows = [Decimal(-1000)]
    for rate in map(Decimal, rates.split()):  # multiply out the polynomial with these roots
        flows = [a - (1 + rate) * b for a, b in zip([*flows, 0], [0, *flows], strict=True)]
    assert irr(flows) == Decimal(rates.split()[0])
