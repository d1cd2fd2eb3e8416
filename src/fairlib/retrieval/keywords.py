"""BM25 search: in memory on SQLite, which is always there, and on disk on tantivy, which scales."""

from __future__ import annotations

import contextlib
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from fairlib.core.errors import StoreError, require_extra
from fairlib.core.sqlite import Database

MAX_QUERY_TERMS = 256
# Raise it when `terms` changes: an index on disk is then built anew.
_TERMS_VERSION = 2
# Han and Hangul, where one character is often a word.
_SYLLABIC = "\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
_UNSPACED = f"\u0e00-\u0e7f\u3040-\u30ff{_SYLLABIC}"
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_CHARACTER = re.compile(f"[{_SYLLABIC}]")
# With the vowel points of Hebrew and Arabic, which most writers leave out.
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u064b-\u065f\u0670]")
# Vowel signs of Indian scripts are marks, which `\w` leaves out.
_TERM = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0980-\u0dff])+)")
_STOP_WORDS_TEXT = (
    "a about after also am an and any are as at be because been before being between both but by "
    "can could d did do does doing during each for from had has have having he her here hers him "
    "his how i if in into is it its just ll m me my of on or our re s she should so some such t "
    "than that the their them then there these they this those through to too us ve very was we "
    "were what when where which while who whom why will with would you your"
)
STOP_WORDS = frozenset(_STOP_WORDS_TEXT.split())


def terms(text: str, *, characters: bool = True) -> list[str]:
    """The words that are searched.

    A script without spaces gives each pair of characters, and with `characters` also each single
    one that may be a word.
    """
    plain = text.casefold()
    if not plain.isascii():
        plain = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", plain)))
    found: list[str] = []
    for unspaced, word in _TERM.findall(plain):
        if unspaced:
            found += [unspaced[at : at + 2] for at in range(max(1, len(unspaced) - 1))]
            found += _CHARACTER.findall(unspaced) if characters and len(unspaced) > 1 else []
        elif word not in STOP_WORDS:
            found.append(word[:60])
    return found


def stems(text: str, *, characters: bool = False) -> set[str]:
    """Terms less their commonest endings, to compare two texts by."""
    return {
        re.sub(r"(?<=\w{3})(ies|ied|ing|ed|es|(?<!s)s|e|y)$", "", term)[:7]
        if term.isalpha()
        else term
        for term in terms(text, characters=characters)
    }


def unspaced_terms(text: str) -> tuple[list[str], str]:
    """The terms of scripts without spaces, and the rest of the text."""
    runs = " ".join(_UNSPACED_RUN.findall(text))
    return terms(runs), _UNSPACED_RUN.sub(" ", text)


def _query_terms(query: str) -> list[str]:
    return list(dict.fromkeys(terms(query)))[:MAX_QUERY_TERMS]


class MemoryKeywords:
    def __init__(self) -> None:
        table = "CREATE VIRTUAL TABLE words USING fts5(text, tokenize = 'porter ascii')"
        self._index = Database(None, "a keyword index", 1, [table])
        self._rows: dict[str, int] = {}
        self._ids: dict[int, str] = {}

    def put(self, texts: Mapping[str, str]) -> None:
        self.delete(texts)
        with self._index.writing() as db:
            for key, text in texts.items():
                row = db.execute("INSERT INTO words VALUES (?)", [" ".join(terms(text))]).lastrowid
                self._rows[key], self._ids[row or 0] = row or 0, key

    def delete(self, keys: Iterable[str]) -> None:
        with self._index.writing() as db:
            for row in filter(None, (self._rows.pop(key, None) for key in keys)):
                db.execute("DELETE FROM words WHERE rowid = ?", [row])
                del self._ids[row]

    def search(self, query: str) -> list[str]:
        """All that share a term with the query, best first."""
        if not (wanted := " OR ".join(f'"{term}"' for term in _query_terms(query))):
            return []
        with self._index.reading() as db:
            rows = db.execute("SELECT rowid FROM words(?) ORDER BY rank, rowid", [wanted])
            return [self._ids[row] for (row,) in rows]


class DiskKeywords:
    """Its keys are 15 hexadecimal digits. One process writes at a time: the caller sees to it."""

    def __init__(self, folder: Path) -> None:
        require_extra("rag", "Hybrid search", "tantivy")
        import tantivy

        self._tantivy, self._folder = tantivy, folder
        builder = tantivy.SchemaBuilder()
        builder.add_integer_field("key", indexed=True, fast=True)
        builder.add_text_field("text", tokenizer_name="terms", index_option="freq")
        self._schema = builder.build()
        analyzer = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.whitespace())
        self._analyzer = analyzer.filter(tantivy.Filter.stemmer("english")).build()
        with self._explained():
            (current := folder / f"terms-{_TERMS_VERSION}").mkdir(parents=True, exist_ok=True)
            for outdated in filter(Path.is_file, folder.iterdir()):  # version 1 had no subfolder
                outdated.unlink(missing_ok=True)
            self._index = tantivy.Index(self._schema, str(current))
        self._index.register_tokenizer("terms", self._analyzer)
        self._index.config_reader("manual")
        self._writer: Any = None

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, OSError) as error:
            raise StoreError(
                f"Cannot use {self._folder} ({error}). Delete it, and it is built anew."
            ) from None

    @property
    def size(self) -> int:
        self.reload()
        return int(self._index.searcher().num_docs)

    def change(self, put: Mapping[str, str], delete: Iterable[str] = ()) -> None:
        with self._explained():
            self._writer = self._writer or self._index.writer(50_000_000, 1)
            for key in (*put, *delete):
                self._writer.delete_documents_by_term("key", int(key, 16))
            for key, text in put.items():
                document = self._tantivy.Document(key=int(key, 16), text=" ".join(terms(text)))
                self._writer.add_document(document)
            self._writer.commit()

    def end_writing(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            with self._explained():
                writer.wait_merging_threads()

    def reload(self) -> None:
        with self._explained():
            self._index.reload()

    def search(self, query: str, limit: int) -> dict[str, float]:
        kit, searcher = self._tantivy, self._index.searcher()
        wanted = dict.fromkeys(self._analyzer.analyze(" ".join(_query_terms(query))))
        either = [
            (kit.Occur.Should, kit.Query.term_query(self._schema, "text", term, "freq"))
            for term in wanted
        ]
        hits = searcher.search(kit.Query.boolean_query(either), limit, count=False).hits
        keys = searcher.fast_field_values("key", [address for _, address in hits])
        return {f"{key:015x}": score for key, (score, _) in zip(keys, hits, strict=True)}
