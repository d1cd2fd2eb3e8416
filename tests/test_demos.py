import subprocess
import sys
from pathlib import Path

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
