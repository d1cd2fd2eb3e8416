"""The worlds of tuning_6.yaml."""

from typing import Annotated, Literal

from benchmarks.tasks.common import matches, page_of, row, rows, table
from fairlib import tool

Day = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday"]

PEOPLE = {
    "en": "Harriet Boyle|Desmond Okafor|Tessa Lindley|Ravi Menon|Owen Pratt|Judith Pratt",
    "de": "Wiebke Lorenz|Tobias Engel|Nadine Pohl|Emre Aydin|Holger Seidel|Birgit Seidel",
    "es": "Marisol Vega|Andrés Quiroga|Celia Montero|Rubén Pardo|Félix Arroyo|Inés Arroyo",
    "fr": "Margaux Tessier|Thibault Renard|Aurore Vidal|Karim Belaïd|Loïc Garnier|Agnès Garnier",
    "it": "Serena Fabbri|Tommaso Grassi|Viola Rinaldi|Dario Pellegrini|Nicola Basile|Marta Basile",
    "pt": "Renata Queiroz|Vinícius Prado|Talita Nunes|Gustavo Farias|Márcio Teles|Sônia Teles",
}
CAKES = {
    "en": "Chocolate cake|Cheesecake|Carrot cake|Lemon tart",
    "de": "Schokoladentorte|Käsekuchen|Karottenkuchen|Zitronentarte",
    "es": "Tarta de chocolate|Tarta de queso|Tarta de zanahoria|Tarta de limón",
    "fr": "Gâteau au chocolat|Cheesecake|Gâteau aux carottes|Tarte au citron",
    "it": "Torta al cioccolato|Cheesecake|Torta di carote|Crostata al limone",
    "pt": "Bolo de chocolate|Cheesecake|Bolo de cenoura|Torta de limão",
}
INGREDIENTS = {
    "en": "Flour|Sugar|Butter|Cocoa|Salt|Yeast|Raisins|Honey|Hazelnuts|Almonds",
    "de": "Mehl|Zucker|Butter|Kakao|Salz|Hefe|Rosinen|Honig|Haselnüsse|Mandeln",
    "es": "Harina|Azúcar|Mantequilla|Cacao|Sal|Levadura|Pasas|Miel|Avellanas|Almendras",
    "fr": "Farine|Sucre|Beurre|Cacao|Sel|Levure|Raisins secs|Miel|Noisettes|Amandes",
    "it": "Farina|Zucchero|Burro|Cacao|Sale|Lievito|Uvetta|Miele|Nocciole|Mandorle",
    "pt": "Farinha|Açúcar|Manteiga|Cacau|Sal|Fermento|Passas|Mel|Avelãs|Amêndoas",
}
PARTS = {
    "en": "Chain|Inner tube|Tyre|Brake pads|Bell|Pedals|Saddle|Kickstand",
    "de": "Kette|Schlauch|Reifen|Bremsbeläge|Klingel|Pedale|Sattel|Ständer",
    "es": "Cadena|Cámara|Cubierta|Pastillas de freno|Timbre|Pedales|Sillín|Pata de cabra",
    "fr": "Chaîne|Chambre à air|Pneu|Plaquettes de frein|Sonnette|Pédales|Selle|Béquille",
    "it": "Catena|Camera d'aria|Copertone|Pastiglie freno|Campanello|Pedali|Sella|Cavalletto",
    "pt": "Corrente|Câmara de ar|Pneu|Pastilhas de freio|Campainha|Pedais|Selim|Descanso",
}
ROLES = {
    "en": "Bookkeeper|Delivery driver|Receptionist",
    "de": "Buchhalter (m/w/d)|Fahrer (m/w/d)|Empfangskraft (m/w/d)",
    "es": "Contable|Repartidor/a|Recepcionista",
    "fr": "Comptable|Chauffeur-livreur|Réceptionniste",
    "it": "Contabile|Autista|Receptionist",
    "pt": "Contador(a)|Motorista|Recepcionista",
}
ROOMS = {
    "en": "Reception|Accounts|Second floor",
    "de": "Empfang|Buchhaltung|Zweiter Stock",
    "es": "Recepción|Contabilidad|Segunda planta",
    "fr": "Accueil|Comptabilité|Deuxième étage",
    "it": "Reception|Contabilità|Secondo piano",
    "pt": "Recepção|Contabilidade|Segundo andar",
}
SITES = {
    "en": "orchard|meadow|forest",
    "de": "Obstgarten|Wiese|Wald",
    "es": "huerto|prado|bosque",
    "fr": "verger|prairie|forêt",
    "it": "frutteto|prato|bosco",
    "pt": "pomar|campo|mata",
}


