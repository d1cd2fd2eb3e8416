"""Each call shape binds as it was written: the same positions, keywords and defaults."""

import inspect
import operator

import pytest

import fairlib

# A default of ... means that the parameter is optional, and our default is found at run time.
SHAPES = """
Message(role, content, tool_calls=None, name=None, tool_call_id=None, images=(), metadata=...,
    importance="normal", usage=None)
Usage(prompt_tokens=None, completion_tokens=None, total_duration_ms=None, model=None,
    done_reason=None, raw_done_reason=None)
Thought(text)
Action(tool_name, tool_input, call_id=None)
Observation(tool_name, tool_output)
FinalAnswer(text, usage=None)
ToolCallBatch(thought, actions, usage=None)
Document(page_content, metadata=None)
ModelCapabilities(streaming, tool_calling, vision, max_context_window, generation_options)
ModelDescription(adapter, model_name, provider, adapter_kwargs)
AbstractChatModel.chat(self, messages, temperature=0.7)
OpenAIAdapter(api_key=None, model_name=..., timeout=None, options=None)
AnthropicAdapter(api_key=None, model_name=..., timeout=None, options=None)
GeminiAdapter(api_key=None, model_name=..., timeout=None, options=None)
OllamaAdapter(model_name="llama3", host=..., timeout=None, vision=..., options=None)
HuggingFaceAdapter(model_name="dolphin3-llama32-3b", quantized=..., stream=False, auth_token=None,
    revision=None, options=None)
LoadBalancerAdapter(manager_ip, model=None, port=8123, timeout=None, verbose=True,
    preload_model=True, generation_options=None, options=None, model_name=None)
ModelManager(app_settings=...)
ModelManager.get_model(self, model_id=None, model_type="chat")
CompositeToolRegistry(registries=None)
ToolExecutor(tool_registry, security_manager=None, *, events=None, parallel_read_only=None,
    max_parallel_tools=None, max_observation_chars=None)
ToolExecutor.aexecute(self, tool_name, tool_input)
ToolCallResult(tool_name, observation, succeeded, side_effect, error, call_id)
WebSearcherTool(config)
GraphingTool(security_manager, llm=None, output_dir="./outputs", allowed_libraries=None)
WebDataExtractor(llm, output_model=..., *, security_manager=None, network_egress=None)
RAGQueryTool(retriever, top_k=2, *, grounder=None, event_bus=None)
GradeEssayFromRubricTool(llm, *, network_egress=None)
GradeCodeFromRubricTool(llm, *, network_egress=None)
ReActPlanner(llm, tool_registry, prompt_builder=None, *, stream=None)
SimpleReActPlanner(llm, tool_registry, prompt_builder=None, *, stream=None)
MultiActionReActPlanner(llm, tool_registry, prompt_builder=None, max_actions_per_turn=None, *,
    stream=None)
ReActPlanner.plan(self, messages, user_input=None)
FormatInstruction(text, name=None)
Example(text, name=None)
WorkerInstruction(name, role_description)
ToolInstruction(name, description)
AgentCapability(name, primary_function, capabilities=(), limitations=(), input_format="",
    output_format="", example_tasks=(), delegation_keywords=(), tools=())
SimpleAgent(llm, planner, tool_executor, memory, max_steps=10, stateless=False, capability=None,
    role_description=None, *, events=None, repeat_signature_threshold=3,
    consecutive_error_threshold=3, max_actions_per_turn=None, max_parse_attempts=2,
    max_tool_retries=0, lifecycle_hooks=None, stream=None, budget=None)
SimpleAgent.arun(self, user_input, *, resume=False, validator=None, lifecycle_hooks=None,
    max_retries=2, generation_options=None)
SimpleAgent.arun_with_trace(self, user_input, *, trace_metadata=None)
SimpleAgent.save_state(self, path=None, *, metadata=None)
WorkerAgentTool(worker, *, name, description, side_effect="external", input_schema=...,
    network_egress=None, communicator=None)
build_worker_manager(llm, worker_tools, *, memory=None, prompt_builder=None, events=None,
    security_manager=None, communicator=None, max_steps=10, max_actions_per_turn=None)
save_agent_config(agent, path, *, output_format=None)
load_agent(path, llm)
WorkingMemory(max_size=20)
SummarizingMemory(llm, max_history_length=10, messages_to_keep_at_end=4, *, events=None,
    max_context_tokens=None)
SentenceTransformerEmbedder(model_name="all-MiniLM-L6-v2")
InMemoryVectorStore.similarity_search(self, query, k=5, *, metadata_filter=None)
ChromaDBVectorStore(embedder, client, collection_name="fair_llm_collection")
FaissVectorStore(embedder, index_dir="out/vector_store", use_gpu=False, normalize=True,
    batch_size=None)
SimpleRetriever.retrieve(self, query, top_k=2, *, metadata_filter=None)
SimpleRetriever.aretrieve(self, query, top_k=5)
CrossEncoderRerankingRetriever(base, cross_encoder, rerank_k=20)
CrossEncoderRerankingRetriever.retrieve(self, query, top_k=5)
CitationVerifier(event_bus=None)
CitationVerifier.verify(self, text, context, *, lookup=None)
SourceLookupResult(status, detail="")
GroundedContext(sources, prompt_block)
GroundedContextBuilder(event_bus=None)
DocumentProcessor.load_documents_from_folder(self, folder_path=None)
DocumentProcessor.split_text(self, text, max_chars=None, *, strategy=None)
KVFinalAnswerStreamFilter(*, anchored=False)
MCPClient.list_tools(self, refresh=False)
MCPToolAdapter(mcp_client, tool_definition, name_prefix="")
MCPToolRegistry(tool_prefix="mcp")
create_mcp_enhanced_registry(local_registry, mcp_configs=None, auto_load_from_settings=True,
    tool_prefix="mcp")
MCPServer(tool_registry, name="fair_llm_tools", version="1.0.0", prompts=None, resources=None)
BasicSecurityManager(patterns=None, *, allowed_egress=None, external_call_ceiling=0, events=None)
BasicSecurityManager.validate_input(self, input_data, schema=None)
BasicSecurityManager.sandbox_code_execution(self, code, language="python")
FileWorkQueue(root, *, events=None, limits=None)
FileWorkQueue.complete(self, job_id, *, worker_id, lease_token, succeeded, error=None)
CheckpointWorkRunner(queue, *, worker_id, sessions, limits=None)
CheckpointWorkRunner.run_one(self, agent, *, goal_key="goal")
CostBudget(*, session_usd_ceiling=0.0, day_usd_ceiling=0.0, rates=None,
    estimated_completion_tokens=0, day_ledger_path=None, events=None)
CostRates(usd_per_prompt_token=0.0, usd_per_completion_token=0.0)
JsonSessionStore(directory)
TextParser(do_strip=True, do_lowercase=True)
LongTermMemory.add_document(self, content, metadata=None)
CallableLifecycleHooks(*, pre_model=None, pre_tool=None, post_tool=None)
HookResult.modify_observation(observation, *, reason="")
DegradedResponse.for_kind(kind, message, *, provider=None)
"""


