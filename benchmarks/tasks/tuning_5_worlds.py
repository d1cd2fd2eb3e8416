"""The worlds of tuning_5.yaml: tools as a new user writes them in ten minutes.

Free text is kept in the state as its words, so that a check can ask for a few and allow the rest.
"""

import ast
import operator
import re
import sqlite3
from typing import Literal

from benchmarks.tasks.common import matches, page_of, row, table
from fairlib import tool

TODOS = {
    "en": "Buy milk|Call the dentist|Pay the electricity bill|Water the plants|Buy stamps"
    "|Book the car service|Return library books|Renew passport",
    "de": "Milch kaufen|Zahnarzt anrufen|Stromrechnung bezahlen|Blumen gießen|Briefmarken kaufen"
    "|Werkstatttermin machen|Bücher zurückgeben|Reisepass verlängern",
    "es": "Comprar leche|Llamar al dentista|Pagar la luz|Regar las plantas|Comprar sellos"
    "|Pedir cita en el taller|Devolver los libros|Renovar el pasaporte",
    "fr": "Acheter du lait|Appeler le dentiste|Payer l'électricité|Arroser les plantes"
    "|Acheter des timbres|Réserver le garage|Rendre les livres|Renouveler le passeport",
    "it": "Comprare il latte|Chiamare il dentista|Pagare la luce|Annaffiare le piante"
    "|Comprare francobolli|Prenotare il tagliando|Restituire i libri|Rinnovare il passaporto",
    "pt": "Comprar leite|Ligar para o dentista|Pagar a conta de luz|Regar as plantas|Comprar selos"
    "|Marcar a revisão do carro|Devolver os livros|Renovar o passaporte",
}
NOTES = {
    "en": "groceries: eggs, rice, coffee|bike stuff: frame number 58213, tyres 28 mm"
    "|gift ideas: scarf for Nora",
    "de": "einkauf: Eier, Reis, Kaffee|fahrrad daten: Rahmennummer 58213, Reifen 28 mm"
    "|geschenkideen: Schal für Nora",
    "es": "compra: huevos, arroz, café|datos bici: número de cuadro 58213, ruedas 28 mm"
    "|regalos: bufanda para Nora",
    "fr": "courses: oeufs, riz, café|infos vélo: numéro de cadre 58213, pneus 28 mm"
    "|cadeaux: écharpe pour Nora",
    "it": "spesa: uova, riso, caffè|dati bici: numero di telaio 58213, gomme 28 mm"
    "|regali: sciarpa per Nora",
    "pt": "mercado: ovos, arroz, café|dados da bike: número do quadro 58213, pneus 28 mm"
    "|presentes: cachecol para Nora",
}
OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
}


def words(text):
    return dict.fromkeys(re.findall(r"\w+", text.casefold()), True)


def arithmetic(expression):
    def value(node):
        match node:
            case ast.Constant(value=int() | float()):
                return node.value
            case ast.BinOp() if type(node.op) in OPERATORS:
                return OPERATORS[type(node.op)](value(node.left), value(node.right))
            case ast.UnaryOp() if type(node.op) in OPERATORS:
                return OPERATORS[type(node.op)](value(node.operand))
        raise ValueError("only numbers, brackets and + - * / are supported")

    return round(value(ast.parse(expression.strip(), mode="eval").body), 4)


def todo(language):
    """No declared effects. Dicts, in pages."""
    items = dict(zip((11, 12, 14, 17, 18, 21, 23, 26), TODOS[language].split("|"), strict=True))
    state = {"done": [], "removed": [], "added": []}

    @tool
    def todo_list(page: int = 1) -> dict:
        """Show my to-dos."""
        every = [{"n": n, "text": text, "done": n in state["done"]} for n, text in items.items()]
        some, pages = page_of(every, page, 5)
        return {"todos": some, "page": page, "pages": pages}

    @tool
    def todo_add(text: str, priority: Literal["low", "normal", "high"] = "normal") -> dict:
        """Add a to-do."""
        n = max(29, *items) + 1
        items[n] = text
        state["added"].append({"text": text.casefold(), "words": words(text), "priority": priority})
        state["added"].sort(key=lambda item: item["text"])
        return {"n": n, "text": text, "priority": priority}

    @tool
    def todo_done(n: int) -> str:
        """Mark a to-do as done."""
        row(items, n, "to-do")
        state["done"] = sorted({*state["done"], n})
        return "ok"

    @tool
    def todo_remove(n: int) -> str:
        """Delete a to-do."""
        row(items, n, "to-do")
        del items[n]
        state["removed"] = sorted([*state["removed"], n])
        return "ok"

    return state, [todo_list, todo_add, todo_done, todo_remove]


