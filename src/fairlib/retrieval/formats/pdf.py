"""PDF pages, with their tables as rows. A page that is only a picture goes to OCR."""

from __future__ import annotations

import io
import logging
import threading
from collections.abc import Iterator
from typing import Any

import pdfplumber
from pdfminer.pdfdocument import PDFEncryptionError

from fairlib.core.errors import InputError
from fairlib.retrieval.formats import media
from fairlib.retrieval.formats.page_layout import Box, in_reading_order
from fairlib.retrieval.formats.parts import Part, ReadingOptions
from fairlib.retrieval.formats.tables import table_text

MAX_PAGES = 10_000
_LONGEST_SIDE_PIXELS = 6_000
# A stamp or a page number may be text on a page that is otherwise a scan.
_CHARS_BESIDE_A_SCAN = 40
# PDFium must not be used from two threads at once.
_rendering = threading.Lock()
logging.getLogger("pdfminer").setLevel(logging.ERROR)  # it warns of every odd font and colour


def read_pdf(data: bytes, options: ReadingOptions) -> Iterator[Part]:
    try:
        document = pdfplumber.open(io.BytesIO(data))
    except Exception as error:
        if any(isinstance(cause, PDFEncryptionError) for cause in (error, *error.args)):
            raise InputError("it has a password: save a copy without one.") from None
        raise
    found = has_pictures = False
    with document:
        if len(document.pages) > MAX_PAGES:
            raise InputError(f"it has more than {MAX_PAGES:,} pages.")
        for page in document.pages:
            text = _text(page)
            if len(text) < _CHARS_BESIDE_A_SCAN and page.images:
                has_pictures = True
                if media.reads_scans(options):
                    text = max(text, media.ocr(_picture(page, options), options), key=len)
            found = found or bool(text.strip())
            yield Part(text, where={"page": page.page_number})
            page.close()
    if has_pictures and not found:
        cure = "" if media.reads_scans(options) else f": {media.HOW_TO_READ_SCANS}"
        raise InputError(f"it has no text, only pictures{cure}.")


def _picture(page: Any, options: ReadingOptions) -> Any:
    dots = min(options.ocr_dpi, _LONGEST_SIDE_PIXELS * 72 / max(page.width, page.height))
    with _rendering:
        return page.to_image(resolution=dots).original


def _text(page: Any) -> str:
    boxes: list[Box] = []
    for table in page.find_tables():
        cells = table.extract(x_tolerance_ratio=0.15)
        rows = [[" ".join((cell or "").split()) for cell in row] for row in cells]
        if sum(sum(map(bool, row)) > 1 for row in rows) > 1:  # not a mere frame
            left, top, right, bottom = table.bbox
            boxes.append(Box(left, top, right, bottom, table_text(rows), is_block=True))
    tables, seen = list(boxes), set()
    for word in page.extract_words(x_tolerance_ratio=0.15):
        box = Box(word["x0"], word["top"], word["x1"], word["bottom"], word["text"])
        place = (round(box.left), round(box.top), box.text)  # bold may be printed twice
        if place not in seen and not any(table.holds(box) for table in tables):
            seen.add(place)
            boxes.append(box)
    return in_reading_order(boxes)