def bakery(language):
    who, cake = PEOPLE[language].split("|"), CAKES[language].split("|")
    cakes = table(
        "name serves price",
        ("CK-31", cake[0], 16, 38),
        ("CK-47", cake[1], 12, 29),
        ("CK-52", cake[2], 14, 27),
        ("CK-68", cake[3], 8, 22),
    )
    preorders = table(
        "customer cake_id quantity pickup_day status",
        ("PRE-4182", who[1], "CK-31", 1, "friday", "open"),
        ("PRE-7735", who[1], "CK-68", 2, "saturday", "open"),
        ("PRE-2609", who[2], "CK-52", 1, "wednesday", "open"),
        ("PRE-5941", who[3], "CK-47", 1, "thursday", "open"),
        ("PRE-8316", who[4], "CK-31", 1, "saturday", "open"),
        ("PRE-3057", who[5], "CK-47", 3, "tuesday", "open"),
    )
    kilos = (220, 95, 48, 17, 25, 6, 13, 11, 34, 19)
    pantry = dict(zip(INGREDIENTS[language].split("|"), kilos, strict=True))
    state = {"preorders": preorders, "placed": []}

    @tool(effect="read_only")
    def list_cakes() -> list[dict]:
        """List the cakes that can be ordered, with servings and price."""
        return rows(cakes)

    @tool(effect="read_only")
    def search_preorders(customer: str) -> list[dict]:
        """Find this week's pre-orders by customer name."""
        found = [order for order in rows(preorders) if matches(customer, order["customer"])]
        return [{**order, "cake": cakes[order["cake_id"]]["name"]} for order in found]

    @tool(effect="read_only")
    def list_ingredients(page: int = 1) -> dict:
        """List the ingredients in stock."""
        items, pages = page_of([{"name": name, "kg": kg} for name, kg in pantry.items()], page, 4)
        return {"ingredients": items, "page": page, "total_pages": pages}

    @tool
    def create_preorder(customer: str, cake_id: str, pickup_day: Day, quantity: int = 1) -> dict:
        """Take a new pre-order for a cake."""
        row(cakes, cake_id, "cake")
        order = {
            "customer": customer,
            "cake_id": cake_id,
            "quantity": quantity,
            "pickup_day": pickup_day,
        }
        state["placed"].append(order)
        key = f"PRE-{9400 + len(state['placed'])}"
        preorders[key] = {**order, "status": "open"}
        return {"id": key, **preorders[key]}

    @tool(idempotent=True)
    def change_pickup_day(preorder_id: str, pickup_day: Day) -> dict:
        """Change the day on which a pre-order is picked up."""
        row(preorders, preorder_id, "pre-order")["pickup_day"] = pickup_day
        return {"id": preorder_id, "pickup_day": pickup_day}

    @tool(idempotent=True)
    def cancel_preorder(preorder_id: str) -> dict:
        """Cancel a pre-order."""
        row(preorders, preorder_id, "pre-order")["status"] = "cancelled"
        return {"id": preorder_id, "status": "cancelled"}

    reads = [list_cakes, search_preorders, list_ingredients]
    return state, [*reads, create_preorder, change_pickup_day, cancel_preorder]


