import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairlib import SafeCalculatorTool, ToolError, ToolExecutor, ToolRegistry
from fairlib.toolkit.arithmetic import calculate


async def test_the_tool_words_its_result():
    executor = ToolExecutor(ToolRegistry([SafeCalculatorTool()]))
    assert await executor.aexecute("safe_calculator", "2+2") == "The result of '2+2' is 4"


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("0.1 + 0.2", "0.3"),
        ("6143 * 2879", "17685697"),
        ("1/3*3", "1"),
        ("10/3", "3.333333333333333"),
        ("12345678901234567890.12 + 0.01", "12345678901234567890.13"),
        ("2**100", "1267650600228229401496703205376"),
        ("2^10", "1024"),
        ("-2**2", "-4"),
        ("2**-2", "0.25"),
        ("(-1)**100001", "-1"),
        ("sqrt(2)", "1.4142135623731"),
        ("sqrt(2)**2", "2"),
        ("cbrt(-27)", "-3"),
        ("√16", "4"),
        ("1000 * 1.05**10", "1628.89462677744140625"),
        ("1.0001**10000", "2.71814592682522"),
        ("log(8, 2) + log10(1000) + ln(e)", "7"),
        ("sin(pi)", "0"),
        ("cos(radians(60))", "0.5"),
        ("round(2.675, 2)", "2.68"),
        ("17 % 5", "2"),
        ("17 % -5", "-3"),
        ("15% of 2,340", "351"),
        ("80 * 15%", "12"),
        ("$1,200 × 3 =", "3600"),
        ("12 x 3", "36"),
        ("max(1,200)", "200"),
        ("5!", "120"),
    ],
)
def test_values(expression, value):
    assert calculate(expression) == value


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("9**9**9", "digits"),
        ("0.5**9**9", "digits"),
        ("1e999999999", "digits"),
        ("factorial(10**9)", "digits"),
        ("round(1, 10**9)", "digits"),
        ("1/0", "zero"),
        ("0**-1", "zero"),
        ("sqrt(-1)", "no real value"),
        ("tan(pi/2)", "no real value"),
        ("__import__('os').getcwd()", "Cannot calculate"),
        ("'a' * 3", "Cannot calculate"),
        ("2,5 * 2", "Cannot calculate"),
        ("80 + 15%", "percent"),
        ("2 +", "not an arithmetic"),
        ("1+" * 1000, "longer"),
    ],
)
def test_refusals(expression, cause):
    with pytest.raises(ToolError, match=cause):
        calculate(expression)


@given(st.lists(st.sampled_from([*"0129.+-*/%()e,! ", "**", "sqrt(", "log(", "exp("]), max_size=12))
def test_any_text_gives_a_number_or_a_refusal(pieces):
    with contextlib.suppress(ToolError):
        assert calculate("".join(pieces))[-1].isdigit()


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("2²³", "8388608"),
        ("2⁻¹", "0.5"),
        ("floor(cbrt(1000))", "10"),
        ("cbrt(125)//1", "5"),
        ("cbrt(125) % 5", "0"),
        ("floor(log2(2**29))", "29"),
        ("ceil(log(125,5))", "3"),
        ("floor(sqrt(2)**2)", "2"),
    ],
)
def test_raised_digits_and_steps_on_inexact_values(expression, value):
    assert calculate(expression) == value
