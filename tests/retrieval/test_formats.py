"""What the index holds is what the file says. Each test makes its own file."""

import json
import os
import re
import sqlite3
import sys
from email.message import EmailMessage
from pathlib import Path

import docx
import openpyxl
import pptx
import pytest
import xlwt
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import PageBreak, Paragraph, SimpleDocTemplate, Table

from fairlib import Agent, Config, DocumentProcessor, InputError, KnowledgeBase, ReadFileTool
from fairlib.retrieval.formats.tables import Labeller
from fairlib.retrieval.postgres.uploads import uploads_in
from fairlib.testing import ScriptedModel, call
from tests.pdfs import pdf_with
from tests.retrieval import files

COLUMNS = ["Part", "Depot", "Stock", "Price"]
STOCK = [[f"PX{n:03}", f"Hall {'ABC'[n % 3]}", str(3 * n), f"{n}.50"] for n in range(120)]
LAST = "Part: PX119; Depot: Hall C; Stock: 357; Price: 119.50"
PROSE = "These are the offices that the firm rents in other towns. " * 4
PLAIN = getSampleStyleSheet()["Normal"]


def text_of(name, data=None, **config):
    if data is not None:
        Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
    return DocumentProcessor({"enable_ocr": False, **config}).read_file_text(name)


def chunks_of(name):
    return DocumentProcessor({"enable_ocr": False}).process_file(name)


def line_with(word, name, data=None):
    return next(line for line in text_of(name, data).splitlines() if word in line)


def knowledge(**reading):
    settings = {"vector_store": {"backend": "markdown"}}
    settings["document_processing"] = {"enable_ocr": False, **reading}
    return KnowledgeBase("index", config=Config(rag_system=settings))