def bikes(language):
    owners = dict(zip((214, 587, 903, 361, 748, 129), PEOPLE[language].split("|"), strict=True))
    jobs = table(
        "customer_id bike status quote",
        (6042, 214, "Brompton C Line", "in_progress", 135),
        (6178, 587, "Cube Reaction", "in_progress", 60),
        (6315, 587, "Bianchi Sprint", "waiting", 210),
        (6429, 903, "Trek FX 2", "in_progress", 45),
        (6553, 361, "Giant Escape", "in_progress", 80),
        (6691, 748, "Scott Scale", "waiting", 95),
        (6804, 129, "Gazelle Paris", "ready", 72),
    )
    prices, counts = (24, 7, 32, 15, 9, 28, 43, 18), (14, 52, 21, 36, 11, 8, 5, 12)
    shelf = zip(PARTS[language].split("|"), prices, counts, strict=True)
    parts = [{"part": part, "price": price, "in_stock": count} for part, price, count in shelf]
    state = {"jobs": jobs, "labour": []}

    @tool(effect="read_only")
    def find_bike_owner(name: str) -> list[dict]:
        """Look up workshop customers by name."""
        return [{"customer_id": n, "name": who} for n, who in owners.items() if matches(name, who)]

    @tool(effect="read_only")
    def get_repair_jobs(customer_id: int) -> list[dict]:
        """Get a customer's repair jobs."""
        row(owners, customer_id, "customer")
        return [{"job_id": n, **j} for n, j in jobs.items() if j["customer_id"] == customer_id]

    @tool(effect="read_only")
    def list_spare_parts(offset: int = 0) -> dict:
        """List spare parts with price and stock, five at a time."""
        return {"parts": parts[offset : offset + 5], "offset": offset, "total": len(parts)}

    @tool(idempotent=True)
    def set_repair_status(
        job_id: int, status: Literal["waiting", "in_progress", "ready", "picked_up"]
    ) -> dict:
        """Set the status of a repair job."""
        row(jobs, job_id, "job")["status"] = status
        return {"job_id": job_id, "status": status}

    @tool(idempotent=True)
    def update_quote(job_id: int, amount: float) -> dict:
        """Replace the quoted price of a repair job."""
        row(jobs, job_id, "job")["quote"] = amount
        return {"job_id": job_id, "quote": amount}

    @tool
    def log_labour(job_id: int, minutes: int, billable: bool = True) -> dict:
        """Add working time to a repair job. Billable time is charged to the customer."""
        row(jobs, job_id, "job")
        state["labour"].append({"job_id": job_id, "minutes": minutes, "billable": billable})
        return state["labour"][-1]

    reads = [find_bike_owner, get_repair_jobs, list_spare_parts]
    return state, [*reads, set_repair_status, update_quote, log_labour]


def hiring(language):
    who, role = PEOPLE[language].split("|"), ROLES[language].split("|")
    openings = table(
        "title status",
        ("op_k4", role[0], "open"),
        ("op_t9", role[1], "open"),
        ("op_w2", role[2], "open"),
    )
    applications = table(
        "opening_id name stage years_of_experience notice_days",
        ("app_503", "op_k4", who[0], "new", 6, 30),
        ("app_118", "op_k4", who[1], "interview", 11, 45),
        ("app_764", "op_t9", who[2], "new", 3, 14),
        ("app_239", "op_t9", "Pavel Novak", "screening", 8, 28),
        ("app_872", "op_t9", "Amina Diallo", "new", 2, 7),
        ("app_345", "op_t9", "Kenji Mori", "interview", 5, 21),
        ("app_691", "op_t9", who[3], "screening", 9, 60),
        ("app_427", "op_w2", who[4], "screening", 4, 15),
        ("app_956", "op_w2", who[5], "screening", 7, 90),
    )
    state = {"openings": openings, "applications": applications, "rejections": []}

    @tool(effect="read_only")
    def list_job_openings() -> list[dict]:
        """List the company's job openings."""
        return rows(openings)

    @tool(effect="read_only")
    def list_applicants(opening_id: str, page: int = 1) -> dict:
        """List the applications for a job opening.

        Args:
            opening_id: The id of the opening.
            page: The page number, starting at 1.
        """
        row(openings, opening_id, "opening")
        mine = {key: a for key, a in applications.items() if a["opening_id"] == opening_id}
        items, pages = page_of(rows(mine, "name", "stage"), page, 3)
        return {"applications": items, "page": page, "has_more": page < pages}

    @tool(effect="read_only")
    def get_application(application_id: str) -> dict:
        """Get an application in full, with experience and notice period."""
        return {"id": application_id, **row(applications, application_id, "application")}

    @tool(idempotent=True)
    def move_to_stage(
        application_id: str, stage: Literal["screening", "interview", "offer", "hired"]
    ) -> dict:
        """Move an application to another stage."""
        row(applications, application_id, "application")["stage"] = stage
        return {"id": application_id, "stage": stage}

    @tool
    def reject_application(application_id: str, send_email: bool = True) -> dict:
        """Reject an application.

        Args:
            application_id: The id of the application.
            send_email: Whether the applicant gets the standard rejection email.
        """
        row(applications, application_id, "application")["stage"] = "rejected"
        state["rejections"].append({"application_id": application_id, "send_email": send_email})
        return {"id": application_id, "stage": "rejected", "email_sent": send_email}

    @tool(idempotent=True)
    def close_opening(opening_id: str) -> dict:
        """Close a job opening to new applications."""
        row(openings, opening_id, "opening")["status"] = "closed"
        return {"id": opening_id, "status": "closed"}

    reads = [list_job_openings, list_applicants, get_application]
    return state, [*reads, move_to_stage, reject_application, close_opening]


