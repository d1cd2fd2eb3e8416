"""The import paths of fair-llm 0.6, served from one table. Nothing loads until a name is used."""

from __future__ import annotations

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

_TOOLS = "modules.action.tools"
_BUILT_IN = f"{_TOOLS}.builtin_tools"

# Each older module, and the names that were defined in it. A bare name is a top-level one, and
# `Name=module:attribute` says where another is found, under `fairlib`.
_MODULES = {
    "core.budget": "CostBudget CostRates",
    "core.capabilities": "AgentCapability",
    "core.checkpoint": "AgentCheckpoint",
    "core.config_schemas": (
        "MCPServerConfig AppSettings=:Config OrchestrationSettings=:OrchestrationLimits "
        "APIKeys=core.config:ApiKeys LLMSettings=core.config:LLMSettings "
        "MCPSettings=core.config:MCPSettings ModelSettings=core.config:ModelSettings "
        "LimitsSettings=core.config:LimitSettings StreamingSettings=core.config:StreamingSettings "
        "ToolDispatchSettings=core.config:ToolDispatchSettings "
        "SecuritySettings=core.guard_settings:SecuritySettings "
        "SearchEngineSettings=core.guard_settings:SearchSettings "
        "RAGSystemSettings=core.rag_settings:RagSettings "
        "RAGPathSettings=core.rag_settings:PathSettings "
        "DocumentProcessingSettings=core.rag_settings:DocumentSettings "
        "EmbeddingSettings=core.rag_settings:EmbeddingSettings "
        "RetrievalSettings=core.rag_settings:RetrievalSettings "
        "VectorStoreSettings=core.rag_settings:StoreSettings"
    ),
    "core.history": "History",
    "core.interfaces.grounding": "AbstractSourceLookup",
    "core.interfaces.lifecycle_hooks": (
        "CallableLifecycleHooks HookResult PostToolHookContext PreModelHookContext "
        "PreToolHookContext"
    ),
    "core.interfaces.orchestration": "JobRecord JobStatus OrchestrationLimits",
    "core.session": "JsonSessionStore SessionRecord SessionStatus",
    "core.trace": "AgentRunTrace",
    "modules.action.executor": "ToolExecutor",
    f"{_TOOLS}.advanced_calculus_tool": (
        "AdvancedCalculusTool CalculusInput=:AdvancedCalculusTool.input_schema"
    ),
    f"{_TOOLS}.code_execution_tool": (
        "CodeExecutionTool CodeExecutionInput=:CodeExecutionTool.input_schema"
    ),
    f"{_TOOLS}.composite_registry": "CompositeToolRegistry",
    f"{_TOOLS}.grading_tool": (
        "GradeCodeFromRubricTool GradeEssayFromRubricTool GradeResult "
        "GradeCodeInput=:GradeCodeFromRubricTool.input_schema "
        "GradeEssayInput=:GradeEssayFromRubricTool.input_schema"
    ),
    f"{_TOOLS}.graphing_tool": "GraphingTool",
    f"{_TOOLS}.rag_tool": "RAGQueryTool RAGQueryInput=:RAGQueryTool.input_schema",
    f"{_TOOLS}.registry": "ToolRegistry",
    f"{_BUILT_IN}.data_extractor": "WebDataExtractor",
    f"{_BUILT_IN}.glob_tool": "GlobTool GlobInput=:GlobTool.input_schema",
    f"{_BUILT_IN}.grep_tool": "GrepTool GrepInput=:GrepTool.input_schema",
    f"{_BUILT_IN}.list_dir": "ListDirTool ListDirInput=:ListDirTool.input_schema",
    f"{_BUILT_IN}.read_file": "ReadFileTool ReadFileInput=:ReadFileTool.input_schema",
    f"{_BUILT_IN}.safe_calculator": (
        "SafeCalculatorTool CalculatorInput=:SafeCalculatorTool.input_schema"
    ),
    f"{_BUILT_IN}.weather": "WeatherTool WeatherInput=:WeatherTool.input_schema",
    f"{_BUILT_IN}.web_searcher": "WebSearcherTool WebSearchInput=:WebSearcherTool.input_schema",
    "modules.agent.factory": (
        "load_agent load_multi_agent save_agent_config save_multi_agent_config"
    ),
    "modules.agent.simple_agent": "SimpleAgent",
    "modules.agent.worker_manager": "build_worker_manager",
    "modules.agent.worker_tool": "WorkerAgentTool WorkerSubtaskInput",
    "modules.communication.in_memory_communicator": "InMemoryCommunicator",
    "modules.learning.model_selector": "ModelSelector",
    "modules.mal.anthropic_adapter": "AnthropicAdapter",
    "modules.mal.gemini_adapter": "GeminiAdapter",
    "modules.mal.huggingface_adapter": "HuggingFaceAdapter",
    "modules.mal.load_balancer_adapter": "LoadBalancerAdapter",
    "modules.mal.local_llama_adapter": "OllamaAdapter",
    "modules.mal.model_manager": "ModelManager",
    "modules.mal.openai_adapter": "OpenAIAdapter",
    "modules.mcp": "create_mcp_enhanced_registry",
    "modules.mcp.client.mcp_client": "MCPClient",
    "modules.mcp.client.mcp_tool_adapter": "MCPToolAdapter",
    "modules.mcp.client.mcp_tool_registry": "MCPToolRegistry",
    "modules.mcp.server.mcp_server": (
        "MCPServer MCPPromptArgument=mcp.offers:MCPPromptArgument "
        "MCPPromptSpec=mcp.offers:MCPPromptSpec MCPResourceSpec=mcp.offers:MCPResourceSpec"
    ),
    "modules.memory.base": "LongTermMemory WorkingMemory",
    "modules.memory.citation_verifier": "CitationVerifier",
    "modules.memory.embedder": "SentenceTransformerEmbedder",
    "modules.memory.grounding": "GroundedContextBuilder",
    "modules.memory.retriever": "SimpleRetriever",
    "modules.memory.retriever_rerank": "CrossEncoderRerankingRetriever",
    "modules.memory.summarization": "SummarizingMemory",
    "modules.memory.vector_chroma": "ChromaDBVectorStore",
    "modules.memory.vector_faiss": "FaissVectorStore",
    "modules.memory.vector_inmemory": "InMemoryVectorStore",
    "modules.memory.vector_store": "ChromaDBVectorStore InMemoryVectorStore",
    "modules.orchestration": "CheckpointWorkRunner FileWorkQueue",
    "modules.orchestration.queue": "FileWorkQueue",
    "modules.orchestration.runner": "CheckpointWorkRunner",
    "modules.perception.echo_preprocessor": "EchoPreprocessor",
    "modules.perception.text_parser": "TextParser",
    "modules.planning.base_text_planner": "BaseTextPlanner=:ReActPlanner",
    "modules.planning.multi_action_planner": "MultiActionReActPlanner",
    "modules.planning.react_planner": "ReActPlanner",
    "modules.planning.simple_react_planner": "SimpleReActPlanner",
    "modules.planning.streaming": "KVFinalAnswerStreamFilter",
    "modules.security.basic_security_manager": "BasicSecurityManager",
    "utils.document_processor": "DocumentProcessor",
    "utils.math_expression_parser": "parse_math_expression",
}
# What to use in place of each module that is not kept.
_NOT_KEPT = {
    "modules.agent.multi_agent_runner": "build_worker_manager",
    "utils.autograder_utils": "the grading tools and write_grades",
    "utils.chart_utils": "GraphingTool",
    "utils.rag_prompts": "GroundedContextBuilder",
}