def sheet(rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save("a.xlsx")
    return "a.xlsx"


def table_in(kind, rows):
    name = f"a.{kind}"
    if kind == "xlsx":
        sheet(rows)
    elif kind == "pdf":
        SimpleDocTemplate(name).build([Table(rows, style=[("GRID", (0, 0), (-1, -1), 1, "black")])])
    elif kind == "docx":
        document = docx.Document()
        table = document.add_table(0, len(rows[0]))
        for row in rows:
            for cell, text in zip(table.add_row().cells, row, strict=True):
                cell.text = text
        document.save(name)
    elif kind == "html":
        body = "".join(f"<tr><td>{'<td>'.join(row)}" for row in rows)
        Path(name).write_text(f"<table>{body}</table>")
    elif kind == "md":
        ruled = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
        Path(name).write_text("\n".join(f"| {' | '.join(row)} |" for row in ruled))
    else:
        Path(name).write_text("\n".join(map(",".join, rows)))
    return name


KINDS = ["csv", "md", "html", "docx", "xlsx", "pdf"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "rows",
    [
        [["Tenant", "Anna Berg"], ["Landlord", "Tom Reed"], ["Deposit", "1900"]],
        [["Tenant", "Anna Berg"], ["Rent", "950"], ["Deposit", "1900"]],
        [["Tenant", "Anna Berg"], ["", "Leeds"], ["Deposit", "1900"]],
        [["Tenant:", "Anna Berg", "Flat:", "East"], ["Rent:", "950", "Deposit:", "1900"]],
        [["Anna Berg", "Oslo", "2000"], ["Tom Reed", "Leeds", "950"], ["Ida Moe", "Bonn", "1900"]],
    ],
)
def test_a_first_row_of_data_names_no_value(kind, rows):
    assert "Anna" not in line_with("1900", table_in(kind, rows))


@pytest.mark.parametrize("kind", KINDS)
def test_the_last_passage_of_a_long_table_names_its_columns(kind):
    name = table_in(kind, [COLUMNS, *STOCK])
    last, whole = chunks_of(name)[-1], text_of(name)
    assert last.page_content.endswith(LAST)
    assert whole[last.metadata["start"] : last.metadata["end"]] == last.page_content
    where = {"pdf": ("page", 4), "md": ("end_line", 122)}.get(kind, ("end_row", 121))
    assert kind in ("html", "docx") or last.metadata[where[0]] == where[1]


@pytest.mark.parametrize("names", [["0-17", "18-64", "65+"], ["2024", "2025", "2026"]])
def test_ranges_and_years_can_name_columns(names):
    rows = [["Place", *names], *([f"Town{n}", "1", "2", "3"] for n in range(5))]
    assert f"{names[1]}: 2" in line_with("Town4", table_in("csv", rows))


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_odd_rows_do_not_unseat_the_header(kind):
    rows = [["Name", "Town", "Joined", "Pay"], *[["Ida", "Bonn", "4 Mar 2024", "10"]] * 9]
    rows += [["Tom", "", "", ""], ["Eva", "Bonn", "", "n/a"], rows[0], ["Al", "Rom", "", "77"]]
    assert line_with("77", table_in(kind, rows)) == "Name: Al; Town: Rom; Pay: 77"


def test_a_pdf_table_goes_on_past_a_running_header_but_not_into_the_next_table():
    def margins(canvas, document):
        canvas.drawString(72, 800, "Stock list of May")
        canvas.drawString(72, 40, f"Page {document.page}")

    others = [["Oslo", "Quay", "7", "81"], ["Bonn", "Ring", "9", "82"], ["Rom", "Via", "4", "83"]]
    story = [Table([COLUMNS, *STOCK], 90), PageBreak(), Paragraph(PROSE, PLAIN), Table(others, 90)]
    SimpleDocTemplate("a.pdf").build(story, onFirstPage=margins, onLaterPages=margins)
    assert line_with("PX119", "a.pdf") == LAST
    assert "Stock" not in line_with("Bonn", "a.pdf")


@pytest.mark.parametrize(
    ("above", "wanted"),
    [("Made by,Ida,,", "Price: 119.50"), ("Goods,,,Money", "Money Price: 119.50")],
)
def test_a_row_above_the_header_is_a_note_or_a_group(above, wanted):
    line = line_with("PX119", table_in("csv", [above.split(","), COLUMNS, *STOCK]))
    assert line.split("; ")[1::2] == ["Depot: Hall C", wanted]


def test_a_sheet_that_is_too_large_is_named():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "corner"
    book.save("a.xlsx")
    with pytest.raises(InputError, match="too large"):
        text_of("a.xlsx")


def test_a_row_with_sentences_in_it_stays_in_one_passage():
    rows = [[part, "Ships late. Call first. Ask Ida", stock] for part, _, stock, _ in STOCK]
    chunks = chunks_of(table_in("html", [["Part", "Note", "Stock"], *rows]))
    assert len(chunks) > 3 and all(chunk.page_content.startswith("Part") for chunk in chunks)


def test_a_fact_box_names_each_value_by_its_own_row():
    facts = {"Type": "Public", **{f"Branch {letter}": "12" for letter in "ABCDEFGHIJKLM"}}
    rows = "".join(f"<tr><th>{name}<td>{value}" for name, value in facts.items())
    assert line_with("Branch M", "a.html", f"<table>{rows}</table>") == "Branch M; 12"


def test_each_table_on_a_sheet_has_its_own_header():
    staff = [["Name", "Age", "Pay"], ["Anna", 41, 5200], [], ["Tom", 35, 4800]]
    offices = [["Office", "Desks", "Rent"], ["Oslo", 9, 7300]]
    name = sheet([["Report"], [], *staff, [], *offices, [], ["Audited by", "Ida"], ["Fee", 77]])
    assert line_with("4800", name) == "Name: Tom; Age: 35; Pay: 4800"
    assert line_with("7300", name) == "Office: Oslo; Desks: 9; Rent: 7300"
    assert line_with("77", name) == "Fee; 77"
    name = sheet([staff[0], [*staff[1], None, *offices[0]], [*staff[3], None, *offices[1]]])
    assert line_with("7300", name) == "Office: Oslo; Desks: 9; Rent: 7300"


def test_merged_cells_and_a_header_of_two_rows():
    rows = [["Land", "Sales", None, "Cost", None], [None, "Plan", "Real", "Plan", "Real"]]
    rows += [["Norway", 1, 2, 3, 4], [None, 5, 6, 7, 8]]
    wanted = "Land: Norway; Sales Plan: 5; Sales Real: 6; Cost Plan: 7; Cost Real: 8"
    assert line_with("8", sheet(rows, ["A1:A2", "B1:C1", "D1:E1", "A3:A4"])) == wanted
    page = (
        "<table><tr><th rowspan=2>Land<th colspan=2>Sales<th colspan=2>Cost"
        "<tr><th>Plan<th>Real<th>Plan<th>Real<tr><td rowspan=2>Norway<td>1<td>2<td>3<td>4"
        "<tr><td>5<td>6<td>7<td>8</table>"
    )
    assert line_with("8", "a.html", page) == wanted


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
@pytest.mark.parametrize("corner", [("Land", ""), ("", "Land")])
def test_a_group_that_is_not_merged_names_each_of_its_columns(kind, corner):
    rows = [[corner[0], "Sales", "", "Cost", ""], [corner[1], "Plan", "Real", "Plan", "Real"]]
    rows += [["Norway", "1", "2", "3", "4"], ["Peru", "5", "6", "7", "8"]]
    wanted = "Land: Peru; Sales Plan: 5; Sales Real: 6; Cost Plan: 7; Cost Real: 8"
    assert line_with("Peru", table_in(kind, rows)) == wanted


@pytest.mark.parametrize("kind", ["csv", "xlsx", "html"])
def test_a_row_of_units_is_part_of_the_header(kind):
    name = table_in(kind, [COLUMNS, ["", "", "-", "EUR"], *STOCK])
    assert line_with("PX119", name) == LAST.replace("Price", "Price EUR")


@pytest.mark.parametrize("first", [["Al", "unknown", "n/a"], ["", "3", "n/a"], ["", "", "1999"]])
def test_a_first_row_with_missing_values_is_not_a_row_of_units(first):
    rows = [["Name", "Age", "Pay"], first, *([f"Ida {n}th", "41", f"{n}7"] for n in range(8))]
    assert line_with("77", table_in("csv", rows)) == "Name: Ida 7th; Age: 41; Pay: 77"


@pytest.mark.parametrize("at", [2, 14])
@pytest.mark.parametrize(
    ("columns", "wanted"),
    [
        ((0, 3), "Part: PX029; Price: 29.50"),
        ((0, 1, 1), "Part: PX029; Depot: Hall C; From: Hall C"),
    ],
)
def test_a_narrow_or_wordy_table_goes_on_after_an_empty_row(at, columns, wanted):
    rows = [[row[column] for column in columns] for row in [COLUMNS, *STOCK[:30]]]
    rows[0][2:] = ["From"] * (len(columns) - 2)
    assert line_with("PX029", sheet([*rows[:at], [], *rows[at:]])) == wanted


def test_what_stands_under_a_table_of_its_width_does_not_take_its_names():
    prices = [[row[0], row[3]] for row in [COLUMNS, *STOCK[:30]]]
    assert line_with("VAT", sheet([*prices, [], ["VAT", "29.50"]])) == "VAT; 29.50"
    places = [["Part", "Depot", "Shelf"], *([part, depot, "Top"] for part, depot, *_ in STOCK)]
    makers = [["Part", "Maker", "Land"], *([part, "Acme", "Peru"] for part, *_ in STOCK)]
    assert "Depot" not in line_with("Acme", sheet([*places, [], *makers]))


@pytest.mark.parametrize("value", ["3 Jan 2024", "Jan 3, 2024", "EUR 12", "12 kg"])
def test_a_value_with_no_break_spaces_is_still_a_value(value):
    value = value.replace(" ", "\xa0")
    rows = [["Name", "Town", "Entry"], *([name, "Bonn", value] for name in ("Al", "Ida", "Tom"))]
    assert "Name: Tom; Town: Bonn; Entry: " in line_with("Tom", sheet(rows))


@given(st.lists(st.lists(st.sampled_from(["", "a", "b:", "Cd", "7", "2024"]), max_size=5)))
def test_no_cell_of_any_table_is_lost(rows):
    for row, line in zip(rows, Labeller().lines(rows), strict=True):
        assert all(cell in line for cell in row)


def test_a_sheet_keeps_its_rows_formats_comments_and_filtered_rows():
    book = openpyxl.Workbook()
    for row in [[], [], ["Code", "Town", "Share"], [7, "Oslo", 0.25], [8, "Bonn", 0.75]]:
        book.active.append(row)
    book.active["A4"].number_format, book.active["C4"].number_format = "000", "0%"
    book.active["B4"].comment = openpyxl.comments.Comment("Check this", "Ida")
    book.active.row_dimensions[5].hidden = True
    book.create_sheet("Old").append(["Lyon", 0.5])
    book["Old"].sheet_state = "hidden"
    book.save("a.xlsx")
    table, hidden, comment = chunks_of("a.xlsx")
    assert "Code: 007; Town: Oslo; Share: 25%\nCode: 8; Town: Bonn" in table.page_content
    assert (table.metadata["start_row"], table.metadata["end_row"]) == (3, 5)
    assert (hidden.page_content, comment.page_content) == ("Lyon; 0.5", "Check this")


def drawn(*lines, turn=0):
    canvas = Canvas("a.pdf")
    canvas.setPageRotation(turn)
    for x, y, text in lines:
        canvas.drawString(x, y, text)
    canvas.save()
    return " ".join(text_of("a.pdf").split())


def test_a_pdf_word_broken_at_the_end_of_a_line_is_whole():
    assert "reimbursement" in drawn((60, 500, "Ask for reim-"), (60, 486, "bursement in May"))


@pytest.mark.parametrize("turn", [90, 180, 270])
def test_a_rotated_page_is_read_in_lines(turn):
    text = drawn((60, 500, "The first line"), (60, 486, "and the second"), turn=turn)
    assert "The first line and the second" in text


def test_bold_that_is_printed_twice_is_read_once():
    assert drawn((60, 500, "Keep out"), (60.3, 500, "Keep out")).count("Keep") == 1


@pytest.mark.parametrize(
    ("words", "order"), [("Fonts may number their own letters", 1), ("الرسوم تدفع كل شهر", -1)]
)
def test_a_font_with_its_own_map_and_right_to_left_text(words, order):
    glyphs = {letter: number for number, letter in enumerate(dict.fromkeys(words), 300)}
    line = [glyphs[letter] for letter in words[::order]]
    data = files.pdf_in_own_font([line], {number: c for c, number in glyphs.items()})
    assert words in text_of("a.pdf", data)


def test_text_that_cannot_be_decoded_is_not_indexed():
    line = [ord(letter) - 29 for letter in "This font does not say what its letters are"]
    with pytest.raises(InputError, match="page 1 has no text that can be read"):
        text_of("a.pdf", files.pdf_in_own_font([line] * 3))


def test_a_scanned_page_is_named_and_the_other_pages_go_in():
    Image.new("RGB", (60, 80), "grey").save("scan.png")
    canvas = Canvas("a.pdf")
    canvas.drawImage("scan.png", 0, 0, 595, 842)
    canvas.showPage()
    canvas.drawString(50, 700, "The fee is 40")
    canvas.save()
    report = (index := knowledge()).ingest("a.pdf")
    assert [reason[:18] for reason in report.skipped.values()] == ["page 1 has no text"]
    (found,) = index.retrieve("fee text page")
    assert text_of("a.pdf")[found.metadata["start"] :] == found.page_content == "The fee is 40"
    uploads = uploads_in(index)
    assert uploads.add("ida", "a.pdf", Path("a.pdf").read_bytes()) == "a.pdf"


def test_a_pdf_keeps_powers_form_fields_and_comments():
    def additions(canvas, document):
        canvas.acroForm.textfield(name="Tenant", value="Anna Berg", x=60, y=300)
        canvas.acroForm.checkbox(name="Pets", checked=True, x=60, y=200)
        canvas.acroForm.checkbox(name="Smoker", x=60, y=100)
        canvas.textAnnotation("Ask Tom")

    story = [Paragraph("The limit is 10<super>6</super> cells.", PLAIN)]
    SimpleDocTemplate("a.pdf").build(story, onFirstPage=additions)
    text = text_of("a.pdf")
    assert all(s in text for s in ("10^6", "Tenant: Anna Berg", "☒ Pets", "☐ Smoker", "Ask Tom"))


def test_word_loses_nothing_that_a_reader_sees():
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Draft of May"
    document.sections[0].footer.paragraphs[0].text = "Leeds office"
    paragraph = document.add_paragraph()
    for text, raised in [("10", False), ("6", True), (" on the 4", False), ("th", True)]:
        paragraph.add_run(text).font.superscript = raised
    document.add_comment(paragraph.runs[0], "Is this right?")
    for style, text in [("List Number", "Rent"), (None, "Aside"), ("List Number", "Notice")]:
        document.add_paragraph(text, style)
    fraction = "<m:f><m:num><m:r><m:t>a</m:t></m:r></m:num><m:den><m:r><m:t>b</m:t></m:r></m:den>"
    pieces = [f"<m:oMath>{fraction}</m:f></m:oMath>"]
    for label, state in [("Tea", '<w:default w:val="0"/>'), ("Coffee", "<w:checked/>")]:
        pieces.append(
            '<w:r><w:fldChar w:fldCharType="begin"><w:ffData><w:checkBox><w:sizeAuto/>'
            f"{state}</w:checkBox></w:ffData></w:fldChar></w:r>"
            f'<w:r><w:fldChar w:fldCharType="end"/></w:r><w:r><w:t>{label}</w:t></w:r>'
        )
    for piece in pieces:
        document.element.body.insert(0, parse_xml(f"<w:p {nsdecls('w', 'm')}>{piece}</w:p>"))
    document.save("a.docx")
    seen = ["Draft of May", "Leeds office", "10^6 on the 4th", "Is this right?", "2. Notice"]
    text = text_of("a.docx")
    assert [s for s in [*seen, r"\frac{a}{b}", "☐Tea", "☒Coffee"] if s not in text] == []


def test_html_loses_nothing_that_a_reader_sees():
    page = (
        '<title>Terms</title><nav>Home</nav><p hidden>Old</p><ol start="7"><li>Rent<li>Notice</ol>'
        '<ol type="i" start="4"><li>Keys</ol><p @click="x" a:b>10<sup>6</sup> cells<o:p></o:p></p>'
        "<p><input type=checkbox checked>Tea</p><dl><dt>Fee<dd>40</dl>"
    )
    lines = ["Terms", "7. Rent", "8. Notice", "iv. Keys", "10^6 cells", "☒ Tea", "Fee", "40"]
    assert list(filter(None, text_of("a.html", page).split("\n"))) == lines
    assert text_of("a.html", "<div>" * 400 + "Deep") == "Deep"


@pytest.mark.parametrize(
    "page",
    [
        "<div>one</div><div>two</div>",
        "<ul><li>one</li><ul><li>two</li></ul></ul>",
        "<ul>one<li>two</ul>",
        '<p class="a"" b<c>one<p title=d e"f=1>two',
        '<table><tr><td colspan=2 a"b<c>one<tr><td>two</table>',
        "<ol><div><li>one</li></div></ol></body></html>two",
        "<table><form><tr><td>one<td>two</tr></form></table>",
        "<table><td>one<td>two</table>",
        "<table><tr>one<td>two</table>",
        "<table><tr><td><table><tr><td>one</table><td>two</table>",
    ],
)
def test_careless_html_keeps_its_words_apart(page):
    assert re.findall("[a-z]+", text_of("a.html", page)) == ["one", "two"]


def test_slides_keep_their_numbers_and_the_figures_of_a_chart():
    deck, figures = pptx.Presentation(), CategoryChartData()
    figures.categories = ["Spring", "Summer"]
    figures.add_series("Ducks", (120, 175))
    slides = [deck.slides.add_slide(deck.slide_layouts[6]) for _ in range(3)]
    slides[0].notes_slide.notes_text_frame.text = "Smile"
    slides[2].shapes.add_chart(XL_CHART_TYPE.PIE, 0, 0, 9000, 9000, figures)
    deck.save("a.pptx")
    note, chart = chunks_of("a.pptx")
    assert (note.metadata["slide"], chart.metadata["slide"]) == (1, 3)
    assert "Summer; Ducks: 175" in chart.page_content


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Name;Straße;Betrag\nJörg Böhm;Mühlenweg 3;12,50 €"),
        ("cp1252", "name,price\ncafé,3"),
        ("cp1251", "Имя;Город\nИван Петров;Москва"),
        ("cp1250", "Imię;Miasto\nŁukasz;Łódź"),
        ("cp932", "名前,住所\n山田花子,大阪"),
        ("gbk", "姓名,城市\n张伟,北京"),
        ("cp949", "이름,도시\n김민수,서울"),
    ],
)
def test_a_windows_or_asian_code_page(encoding, text):
    assert text_of("a.txt", text.encode(encoding)) == text
    page = f"<meta charset={encoding}><pre>{text}</pre>"
    assert text in text_of("a.html", page.encode(encoding))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["Иван Петров живёт в Москве.\n", "The fee is 40 euros.\n"])
