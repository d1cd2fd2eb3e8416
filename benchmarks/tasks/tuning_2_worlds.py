"""The worlds of tuning_2.yaml."""

from typing import Literal

from benchmarks.tasks.common import matches, page_of, row, rows, table
from fairlib import tool

NAMES = {
    "en": "Grace Bennett|Owen Fletcher|Hannah Price|Peter Lowe|Ruth Lowe",
    "es": "Marta Delgado|Andrés Vidal|Rocío Campos|Sergio Prieto|Nuria Prieto",
    "de": "Heike Lorenz|Florian Seidel|Nadine Albrecht|Uwe Franke|Birgit Franke",
    "fr": "Margaux Blanc|Antoine Faure|Inès Garnier|Hugo Mercier|Louise Mercier",
    "pt": "Teresa Matos|Diogo Pires|Helena Barros|Vasco Nunes|Raquel Nunes",
    "it": "Elisa Caruso|Davide Rinaldi|Marta Villa|Paolo Greco|Irene Greco",
}
BOOKS = {
    "en": "Jane Eyre|Treasure Island|Middlemarch|Frankenstein|Moby Dick",
    "es": "La Regenta|Niebla|Marianela|La Celestina|Platero y yo",
    "de": "Effi Briest|Der Prozess|Siddhartha|Der Schimmelreiter|Buddenbrooks",
    "fr": "Germinal|Madame Bovary|Candide|Bel-Ami|Les Misérables",
    "pt": "Os Maias|Dom Casmurro|Iracema|O Cortiço|Mensagem",
    "it": "I Malavoglia|Pinocchio|Il Gattopardo|Cuore|I promessi sposi",
}
SONGS = {
    "en": "Paper Boats|Slow Train|Northern Rain|Open Road|Glass River|Last Orders|Blue Hour",
    "es": "Barcos de papel|Tren lento|Lluvia del norte|Sin prisa|Río claro|Última ronda|Hora azul",
    "de": "Papierboote|Nachtzug|Nordregen|Freie Fahrt|Am Fluss|Letzte Runde|Blaue Stunde",
    "fr": "Petits bateaux|Train de nuit|Pluie du nord|En route|La rivière|Dernier tour|Heure bleue",
    "pt": "Barcos de papel|Trem lento|Chuva do norte|Pé na estrada|Rio claro|Saideira|Hora azul",
    "it": "Barche di carta|Treno lento|Pioggia del nord|In viaggio|Il fiume|Ultimo giro|Ora blu",
}
PLAYLISTS = {
    "en": "Running|Dinner|Holiday",
    "es": "Correr|Cena|Vacaciones",
    "de": "Joggen|Abendessen|Urlaub",
    "fr": "Footing|Dîner|Vacances",
    "pt": "Corrida|Jantar|Férias",
    "it": "Corsa|Cena|Vacanze",
}
DEPOTS = {
    "en": "Swindon|Carlisle",
    "es": "Getafe|Logroño",
    "de": "Fulda|Rostock",
    "fr": "Rennes|Annecy",
    "pt": "Leiria|Faro",
    "it": "Rimini|Varese",
}
FIRMS = {
    "en": "Oakfield Bakery|Harbour Print|Maple Dental|Kestrel Travel",
    "es": "Panadería Robledo|Gráficas Puerto|Clínica Arce|Viajes Cernícalo",
    "de": "Bäckerei Eichhorn|Druckerei Hafner|Praxis Ahorn|Falken Reisen",
    "fr": "Boulangerie Duchêne|Imprimerie Duport|Cabinet Érable|Voyages Faucon",
    "pt": "Padaria Carvalhal|Gráfica Portela|Clínica Bordo|Viagens Falcão",
    "it": "Forno Quercia|Tipografia Porto|Studio Acero|Viaggi Falco",
}
EXPENSES = {
    "en": "Train ticket|Stamps|Office chair|Web hosting|Coffee|Insurance|Toner",
    "es": "Billete de tren|Sellos|Silla de oficina|Alojamiento web|Café|Seguro|Tóner",
    "de": "Bahnfahrt|Briefmarken|Bürostuhl|Webhosting|Kaffee|Versicherung|Toner",
    "fr": "Billet de train|Timbres|Chaise de bureau|Hébergement web|Café|Assurance|Toner",
    "pt": "Passagem de trem|Selos|Cadeira de escritório|Hospedagem web|Café|Seguro|Toner",
    "it": "Biglietto del treno|Francobolli|Sedia da ufficio|Hosting web|Caffè|Assicurazione|Toner",
}


