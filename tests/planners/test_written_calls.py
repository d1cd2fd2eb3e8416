"""Calls and reasoning that a server left in the text of a reply."""

import json
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairlib import (
    AbstractChatModel,
    Agent,
    Message,
    ModelCapabilities,
    ModelStreamChunkEvent,
    ModelStreamResetEvent,
    tool,
)


class Writes(AbstractChatModel):
    """Streams each reply as text, `size` characters at a time."""

    def __init__(self, *replies, size=3, native=True):
        self.replies, self.size, self.native, self.asked = list(replies), size, native, []

    def get_model_capabilities(self):
        return ModelCapabilities(streaming=True, tool_calling=self.native)

    async def astream(self, messages, **kwargs):
        self.asked.append(messages)
        text = self.replies.pop(0)
        for start in range(0, len(text), self.size):
            yield Message("assistant", text[start : start + self.size])


def run(*replies, **how):
    """The calls made, the text that a reader is left with, and the result."""
    made, shown = [], ""

    @tool
    def reserve(sku: str, count: int = 1, price: Decimal | None = None, tags: list[str] = ()):
        """Hold stock."""
        made.append((sku, count, *filter(None, (price, tags))))
        return "held"

    for event in Agent(Writes(*replies, **how), tools=[reserve]).stream("go"):
        if isinstance(event, ModelStreamChunkEvent):
            shown += event.text
        elif isinstance(event, ModelStreamResetEvent):
            shown = ""
    return made, shown, event.result


def xml(**arguments):
    inside = "".join(f"<parameter={k}>\n{v}\n</parameter>\n" for k, v in arguments.items())
    return f"<function=reserve>\n{inside}</function>"


JSON = '{"sku": "0042", "count": 3}'
XML = xml(sku="0042", count=3)
PYTHON = 'reserve(sku="0042", count=3)'
# These may follow a sentence.
MARKED = [
    f"<tool_call>\n{XML}\n</tool_call>",
    f"{XML}\n</tool_call>",
    XML,
    XML.replace("\n", ""),
    XML.replace("\n", "\r\n"),
    f"<tool_call>\n{XML.removesuffix('</function>')}</tool_call>",
    f"<function=reserve>{JSON}</function>",
    f'<tool_call>{{"name": "reserve", "arguments": {JSON}}}</tool_call>',
    f'<|python_tag|>{{"name": "reserve", "parameters": {JSON}}}<|eom_id|>',
    '<|python_tag|>reserve.call(sku="0042", count=3)',
    f"<|tool_call_start|>[{PYTHON}]<|tool_call_end|>",
    f"<|python_start|>[{PYTHON}]<|python_end|>",
    f"[{PYTHON}]",
    f"[TOOL_CALLS]reserve[ARGS]{JSON}",
    f"[TOOL_CALLS]reserve[CALL_ID]a1B2c3D4e[ARGS]{JSON}</s>",
    f'[TOOL_CALLS] [{{"name": "reserve", "arguments": {JSON}}}]',
    f"reserve[ARGS]{JSON}",
    f"reserve{JSON}",
    '<|tool_call>call:reserve{sku:<|"|>0042<|"|>,count:3}<tool_call|>',
    "<start_function_call>call:reserve{sku:<escape>0042<escape>,count:3}<end_function_call>",
    'call:reserve{sku: "0042", count: 3}',
    "call:reserve{sku:0042,count:3}",
    f"<|channel|>commentary to=functions.reserve <|constrain|>json<|message|>{JSON}<|call|>",
    f"<|start|>assistant to=functions.reserve<|channel|>commentary json<|message|>{JSON}",
    f"<|start|>assistant<|channel|>analysis to=functions.reserve code<|message|>{JSON}",
    f"commentary to=functions.reserve json{JSON}",
    f"[functions.{PYTHON}]",
    f'<tools>\n{{"name": "reserve", "arguments": {JSON}}}\n</tools>',
    "<tool_call>reserve\n<arg_key>sku</arg_key>\n<arg_value>0042</arg_value>\n"
    "<arg_key>count</arg_key><arg_value>3</arg_value>\n</tool_call>",
]
WHOLE = [
    f'{{"type": "function", "function": {{"name": "reserve", "parameters": {JSON}}}}}',
    f'{{"type": "function", "name": "reserve", "parameters": {JSON}}}',
    json.dumps({"id": "a", "function": {"name": "reserve", "arguments": JSON}}),
    PYTHON,
    f"```tool_code\n{PYTHON}\n```",
    f"```tool_code\nprint({PYTHON})\n```",
    f"```tool_code\nprint(default_api.{PYTHON})\n```",
    f"<think>Three.</think>\n{XML}",
    f"[THINK]Three.[/THINK][TOOL_CALLS]reserve[ARGS]{JSON}",
    '<|channel>thought\nThree.<channel|>call:reserve{sku:<|"|>0042<|"|>,count:3}',
    "<|channel|>analysis<|message|>Three.<|end|><|start|>assistant"
    f"<|channel|>commentary to=functions.reserve<|message|>{JSON}<|call|>",
    f"<|tool_call_start|>[{PYTHON}]<|tool_call_end|>Holding them.",
]


