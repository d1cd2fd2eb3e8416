"""Web pages. anydoc reads HTML only as a well-formed chapter of an e-book, so each is made one."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import anydoc
from lxml import etree, html

from fairlib.core.files import text_in_any_encoding
from fairlib.retrieval.formats.blocks import markdown_of
from fairlib.retrieval.formats.office import POWER, zipped
from fairlib.retrieval.formats.parts import Part, ReadingOptions

_BOOK = {
    "META-INF/container.xml": '<container><rootfile full-path="book.opf"/></container>',
    "book.opf": '<package><item id="a" href="page.xhtml"/><itemref idref="a"/></package>',
}
_UNSEEN = "//nav | //svg | //script | //style | //template | //noscript | //*[@hidden]"
_XML_NAME = re.compile(r"[a-zA-Z][\w:-]*")
_KEPT = re.compile(
    r"html|head|title|body|h\d|p|pre|br?|strong|s|del|[ou]l|li|t[rdh]|table|caption|m\w+"
)
_BLOCK = re.compile(
    r"div|section|article|aside|main|header|footer|figcaption|summary|center|d[td]|option|legend|"
    r"blockquote|address|form|button|hr"
)
# anydoc drops what stands in a list or a table but in no item or cell.
_STRAY = "[text()[normalize-space()] or *[not({})][normalize-space()]]"
_MALFORMED = (
    f"(//ul | //ol){_STRAY.format('self::li')} | //tr{_STRAY.format('self::td or self::th')}/.. | "
    f"//table{_STRAY.format('self::tr or self::caption')}"
)


def read_html(data: bytes, options: ReadingOptions) -> Iterator[Part]:
    declared = re.search(rb"""(?i)(?:charset|encoding)=["']?([\w-]+)""", data[:2048])
    text = text_in_any_encoding(data, declared[1].decode() if declared else None)
    yield Part(html_text(text), "markdown")


def html_text(source: str) -> str:
    parser = html.HTMLParser(encoding="utf-8", remove_comments=True, huge_tree=True)
    source = re.sub(r"(?i)[\0-\x08\v\f\x0e-\x1f]|</(body|html)>", " ", source)
    page = html.document_fromstring(f"{source}<p>".encode(errors="replace"), parser)
    for node in page.xpath(_UNSEEN):
        node.drop_tree()
    for node in list(page.iter(etree.Element)):
        _spell_out(node)
        if not all(map(_XML_NAME.fullmatch, node.attrib)):  # a stray quote would cost the page
            kept = {name: value for name, value in node.items() if _XML_NAME.fullmatch(name)}
            node.attrib.clear()
            node.attrib.update(kept)
    tags = {node.tag for node in page.iter(etree.Element)}
    etree.strip_tags(page, *(tag for tag in tags if tag == "main" or not _KEPT.fullmatch(tag)))
    for node in page.xpath(_MALFORMED):
        for inner in [node, *node.xpath("li | tr | tr/td | tr/th | td | th")]:
            inner.tag = "blockquote"
    chapter = {**_BOOK, "page.xhtml": etree.tostring(page, encoding="utf-8")}
    text = markdown_of(anydoc.to_document(zipped(chapter), "epub"))
    title = " ".join(page.findtext("head/title", "").split())
    return text if title in text else f"{title}\n\n{text}".strip()


def _spell_out(node: Any) -> None:
    """Writes what a tag means in the few tags, and the text, that anydoc reads."""
    if node.tag == "sup" and re.match(POWER, node.text or " "):
        node.text = f"^{node.text}"
    elif node.tag == "input" and node.get("type") in ("checkbox", "radio"):
        node.tail = ("☒ " if "checked" in node.attrib else "☐ ") + (node.tail or "")
    elif node.tag == "th":
        bold = html.Element("b")
        bold.text, node.text, bold[:] = node.text, None, node[:]
        node.append(bold)
    elif node.tag in ("ul", "ol") and node.xpath("parent::ul | parent::ol"):
        for item in node.xpath("preceding-sibling::*[1][self::li]"):
            item.append(node)
    elif _BLOCK.fullmatch(node.tag):
        node.addprevious(html.Element("p"))
        node.append(html.Element("p"))