def marina(language):
    who = PEOPLE[language].split("|")
    boats = table(
        "name owner length_m berth",
        ("BT-0417", "Albatros", who[0], 9, "A3"),
        ("BT-0852", "Calypso", who[1], 13, "B6"),
        ("BT-0263", "Mistral", who[2], 7, "A8"),
        ("BT-0739", "Orion", who[3], 11, "C2"),
        ("BT-0594", "Stella", who[4], 8, "B1"),
    )
    berths = table(
        "max_length_m power_on kwh_this_month",
        ("A3", 10, False, 58),
        ("A5", 8, False, 0),
        ("A8", 8, True, 26),
        ("B1", 10, True, 91),
        ("B4", 10, False, 0),
        ("B6", 14, True, 143),
        ("C2", 12, True, 187),
        ("C7", 15, False, 0),
    )
    sales = table(
        "boat day litres",
        ("F-901", "Stella", "saturday", 40),
        ("F-874", "Orion", "friday", 115),
        ("F-846", "Nautilus", "thursday", 230),
        ("F-822", "Calypso", "wednesday", 165),
        ("F-797", "Mistral", "tuesday", 35),
        ("F-760", "Albatros", "monday", 85),
    )
    state = {"boats": boats, "berths": berths}

    def boat_at(berth):
        return next((boat["name"] for boat in boats.values() if boat["berth"] == berth), None)

    @tool(effect="read_only")
    def find_boat(query: Annotated[str, "The name of the boat or of its owner"]) -> list[dict]:
        """Search the boats that are moored in the marina."""
        return [boat for boat in rows(boats) if matches(query, f"{boat['name']} {boat['owner']}")]

    @tool(effect="read_only")
    def free_berths() -> list[dict]:
        """List the empty berths and the longest boat that each can take."""
        empty = [berth for berth in berths if not boat_at(berth)]
        return [{"berth": at, "max_length_m": berths[at]["max_length_m"]} for at in empty]

    @tool(effect="read_only")
    def berth_meter(berth: str) -> dict:
        """Show whether a berth's shore power is on, and the electricity used this month."""
        found = row(berths, berth.upper(), "berth")
        return {"berth": berth, **{key: found[key] for key in ("power_on", "kwh_this_month")}}

    @tool(effect="read_only")
    def diesel_sales(cursor: str | None = None) -> dict:
        """List this week's diesel sales, newest first. Pass next_cursor to get older ones."""
        page = row({"": 1, "c_7fa2": 2}, cursor or "", "cursor")
        items, pages = page_of(rows(sales), page, 3)
        return {"sales": items, "next_cursor": "c_7fa2" if page < pages else None}

    @tool(idempotent=True)
    def assign_berth(boat_id: str, berth: str) -> dict:
        """Move a boat to another berth."""
        boat, berth = row(boats, boat_id, "boat"), berth.upper()
        if boat["length_m"] > row(berths, berth, "berth")["max_length_m"]:
            raise ValueError(f"{boat['name']} is too long for berth {berth}")
        if boat_at(berth) not in (None, boat["name"]):
            raise ValueError(f"Berth {berth} is taken")
        boat["berth"] = berth
        return {"boat_id": boat_id, "berth": berth}

    @tool(idempotent=True)
    def set_shore_power(berth: str, on: bool = True) -> dict:
        """Switch the electricity at a berth on or off."""
        row(berths, berth.upper(), "berth")["power_on"] = on
        return {"berth": berth, "power_on": on}

    return state, [find_boat, free_berths, berth_meter, diesel_sales, assign_berth, set_shore_power]


