"""BM25 search: in memory on SQLite, which is always there, and on disk on tantivy, which scales."""

from __future__ import annotations

import contextlib
import functools
import re
import shutil
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import Stemmer
import stop_words

from fairlib.core.errors import as_store_error, require_extra
from fairlib.core.sqlite import Database

MAX_QUERY_TERMS = 256
# Raise it when `index_terms` changes: an index on disk is then built anew.
_TERMS_VERSION = 3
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
ENGLISH, UNKNOWN = "en", "und"
# Of two languages with equal votes, the earlier wins.
_STEMMED = "es fr de pt it nl ru ar hi id tr pl fa sv da nb fi cs ro hu el ca"
_FOREIGN = (*_STEMMED.split(), UNKNOWN)
# These signs begin the terms that are not words: a text's language, and a part of a word.
_LANGUAGE, PART = "§", "¬"
PART_WEIGHT = 0.2


def _without_accents(text: str) -> str:
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))


def _words(text: str, characters: bool = True) -> list[str]:
    """A script without spaces gives each pair of characters, and with `characters` each one."""
    found: list[str] = []
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKC", text).casefold())
    for unspaced, word in _TERM.findall(plain):
        found += [unspaced[at : at + 2] for at in range(len(unspaced) - 1)]
        if len(unspaced) == 1 or word:
            found.append(unspaced or word[:60])
        elif characters:
            found += _CHARACTER.findall(unspaced)
    return found


def terms(text: str, *, characters: bool = True) -> list[str]:
    """The words of a text, unstemmed, without accents and English stop words."""
    words = (word for word in _words(text, characters) if word not in STOP_WORDS)
    return _without_accents(" ".join(words)).split()


@functools.cache
def _commonest_words() -> dict[str, frozenset[str]]:
    lists = {code: stop_words.get_stop_words(code) for code in _STEMMED.split()}
    english = set(stop_words.get_stop_words(ENGLISH))
    # "Name", "fact" or "km" in an English table are no sign of the language that also lists them.
    return {ENGLISH: STOP_WORDS} | {
        code: frozenset(w for w in words if w in STOP_WORDS or w not in english)
        for code, words in lists.items()
    }


def language_of(text: str) -> str:
    """The ISO 639-1 code of the language whose commonest words it has most of.

    With none of them it counts as English, or as "und" if many words have letters beyond ASCII.
    """
    words = [word for word in _words(text) if word.isalpha() or not word.isascii()]
    distinct = {word for word in words if len(word) > 1 or not word.isascii()}
    votes = Counter({code: len(distinct & common) for code, common in _commonest_words().items()})
    ((best, count),) = votes.most_common(1)
    accented = sum(not word.isascii() for word in words)
    return UNKNOWN if best == ENGLISH and accented > max(4 * count, len(words) / 10) else best


def _stemmed(words: list[str], language: str) -> list[str]:
    words = [word for word in words if word not in STOP_WORDS]
    if language != UNKNOWN:
        words = Stemmer.Stemmer("no" if language == "nb" else language, 0).stemWords(words)
    found = _without_accents(" ".join(words)).split()
    if language == ENGLISH:
        return found
    # A word's two ends find it in a compound, and in a form that the stemmer does not know.
    ends = ((stem[:n], stem[-n:]) for stem in found for n in (4, 6) if len(stem) >= n)
    return found + [PART + part for pair in ends for part in pair if not part.isdigit()]


def index_terms(text: str) -> list[str]:
    """What an index holds for a text: its stems, and a term that names its language."""
    language = language_of(text)
    return _stemmed(_words(text), language) + [_LANGUAGE + language] * (language != ENGLISH)


def query_terms(query: str, in_index: Callable[[str], object]) -> list[str]:
    """A query is too short to tell its language, so it is stemmed in each that the index has.

    `in_index(term)` says whether any text has that term.
    """
    words = list(dict.fromkeys(w for w in _words(query) if w not in STOP_WORDS))[:MAX_QUERY_TERMS]
    held = (code for code in _FOREIGN if in_index(_LANGUAGE + code))
    return list(dict.fromkeys(term for code in (ENGLISH, *held) for term in _stemmed(words, code)))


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