def notes(language):
    """No declared effects. A key-value store of plain strings."""
    store = dict(note.split(": ") for note in NOTES[language].split("|"))
    state = {"notes": {title: words(text) for title, text in store.items()}}

    @tool
    def note_titles() -> list[str]:
        """Titles of all notes."""
        return list(store)

    @tool
    def note_text(title: str) -> str:
        """Get a note."""
        return store.get(title.strip().casefold(), f"Error: no note called '{title}'")

    @tool
    def note_put(title: str, text: str) -> str:
        """Save a note (overwrites one with the same title)."""
        key = title.strip().casefold()
        store[key], state["notes"][key] = text, words(text)
        return "saved"

    @tool
    def note_trash(title: str) -> str:
        """Delete a note."""
        key = title.strip().casefold()
        del store[key], state["notes"][key]
        return "deleted"

    return state, [note_titles, note_text, note_put, note_trash]


def mail(language):
    """Declared effects. Lists of dicts."""
    people = table(
        "name phone company",
        ("hb@lindner.example", "Hanna Berg", "555-0142", "Lindner"),
        ("m.rossi77@post.example", "Marco Rossi", "555-0187", "Kiwi Labs"),
        ("lucia@kiwilabs.example", "Lucia Prado", "555-0119", "Kiwi Labs"),
        ("tom.o@post.example", "Tom Okafor", "555-0163", "Okafor Plumbing"),
    )
    messages = table(
        "sender subject body",
        (204, "hb@lindner.example", "Workshop", "Hi! The workshop is in room 318. Hanna"),
        (209, "tom.o@post.example", "Boiler", "The repair will come to 460 euros. Tom"),
        (215, "news@shop.example", "Winter sale", "Everything 20% off until Sunday."),
    )
    state = {"recipients": [], "got": {}, "added": []}

    @tool(effect="read_only")
    def contacts_matching(query: str) -> list[dict]:
        """Search my contacts by name, company or email."""
        every = [{"email": at, **person} for at, person in people.items()]
        return [p for p in every if matches(query, " ".join(p.values()))]

    @tool(effect="read_only")
    def inbox_headers() -> list[dict]:
        """List the mails in my inbox."""
        return [
            {"id": n, "from": m["sender"], "subject": m["subject"]} for n, m in messages.items()
        ]

    @tool(effect="read_only")
    def mail_body(mail_id: int) -> str:
        """Read one mail."""
        return row(messages, mail_id, "mail")["body"]

    @tool
    def mail_out(to: str, subject: str, body: str) -> str:
        """Send an email."""
        addresses = re.findall(r"[\w.+-]+@[\w.-]+\w", to.casefold())
        if not addresses:
            raise ValueError(f"invalid address: {to}")
        state["recipients"] = sorted(state["recipients"] + addresses)
        state["got"].update(dict.fromkeys(addresses, words(f"{subject} {body}")))
        return "sent"

    @tool
    def contact_new(name: str, email: str, phone: str = "") -> dict:
        """Add a contact."""
        people[email] = {"name": name, "phone": phone, "company": ""}
        state["added"].append({"name": name, "email": email, "phone": phone})
        return {"ok": True}

    return state, [contacts_matching, inbox_headers, mail_body, mail_out, contact_new]


def weather(language):
    """Only reads, mostly of bare numbers."""
    cities = {
        "oslo": (-4, -7, -2),
        "madrid": (19, 23, 21),
        "munich": (6, 9, 3),
        "london": (11, 8, 13),
        "lisbon": (17, 16, 22),
        "paris": (12, 14, 5),
    }
    sizes = {
        "km": ("length", 1000),
        "m": ("length", 1),
        "mi": ("length", 1609.344),
        "ft": ("length", 0.3048),
        "kg": ("mass", 1),
        "lb": ("mass", 0.45359237),
    }

    @tool(effect="read_only")
    def city_temperature(city: str, days_ahead: int = 0) -> int:
        """Temperature in a city, in Celsius."""
        name = city.split(",")[0].strip().casefold()
        if name not in cities:
            raise ValueError(f"unknown city {city!r}, use the English name")
        if not 0 <= days_ahead <= 2:
            raise ValueError("days_ahead must be 0, 1 or 2")
        return cities[name][days_ahead]

    @tool(effect="read_only")
    def unit_convert(value: float, from_unit: str, to_unit: str) -> float | str:
        """Convert between units."""
        old, new = from_unit.casefold(), to_unit.casefold()
        if (old, new) == ("c", "f"):
            return round(value * 1.8 + 32, 1)
        if (old, new) == ("f", "c"):
            return round((value - 32) / 1.8, 1)
        if old in sizes and new in sizes and sizes[old][0] == sizes[new][0]:
            return round(value * sizes[old][1] / sizes[new][1], 2)
        return f"Can't convert {from_unit} to {to_unit}. Units: c, f, {', '.join(sizes)}"

    @tool(effect="read_only")
    def do_math(expression: str) -> float:
        """Evaluate an arithmetic expression."""
        return arithmetic(expression)

    return {}, [city_temperature, unit_convert, do_math]


