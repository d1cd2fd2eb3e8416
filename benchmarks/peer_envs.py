"""Installs each peer in an environment of its own, on first use."""

import json
import os
import subprocess
import sys
from pathlib import Path

PACKAGES = {
    "fair-llm": ["fair-llm==0.6.4", "openai"],
    "pydantic-ai": ["pydantic-ai-slim[openai]"],
    "smolagents": ["smolagents[openai]"],
    "langgraph": ["langchain", "langchain-openai"],
    "langgraph-sqlite": ["langgraph", "langgraph-checkpoint-sqlite"],
    "openai-agents": ["openai-agents"],
    "agno": ["agno", "openai"],
}
HOME = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "fairlib-peers")
RUNNER = Path(__file__).with_name("peers") / "run.py"
QUIET = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "AGNO_TELEMETRY": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


def python_of(framework):
    if framework == "fairlib":
        return sys.executable
    folder = HOME / framework
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "-q", *PACKAGES[framework]], check=True)
        (folder / "ready").touch()
    return str(folder / "bin/python")


def run_in(framework, task):
    """Each line of JSON that peers/run.py prints for this task, as it comes."""
    command = [python_of(framework), RUNNER, framework]
    environment = {
        **os.environ,
        **QUIET,
        "OPENAI_API_KEY": "unused",
        "OPENAI_BASE_URL": task["url"] + "/v1",
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
        process.stdin.write(json.dumps(task))
        process.stdin.close()
        yield from (json.loads(line[7:]) for line in process.stdout if line.startswith("RESULT "))
    if process.returncode:
        raise SystemExit(f"{framework} failed with status {process.returncode}")
