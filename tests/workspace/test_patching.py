"""Patches that differ in white space, patches that fail, and changes that break a file."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairlib import ToolError, ToolsModule
from fairlib.workspace.patching import patched


@pytest.fixture
def patch(agent_with, project):
    agent = agent_with(ToolsModule(project), approver=lambda request: True)

    def apply(saved, old, new, name="f.txt"):
        (project / name).write_bytes(saved.encode())
        reply = agent.do("apply_patch", path=name, edits=[{"old": old, "new": new}])
        return reply, (project / name).read_bytes().decode()

    apply.agent = agent
    return apply


NESTED = "def f():\n    if a:\n        b()\n    c()\n"
GROWN = "def f():\n    if a:\n        if x:\n            b()\n    d()\n    c()\n"


@pytest.mark.parametrize(
    ("saved", "old", "new", "after"),
    [
        ("a = 1  \nb = 2\n", "a = 1\nb = 2", "c = 3", "c = 3\n"),
        ("a = 1\n\nb = 2\n", "a = 1\nb = 2\n", "c = 3\n", "c = 3\n"),
        ("x = f(a, b) + 1\n", "f(a,b)", "g(a)", "x = g(a) + 1\n"),
        ("x = f(\n    a,\n    b)\ny\n", "f(a, b)", "g(a)", "x = g(a)\ny\n"),
        ("a\u00a0b\n", "a b", "c", "c\n"),
        ("k\r\n  a \r\n  b\r\nz\r\n", "a\nb\n", "a\nn\nb\n", "k\r\n  a\r\n  n\r\n  b\r\nz\r\n"),
        ("k\n\ta = 1\nz\n", "    a = 1\n", "", "k\nz\n"),
        (NESTED, "if a:\n    b()", "if a:\n    if x:\n        b()\nd()", GROWN),
        (NESTED, "  if a:\n    b()\n", "  if a:\n    if x:\n      b()\n  d()\n", GROWN),
        (NESTED, "\tif a:\n\t\tb()", "\tif a:\n\t\tif x:\n\t\t\tb()\n\td()", GROWN),
        (NESTED, "if a :\n        b()", "if a:\n        if x:\n            b()\n    d()", GROWN),
        ("f:\n    a\n    b\n", "  a\n  b", "  if n:\n    r", "f:\n    if n:\n        r\n"),
        ("f:\n  a\n  b\n", "    a\n    b", "    if a:\n        b", "f:\n  if a:\n    b\n"),
        (NESTED, "    b( )", "    x:\n        b()", NESTED.replace("b()", "x:\n            b()")),
        ("f:\n    a\n    b\n", "  a\n  b", "  fn(a,\n     b)", "f:\n    fn(a,\n       b)\n"),
        ("{\n\tb\n}", "    b", "    if x {\n        b\n    }", "{\n\tif x {\n\t\tb\n\t}\n}"),
        ("f {\n\tb( )\n}\n", "b()", "if x {\n  b()\n}", "f {\n\tif x {\n\t\tb()\n\t}\n}\n"),
    ],
)  # fmt: skip
def test_other_white_space_applies_with_the_files_indentation(patch, saved, old, new, after):
    reply, now = patch(saved, old, new)
    assert now == after and "with other white space" in reply


def test_an_exact_match_wins_over_a_loose_one(patch):
    assert patch("a=1\na = 1\n", "a = 1", "b") == ("changed f.txt", "a=1\nb\n")


@pytest.mark.parametrize(
    ("saved", "old", "new", "why"),
    [
        ("a=1\n  a =1\n", "a = 1", "b", "more than once, at lines 1 and 2"),
        ("not able\n", "notable", "b", "not in the file"),
        ("notable\n", "not able", "b", "not in the file"),
        ("x=10\nmax=1\n", "x = 1", "b", "not in the file"),
        ("# x = 1\n", "    x = 1", "b", "not in the file"),
        ("x=1 + 2\n", "x = 1\n", "b\n", "not in the file"),
        ("a b\n", "\t", "b", "not in the file"),
        ("if a:\n    b\nc\n", "if a:\nb\nc", "if a:\nb\nd\nc", "not clear how to indent"),
        ("a\nb\n", "    a\n    b", "    a\nb", "not clear how to indent"),
    ],
)
def test_a_doubtful_match_changes_nothing(patch, saved, old, new, why):
    reply, now = patch(saved, old, new)
    assert now == saved and why in reply


@pytest.mark.parametrize(
    "old", ["def total_9000(items):\n    return sum(item) + 9000\n", "return sum(item) + 9000"]
)
def test_a_failed_patch_shows_the_nearest_lines_of_a_long_file(patch, old):
    saved = "".join(f"def total_{n}(items):\n    return sum(items) + {n}\n" for n in range(9500))
    reply, _ = patch(saved, old, "x")
    assert "\n18001: def total_9000(items):\n18002:     return sum(items) + 9000\n" in reply
    assert len(reply) < 400


@given(*[st.text("ab( \t\n\r", max_size=14)] * 3)
def test_a_patch_changes_only_the_words_of_its_old_text(saved, old, new):
    try:
        after = patched(saved.encode(), [(old, new, False)]).data.decode()
    except ToolError:
        return
    saved, old, new, after = ("".join(text.split()) for text in (saved, old, new, after))
    places = (n for n in range(len(saved) + 1) if saved.startswith(old, n))
    assert after in {saved[:n] + new + saved[n + len(old) :] for n in places}


@pytest.mark.parametrize(
    ("name", "saved", "old", "new"),
    [
        ("a.py", "x = '\\d'\ny = f(1)\n", "1)", "1"),
        ("a.PY", "\ufeffif a:\r\n    b\r\n", "    b", "b"),
        ("a.json", '{"a": 1,\n"b": 2}', "2", "2 3"),
        ("a.toml", "a = 1\nb = 2\n", "2", "two"),
        ("a.yml", "a: !Ref x\nb: 2\n", "2", "c: d"),
        ("a.js", "let a = <b/>;\nf(1);\n", "1)", "1"),
        ("a.ts", "let a: number;\nf(1);\n", "1)", "1"),
        ("a.go", "package a\nfunc f() { g(1) }\n", "1)", "1"),
        ("a.rs", "use a;\nfn f() { g(1); }\n", "1)", "1"),
    ],
)
def test_a_change_that_breaks_the_syntax_is_saved_and_says_so(patch, name, saved, old, new):
    reply, now = patch(saved, old, new, name)
    assert now == saved.replace(old, new) and "syntax error" in reply and "line 2" in reply
    assert patch(now, now.lstrip("\ufeff"), saved.lstrip("\ufeff"), name)[0] == f"changed {name}"


def test_only_a_new_error_is_reported_and_never_one_in_a_secret(patch):
    assert patch('// note\n{"a": 1}', "1", "2", "tsconfig.json")[0] == "changed tsconfig.json"
    assert patch("a: 1\n", "1", "b: c", "secrets.yaml")[0] == "changed secrets.yaml"
    files = [
        {"path": "new.py", "content": "def f(:\n"},
        {"path": "deep.json", "content": "[" * 10**5},
    ]
    reply = patch.agent.do("write_files", files=files)
    assert "new.py was saved, but now has a syntax error: line 1" in reply