def test_utf_16_without_its_mark_is_refused(encoding, text):
    with pytest.raises(InputError, match="save it as UTF-8"):
        text_of("a.txt", text.encode(encoding))


@pytest.mark.parametrize("data", [bytes(64), bytes(range(256)), files.doc("The fee is 40")])
def test_a_binary_file_is_not_taken_for_text(data):
    with pytest.raises(InputError, match="as a binary file does"):
        text_of("a.txt", data)


def test_the_colours_of_a_terminal_hide_no_word():
    line = "\x1b[1;31mFailure\x1b[0m\x1b[K at six"
    cells = [{"cell_type": "code", "source": "run()", "outputs": [{"text": [line]}]}]
    assert line_with("six", "a.ipynb", json.dumps({"cells": cells})) == "Failure at six"
    Path("a.log").write_text(line)
    (index := knowledge()).ingest("a.log")
    assert [found.page_content for found in index.retrieve("failure")] == ["Failure at six"]


def test_a_heading_may_follow_a_no_break_space():
    Path("a.md").write_text("#\xa0Fees\n\nThey are 40 euros.")
    assert chunks_of("a.md")[0].metadata["heading"] == "Fees"


def test_json_lines_read_as_an_array_does_and_keep_their_lines():
    records = [{"name": "Jörg", "tags": ["猫"]}, {"name": "Ida", "pay": 7.5}]
    first, second = map(json.dumps, records)
    whole = text_of("a.json", json.dumps(records))
    assert text_of("a.jsonl", f"{first}\n  \n{second}\n") == whole
    assert "Jörg" in whole and "猫" in whole
    Path("a.jsonl").write_text(f'// May\n{first}\n\n{second}\n{{"name": "Cut sh')
    (chunk,) = chunks_of("a.jsonl")
    assert chunk.page_content == f'// May\n{whole}\n{{"name": "Cut sh'
    assert (chunk.metadata["start_line"], chunk.metadata["end_line"]) == (1, 5)


