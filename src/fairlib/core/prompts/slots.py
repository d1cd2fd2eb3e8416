"""The words that fairlib itself says to a model. `agent_prompts` overrides any slot by name."""

AGENT_PROMPTS = {
    "react_format": (
        "Reply with one JSON object and nothing else:\n"
        '{"thought": "why", "action": {"tool_name": "a tool", "tool_input": {"field": "value"}}}\n'
        'Then stop. The result comes back as "Observation: ...". To answer the user, reply:\n'
        '{"thought": "why", "action": {"tool_name": "final_answer", "tool_input": "the answer"}}'
    ),
    "multi_action_format": (
        "Reply with one JSON object and nothing else:\n"
        '{"thought": "why", "actions": [{"tool_name": "a tool", '
        '"tool_input": {"field": "value"}}]}\n'
        "List several actions only if none needs another's result. Each result comes back as "
        '"Observation: [tool] ...". To answer the user, give this action alone:\n'
        '{"thought": "why", "actions": [{"tool_name": "final_answer", "tool_input": "the answer"}]}'
    ),
    "key_value_format": (
        "Reply in exactly this form:\n"
        "Thought: why\nAction:\ntool_name: a tool\ntool_input: its input, as JSON\n"
        'Then stop. The result comes back as "Observation: ...". To answer the user, reply:\n'
        "Thought: why\nAction:\ntool_name: final_answer\ntool_input: the answer"
    ),
    "tagged_format": (
        "You are an expert at calling functions. You get a question and a list of functions.\n"
        "Make one or more function calls that achieve what the question asks.\n"
        "If no function fits the question, answer it in plain words. If the question lacks a "
        "required parameter, ask for it.\n\n"
        "These are your tools:\n<tools>$tools</tools>\n\n"
        "Write calls in exactly this format, with NO other text. "
        "Give each parameter its correct type.\n"
        "<tool_call>[\n"
        '{"name": "first_function", "arguments": {"parameter": "value"}},\n'
        "... (further calls, if needed)\n"
        "]</tool_call>"
    ),
    "output_format": "Give your final answer as JSON alone, matching this schema:\n$schema",
    "parse_retry": "Your reply could not be used: $problem. Reply again, in the required format.",
    "answer_retry": "That answer was rejected: $problem\nGive a corrected answer.",
    "repeat_warning": (
        "You have made the same calls $count times and got the same results. "
        "Try something else, or answer with what you have."
    ),
    "error_warning": (
        "Your last $count steps all failed. Read the errors, then try another way "
        "or tell the user what is wrong."
    ),
}