def library(language):
    name, title = NAMES[language].split("|"), BOOKS[language].split("|")
    members = table("name", *zip(("m6204", "m1873", "m9541", "m3326", "m7098"), name, strict=True))
    books = table(
        "title shelf",
        *zip(("b512", "b847", "b263", "b739", "b195"), title, (34, 18, 52, 27, 41), strict=True),
    )
    loans = table(
        "member_id book_id title days_left",
        ("ln4410", "m6204", "b512", title[0], 11),
        ("ln2786", "m9541", "b847", title[1], 17),
        ("ln8035", "m9541", "b263", title[2], 6),
    )
    state = {"lent": [], "returned": {}}

    @tool(effect="read_only")
    def search_catalog(title: str) -> list[dict]:
        """Search the library's books by title."""
        return [book for book in rows(books) if matches(title, book["title"])]

    @tool(effect="read_only")
    def lookup_member(name: str) -> list[dict]:
        """Return the library members whose name matches."""
        return [member for member in rows(members) if matches(name, member["name"])]

    @tool(effect="read_only")
    def member_loans(member_id: str) -> list[dict]:
        """Return the books that a member has on loan."""
        row(members, member_id, "member")
        current = [loan for loan in rows(loans) if loan["id"] not in state["returned"]]
        return [loan for loan in current if loan["member_id"] == member_id]

    @tool
    def lend_book(book_id: str, member_id: str, days: int = 14) -> dict:
        """Lend a book to a member."""
        if days > 30:
            raise ValueError("A loan lasts at most 30 days")
        state["lent"].append({"book_id": book_id, "member_id": member_id, "days": days})
        return {"ok": True, "due_in_days": days}

    @tool(idempotent=True)
    def close_loan(loan_id: str) -> dict:
        """Record that a borrowed book was returned."""
        row(loans, loan_id, "loan")
        state["returned"][loan_id] = True
        return {"ok": True}

    return state, [search_catalog, lookup_member, member_loans, lend_book, close_loan]


def hotel(language):
    name = NAMES[language].split("|")
    stays = table(
        "guest room nights",
        ("RS58213", name[0], 204, 3),
        ("RS90467", name[1], 311, 2),
        ("RS31759", name[2], 107, 5),
        ("RS76024", name[3], 215, 1),
        ("RS24891", name[4], 302, 4),
    )
    rooms = table(
        "condition rate safe_code",
        (107, "clean", 96, 5831),
        (112, "clean", 88, 2947),
        (204, "clean", 124, 7316),
        (209, "dirty", 118, 4072),
        (215, "clean", 132, 9658),
        (302, "clean", 149, 1785),
        (311, "dirty", 157, 6429),
        (318, "out_of_order", 164, 3503),
    )
    state = {"rooms": rooms, "charges": []}

    @tool(effect="read_only")
    def reservations_for(guest_name: str) -> list[dict]:
        """Current reservations under a guest's name."""
        return [stay for stay in rows(stays) if matches(guest_name, stay["guest"])]

    @tool(effect="read_only")
    def room_details(room: int) -> dict:
        """A room's condition, nightly rate and safe code."""
        return row(rooms, room, "room")

    @tool(effect="read_only")
    def housekeeping_board(page: int = 1) -> str:
        """The condition of every room in the hotel."""
        found, pages = page_of(rows(rooms), page, 3)
        lines = [f"Room {room['id']}: {room['condition']}" for room in found]
        return "\n".join([*lines, f"(page {page} of {pages})"])

    @tool(idempotent=True)
    def mark_room(room: int, condition: Literal["clean", "dirty", "out_of_order"] = "clean") -> str:
        """Record the condition of a room."""
        row(rooms, room, "room")["condition"] = condition
        return "Saved."

    @tool
    def add_charge(reservation_id: str, amount: float, note: str = "") -> str:
        """Add an extra to a guest's bill."""
        state["charges"].append({"reservation_id": reservation_id, "amount": amount, "note": note})
        return f"Charged {amount:.2f}."

    return state, [reservations_for, room_details, housekeeping_board, mark_room, add_charge]


def music(language):
    ids = ("s_7f2", "s_c91", "s_40b", "s_e68", "s_1d5", "s_a37", "s_b84")
    years = (2014, 2009, 2021, 1998, 2017, 2003, 1987)
    songs = table("title year", *zip(ids, SONGS[language].split("|"), years, strict=True))
    lists = ("pl_82k", "pl_19x", "pl_56m")
    playlists = table("name", *zip(lists, PLAYLISTS[language].split("|"), strict=True))
    tracks = {lists[0]: [ids[3], ids[1]], lists[1]: [ids[6]], lists[2]: [ids[2], ids[5]]}
    state = {"tracks": tracks, "playing": True}

    @tool(effect="read_only")
    def browse_songs(page: int = 1) -> dict:
        """Browse the songs in the user's collection."""
        found, pages = page_of(rows(songs), page, 3)
        return {"results": found, "current_page": page, "last_page": pages}

    @tool(effect="read_only")
    def my_playlists() -> list[dict]:
        """The user's playlists."""
        return rows(playlists)

    @tool(effect="read_only")
    def playlist_tracks(playlist_id: str) -> list[dict]:
        """The songs on a playlist, in order."""
        return [{"id": s, **songs.get(s, {})} for s in row(tracks, playlist_id, "playlist")]

    @tool
    def add_to_playlist(playlist_id: str, song_id: str) -> str:
        """Put a song at the end of a playlist."""
        row(tracks, playlist_id, "playlist").append(song_id)
        return "Added."

    @tool(idempotent=True)
    def control_player(action: Literal["play", "pause"] = "play") -> str:
        """Control the music player."""
        state["playing"] = action == "play"
        return "Playing." if state["playing"] else "Paused."

    return state, [browse_songs, my_playlists, playlist_tracks, add_to_playlist, control_player]


