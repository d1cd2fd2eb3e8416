import json
from pathlib import Path

import pytest
from matplotlib.image import imread

from fairlib import AdvancedCalculusTool, GraphingTool, ToolRegistry, parse_math_expression
from fairlib.testing import ScriptedModel
from fairlib.toolkit.symbolic import answer

TABLE = {"columns": ["item", "price", "sold"], "rows": [["$a_$", "$1,200", 3], ["b", 5, None]]}


@pytest.mark.parametrize(
    ("typed", "result"),
    [
        ("derivative(x**3, x)", "3*x**2"),
        ("d/dx 2x^2 + sin(x)", "4*x + cos(x)"),
        ("d/dx 2πx", "2*pi"),
        ("d/dt theta*t", "theta"),
        ("d/dt(ln(t))", "1/t"),
        ("∫ x² dx", "x**3/3"),
        ("∫₀¹ 3x² dx", "1"),
        ("∫_0^{∞} e^(-x) dx", "1"),
        ("∫(x^2) dx from 0 to 3", "9"),
        ("integral(0.1(x + 1)(x - 1), x, 0, 3)", "3/5"),
        ("derivative(1e2*log10(x), x, 2)", "-100/(x**2*log(10))"),
    ],
)
def test_typed_maths(typed, result):
    assert answer(parse_math_expression(typed)).endswith(f" is: {result}")


@pytest.mark.parametrize(
    "text",
    [
        "derivative(open('x', 'w'), x)",
        "derivative(x.__class__, x)",
        "derivative('x', x)",
        "derivative(3xy + sinx, x)",
        "integral(x, 2)",
        "x",
        "integral(sin(x**x), x)",
    ],
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError):
        answer(text)
    assert not Path("x").exists()


def test_the_tool_and_its_time_limit():
    Path("sympy.py").write_text("raise SystemExit('imported from the working folder')")
    use = ToolRegistry([AdvancedCalculusTool()]).dispatch
    assert use("advanced_calculus_tool", "integral(x**2, x, 0, 1)") == {
        "value": "The definite integral of x**2 from 0 to 1 with respect to x is: 1/3"
    }
    slow = ToolRegistry([AdvancedCalculusTool(1)]).dispatch(
        "advanced_calculus_tool", "derivative(9**9**9**9, x)"
    )
    assert slow["error"]["message"] == "No result was found in 1 s."


def draw(tool, **request):
    reply = ToolRegistry([tool]).dispatch("graphing_tool", json.dumps(request))
    return reply.get("value") or reply["error"]["message"]


@pytest.mark.parametrize("kind", ["line", "bar", "scatter", "pie", "histogram"])
def test_a_real_chart_is_saved(kind):
    reply = draw(GraphingTool(), data=TABLE, instructions=f"A {kind}, please", title="../$x_$")
    (saved,) = Path("outputs").iterdir()
    assert reply == f"A {kind} chart of price, sold is saved at {saved.absolute()}"
    pixels = imread(saved)
    assert abs(pixels[..., 0] - pixels[..., 2]).max() > 0.2  # something is drawn in colour


def test_a_model_may_choose_the_form_and_bad_tables_are_explained():
    model = ScriptedModel(['{"kind": "bar", "x": "item", "y": ["sold"]}'])
    assert draw(GraphingTool(None, model), data=TABLE, instructions="Compare sales").startswith(
        "A bar chart of sold"
    )
    assert "Row 1 has 1" in draw(GraphingTool(), data={**TABLE, "rows": [[1]]})
    assert "'1,5'" in draw(GraphingTool(), data={"columns": ["a", "b"], "rows": [["x", "1,5"]]})
    assert "columns and rows" in draw(GraphingTool(), input="a chart of sales")