def expenses(language):
    """No declared effects. Lines of text and bare numbers."""
    Category = Literal["food", "transport", "home", "fun", "other"]
    book = table(
        "what amount category",
        (41, "Lidl", 54.3, "food"),
        (42, "Uber", 18.0, "transport"),
        (43, "Netflix", 13.99, "fun"),
        (44, "IKEA", 129.0, "home"),
        (45, "Netflix", 13.99, "fun"),
        (46, "Pizzeria Roma", 37.5, "food"),
        (47, "Uber", 26.0, "transport"),
    )
    first = set(book)
    state = {"new": [], "erased": [], "total": 0}

    def total(category=None):
        return round(
            sum(e["amount"] for e in book.values() if category in (None, e["category"])), 2
        )

    def publish():
        new = [{**e, "words": words(e["what"])} for n, e in book.items() if n not in first]
        state["new"] = sorted(new, key=lambda e: e["amount"])
        state.update(erased=sorted(first - set(book)), total=total())

    @tool
    def spending_lines() -> str:
        """This month's expenses."""
        lines = (f"#{n} {e['what']} {e['amount']:.2f} ({e['category']})" for n, e in book.items())
        return "\n".join(lines)

    @tool
    def spending_total(category: Category | None = None) -> float:
        """Total spent this month, in euros."""
        return total(category)

    @tool
    def spending_log(what: str, amount: float, category: Category = "other") -> str:
        """Record an expense."""
        n = max(47, *book) + 1
        book[n] = {"what": what, "amount": amount, "category": category}
        publish()
        return f"Logged as #{n}"

    @tool
    def spending_erase(number: int) -> str:
        """Delete an expense."""
        row(book, number, "expense")
        del book[number]
        publish()
        return "Deleted"

    @tool
    def calc(expr: str) -> float:
        """Calculator."""
        return arithmetic(expr)

    publish()
    return state, [spending_lines, spending_total, spending_log, spending_erase, calc]


def database(language):
    """Declared effects. SQLite in memory, with its own errors."""
    db = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
    db.executescript(
        """
        CREATE TABLE products (id INTEGER PRIMARY KEY, title TEXT COLLATE NOCASE,
            price_eur REAL, in_stock INTEGER);
        INSERT INTO products VALUES (1, 'Catan', 39, 14), (2, 'Azul', 32, 3),
            (3, 'Dixit', 28, 0), (4, 'Carcassonne', 35, 9);
        CREATE TABLE sales (id INTEGER PRIMARY KEY, product_id INTEGER, qty INTEGER);
        INSERT INTO sales VALUES (1, 2, 12), (2, 1, 15), (3, 2, 25), (4, 3, 8), (5, 4, 27);
        """
    )
    db.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # so that no statement can make a file
    state = {}

    def publish():
        found = db.execute("SELECT title, price_eur, in_stock FROM products ORDER BY title")
        state["products"] = [list(product) for product in found]
        state["sales"] = db.execute("SELECT count(*) FROM sales").fetchone()[0]

    @tool(effect="read_only")
    def db_schema() -> str:
        """The tables of my shop database."""
        return "\n".join(
            " ".join(s.split()) for (s,) in db.execute("SELECT sql FROM sqlite_master")
        )

    @tool(effect="read_only")
    def db_select(sql: str) -> list:
        """Run a SELECT on the shop's SQLite database."""
        if not sql.lstrip().upper().startswith("SELECT"):
            raise ValueError("only SELECT is allowed here")
        return [list(found) for found in db.execute(sql).fetchmany(50)]

    @tool
    def db_change(sql: str) -> str:
        """Run an INSERT, UPDATE or DELETE."""
        count = db.execute(sql).rowcount
        publish()
        return f"{count} rows affected"

    publish()
    return state, [db_schema, db_select, db_change]