@pytest.mark.parametrize("text", MARKED + WHOLE)
def test_a_written_call_runs_and_is_never_shown(text):
    for how in ({"size": 1}, {"size": 1000}, {"native": False}):
        assert run(text, "Held.", **how)[:2] == ([("0042", 3)], "Held.")


@pytest.mark.parametrize("text", MARKED)
def test_a_call_may_follow_a_sentence(text):
    for before in ("I will hold them.\n\n", "I will hold them.", "好的。", "Sure! "):
        made, shown, result = run(before + text, "Held.", size=1)
        assert (made, shown, result.output) == ([("0042", 3)], f"{before}Held.", "Held.")


@pytest.mark.parametrize("text", MARKED + WHOLE[:4])
def test_a_quoted_call_runs_nothing(text):
    for quoting in (
        "It looks like this:\n```\n{}\n```\nShall I?",
        "Like so:\n\n~~~text\n{}\n~~~",
        "Like so:\n````\n```\n{}\n```\n````",
        "Like so:\n\n{}\n\nShall I?",
        "I would write `{}`",
        "I would write {}",
        "The form is, e.g. {}",
        "The page says:\n> {}",
    ):
        answer = quoting.format(text)
        assert run(answer)[:2] == ([], answer)


@pytest.mark.parametrize(
    "answer",
    [
        f"```python\n{PYTHON}\n```",
        f"```\n{XML}\n```",
        "reserve(sku, count) holds stock.",
        f"{PYTHON} is the call.",
        f"Use this:\n{PYTHON}",
        "print(3)",
        f"print({PYTHON})",
        "<tools>saw, file</tools>",
        "[1, 2]",
        "[1] says so",
        "[]",
        "call:other{a:1}",
        "<b>Bold</b>",
        "c",
    ],
)
def test_other_answers_stay_as_they_are(answer):
    assert run(answer, size=1)[:2] == ([], answer)


@pytest.mark.parametrize(
    "text",
    [
        f"<tool_call>\n{xml(sku='a')}\n</tool_call>\n<tool_call>\n{xml(sku='b')}\n</tool_call>",
        "[reserve(sku='a'), reserve(sku='b')]",
        '[TOOL_CALLS]reserve[ARGS]{"sku":"a"}[TOOL_CALLS]reserve[ARGS]{"sku":"b"}',
        'reserve{"sku":"a"}reserve{"sku":"b"}',
        "call:reserve{sku:a}call:reserve{sku:b}",
        "; ".join(json.dumps({"name": "reserve", "parameters": {"sku": s}}) for s in "ab"),
        "<|call|><|start|>assistant".join(
            f'<|channel|>commentary to=functions.reserve<|message|>{{"sku":"{s}"}}' for s in "ab"
        ),
    ],
)
def test_several_calls_all_run(text):
    assert run(text, "Held.")[:2] == ([("a", 1), ("b", 1)], "Held.")


@pytest.mark.parametrize("before", ["", "First this one.\n", "Quoted: `<function=reserve>`.\n\n"])
@pytest.mark.parametrize("between", ["\nAnd then:\n", "\n\nNow the other.\n\n"])
def test_no_call_is_lost_to_the_words_between_calls(before, between):
    text = before + between.join(f"<tool_call>\n{xml(sku=sku)}\n</tool_call>" for sku in "abc")
    assert run(text, "Held.")[0] == [("a", 1), ("b", 1), ("c", 1)]


@pytest.mark.parametrize("text", [t for t in MARKED if t.startswith(("<", "[TOOL_CALLS]"))])
def test_a_marked_call_to_an_unknown_tool_is_no_answer(text):
    made, shown, result = run(text.replace("reserve", "reserv"), "Sorry.")
    assert (made, shown) == ([], "Sorry.") and "no tool named" in result.messages[-2].content