def test_older_and_open_formats():
    assert text_of("a.doc", files.doc("The fee is 40")) == "The fee is 40"
    assert "The fee is 40" in text_of("a.ppt", files.ppt("The fee is 40"))
    assert text_of("a.msg", files.msg("Fee", "It is 40 €")) == "Subject: Fee\n\nIt is 40 €"
    assert text_of(files.epub("a.epub", "<h1>Fees</h1><p>40</p>")) == "# Fees\n\n40"
    rich = r"{\rtf1\ansi{\header Draft\par}Caf\'e9 10{\super 6}\par}"
    assert text_of("a.rtf", rich) == "Draft\n\nCafé 10^6"

    raised = '<style:style style:name="T1"><style:text-properties style:text-position="super"/>'
    body = '<text:p>10<text:span text:style-name="T1">6</text:span><office:annotation>'
    body += "<text:p>Sure?</text:p></office:annotation></text:p>"
    name = files.open_document("a.odt", "text", body, f"{raised}</style:style>")
    assert text_of(name) == "10^6\n\nSure?"
    slide = '<draw:page draw:name="p"><draw:frame><draw:text-box><text:p>{}</text:p>'
    slide += "</draw:text-box></draw:frame></draw:page>"
    name = files.open_document("a.odp", "presentation", slide.format("One") + slide.format("Two"))
    assert {c.metadata["slide"]: c.page_content for c in chunks_of(name)} == {1: "One", 2: "Two"}


