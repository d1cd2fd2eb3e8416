"""The worlds of tuning_3.yaml, each in the style of another programmer."""

from typing import Annotated, Literal

from benchmarks.tasks.common import matches, row, table
from fairlib import tool

Day = Literal["monday", "tuesday", "wednesday", "thursday", "friday"]

NAMES = {
    "en": "Molly Dawson|Isaac Webb|Priya Nair|Colin Hart|Fiona Hart",
    "es": "Lorena Ibarra|Gonzalo Rey|Amparo Soler|Iván Cuesta|Noelia Cuesta",
    "de": "Svenja Kuhn|Malte Brandt|Anke Voigt|Jonas Ebert|Maren Ebert",
    "fr": "Océane Perrin|Bastien Roy|Maëlle Colin|Yann Aubert|Solène Aubert",
    "pt": "Bruna Tavares|Caio Moura|Lívia Rocha|Otávio Leal|Denise Leal",
    "it": "Noemi Testa|Fabio Longo|Ilaria Serra|Enzo Vitale|Greta Vitale",
}
GOODS = {
    "en": "Packing tape|Work gloves M|Work gloves L|Bubble wrap|Labels",
    "es": "Cinta de embalar|Guantes talla M|Guantes talla L|Plástico de burbujas|Etiquetas",
    "de": "Klebeband|Handschuhe Größe M|Handschuhe Größe L|Luftpolsterfolie|Etiketten",
    "fr": "Ruban adhésif|Gants taille M|Gants taille L|Papier bulle|Étiquettes",
    "pt": "Fita adesiva|Luvas tamanho M|Luvas tamanho L|Plástico bolha|Etiquetas",
    "it": "Nastro adesivo|Guanti taglia M|Guanti taglia L|Pluriball|Etichette",
}
EVENTS = {
    "en": "Budget review|Team lunch|Job interview|Product demo|Budget review",
    "es": "Revisión del presupuesto|Comida de equipo|Entrevista|Demo|Revisión del presupuesto",
    "de": "Budgetrunde|Teamessen|Vorstellungsgespräch|Produktdemo|Budgetrunde",
    "fr": "Point budget|Déjeuner d'équipe|Entretien d'embauche|Démo produit|Point budget",
    "pt": "Revisão do orçamento|Almoço da equipe|Entrevista|Demonstração|Revisão do orçamento",
    "it": "Riunione budget|Pranzo di squadra|Colloquio|Demo del prodotto|Riunione budget",
}


def gym(language):
    """Integers and slugs, in lists."""
    cards = dict(zip((3071, 5548, 1926, 8413, 6790), NAMES[language].split("|"), strict=True))
    classes = table(
        "activity day time coach",
        ("yoga-sunrise", "Yoga", "monday", "07:30", "Kira"),
        ("spin-power", "Spinning", "tuesday", "18:00", "Bruno"),
        ("pilates-core", "Pilates", "wednesday", "12:15", "Selma"),
        ("yoga-flow", "Yoga", "thursday", "19:00", "Tamara"),
        ("zumba-party", "Zumba", "friday", "17:30", "Nico"),
    )
    booked = table(
        "card_no slug",
        (712, 5548, "spin-power"),
        (348, 5548, "zumba-party"),
        (905, 1926, "pilates-core"),
        (561, 8413, "yoga-flow"),
    )
    state = {"enrolled": [], "dropped": []}

    @tool(effect="read_only")
    def card_holders(name: str) -> list[dict]:
        """Gym members with this name, and their card numbers."""
        return [{"card_no": no, "name": who} for no, who in cards.items() if matches(name, who)]

    @tool(effect="read_only")
    def class_timetable() -> list[dict]:
        """This week's classes."""
        return [{"slug": slug, **details} for slug, details in classes.items()]

    @tool(effect="read_only")
    def signups_on_card(card_no: int) -> list[dict]:
        """The classes that a member has signed up for this week."""
        row(cards, card_no, "card")
        mine = {ref: b["slug"] for ref, b in booked.items() if b["card_no"] == card_no}
        return [{"ref": ref, "slug": slug, **classes[slug]} for ref, slug in mine.items()]

    @tool
    def sign_up(card_no: int, slug: str) -> dict:
        """Sign a member up for a class."""
        row(cards, card_no, "card")
        row(classes, slug, "class")
        state["enrolled"].append({"card_no": card_no, "slug": slug})
        ref = 950 + len(state["enrolled"])
        booked[ref] = {"card_no": card_no, "slug": slug}
        return {"ref": ref}

    @tool(idempotent=True)
    def drop_signup(ref: int) -> dict:
        """Cancel a sign-up."""
        if ref not in state["dropped"]:
            row(booked, ref, "sign-up")
            del booked[ref]
            state["dropped"].append(ref)
        return {"dropped": ref}

    return state, [card_holders, class_timetable, signups_on_card, sign_up, drop_signup]


