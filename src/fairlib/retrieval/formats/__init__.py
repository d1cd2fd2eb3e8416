"""Turns a file's bytes into text, by its name. A file that cannot be read raises `InputError`."""

from __future__ import annotations

import importlib
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import PurePath

from fairlib.core.errors import FairlibError, InputError, MissingExtraError, require_extra
from fairlib.retrieval.formats.parts import Part, ReadingOptions
from fairlib.retrieval.formats.worker import read_in_worker

_CODE = (
    ".py .pyi .js .jsx .mjs .ts .tsx .java .kt .scala .c .h .cc .cpp .hpp .cs .go .rs .rb .php "
    ".swift .sh .bash .ps1 .bat .sql .r .m .jl .lua .pl .css .vue .yaml .yml .toml .ini .cfg .xml"
)
# The suffixes, their reader, and the extra that it needs. "." is a name without a suffix.
_READERS = [
    (". .txt .text .log .rst .tex .adoc .org", "text.read_prose", ""),
    (".md .markdown .mdx", "text.read_markdown", ""),
    (_CODE, "text.read_code", ""),
    (".json .jsonl .ndjson", "text.read_json", ""),
    (".ipynb", "text.read_notebook", ""),
    (".csv .tsv", "text.read_csv", ""),
    (".pdf", "pdf.read_pdf", "documents"),
    (".html .htm .xhtml", "html.read_html", "documents"),
    (".docx .docm .doc .odt .rtf .epub .pptx .ppsx .ppt .odp", "office.read_document", "documents"),
    (".xlsx .xlsm .xlsb .xls .ods", "office.read_workbook", "documents"),
    (".eml", "mail.read_eml", "documents"),
    (".msg", "mail.read_msg", "documents"),
    (".png .jpg .jpeg .tif .tiff .bmp .webp", "media.read_scan", "ocr"),
    (".wav .mp3 .m4a .flac .ogg .opus", "media.read_recording", "audio"),
]
_READER_OF = {suffix: row[1:] for row in _READERS for suffix in row[0].split()}
_PACKAGES = {"documents": ["anydoc"], "ocr": ["pytesseract"], "audio": ["av", "transformers"]}
# A terminal does not show these, and a colour code would cling to the word after it.
_UNSHOWN = re.compile(r"\x1b\[[\d;]*[mK]|\0")


def reader_for(name: str) -> tuple[str, str]:
    """The reader of a file with this name, and the extra that it needs."""
    if (suffix := PurePath(name).suffix.lower() or ".") not in _READER_OF:
        raise InputError(f"{suffix} files are not supported.")
    return _READER_OF[suffix]


def is_document(name: str) -> bool:
    """Whether a person opens it with a program that is not a text editor, as with Word or mail."""
    reader, extra = _READER_OF.get(PurePath(name).suffix.lower(), ("", ""))
    return extra == "documents" and reader != "html.read_html"


def parts_of(name: str, data: bytes, options: ReadingOptions) -> list[Part]:
    extra = reader_for(name)[1]
    try:
        require_extra(extra, f"a {PurePath(name).suffix} file", *_PACKAGES.get(extra, ()))
    except MissingExtraError as error:
        raise InputError(str(error)) from None
    read = partial(read_in_worker, read_here) if extra in ("documents", "ocr") else read_here
    parts = [part for part in read(name, data, options) if part.text.strip()] if data else []
    if parts and all(part.layout == "unread" for part in parts):
        raise InputError(parts[0].text)
    return parts


def read_here(name: str, data: bytes, options: ReadingOptions) -> Iterator[Part]:
    module, _, function = reader_for(name)[0].partition(".")
    try:
        read = getattr(importlib.import_module(f"{__name__}.{module}"), function)
        for part in read(data, options):
            yield replace(part, text=_UNSHOWN.sub("", part.text))
    except FairlibError:
        raise
    except Exception as error:  # each library has its own errors for a file that it cannot parse
        kind, suffix = type(error).__name__, PurePath(name).suffix
        if kind in ("EncryptedError", "PasswordError") or "password" in str(error):
            raise InputError("it has a password: save a copy without one.") from None
        if kind in ("ResourceLimitError", "MemoryError") or "Cell limit" in str(error):
            raise InputError("it is too large once unpacked: split it.") from None
        raise InputError(f"it is damaged, empty, or no {suffix} file ({kind}).") from error