@pytest.mark.parametrize(
    "shape", SHAPES.replace("\n    ", " ").strip().splitlines(), ids=lambda s: s.partition("(")[0]
)
def test_shape(shape):
    name, _, parameters = shape.removesuffix(")").partition("(")
    ours = inspect.signature(operator.attrgetter(name)(fairlib)).parameters
    wanted = inspect.signature(eval(f"lambda {parameters}: None")).parameters.values()
    positional = [p.name for p in ours.values() if p.kind is p.POSITIONAL_OR_KEYWORD]
    theirs = [p.name for p in wanted if p.kind is p.POSITIONAL_OR_KEYWORD]
    assert positional[: len(theirs)] == theirs
    for parameter in wanted:
        default = ours[parameter.name].default
        if parameter.default is ...:
            assert default is not parameter.empty
        elif parameter.default is not parameter.empty:
            assert default == parameter.default, parameter.name
    needed = {p.name for p in ours.values() if p.default is p.empty and p.kind < p.VAR_KEYWORD}
    assert needed <= {p.name for p in wanted if p.default is p.empty}


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("DoneReason", "stop length tool_calls content_filter other"),
        ("SideEffect", "read_only external_read mutating external"),
        ("SourceLookupStatus", "found absent unavailable"),
        ("JobStatus", "pending claimed succeeded failed"),
        ("GuardType", "repeat_signature consecutive_error"),
        ("ModelInvocationOutcome", "completed failed"),
        (
            "DegradedResponse.Kind",
            "rate_limit timeout connection server_error auth quota context_length "
            "resource_exhausted circuit_open unknown",
        ),
    ],
)
def test_enum_values(name, values):
    members = operator.attrgetter(name)(fairlib)
    assert all(members[value.upper()].value == value for value in values.split())