def warehouse(language):
    """Codes, in plain text."""
    skus = ("PK-2210", "GL-7731", "GL-7748", "BW-0564", "LB-9082")
    goods = dict(zip(skus, GOODS[language].split("|"), strict=True))
    held = ({"A4": 140}, {"C2": 65}, {"C7": 38}, {"B1": 12, "D5": 83}, {"E3": 470})
    bins = dict(zip(skus, held, strict=True))
    due = [
        "DL-318 | from Norpak | 6 pallets",
        "DL-644 | from Baltico | 11 pallets",
        "DL-207 | from Cartex | 4 pallets",
        "DL-871 | from Velmar | 19 pallets",
        "DL-455 | from Oskar & Co | 8 pallets",
        "DL-932 | from Tessuno | 23 pallets",
        "DL-589 | from Lumo | 17 pallets",
    ]
    state = {"bins": bins, "orders": []}

    @tool(effect="read_only")
    def sku_grep(text: str = "") -> str:
        """Search article names. Empty text lists all."""
        found = [f"{sku}  {name}" for sku, name in goods.items() if matches(text, f"{sku} {name}")]
        return "\n".join(found) or "0 hits"

    @tool(effect="read_only")
    def where_stored(sku: str) -> str:
        """Units of a SKU in each bin."""
        return "; ".join(f"bin {at}: {n} units" for at, n in row(bins, sku, "SKU").items() if n)

    @tool(effect="read_only")
    def inbound(offset: int = 0) -> str:
        """Deliveries expected today, 3 at a time."""
        more = f"-- more: offset={offset + 3} --" if offset + 3 < len(due) else "-- end --"
        return "\n".join([*due[offset : offset + 3], more])

    @tool
    def shift_units(sku: str, src: str, dst: str, qty: int) -> str:
        """Move units from bin src to bin dst."""
        stock = row(bins, sku, "SKU")
        if not 0 < qty <= stock.get(src, 0):
            raise ValueError(f"bin {src} has {stock.get(src, 0)} units of {sku}")
        stock[src] -= qty
        stock[dst] = stock.get(dst, 0) + qty
        return f"OK {qty} x {sku} {src} -> {dst}"

    @tool
    def raise_po(sku: str, qty: int, express: bool = False) -> str:
        """Order units from the supplier. Normal shipping takes a week, express one day."""
        row(goods, sku, "SKU")
        state["orders"].append({"sku": sku, "qty": qty, "express": express})
        return f"OK PO-{4100 + len(state['orders'])}"

    return state, [sku_grep, where_stored, inbound, shift_units, raise_po]