class MemoryKeywords:
    def __init__(self) -> None:
        table = "CREATE VIRTUAL TABLE words USING fts5(stems, parts, tokenize = 'ascii')"
        self._index = Database(None, "a keyword index", 1, [table])
        self._rows: dict[str, int] = {}
        self._ids: dict[int, str] = {}

    def put(self, texts: Mapping[str, str]) -> None:
        self.delete(texts)
        with self._index.writing() as db:
            for key, text in texts.items():
                whole, sign, parts = " ".join(index_terms(text)).partition(PART)
                row = db.execute("INSERT INTO words VALUES (?, ?)", [whole, sign + parts]).lastrowid
                self._rows[key], self._ids[row or 0] = row or 0, key

    def delete(self, keys: Iterable[str]) -> None:
        with self._index.writing() as db:
            for row in filter(None, (self._rows.pop(key, None) for key in keys)):
                db.execute("DELETE FROM words WHERE rowid = ?", [row])
                del self._ids[row]

    def search(self, query: str) -> list[str]:
        """All that share a term with the query, best first."""
        with self._index.reading() as db:
            any_with = "SELECT 1 FROM words(?) LIMIT 1"
            wanted = query_terms(query, lambda term: db.execute(any_with, [term]).fetchone())
            ranked = f"SELECT rowid FROM words(?) ORDER BY bm25(words, 1, {PART_WEIGHT}), rowid"
            rows = db.execute(ranked, [" OR ".join(f'"{term}"' for term in wanted) or '""'])
            return [self._ids[row] for (row,) in rows]


class DiskKeywords:
    """Its keys are 15 hexadecimal digits. One process writes at a time: the caller sees to it."""

    def __init__(self, folder: Path) -> None:
        require_extra("rag", "Hybrid search", "tantivy")
        import tantivy

        self._tantivy, self._folder = tantivy, folder
        builder = tantivy.SchemaBuilder()
        builder.add_integer_field("key", indexed=True, fast=True)
        builder.add_text_field("text", tokenizer_name="whitespace", index_option="freq")
        self._schema = builder.build()
        with self._explained():
            (current := folder / f"terms-{_TERMS_VERSION}").mkdir(parents=True, exist_ok=True)
            for outdated in set(folder.iterdir()) - {current}:
                shutil.rmtree(outdated, True) if outdated.is_dir() else outdated.unlink(True)
            self._index = tantivy.Index(self._schema, str(current))
        self._index.config_reader("manual")
        self._writer: Any = None

    def _explained(self) -> contextlib.AbstractContextManager[None]:
        return as_store_error(self._folder, ValueError, cure="Delete it, and it is built anew.")

    @property
    def size(self) -> int:
        self.reload()
        return int(self._index.searcher().num_docs)

    def foreign_and_total(self) -> tuple[int, int]:
        """How many texts are not in English, and how many there are."""
        total, searcher = self.size, self._index.searcher()
        return sum(searcher.doc_freq("text", _LANGUAGE + code) for code in _FOREIGN), total

    def change(self, put: Mapping[str, str], delete: Iterable[str] = ()) -> None:
        with self._explained():
            self._writer = self._writer or self._index.writer(50_000_000, 1)
            for key in (*put, *delete):
                self._writer.delete_documents_by_term("key", int(key, 16))
            for key, text in put.items():
                held = " ".join(index_terms(text))
                self._writer.add_document(self._tantivy.Document(key=int(key, 16), text=held))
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
        either = []
        for term in query_terms(query, functools.partial(searcher.doc_freq, "text")):
            one = kit.Query.term_query(self._schema, "text", term, "freq")
            weighted = kit.Query.boost_query(one, PART_WEIGHT) if term[0] == PART else one
            either.append((kit.Occur.Should, weighted))
        hits = searcher.search(kit.Query.boolean_query(either), limit, count=False).hits
        keys = searcher.fast_field_values("key", [address for _, address in hits])
        return {f"{key:015x}": score for key, (score, _) in zip(keys, hits, strict=True)}
