import subprocess
import sys
from pathlib import Path

import pytest

DEMOS = Path(__file__).parent.parent / "demos"


def test_fix_a_test(bubblewrap):
    shown = subprocess.check_output(
        [sys.executable, DEMOS / "fix_a_test.py", "--scripted"], text=True
    )
    steps = [
        "FAILED",
        "OK",
        "+    return price + price * percent",
        "Undo: changed prices.py",
        "As it was: True",
    ]
    assert [shown.index(step) for step in steps] == sorted(shown.index(step) for step in steps)


@pytest.mark.parametrize(
    ("demo", "row"), [("essays", "first.txt,3,3,3,9,25"), ("code", "first.py,3,3,6,15")]
)
def test_grading_committees(demo, row, bubblewrap):
    shown = subprocess.check_output(
        [sys.executable, DEMOS / f"grade_{demo}.py", "--scripted"], text=True
    )
    assert row in Path("grades/grades.csv").read_text() and Path("grades/report.md").exists()
    assert demo == "essays" or "2 passed" in shown