def fleet(language):
    town = DEPOTS[language].split("|")
    depots = table("town gate_code", ("dp3", town[0], 8164), ("dp8", town[1], 2759))
    vehicles = table(
        "model depot_id locked",
        ("veh_204", "Ford Transit", "dp3", True),
        ("veh_731", "Renault Kangoo", "dp8", True),
        ("veh_569", "Fiat Ducato", "dp8", False),
        ("veh_982", "Fiat Panda", "dp3", False),
    )
    odometer = {"veh_204": 80112, "veh_731": 45230, "veh_569": 120480, "veh_982": 23015}
    months = ("12", "11", "10", "09", "08", "07")
    totals = (412.65, 388.15, 455.35, 371.85, 298.45, 336.95)
    bills = [{"month": f"2026-{m}", "total": t} for m, t in zip(months, totals, strict=True)]
    state = {"vehicles": vehicles, "odometer": odometer}

    @tool(effect="read_only")
    def query_vehicles(model: str = "") -> list[dict]:
        """Company vehicles, optionally filtered by make or model."""
        return [vehicle for vehicle in rows(vehicles) if matches(model, vehicle["model"])]

    @tool(effect="read_only")
    def depot_info(depot_id: str) -> dict:
        """Where a depot is, and the code of its gate."""
        return row(depots, depot_id, "depot")

    @tool(effect="read_only")
    def fuel_bills(page: int = 1) -> dict:
        """The fleet's monthly fuel bills."""
        found, pages = page_of(bills, page, 2)
        return {"bills": found, "page": page, "pages_left": pages - page}

    @tool(idempotent=True)
    def log_mileage(vehicle_id: str, km: int) -> str:
        """Save a vehicle's odometer reading."""
        odometer[vehicle_id] = km
        return f"Logged {km} km."

    @tool(idempotent=True)
    def remote_lock(vehicle_id: str, locked: bool = True) -> str:
        """Lock or unlock a vehicle's doors remotely."""
        row(vehicles, vehicle_id, "vehicle")["locked"] = locked
        return "Doors locked." if locked else "Doors unlocked."

    return state, [query_vehicles, depot_info, fuel_bills, log_mileage, remote_lock]


def invoicing(language):
    clients = table("company", *zip((417, 862, 235, 590), FIRMS[language].split("|"), strict=True))
    invoices = table(
        "client_id amount status",
        ("INV-0342", 417, 480, "paid"),
        ("INV-0389", 417, 265, "unpaid"),
        ("INV-0356", 862, 730, "unpaid"),
        ("INV-0371", 235, 145, "unpaid"),
        ("INV-0394", 235, 920, "unpaid"),
        ("INV-0328", 590, 615, "paid"),
    )
    costs = (74.35, 12.45, 189.95, 59.85, 8.65, 243.15, 67.25)
    spent = zip(EXPENSES[language].split("|"), costs, strict=True)
    expenses = [{"what": what, "cost": cost} for what, cost in spent]
    state = {"invoices": invoices, "reminders": []}

    @tool(effect="read_only")
    def client_directory(company: str) -> list[dict]:
        """Find clients by company name."""
        return [client for client in rows(clients) if matches(company, client["company"])]

    @tool(effect="read_only")
    def invoices_of(client_id: int) -> list[dict]:
        """All invoices sent to one client."""
        row(clients, client_id, "client")
        return [invoice for invoice in rows(invoices) if invoice["client_id"] == client_id]

    @tool(effect="read_only")
    def expense_log(page: int = 1) -> dict:
        """This year's business expenses."""
        found, pages = page_of(expenses, page, 3)
        return {"entries": found, "page": f"{page}/{pages}", "more": page < pages}

    @tool(idempotent=True)
    def record_payment(
        invoice_id: str, method: Literal["transfer", "cash", "card"] = "transfer"
    ) -> str:
        """Mark an invoice as paid."""
        row(invoices, invoice_id, "invoice").update(status="paid", method=method)
        return f"{invoice_id} marked as paid."

    @tool
    def email_reminder(invoice_id: str) -> str:
        """Email the client a payment reminder for an invoice."""
        state["reminders"].append(invoice_id)
        return "Reminder sent."

    return state, [client_directory, invoices_of, expense_log, record_payment, email_reminder]


WORLDS = {world.__name__: world for world in (library, hotel, music, fleet, invoicing)}
