"""A model's Markdown as HTML. It can hold no tag of its own, no image and no style."""

from __future__ import annotations

import functools
import html
import re
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from markdown_it import MarkdownIt
from markupsafe import Markup
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.texmath import texmath_plugin
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_all_lexers, get_lexer_by_name

from fairlib.apps.terminal import inert
from fairlib.apps.view import is_doubtful
from fairlib.core.grounding import CitationReport

# Longer ones are shown plain: some lexers take time that grows faster than the text.
_LONGEST_CODE, _LONGEST_FORMULA = 20_000, 2_000
_MATH_ATTRIBUTES = frozenset(
    [
        "display",
        "mathvariant",
        "stretchy",
        "fence",
        "form",
        "accent",
        "accentunder",
        "movablelimits",
        "linethickness",
        "columnalign",
        "displaystyle",
        "scriptlevel",
        "minsize",
        "maxsize",
        "width",
        "lspace",
        "rspace",
    ]
)
_MARKERS = re.compile(r"\[S?\d{1,6}(?:\s*[,;–-]\s*S?\d{1,6})*\]")
_FORMATTER = HtmlFormatter[str](nowrap=True)
_lexer = functools.cache(get_lexer_by_name)


def _mathml(element: Element) -> str:
    """The converter's own output would pass on tags and addresses that stand in a formula."""
    tag = element.tag if re.fullmatch("m[a-z]+", element.tag) else "mrow"
    allowed = (item for item in element.attrib.items() if item[0] in _MATH_ATTRIBUTES)
    attributes = "".join(f' {name}="{html.escape(value)}"' for name, value in allowed)
    text = html.escape(html.unescape(element.text or ""))
    return f"<{tag}{attributes}>{text}{''.join(map(_mathml, element))}</{tag}>"


def _math(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> str:
    token = tokens[index]
    is_block = token.type != "math_inline"
    try:
        if len(token.content) > _LONGEST_FORMULA:
            raise ValueError
        shown = _mathml(
            convert_to_element(token.content, display="block" if is_block else "inline")
        )
    except Exception:  # it has no base class for what it cannot read
        shown = f"<code>{html.escape(token.content)}</code>"
    return f'<span class="formula" tabindex="0">{shown}</span>' if is_block else shown


@functools.cache
def _languages() -> frozenset[str]:
    """Asked for a name that it lacks, Pygments searches all installed packages."""
    return frozenset(name for _, names, *_ in get_all_lexers(plugins=False) for name in names)


def _code(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> str:
    code, language = tokens[index].content, (tokens[index].info.lower().split() or [""])[0]
    if language in _languages() and len(code) <= _LONGEST_CODE:
        shown = highlight(code, _lexer(language), _FORMATTER)
    else:
        shown = html.escape(code)
    return (
        f'<div class="code"><div class="code-head"><span>{html.escape(language[:30])}</span>'
        '<button type="button" data-do="copy-code">Copy</button></div>'
        f'<pre tabindex="0"><code>{shown}</code></pre></div>'
    )


def _text(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> str:
    """Markers become buttons, and a sentence that its source does not bear out is marked."""
    text, report = html.escape(tokens[index].content), env["citations"]
    if report is None:
        return text
    doubts = [check for check in report.checks if is_doubtful(check)]
    known = {source.marker for source in report.sources}

    def button(number: re.Match[str]) -> str:
        marker = f"[S{number[1]}]"
        if marker not in known:
            return f'<span class="cite missing">{number[1]}?</span>'
        return (
            f'<button type="button" class="cite" data-do="cite" data-marker="{marker}" '
            f'aria-label="Source {number[1]}">{number[1]}</button>'
        )

    def buttons(found: re.Match[str]) -> str:
        if not (known or "S" in found[0]):
            return found[0]
        return re.sub(r"\s*[,;]?\s*S?(\d+)", button, found[0][1:-1])

    if claims := {html.escape(check.claim.rstrip(".!? ")) for check in doubts} - {""}:
        claim = "|".join(map(re.escape, sorted(claims, key=len, reverse=True)))
        text = re.sub(rf"(?<![\w&#])(?:{claim})(?!\w)", r'<mark class="doubt">\g<0></mark>', text)
    return _MARKERS.sub(buttons, text)


def _link(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> str:
    address = html.escape(tokens[index].attrs["href"])
    return f'<a href="{address}" title="{address}" target="_blank" rel="noopener noreferrer">'


def _cell(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> str:
    side = tokens[index].attrs.get("style", "").partition(":")[2]
    return f'<{tokens[index].tag} class="{side}">'


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return is_web_address(url) or url.startswith("mailto:")


def is_web_address(url: str) -> bool:
    return url.lower().startswith(("https://", "http://"))


_PARSER = _Parser("commonmark", {"html": False, "breaks": True})
_PARSER.enable(["table", "strikethrough"]).disable("image")
_PARSER.use(texmath_plugin, delimiters="brackets")
_PARSER.use(
    dollarmath_plugin, allow_labels=False, allow_space=False, allow_digits=False, double_inline=True
)
for _names, _rule in {
    "math_inline math_inline_double math_block math_block_eqno": _math,
    "fence code_block": _code,
    "text": _text,
    "link_open": _link,
    "th_open td_open": _cell,
    "table_open": lambda *_: '<div class="table" tabindex="0"><table>',
    "table_close": lambda *_: "</table></div>",
}.items():
    for _name in _names.split():
        _PARSER.add_render_rule(_name, _rule)


def render(text: str, citations: CitationReport | None = None) -> Markup:
    return Markup(_PARSER.render(inert(text), {"citations": citations}))


def paragraphs(text: str) -> Iterator[str]:
    """Pieces that render alone, so that only the last is rendered again as a reply grows."""
    start, fence = 0, ""
    for found in re.finditer(r"^ *(```+|~~~+|\$\$(?= *$))|\n\n(?=[^\s\d*+-])", text, re.M):
        if found[1]:
            fence = "" if fence and found[1].startswith(fence) else fence or found[1]
        elif not fence:
            yield text[start : found.end()]
            start = found.end()
    yield text[start:]