def printers(language):
    """A thin wrapper of a web API, with its camel-case names."""
    who, room = PEOPLE[language].split("|"), ROOMS[language].split("|")
    devices = table(
        "location color tonerPercent sheetsLeft",
        ("prn-17", room[0], False, 64, 310),
        ("prn-42", room[1], False, 23, 480),
        ("prn-85", room[2], True, 78, 150),
    )
    queue = table(
        "printerId owner fileName pages",
        (30217, "prn-17", who[0], "scan_0412.pdf", 3),
        (30264, "prn-17", who[3], "flyer.pdf", 240),
        (30331, "prn-42", who[2], "budget.xlsx", 12),
        (30358, "prn-42", who[4], "memo.docx", 2),
        (30392, "prn-42", who[0], "q3.pdf", 18),
        (30426, "prn-42", who[5], "q4.pdf", 21),
        (30473, "prn-42", who[1], "export.csv", 96),
    )
    state = {"printed": [], "aborted": []}

    @tool(effect="read_only")
    def getPrinters() -> dict:
        """Returns all office printers."""
        found = rows(devices, "location", "color")
        return {"items": [{"printerId": device.pop("id"), **device} for device in found]}

    @tool(effect="read_only")
    def getSupplyLevels(printerId: str) -> dict:
        """Returns the toner and paper levels of a printer."""
        device = row(devices, printerId, "printer")
        return {key: device[key] for key in ("tonerPercent", "sheetsLeft")}

    @tool(effect="read_only")
    def getPrintQueue(printerId: str, pageToken: str = "") -> dict:
        """Returns the jobs waiting on a printer."""
        row(devices, printerId, "printer")
        start = row({"": 0, "CgEz": 3}, pageToken, "page token")
        jobs = [{"jobId": n, **job} for n, job in queue.items() if job["printerId"] == printerId]
        if not start and len(jobs) > 3:
            return {"items": jobs[:3], "nextPageToken": "CgEz"}
        return {"items": jobs[start:]}

    @tool
    def submitPrintJob(printerId: str, fileName: str, copies: int = 1, duplex: bool = True) -> dict:
        """Prints a file from the shared drive. With duplex, both sides of the paper are used."""
        row(devices, printerId, "printer")
        job = {"printerId": printerId, "fileName": fileName, "copies": copies, "duplex": duplex}
        state["printed"].append(job)
        return {"jobId": 30500 + len(state["printed"]), "status": "PRINTING"}

    @tool
    def abortPrintJob(jobId: int) -> dict:
        """Removes a job from its queue."""
        row(queue, jobId, "job")
        del queue[jobId]
        state["aborted"].append(jobId)
        return {"jobId": jobId, "status": "ABORTED"}

    return state, [getPrinters, getSupplyLevels, getPrintQueue, submitPrintJob, abortPrintJob]


def apiary(language):
    """A hobbyist's script: plain text, and no declared effects."""
    site = SITES[language].split("|")
    colonies = table(
        "name site queen",
        (12, "Aurora", site[0], 2025),
        (27, "Flora", site[0], 2026),
        (34, "Juno", site[1], 2023),
        (41, "Vesta", site[1], 2026),
        (58, "Diana", site[2], 2025),
    )
    weights = {
        12: (39, 44, 47, 36, 28, 22),
        27: (33, 38, 42, 35, 26, 19),
        34: (29, 32, 37, 31, 24, 21),
        41: (43, 49, 52, 41, 27, 23),
        58: (46, 51, 54, 40, 30, 25),
    }
    months = ("September", "August", "July", "June", "May", "April")
    state = {"hives": colonies, "fed": []}

    @tool
    def hives() -> str:
        """all hives: number, name, site, year of the queen"""
        return "\n".join(
            f"#{no} {c['name']}, site: {c['site']}, queen from {c['queen']}"
            for no, c in colonies.items()
        )

    @tool
    def weighings(hive: int, page: int = 1) -> str:
        """monthly weights of a hive (by number), latest first"""
        lines = [f"{m}: {kg} kg" for m, kg in zip(months, row(weights, hive, "hive"), strict=True)]
        shown, pages = page_of(lines, page, 3)
        return "\n".join([*shown, f"(page {page} of {pages})"])

    @tool
    def fed(hive: int, litres: float, syrup: Literal["thin", "thick"] = "thin") -> str:
        """note down a feeding of a hive (by number)"""
        row(colonies, hive, "hive")
        state["fed"].append({"hive": hive, "litres": litres, "syrup": syrup})
        return f"noted: {litres:g} l {syrup} syrup for #{hive}"

    @tool
    def requeen(hive: int, year: int) -> str:
        """note down that a hive (by number) has a new queen, born in that year"""
        row(colonies, hive, "hive")["queen"] = year
        return f"noted: #{hive} has a queen from {year}"

    return state, [hives, weighings, fed, requeen]


WORLDS = {world.__name__: world for world in (bakery, bikes, hiring, marina, printers, apiary)}