@pytest.mark.parametrize(
    "text",
    [
        xml(sku="12", price="0.10000000000000000001", tags='["x", "7"]'),
        "[reserve(sku='12', price=0.10000000000000000001, tags=('x', '7'))]",
        'call:reserve{sku:12,price:0.10000000000000000001,tags:[<|"|>x<|"|>,7]}',
    ],
)
def test_values_take_their_declared_types(text):
    assert run(text, "Held.")[0] == [("12", 1, Decimal("0.10000000000000000001"), ["x", "7"])]


@given(
    st.lists(st.sampled_from([*"a7 \n\\\"'{}[](),:é", "```", "null", "</function>"])).map("".join),
    st.integers(1, 9),
)
@settings(max_examples=25)
def test_any_text_arrives_exactly(sku, size):
    for text in (
        xml(sku=sku),
        f"[reserve(sku={sku!r})]",
        f'call:reserve{{sku:<|"|>{sku}<|"|>}}',
        f"[TOOL_CALLS]reserve[ARGS]{json.dumps({'sku': sku})}",
    ):
        assert run(text, "Held.", size=size)[:2] == ([(sku, 1)], "Held.")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        *((text[: text.index("0042") + 2], "cut off") for text in MARKED + WHOLE[:2]),
        (f"One moment.\n{XML[:-12]}", "cut off"),
        (XML.replace("</parameter>", "", 1), "no </parameter>"),
        (XML.replace("count", "sku"), "given twice"),
        ("[reserve('0042', 3)]", "needs its name"),
        ("[reserve(sku='a', count=2 * 3)]", "literals"),
        ("[reserve(sku=__import__('os').getcwd())]", "literals"),
        ("call:reserve{sku:" + "[" * 500 + "]" * 500 + "}", "nested deeper"),
    ],
)
def test_a_broken_call_never_runs_and_the_model_is_told(text, problem):
    made, _, result = run(text, "Sorry.")
    assert (made, result.output) == ([], "Sorry.")
    assert problem in result.messages[-2].content


@given(st.sampled_from(MARKED + WHOLE), st.data())
def test_a_damaged_call_raises_nothing(text, data):
    start = data.draw(st.integers(1, len(text)))
    damaged = text[:start] + text[data.draw(st.integers(start, len(text))) :]
    assert run(damaged, "Held.")[2].output


@pytest.mark.parametrize(
    ("text", "reasoning"),
    [
        *(
            (f"<{tag}>Six sevens.</{tag}>\n\nIt is 42.", "Six sevens.")
            for tag in ("think", "thinking", "Thought", "reasoning", "seed:think", "THINK")
        ),
        ("[THINK]Six sevens.[/THINK]It is 42.", "Six sevens."),
        ("◁think▷Six sevens.◁/think▷It is 42.", "Six sevens."),
        ("<|channel>thought\nSix sevens.<channel|>It is 42.", "Six sevens."),
        (
            "<|channel|>analysis<|message|>Six sevens.<|end|>"
            "<|start|>assistant<|channel|>final<|message|>It is 42.<|return|>",
            "Six sevens.",
        ),
        ("<think></think>\n<think>Six sevens.</think>It is 42.", "Six sevens."),
        *((f"{empty}It is 42.", "") for empty in ("<think></think>", "<think/>", " <think />\n")),
        ("</think>\n\nIt is 42.", ""),
        ("<|channel|>final<|message|>It is 42.", ""),
        # The prompt opened these.
        ("Six sevens.[/THINK]It is 42.", "Six sevens."),
        ("Six sevens.\n</thinking>\nIt is 42.", "Six sevens."),
        ("Six sevens.<|end|><|start|>assistant<|channel|>final<|message|>It is 42.", "Six sevens."),
        ("analysisSix sevens.assistantfinalIt is 42.", "Six sevens."),
    ],
)
def test_reasoning_stays_out_of_the_answer(text, reasoning):
    for size in (1, 4, 1000):
        _, shown, result = run(text, size=size)
        assert (shown, result.output) == ("It is 42.", "It is 42.")
        assert (result.messages[-1].reasoning or "").strip() == reasoning


@pytest.mark.parametrize(
    "answer",
    [
        "It ends with `[/THINK]`.",
        "So:\n```\nhm</think>Yes\n```",
        "Models write <think>hm</think> first.",
        "Close it with </thinking>",
        "<thinker> is no tag",
        "analysis shows it",
    ],
)
def test_quoted_reasoning_marks_stay(answer):
    _, shown, result = run(answer, size=2)
    assert (shown, result.output) == (answer, answer)
