"""Shows each image and PDF of a history in a form that the model can read."""

from __future__ import annotations

import base64
from dataclasses import replace

from fairlib.core.errors import DegradedResponse, InputError
from fairlib.core.interfaces.llm import ModelCapabilities
from fairlib.core.message import Message, Pdf
from fairlib.core.sync import call_off_loop
from fairlib.retrieval.formats import parts_of
from fairlib.retrieval.formats.parts import ReadingOptions, whole_text


async def with_usable_attachments(
    messages: list[Message], able: ModelCapabilities
) -> list[Message]:
    """The current question keeps its images, so that a model that cannot see them says so."""
    result = list(messages)
    for index in (i for i, message in enumerate(messages) if message.images or message.pdfs):
        message, later = messages[index], messages[index + 1 :]
        earlier = any(m.is_question for m in later)
        following = next((m for m in later if m.role != "tool"), None)
        if following and following.is_question:  # its turn failed, perhaps over them
            message = message.derived("without attachments", _without_attachments)
        if message.images and not able.vision and (earlier or message.role == "tool"):
            message = message.derived("without images", _without_images)
        if message.pdfs and not able.pdfs:
            message = await call_off_loop(message.derived, "with PDF text", _with_pdf_text)
        result[index] = message
    return result


def _without_attachments(message: Message) -> Message:
    notes = "".join(f"\n[{pdf.name} was left out]" for pdf in message.pdfs)
    message = replace(message, content=message.content + notes, pdfs=())
    return _without_images(message) if message.images else message


def _without_images(message: Message) -> Message:
    return replace(message, content=f"{message.content}\n[an image was left out]", images=())


def _with_pdf_text(message: Message) -> Message:
    texts = [f"File {pdf.name}:\n{_text_of(pdf)}" for pdf in message.pdfs]
    return replace(message, content="\n\n".join([*texts, message.content]), pdfs=())


def _text_of(pdf: Pdf) -> str:
    try:
        parts = parts_of("attached.pdf", base64.b64decode(pdf.data), ReadingOptions())
    except InputError as error:
        raise _unusable(f"{pdf.name} cannot be read: {error}") from None
    if not parts:
        raise _unusable(f"{pdf.name} has no text.")
    return whole_text(parts)


def _unusable(message: str) -> DegradedResponse:
    return DegradedResponse.for_kind(DegradedResponse.Kind.UNSUPPORTED, message)
