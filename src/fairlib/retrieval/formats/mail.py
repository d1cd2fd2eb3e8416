"""A mail's main header fields, its body and its attachments."""

from __future__ import annotations

import email.policy
import quopri
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from oxmsg import Message

from fairlib.core.errors import InputError
from fairlib.core.files import text_in_any_encoding
from fairlib.retrieval.formats import read_here, reader_for
from fairlib.retrieval.formats.html import html_text
from fairlib.retrieval.formats.parts import Part, ReadingOptions

_FIELDS = ("Subject", "From", "To", "Cc", "Date")
_ENCODING = "Content-Transfer-Encoding"
_SOFT_BREAK = re.compile(rb"=[ \t]*(\r\n?|\n)")


def read_eml(data: bytes, options: ReadingOptions) -> Iterator[Part]:
    mail: Any = email.message_from_bytes(
        data.lstrip(b"\xef\xbb\xbf\r\n"), policy=email.policy.default
    )
    texts, files, waiting = [], [], [mail]
    while waiting:
        part = waiting.pop()
        texts.append("\n".join(f"{name}: {part[name]}" for name in _FIELDS if part[name]))
        if part.is_multipart():  # of alternatives, HTML keeps tables
            best = part.get_content_subtype() == "alternative" and part.get_body(("html", "plain"))
            waiting += [best] if best else reversed(part.get_payload())
        elif part.get_filename() and (part.is_attachment() or not part["Content-ID"]):
            files.append((part.get_filename(), _content(part)))
        elif part.get_content_maintype() == "text":
            text = text_in_any_encoding(_content(part), part.get_content_charset())
            texts.append(html_text(text) if part.get_content_subtype() == "html" else text)
    return _parts(texts, files, options)


def _content(part: Any) -> Any:
    """Python's decoder trips over spaces at the ends of lines, and over lines that end in CR."""
    if encoding := part[_ENCODING]:
        is_quoted = encoding.cte == "quoted-printable"
        part.replace_header(_ENCODING, "8bit" if is_quoted else encoding.cte)
        if is_quoted:
            return quopri.decodestring(_SOFT_BREAK.sub(b"", part.get_payload(decode=True)))
    return part.get_payload(decode=True)


def read_msg(data: bytes, options: ReadingOptions) -> Iterator[Part]:
    mail = Message.load(data)
    to = ", ".join(f"{person.name} <{person.email_address}>" for person in mail.recipients)
    values = (mail.subject, mail.sender, to, None, mail.sent_date)
    head = "\n".join(f"{n}: {value}" for n, value in zip(_FIELDS, values, strict=True) if value)
    files = [(file.file_name or "", file.file_bytes) for file in mail.attachments]
    return _parts([head, mail.body or html_text(mail.html_body or "")], files, options)


def _parts(texts: list[str], files: list[Any], options: ReadingOptions) -> Iterator[Part]:
    texts += [f"Attachment: {name}" for name, _ in files if name]
    yield Part("\n\n".join(filter(None, map(str.strip, texts))), "markdown")
    for name, data in files:
        try:
            if data is None or reader_for(name)[1] == "audio":
                raise InputError("save it as a file of its own.")
            for part in read_here(name, data, options):
                yield replace(part, where={**part.where, "attachment": name})
        except InputError as error:
            yield Part(f"the attachment {name} was not read: {error}", "unread")
