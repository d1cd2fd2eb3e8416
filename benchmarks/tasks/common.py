"""What the worlds of all the sets share: searching by name, paging, and finding a row."""

import re
import unicodedata


def _words(text):
    plain = unicodedata.normalize("NFKD", text.casefold()).encode("ascii", "ignore").decode()
    return re.findall(r"\w+", plain)


def matches(query, name):
    """Each word of the query begins a word of the name, whatever the case and accents."""
    words = _words(name)
    return all(any(word.startswith(part) for word in words) for part in _words(query))


def rows(table, *fields):
    """A table that is keyed by id, as a list. With `fields`, only those."""
    return [{"id": key, **{f: row[f] for f in fields or row}} for key, row in table.items()]


def row(table, key, what):
    if key not in table:
        raise ValueError(f"No {what} with id {key}")
    return table[key]


def page_of(items, page, size):
    """The items of one page, and the number of pages."""
    pages = -(-len(items) // size)
    if not 1 <= page <= pages:
        raise ValueError(f"Page must be from 1 to {pages}")
    return items[(page - 1) * size : page * size], pages


def table(fields, *lines):
    """Rows by their id, which is the first value of each line."""
    return {key: dict(zip(fields.split(), values, strict=True)) for key, *values in lines}
