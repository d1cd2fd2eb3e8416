"""Shows each image and PDF of a history in a form that the model can read."""

from __future__ import annotations

import base64
import threading
from dataclasses import replace

from fairlib.core.errors import DegradedResponse, require_extra
from fairlib.core.interfaces.llm import ModelCapabilities
from fairlib.core.message import Message, Pdf
from fairlib.core.sync import call_off_loop

# PDFium must not be used from two threads at once.
_reading = threading.Lock()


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
    require_extra("documents", "A PDF for a model that reads text alone", "pypdfium2")
    import pypdfium2

    try:
        with _reading, pypdfium2.PdfDocument(base64.b64decode(pdf.data)) as document:
            text = "\n\n".join(page.get_textpage().get_text_bounded() for page in document)
    except pypdfium2.PdfiumError:
        raise _unusable(f"{pdf.name} cannot be read: it is damaged, or has a password.") from None
    if not text.strip():
        raise _unusable(f"{pdf.name} has no text, as in a scan: use a model that reads PDFs.")
    return text.replace("\r\n", "\n")


def _unusable(message: str) -> DegradedResponse:
    return DegradedResponse.for_kind(DegradedResponse.Kind.UNSUPPORTED, message)
