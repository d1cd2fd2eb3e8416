import asyncio
import contextlib
import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairlib import (
    Action,
    AgentCapability,
    AgentEvent,
    AgentEventBus,
    AgentStepEvent,
    DegradedResponse,
    DoneReason,
    Example,
    Image,
    InputError,
    Message,
    PromptBuilder,
    RoleDefinition,
    StoreError,
    ToolRegistry,
    Usage,
)
from fairlib.core import records
from fairlib.core.jsontext import BrokenJSON, UnfinishedJSON, read_whole
from fairlib.core.schema import for_grammar

PNG = b"\x89PNG\r\n\x1a\n0000"
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)
OBJECTS = st.dictionaries(st.text(), VALUES, min_size=1, max_size=3)


def test_a_message_survives_its_stored_form():
    message = Message(
        "assistant",
        "hi",
        [Action("a", {"x": [1]}, "id", "theirs")],
        images=[PNG],
        importance="pinned",
        usage=Usage(1, 2, done_reason=DoneReason.LENGTH),
        reasoning="hm",
    )
    assert Message.from_dict(json.loads(json.dumps(message.to_dict()))) == message
    assert records.decode_record(records.encode_record(records.Step(message))).message == message
    assert Message("user", "hi").to_dict() == {"role": "user", "content": "hi"}


def test_format_1_records_open_and_newer_ones_are_refused():
    data = '{"call_id": "c", "status": "done", "text": "4"}'
    line = f'{{"version": 1, "kind": "CallResult", "data": {data}}}'
    assert records.decode_record(line) == records.CallResult("c", "done", "4")
    with pytest.raises(StoreError, match="upgrade"):
        records.decode_record(line.replace('"version": 1', '"version": 2'))
    with pytest.raises(StoreError, match="damaged"):
        records.decode_record(line[:40])


def test_an_edited_or_copied_message_is_converted_afresh():
    message = Message("user", "a")
    assert message.derived("k", lambda m: m.content) == "a"
    twin = copy.copy(message)
    message.content = "b"
    assert message.derived("k", lambda m: m.content) == "b"
    assert twin.derived("k", lambda m: m.content) == "a"


def test_bad_messages_are_refused():
    with pytest.raises(InputError, match="role"):
        Message("robot", "hi")
    with pytest.raises(InputError, match="PNG"):
        Message("user", "hi", images=[b"text"])


@given(OBJECTS)
def test_json_with_a_trailing_comma_reads_exactly(value):
    text = json.dumps(value, ensure_ascii=False)
    assert read_whole(text) == value
    assert read_whole(text[:-1] + ",}") == value


@given(OBJECTS, st.data())
def test_json_that_breaks_off_is_never_finished(value, data):
    text = json.dumps(value)
    with pytest.raises(UnfinishedJSON):
        read_whole(text[: data.draw(st.integers(1, len(text) - 1))])


@given(st.text("{}[]\"':,\\ a1#\n\0", max_size=20))
def test_any_text_reads_or_is_refused(text):
    with contextlib.suppress(BrokenJSON):
        assert isinstance(read_whole("{" + text), dict)


def test_python_literals_are_mended():
    assert read_whole("{a: True, 'b': None, 'c': 'it\\'s \"x\"'}") == {
        "a": True,
        "b": None,
        "c": 'it\'s "x"',
    }


@pytest.mark.parametrize(
    "text",
    ['{"a": 2 * 3}', '{"a": }', '{"a": 1 "b": 2}', '{"a": 1,000}', '{"a": [1}]', '{"a", "b"}'],
)
def test_json_that_needs_a_guess_is_refused(text):
    with pytest.raises(BrokenJSON):
        read_whole(text)


def test_deep_json_is_refused():
    with pytest.raises(BrokenJSON, match="deeper than 64"):
        read_whole("[" * 100_000)


def test_n8_a_grammar_gets_shapes_alone():
    inner = {"type": "string", "maxLength": 50_000, "pattern": "^(?=a)"}
    schema = {"type": "object", "properties": {"a": {"type": "array", "items": inner}}}
    assert for_grammar(schema)["properties"]["a"] == {"type": "array", "items": {"type": "string"}}
    assert inner["maxLength"] == 50_000


async def test_the_bus_takes_base_classes_async_callbacks_and_failures():
    bus, heard = AgentEventBus(), []

    async def later(event):
        heard.append("async")

    bus.subscribe(AgentEvent, lambda event: 1 / 0)
    handle = bus.subscribe(AgentEvent, lambda event: heard.append("base"))
    bus.subscribe(AgentStepEvent, later)
    event = AgentStepEvent(step=0, max_steps=1, history_length=1)
    bus.emit(event)
    bus.unsubscribe(handle)
    bus.emit(event)
    await asyncio.sleep(0)
    assert heard == ["base", "async", "async"]


def test_prompt_builder(stock):
    builder = PromptBuilder()
    builder.role_definition = RoleDefinition("You count.")
    builder.add_tool_registry(ToolRegistry([stock]))
    builder.worker_instructions.append(AgentCapability("w", "works").to_worker_instruction())
    clone = builder.clone()
    clone.examples.append(Example("an example"))
    system, question = builder.build_message_list([], "hi")
    assert system.content.startswith("You count.")
    assert "- stock: Units" in system.content and "- w: works" in system.content
    assert "an example" not in system.content and "an example" in clone.build_system_prompt_string()
    assert question == Message("user", "hi")


def test_failures_are_classified():
    class Limited(Exception):
        status_code = 429

    assert DegradedResponse.classify(Limited()).kind.value == "rate_limit"
    assert DegradedResponse.classify(TimeoutError()).retryable
    assert DegradedResponse.classify(ValueError("maximum context length is 8")).should_compress
    assert not DegradedResponse.classify(ValueError()).retryable


def test_only_webp_among_riff_files_is_an_image():
    assert Image.of(b"RIFF\n\0\0\0WEBPVP8 ").media_type == "image/webp"
    with pytest.raises(InputError):
        Image.of(b"RIFF\n\0\0\0WAVEfmt ")


def test_a_bad_message_is_an_input_error(tmp_path):
    for data in ({"role": "bot"}, {"role": "assistant", "tool_calls": [{}]}, "hello"):
        with pytest.raises(InputError):
            Message.from_dict(data)
    with pytest.raises(InputError, match="Cannot read"):
        Message("user", "x", images=[tmp_path / "no.png"])
