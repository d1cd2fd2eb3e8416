"""The examples in the README and the manual run."""

import json
import re
from pathlib import Path

import pytest

from fairlib import Config
from fairlib.core.mcp_settings import servers_in
from fairlib.evaluation.cases import load_cases

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


@pytest.mark.parametrize(
    "code", [code for page in sorted(ROOT.glob("docs/*.md")) for code in blocks(page, "python")]
)
def test_manual_example(code):
    exec(code, {"__name__": "example"})


def test_yaml_examples():
    Path("fair.yaml").write_text(*blocks("docs/settings.md", "yaml"))
    Path("cases.yaml").write_text(*blocks("docs/evaluation.md", "yaml"))
    assert Config().prompt("repeat_warning", "any", count=3) == "You did that 3 times. Stop."
    assert [case.id for case in load_cases("cases.yaml")] == ["price", "2"]
    assert len(load_cases(ROOT / "benchmarks/multi_step.yaml")) == 40


def test_guard_and_server_examples():
    Path("fair.yaml").write_text(*blocks("docs/security.md", "yaml"))
    assert len(Config("fair.yaml").authorization.seed_scopes) == 4
    found = [servers_in(json.loads(block), "") for block in blocks("docs/mcp.md", "json")]
    assert [[server.name for server in servers] for servers in found] == [
        ["notes", "crm"],
        ["fair"],
    ]
