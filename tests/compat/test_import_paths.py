import importlib
import subprocess
import sys
from unittest import mock

import pytest

import fairlib
from fairlib.compat import _MODULES

REAL = {
    "message": "Message Usage DoneReason Thought Action Observation FinalAnswer ToolCallBatch "
    "OBSERVATION_PREFIX",
    "types": "Document FinalGrade GradingCriterion",
    "prompts": "PromptBuilder RoleDefinition FormatInstruction Example WorkerInstruction "
    "ToolInstruction AgentCapability History",
    "errors": "FairlibError ConfigurationError DegradedResponse PlannerParseError MaxStepsExceeded "
    "ToolInputValidationError ToolInvocationError ValidatorRejectedError BudgetExceededError",
    "events": "AgentStepEvent ToolCallPreEvent ToolCallPostEvent ToolBatchScheduledEvent GuardType "
    "ModelInvocationOutcome StreamSource StreamFinishReason ScheduledGroup",
    "event_bus": "AgentEventBus",
    "config": "settings load_settings configure_settings",
    "base_agent": "BaseAgent",
    "grounding": "GroundedContext CitationReport SourceLookupResult SourceLookupStatus",
    "interfaces.tools": "AbstractTool AbstractToolRegistry SideEffect StringInput TextResult "
    "ToolOutput WorkerSummaryResult",
    "interfaces.llm": "AbstractChatModel ModelCapabilities ModelDescription",
    "interfaces.memory": "AbstractMemory AbstractRetriever AbstractVectorStore",
    "interfaces.planner": "AbstractPlanner",
    "interfaces.executor": "AbstractToolExecutor",
    "interfaces.embedder": "AbstractEmbedder",
    "interfaces.perception": "AbstractPerception",
    "interfaces.security": "AbstractSecurityManager",
    "interfaces.communicator": "AbstractCommunicator",
    "interfaces.model_manager": "AbstractModelManager",
}


@pytest.mark.parametrize("path", REAL)
def test_real_modules(path):
    module = importlib.import_module(f"fairlib.core.{path}")
    assert all(getattr(module, name) is getattr(fairlib, name) for name in REAL[path].split())


@pytest.mark.parametrize("path", _MODULES)
def test_each_older_module_serves_its_names(path):
    found = {}
    exec(f"from fairlib.{path} import *", found)
    del found["__builtins__"]
    assert len(found) == len(_MODULES[path].split())
    assert all(value is getattr(fairlib, name, value) for name, value in found.items())


@pytest.mark.parametrize(
    "code",
    [
        "import fairlib.modules.action.tools.registry\n"
        "got = fairlib.modules.action.tools.registry.ToolRegistry",
        "from fairlib.modules.action import tools\n"
        "from fairlib.modules.action.tools import registry\n"
        "assert tools.registry is registry; got = registry.ToolRegistry",
        "import importlib\n"
        "got = importlib.import_module('fairlib.modules.action.tools.registry').ToolRegistry",
    ],
)
def test_each_form_as_a_programs_first_import(code):
    check = "import fairlib; assert got is fairlib.ToolRegistry"
    subprocess.run([sys.executable, "-c", f"{code}\n{check}"], check=True)


def test_an_older_module_loads_nothing_until_a_name_is_used():
    code = "import sys, fairlib.modules.mal.openai_adapter; assert 'pydantic' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_name_that_a_module_only_passed_on():
    from fairlib.core.config_schemas import AppSettings
    from fairlib.modules.mcp.client import MCPClient
    from fairlib.modules.planning.react_planner import SimpleReActPlanner

    assert (SimpleReActPlanner, MCPClient) == (fairlib.SimpleReActPlanner, fairlib.MCPClient)
    assert isinstance(fairlib.settings, AppSettings)


def test_patching():
    with mock.patch("fairlib.modules.mal.openai_adapter.OpenAIAdapter") as fake:
        from fairlib.modules.mal.openai_adapter import OpenAIAdapter

        assert OpenAIAdapter is fake
    from fairlib.modules.mal.openai_adapter import OpenAIAdapter

    assert OpenAIAdapter is fairlib.OpenAIAdapter
    with mock.patch("fairlib.modules.mal.openai_adapter.OpenAIAdapter.invoke", return_value=1):
        assert OpenAIAdapter("key").invoke([]) == 1


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import fairlib.utils.autograder_utils", "not kept: use the grading tools"),
        ("from fairlib.utils import chart_utils", "not kept: use GraphingTool"),
        ("from fairlib.utils.rag_prompts import RAGPromptBuilder", "not kept"),
        ("import fairlib.modules.mal.nothing", "No module named"),
        ("from fairlib.modules.memory.base import Nothing", "cannot import name"),
    ],
)
def test_what_is_not_there(code, message):
    with pytest.raises(ImportError, match=message):
        exec(code)