def test_older_and_open_workbooks():
    rows, book = [COLUMNS, STOCK[-1]], xlwt.Workbook()
    stock, body = book.add_sheet("Stock"), ""
    for number, row in enumerate(rows):
        cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
        body += f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>"
        for column, text in enumerate(row):
            stock.write(number, column, text)
    book.save("a.xls")
    table = f'<table:table table:name="Stock">{body}</table:table>'
    for name in ("a.xls", files.open_document("a.ods", "spreadsheet", table)):
        (chunk,) = chunks_of(name)
        assert chunk.page_content.endswith(LAST)
        assert (chunk.metadata["sheet"], chunk.metadata["end_row"]) == ("Stock", 2)


def test_a_mail_is_read_with_its_attachments():
    mail = EmailMessage()
    mail["Subject"], mail["From"] = "Gebühr", "ida@example.com"
    mail.set_content("See the bill.")
    mail.add_alternative("<p>See the <b>bill</b>.</p>", subtype="html")
    mail.add_attachment(pdf_with("Fee 40"), "application", "pdf", filename="bill.pdf")
    mail.add_attachment(b"\0", "application", "zip", filename="rest.zip")
    Path("a.eml").write_bytes(bytes(mail))
    with pytest.warns(UserWarning, match="rest.zip was not read"):
        body, bill = chunks_of("a.eml")
    assert body.page_content.startswith("Subject: Gebühr\nFrom: ida@example.com\n\nSee the bill.")
    assert (bill.page_content, bill.metadata["attachment"]) == ("Fee 40", "bill.pdf")


