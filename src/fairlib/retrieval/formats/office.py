"""Word, Excel and PowerPoint files."""

from __future__ import annotations

import datetime
import io
import warnings
import zipfile
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from fairlib.core.errors import InputError
from fairlib.retrieval.formats.parts import Part, ReadingOptions
from fairlib.retrieval.formats.tables import table_part, table_text

_OLE = b"\xd0\xcf\x11\xe0"
_MAX_CELLS = 20_000_000


def _package(data: bytes, options: ReadingOptions) -> io.BytesIO:
    """These files are archives. `zipfile` unpacks no more of an entry than it declares."""
    if data.startswith(_OLE):
        raise InputError("it has a password, or is in the format of before 2007: save it anew.")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > options.max_file_bytes:
            raise InputError(f"it unpacks to more than {options.max_file_bytes:,} bytes.")
    return io.BytesIO(data)


def read_word(data: bytes, options: ReadingOptions) -> Iterator[Part]:
    import mammoth

    from fairlib.retrieval.formats.html import read_html

    converted = mammoth.convert_to_html(
        _package(data, options),
        style_map="p[style-name='Title'] => h1:fresh",
        convert_image=lambda image: [],
        include_embedded_style_map=False,
    )
    return read_html(converted.value, options)


def read_excel(data: bytes, options: ReadingOptions) -> Iterator[Part]:
    import openpyxl

    cells = 0

    def rows_of(sheet: Any) -> Iterator[list[str]]:
        nonlocal cells
        sheet.reset_dimensions()  # programs state wrong ones
        for row in sheet.iter_rows():
            if (cells := cells + len(row) + 1) > _MAX_CELLS:
                raise InputError(f"it has more than {_MAX_CELLS:,} cells.")
            yield [_shown(cell.value, cell.number_format or "") for cell in row]

    with warnings.catch_warnings(action="ignore"):  # of features that reading leaves out
        book = openpyxl.load_workbook(_package(data, options), read_only=True, data_only=True)
        parts = [table_part(rows_of(sheet), sheet=sheet.title) for sheet in book.worksheets]
    yield from parts


def _shown(value: Any, number_format: str) -> str:
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    if set(number_format) == {"0"} and value == int(value):  # a code with leading zeros
        return str(int(value)).zfill(len(number_format))
    number = Decimal(f"{value:.15g}")  # as many digits as Excel keeps
    if "%" in number_format and '"%' not in number_format and "\\%" not in number_format:
        return f"{(number * 100).normalize():f}%"
    return str(value) if isinstance(value, int) else f"{number.normalize():f}"


def read_slides(data: bytes, options: ReadingOptions) -> Iterator[Part]:
    import pptx

    for number, slide in enumerate(pptx.Presentation(_package(data, options)).slides, 1):
        title = slide.shapes.title
        texts = [f"# {' '.join(title.text.split())}"] if title and title.text.strip() else []
        texts += _shape_texts([shape for shape in slide.shapes if shape != title])
        notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
        if notes and notes.text.strip():
            texts.append(f"Notes: {notes.text}")
        text = "\n\n".join(filter(None, texts)).replace("\v", "\n")
        yield Part(text, "markdown", {"slide": number})


def _shape_texts(shapes: Any) -> Iterator[str]:
    for shape in sorted(shapes, key=lambda shape: (shape.top or 0, shape.left or 0)):
        if hasattr(shape, "shapes"):
            yield from _shape_texts(shape.shapes)
        elif getattr(shape, "has_table", False):
            rows = [[cell.text for cell in row.cells] for row in shape.table.rows]
            yield table_text(rows, has_header=None if shape.table.first_row else False)
        elif shape.has_text_frame:
            yield shape.text_frame.text.strip()