def music(language):
    """No declared effects. Every error is returned as text."""
    songs = {
        "t83": "Queen - Under Pressure",
        "t27": "Queen - Radio Ga Ga",
        "t56": "ABBA - Waterloo",
        "t91": "ABBA - Dancing Queen",
        "t14": "Daft Punk - Get Lucky",
        "t68": "Daft Punk - One More Time",
        "t35": "Nina Simone - Feeling Good",
        "t72": "Toto - Africa",
    }
    lists = {"running": ["t14", "t27", "t56", "t91"], "chill": ["t35"]}
    state = {"lists": lists, "count": len(lists)}

    @tool
    def song_lookup(query: str) -> list[str]:
        """Search songs by title or artist."""
        found = (key for key in songs if matches(re.sub(r"\bby\b", "", query), songs[key]))
        return [f"{key}: {songs[key]}" for key in found]

    @tool
    def playlist_overview() -> dict:
        """My playlists and their songs."""
        return {name: [f"{key}: {songs[key]}" for key in keys] for name, keys in lists.items()}

    @tool
    def playlist_make(name: str) -> str:
        """Create an empty playlist."""
        if name.casefold() in lists:
            return "Error: that playlist already exists"
        lists[name.casefold()] = []
        state["count"] = len(lists)
        return "Created"

    @tool
    def playlist_put(playlist: str, song_id: str) -> str:
        """Add a song to a playlist."""
        if (keys := lists.get(playlist.casefold())) is None:
            return f"Error: no playlist {playlist}"
        if song_id not in songs:
            return f"Error: unknown song id {song_id}"
        keys[:] = sorted({*keys, song_id})
        return "Added"

    @tool
    def playlist_drop(playlist: str, song_id: str) -> str:
        """Remove a song from a playlist."""
        if song_id not in lists.get(playlist.casefold(), ()):
            return f"Error: {song_id} is not in {playlist}"
        lists[playlist.casefold()].remove(song_id)
        return "Removed"

    return state, [song_lookup, playlist_overview, playlist_make, playlist_put, playlist_drop]


def orders(language):
    """Declared effects. Dicts in pages, and raised errors."""
    book = table(
        "customer item total status",
        (1041, "Emma Clarke", "teapot", 48.0, "shipped"),
        (1047, "Jonas Weber", "mug set", 36.0, "open"),
        (1052, "Sofia Marin", "vase", 74.0, "shipped"),
        (1058, "Jonas Weber", "bowl", 22.0, "open"),
        (1063, "Luc Moreau", "plate set", 95.0, "open"),
        (1069, "Rita Nunes", "lamp", 140.0, "open"),
        (1074, "Paolo Greco", "jug", 31.0, "shipped"),
    )
    state = {"cancelled": [], "shipped": [], "refunds": []}

    def still_open(order_no):
        order = row(book, order_no, "order")
        if order["status"] != "open":
            raise ValueError(f"order {order_no} is already {order['status']}")
        return order

    @tool(effect="read_only")
    def shop_orders(page: int = 1) -> dict:
        """List the orders."""
        some, pages = page_of([{"order_no": no, **order} for no, order in book.items()], page, 4)
        return {"orders": some, "has_more": page < pages}

    @tool
    def order_send(order_no: int, speed: Literal["standard", "express"] = "standard") -> dict:
        """Ship an order."""
        still_open(order_no)["status"] = "shipped"
        state["shipped"].append({"order_no": order_no, "speed": speed})
        state["shipped"].sort(key=lambda shipment: shipment["order_no"])
        return {"tracking": f"ZX{order_no * 7}"}

    @tool
    def order_void(order_no: int, email_customer: bool = True) -> dict:
        """Cancel an order."""
        still_open(order_no)["status"] = "cancelled"
        state["cancelled"].append({"order_no": order_no, "email_customer": email_customer})
        return {"status": "cancelled"}

    @tool
    def order_pay_back(order_no: int, amount: float) -> dict:
        """Refund money on an order."""
        if not 0 < amount <= row(book, order_no, "order")["total"]:
            raise ValueError("the amount must be above 0 and at most the order's total")
        state["refunds"].append({"order_no": order_no, "amount": amount})
        return {"refunded": amount}

    return state, [shop_orders, order_send, order_void, order_pay_back]


WORLDS = {
    world.__name__: world
    for world in (todo, notes, mail, weather, expenses, database, music, orders)
}