@pytest.mark.parametrize("encoding", ["quoted-printable", "base64"])
@pytest.mark.parametrize("line_end", [b"\r\n", b"\r", b" \n", b" \r\n"])
def test_a_mail_is_decoded_whatever_ends_its_lines(encoding, line_end):
    text = "Die Gebühr für Jörg beträgt 40 €. " * 5 + "Ende."
    mail = EmailMessage()
    mail.set_content(f"<p>{text}</p>", subtype="html", cte=encoding)
    mail.add_attachment(text, filename="note.txt", cte=encoding)
    lines = (
        line + (line_end if line else line_end.strip(b" ")) for line in bytes(mail).splitlines()
    )
    assert text_of("a.eml", b"".join(lines)).count(text) == 2


def test_a_notebook_gives_its_cells_and_what_they_printed():
    outputs = [{"text": ["42"]}, {"data": {"image/png": "AAAA"}}]
    cells = [{"cell_type": "markdown", "source": ["# Sums"]}]
    cells += [{"cell_type": "code", "source": "print(6 * 7)", "outputs": outputs}]
    text = text_of("a.ipynb", json.dumps({"cells": cells}))
    assert text.split() == ["#", "Sums", "```", "print(6", "*", "7)", "42", "```"]


def test_attachments_and_the_file_tool_read_documents_too():
    Path("a.doc").write_bytes(files.doc("The fee is 40"))
    Path("b.txt").write_bytes("Die Gebühr für Jörg".encode("cp1252"))
    Path("c.pdf").write_bytes(pdf_with("Due in May"))
    model = ScriptedModel([call("read_file", path="c.pdf"), "Done."])
    Agent(model, tools=[ReadFileTool(".")]).run("Read.", files=["a.doc", "b.txt"])
    sent = "".join(message.content for message in model.requests[-1].messages)
    assert all(text in sent for text in ("The fee is 40", "Gebühr für Jörg", "Due in May"))
    assert "%PDF" not in sent