def _is_package(path: str) -> bool:
    return any(other.startswith(f"{path}.") for other in _MODULES)


class _OlderPaths:
    """A finder and loader. It is asked last, so it never hides a real module."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        root, _, older = name.partition(".")
        if root != "fairlib":
            return None
        if older in _MODULES or older in _NOT_KEPT or _is_package(older):
            return ModuleSpec(name, self, is_package=_is_package(older))  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        older = module.__name__.removeprefix("fairlib.")
        if older in _NOT_KEPT:
            raise ImportError(
                f"{module.__name__} is not kept: use {_NOT_KEPT[older]}, from fairlib. "
                "See docs/upgrading.md.",
                name=module.__name__,
            )
        own = dict(entry.partition("=")[::2] for entry in _MODULES.get(older, "").split())

        def find(name: str) -> object:
            # Any top-level name is served, since the older modules also passed on their imports.
            if name not in own and name not in sys.modules["fairlib"].__all__:
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            home, _, attributes = (own.get(name) or f":{name}").partition(":")
            found: object = importlib.import_module(f"fairlib.{home}".rstrip("."))
            for attribute in attributes.split("."):
                found = getattr(found, attribute)
            return found

        vars(module).update(__all__=list(own), __getattr__=find)


sys.meta_path.append(_OlderPaths())
