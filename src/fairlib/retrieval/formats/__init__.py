"""Turns a file's bytes into text, by its name. A file that cannot be read raises `InputError`."""

from __future__ import annotations

import importlib
import json
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from fairlib.core.errors import FairlibError, InputError, MissingExtraError, require_extra
from fairlib.core.files import text_of
from fairlib.retrieval.formats.parts import Layout, Part, ReadingOptions

OFFICE_SUFFIXES = (".docx", ".xlsx", ".xlsm", ".pptx")
_CODE = (
    ".py .pyi .js .jsx .mjs .ts .tsx .java .kt .scala .c .h .cc .cpp .hpp .cs .go .rs .rb .php "
    ".swift .sh .bash .ps1 .bat .sql .r .m .jl .lua .pl .css .vue .yaml .yml .toml .ini .cfg .xml"
)
_TEXT: dict[str, Layout] = {
    **dict.fromkeys(["", ".txt", ".text", ".log", ".rst", ".tex", ".adoc", ".org"], "prose"),
    **dict.fromkeys([".md", ".markdown", ".mdx"], "markdown"),
    **dict.fromkeys(_CODE.split(), "code"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "rows"),
}
# The suffixes, their reader, its extra, and the packages that it needs.
_READERS = [
    (".csv .tsv", "tables.read_csv", "", ""),
    (".pdf", "pdf.read_pdf", "documents", "pdfplumber"),
    (".html .htm .xhtml", "html.read_html", "documents", "bs4 lxml"),
    (".docx", "office.read_word", "documents", "mammoth bs4 lxml"),
    (".xlsx .xlsm", "office.read_excel", "documents", "openpyxl"),
    (".pptx", "office.read_slides", "documents", "pptx"),
    (".png .jpg .jpeg .tif .tiff .bmp .webp", "media.read_scan", "ocr", "pytesseract"),
    (".wav .mp3 .m4a .flac .ogg .opus", "media.read_recording", "audio", "av transformers"),
]
_READER_OF = {suffix: row[1:] for row in _READERS for suffix in row[0].split()}
_NEWER_FORMAT = {
    ".doc": ".docx",
    ".xls": ".xlsx",
    ".ppt": ".pptx",
    ".odt": ".docx",
    ".ods": ".xlsx",
}


def check_supported(name: str) -> None:
    suffix = PurePath(name).suffix.lower()
    if suffix not in _TEXT and suffix not in _READER_OF:
        cure = f": save it as {_NEWER_FORMAT[suffix]}" if suffix in _NEWER_FORMAT else ""
        raise InputError(f"{suffix} files are not supported{cure}.")


def parts_of(name: str, data: bytes, options: ReadingOptions) -> list[Part]:
    check_supported(name)
    suffix = PurePath(name).suffix.lower()
    if not data:
        return []
    try:
        if suffix in _TEXT:
            text = text_of(data)
            parts = _json_parts(text) if suffix == ".json" else None
            parts = parts or [Part(text, _TEXT[suffix], unit="line")]
        else:
            reader, extra, packages = _READER_OF[suffix]
            require_extra(extra, f"a {suffix} file", *packages.split())
            module, _, function = reader.partition(".")
            read = getattr(importlib.import_module(f"{__name__}.{module}"), function)
            parts = list(read(data, options))
    except MissingExtraError as error:
        raise InputError(str(error)) from None
    except FairlibError:
        raise
    except Exception as error:  # each library has its own errors for a file that it cannot parse
        raise InputError(f"it is damaged, or no {suffix} file ({type(error).__name__}).") from error
    return [part for part in parts if part.text.strip()]


def _json_parts(text: str) -> list[Part] | None:
    """A line for each value, after its path, so that any chunk says what its values are.

    None for JSON with comments and the like, which is of use as plain text.
    """
    try:
        value = json.loads(text, parse_float=str, parse_int=str, strict=False)
    except ValueError:
        return None
    joined = "\n".join(_json_lines(value, ""))
    return [Part(joined.encode(errors="replace").decode(), "rows")]


def _json_lines(value: Any, path: str) -> Iterator[str]:
    lead = f"{path}: " if path else ""
    if isinstance(value, dict):
        plain = {key: item for key, item in value.items() if not isinstance(item, dict | list)}
        if plain:
            yield lead + "; ".join(f"{key}: {_plain(item)}" for key, item in plain.items())
        for key, item in value.items():
            if key not in plain:
                yield from _json_lines(item, f"{path}.{key}"[-200:] if path else key)
    elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        for index, item in enumerate(value):
            yield from _json_lines(item, f"{path}[{index}]")
    elif value != []:
        yield lead + ", ".join(map(_plain, value if isinstance(value, list) else [value]))


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