@pytest.mark.parametrize("suffix", ["pdf", "docx", "doc", "xls", "ods", "epub", "msg"])
def test_a_damaged_file_is_named(suffix):
    with pytest.raises(InputError, match=f"a.{suffix}: it is damaged"):
        text_of(f"a.{suffix}", files.doc("Cut short")[:600].replace(b"\0", b"0"))


@pytest.mark.parametrize("suffix", ["docx", "xlsx", "pptx"])
def test_an_encrypted_office_file_is_named(suffix):
    data = files.compound_file({"EncryptionInfo": b"1", "EncryptedPackage": b"2"})
    with pytest.raises(InputError, match="it has a password"):
        text_of(f"a.{suffix}", data)


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a shell script")
@pytest.mark.parametrize(
    ("script", "seconds", "reason"),
    [("kill -SEGV $PPID", 120, "crashed"), ("exec sleep 7", 5, "took more than 5 seconds")],
)
def test_a_parser_that_crashes_or_hangs_costs_only_its_file(script, seconds, reason, monkeypatch):
    Path("bin").mkdir()
    Path("bin/tesseract").write_text(f"#!/bin/sh\n{script}\n")
    Path("bin/tesseract").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').resolve()}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr("fairlib.retrieval.formats.worker._idle", idle := {})
    Path("d").mkdir()
    Image.new("RGB", (9, 9)).save("d/a.png")
    Path("d/b.rtf").write_text(r"{\rtf1 Fine}")
    report = knowledge(enable_ocr=True, max_read_seconds=seconds).ingest("d")
    assert [reason in given for given in report.skipped.values()] == [True]
    assert [Path(path).name for path in report.added] == ["b.rtf"]
    idle.popitem()[1].communicate()  # it ends when its input does


def test_files_that_older_readers_indexed_are_read_again():
    Path("d").mkdir()
    Path("d/a.txt").write_text("The fee is 40")
    os.utime("d/a.txt", (1, 1))
    knowledge().ingest("d")
    with sqlite3.connect("index/knowledge.db") as db:  # as the release wrote them
        for name in ("stamp", "digest"):
            db.execute(f"UPDATE file SET {name} = replace({name}, 'semantic 3 False', 'semantic')")
    db.close()
    assert len(knowledge().ingest("d").updated) == len(knowledge().ingest("d").unchanged) == 1
    assert [found.page_content for found in knowledge().retrieve("fee")] == ["The fee is 40"]