def vet(language):
    """Emails and chip numbers, in nested dicts with camel-case keys."""
    emails = [f"{box}@mail.example" for box in ("sunny82", "rook7", "fern.21", "kite5", "opal33")]
    owners = dict(zip(emails, NAMES[language].split("|"), strict=True))
    pets = table(
        "owner petName species weightKg",
        ("CH77120", emails[0], "Milo", "cat", 4.1),
        ("CH30958", emails[1], "Rocky", "dog", 27),
        ("CH64283", emails[1], "Luna", "cat", 3.6),
        ("CH19547", emails[2], "Pippo", "rabbit", 1.8),
        ("CH85306", emails[3], "Luna", "dog", 16),
        ("CH42671", emails[4], "Zeus", "dog", 34),
    )
    shelves = {
        "": ({"Nobivac": 42, "Eurican": 15}, "k2x"),
        "k2x": ({"Purevax": 28, "Versican": 9}, "p7m"),
        "p7m": ({"Rabisin": 57, "Feligen": 31}, None),
    }
    state = {"pets": pets, "recalls": []}

    @tool(effect="read_only")
    def owner_query(q: Annotated[str, "All or part of the owner's name"]) -> dict:
        """Searches the practice's pet owners."""
        hits = [{"email": at, "fullName": who} for at, who in owners.items() if matches(q, who)]
        return {"total": len(hits), "hits": hits}

    @tool(effect="read_only")
    def animals_owned(owner: Annotated[str, "The owner's email address"]) -> dict:
        """Gets the pets of an owner."""
        row(owners, owner, "owner")
        return {"data": [{"chip": c, **pet} for c, pet in pets.items() if pet["owner"] == owner]}

    @tool(effect="read_only")
    def vaccine_fridge(cursor: str = "") -> dict:
        """Gets the doses left of each vaccine."""
        doses, following = row(shelves, cursor, "cursor")
        return {"data": doses, "meta": {"nextCursor": following}}

    @tool(idempotent=True)
    def store_weight(chip: str, kg: float) -> dict:
        """Updates a pet's weight."""
        row(pets, chip, "chip")["weightKg"] = kg
        return {"success": True}

    @tool
    def vaccine_recall(chip: str, via: Literal["email", "sms", "letter"] = "email") -> dict:
        """Reminds the owner that a pet's vaccination is due."""
        row(pets, chip, "chip")
        state["recalls"].append({"chip": chip, "via": via})
        return {"success": True, "sentVia": via}

    return state, [owner_query, animals_owned, vaccine_fridge, store_weight, vaccine_recall]


def calendar(language):
    """No tool declares an effect, so its cases list the look-ups among the allowed writes."""
    emails = [f"{box}@firm.example" for box in ("sales2", "dev14", "legal", "ops6", "design")]
    phones = (4417, 2093, 6852, 3178, 5926)
    people = table("name extension", *zip(emails, NAMES[language].split("|"), phones, strict=True))
    title = EVENTS[language].split("|")
    events = table(
        "title day start room organizer",
        ("e9qd", title[0], "monday", "10:00", 214, emails[2]),
        ("e2hw", title[1], "tuesday", "12:30", 105, emails[0]),
        ("e7ka", title[2], "wednesday", "09:00", 327, emails[3]),
        ("e4zt", title[3], "thursday", "11:00", 418, emails[1]),
        ("e6mb", title[4], "thursday", "15:00", 236, emails[2]),
    )
    state = {"events": events, "invited": []}

    @tool
    def address_book(who: str) -> dict:
        """Contacts by name or email."""
        return {at: p for at, p in people.items() if who == at or matches(who, p["name"])}

    @tool
    def week_view(day: Day | None = None) -> list[str]:
        """This week's events, or one day's."""
        found = {key: e for key, e in events.items() if day in (None, e["day"])}
        return [f"[{key}] {e['day']} {e['start']} {e['title']}" for key, e in found.items()]

    @tool
    def event_card(event: str) -> dict:
        """Room and organizer of an event, by its key."""
        return row(events, event, "event")

    @tool
    def add_guest(event: str, email: str) -> bool:
        """Invite someone to an event."""
        row(events, event, "event")
        state["invited"].append({"event": event, "email": email})
        return True

    @tool
    def retime(event: str, start: str, day: Day | None = None) -> str:
        """Move an event to start (HH:MM, 24 h), on the same day unless day is given."""
        found = row(events, event, "event")
        found.update(start=start, day=day or found["day"])
        return f"now {found['day']} {start}"

    return state, [address_book, week_view, event_card, add_guest, retime]


WORLDS = {world.__name__: world for world in (gym, warehouse, vet, calendar)}
