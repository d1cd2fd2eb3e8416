import ast
import importlib
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

import fairlib


def loaded_by(code):
    script = f"import sys; {code}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_import_is_lazy():
    assert not {"pydantic", "httpx2", "fairlib.core"} & loaded_by("import fairlib")


def test_no_public_name_loads_an_sdk_or_torch():
    heavy = {"openai", "anthropic", "google.genai", "torch", "transformers"}
    assert not heavy & loaded_by("from fairlib import *")


def test_type_checkers_see_the_names_that_load():
    tree = ast.parse(Path(fairlib.__file__).with_suffix(".pyi").read_text())
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    declared = {alias.asname for node in imports for alias in node.names if alias.asname}
    assert declared == {*fairlib.__all__, "tools"}


def test_version_and_unknown_names():
    assert fairlib.__version__ == version("fair-agents")
    with pytest.raises(AttributeError):
        fairlib.Agnet  # noqa: B018


def test_every_error_is_a_fairlib_error():
    public = [getattr(fairlib, name) for name in fairlib.__all__ if name != "settings"]
    errors = [item for item in public if isinstance(item, type) and issubclass(item, Exception)]
    assert len(errors) > 10
    assert all(issubclass(error, fairlib.FairlibError) for error in errors)


@pytest.mark.parametrize(
    ("path", "names"),
    [
        ("core.interfaces.tools", "AbstractTool AbstractToolRegistry SideEffect TextResult"),
        ("core.interfaces.llm", "AbstractChatModel ModelCapabilities ModelDescription"),
        ("core.interfaces.memory", "AbstractMemory AbstractRetriever AbstractVectorStore"),
        ("core.interfaces.planner", "AbstractPlanner"),
        ("core.interfaces.executor", "AbstractToolExecutor"),
        ("core.interfaces.embedder", "AbstractEmbedder"),
        ("core.interfaces.perception", "AbstractPerception"),
        ("core.interfaces.security", "AbstractSecurityManager"),
        ("core.prompts", "PromptBuilder RoleDefinition FormatInstruction Example AgentCapability"),
        ("core.message", "Message Thought Action Observation FinalAnswer"),
        ("core.types", "Document FinalGrade GradingCriterion"),
        ("core.config", "settings load_settings configure_settings"),
        ("core.base_agent", "BaseAgent"),
        ("modules.agent.factory", "load_agent load_multi_agent save_agent_config"),
        ("modules.planning.react_planner", "ReActPlanner"),
        ("utils.document_processor", "DocumentProcessor"),
    ],
)
def test_public_paths_give_the_top_level_objects(path, names):
    module = importlib.import_module(f"fairlib.{path}")
    assert all(getattr(module, name) is getattr(fairlib, name) for name in names.split())


def test_the_chat_opens_without_what_only_later_steps_need():
    later = {"sqlalchemy", "markdown_it", "psutil", "fairlib.retrieval.knowledge"}
    assert not later & loaded_by("import fairlib.apps.tui.app")
    assert "sqlalchemy.dialects.postgresql" not in loaded_by("import fairlib.storage.database")
