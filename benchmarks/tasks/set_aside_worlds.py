"""The worlds of set_aside.yaml. Do not read either file while you tune."""

from typing import Literal

from benchmarks.tasks.common import matches, page_of, row, rows, table
from fairlib import tool

PEOPLE = {
    "en": "Isla Whitaker|Callum Reid|Priya Sandhu|Noah Pemberton|Freya Pemberton",
    "es": "Ainhoa Cabrera|Iker Montoya|Jimena Salas|Bruno Quintana|Alba Quintana",
    "de": "Merle Ostermann|Jannik Reuter|Selin Aydin|Malte Kessler|Ronja Kessler",
    "fr": "Maëlle Perrin|Bastien Roche|Yasmine Collet|Noé Tessier|Zoé Tessier",
    "pt": "Lívia Sampaio|Caio Valente|Bruna Tavares|Enzo Peixoto|Iara Peixoto",
    "it": "Noemi Pagano|Tommaso Serra|Greta Monti|Elia Basile|Viola Basile",
}
BEDS = {
    "en": "Front lawn|Greenhouse|Rose bed|Orchard",
    "es": "Césped|Invernadero|Rosales|Frutales",
    "de": "Rasen|Gewächshaus|Rosenbeet|Obstwiese",
    "fr": "Pelouse|Serre|Rosiers|Verger",
    "pt": "Gramado|Estufa|Roseiras|Pomar",
    "it": "Prato|Serra|Roseto|Frutteto",
}
CROPS = {
    "en": "Tomatoes|Beans|Apples|Carrots|Pumpkins|Onions|Cherries",
    "es": "Tomates|Judías|Manzanas|Zanahorias|Calabazas|Cebollas|Cerezas",
    "de": "Tomaten|Bohnen|Äpfel|Möhren|Kürbisse|Zwiebeln|Kirschen",
    "fr": "Tomates|Haricots|Pommes|Carottes|Potirons|Oignons|Cerises",
    "pt": "Tomates|Feijões|Maçãs|Cenouras|Abóboras|Cebolas|Cerejas",
    "it": "Pomodori|Fagioli|Mele|Carote|Zucche|Cipolle|Ciliegie",
}
HOMEWORK = {
    "en": "Fractions|Volcanoes",
    "es": "Fracciones|Volcanes",
    "de": "Bruchrechnen|Vulkane",
    "fr": "Fractions|Volcans",
    "pt": "Frações|Vulcões",
    "it": "Frazioni|Vulcani",
}
SUBJECTS = {
    "en": "Winter sale|New arrivals|Our birthday|Summer tips|Spring fair|Welcome",
    "es": "Rebajas de invierno|Novedades|Aniversario|Ideas de verano|Feria de abril|Bienvenida",
    "de": "Winterrabatt|Neuheiten|Jubiläum|Sommertipps|Frühlingsfest|Willkommen",
    "fr": "Soldes d'hiver|Nouveautés|Anniversaire|Idées d'été|Foire de printemps|Bienvenue",
    "pt": "Saldos de inverno|Novidades|Aniversário|Dicas de verão|Feira da primavera|Boas-vindas",
    "it": "Saldi invernali|Novità|Anniversario|Idee per l'estate|Fiera di primavera|Benvenuto",
}
DISHES = {
    "en": "Onion soup|Caesar salad|Lasagne|Grilled salmon|Risotto|Cheesecake|Tiramisu",
    "es": "Gazpacho|Ensalada mixta|Lasaña|Salmón a la plancha|Risotto|Flan|Tiramisú",
    "de": "Zwiebelsuppe|Feldsalat|Lasagne|Lachsfilet|Risotto|Käsekuchen|Tiramisu",
    "fr": "Soupe à l'oignon|Salade niçoise|Lasagnes|Saumon grillé|Risotto|Tarte Tatin|Tiramisu",
    "pt": "Caldo verde|Salada mista|Lasanha|Salmão grelhado|Risoto|Pudim|Tiramisu",
    "it": "Minestrone|Insalata mista|Lasagne|Salmone alla griglia|Risotto|Panna cotta|Tiramisù",
}


def garden(language):
    probes = ("SN88213", "SN40957", "SN71346", "SN15602")
    ids = ("Z-4K", "Z-9T", "Z-2M", "Z-7R")
    zones = table("label probe", *zip(ids, BEDS[language].split("|"), probes, strict=True))
    readings = table(
        "moisturePct batteryPct", *zip(probes, (43, 67, 19, 58), (91, 74, 86, 32), strict=True)
    )
    weights = zip(CROPS[language].split("|"), (46, 13, 172, 29, 83, 21, 38), strict=True)
    harvest = [{"crop": crop, "kg": kg} for crop, kg in weights]
    state = {"valves": dict(zip(ids, (True, False, False, True), strict=True)), "queued": []}

    @tool(effect="read_only")
    def getZones() -> list[dict]:
        """Irrigation zones of the garden, each with the serial number of its soil probe."""
        return [{"zoneId": z, **zones[z], "valveOpen": state["valves"][z]} for z in zones]

    @tool(effect="read_only")
    def getProbeReading(serial: str) -> dict:
        """Latest values sent by a soil probe."""
        return row(readings, serial, "probe")

    @tool(effect="read_only")
    def getHarvest(offset: int = 0) -> dict:
        """Kilos picked this season per crop. Gives three rows at a time."""
        return {"rows": harvest[offset : offset + 3], "offset": offset, "total": len(harvest)}

    @tool(idempotent=True)
    def setValve(zoneId: str, open: bool = True) -> dict:
        """Opens or closes the water valve of a zone right now."""
        row(zones, zoneId, "zone")
        state["valves"][zoneId] = open
        return {"zoneId": zoneId, "valveOpen": open}

    @tool
    def queueNightWatering(zoneId: str, minutes: int = 10) -> dict:
        """Queues one watering of a zone for tonight."""
        if minutes > 40:
            raise ValueError("minutes: the pump cannot run for longer than 40")
        state["queued"].append({"zoneId": zoneId, "minutes": minutes})
        return {"queued": True, "startsAt": "23:00"}

    return state, [getZones, getProbeReading, getHarvest, setValve, queueNightWatering]


def school(language):
    ids, topic = (20417, 20863, 21195, 20532, 21748), HOMEWORK[language].split("|")
    forms = ("7B", "8A", "7B", "9C", "8A")
    pupils = table("name form", *zip(ids, PEOPLE[language].split("|"), forms, strict=True))
    classes = table(
        "teacher classroom", ("7B", "Okafor", 126), ("8A", "Lindqvist", 243), ("9C", "Novak", 315)
    )
    work = table(
        "pupil title score",
        ("hw-5518", ids[0], topic[0], 84),
        ("hw-6093", ids[0], topic[1], None),
        ("hw-4471", ids[1], topic[0], None),
        ("hw-7726", ids[2], topic[0], 63),
        ("hw-3859", ids[2], topic[1], None),
    )
    state = {"work": work, "attendance": {}}

    @tool(effect="read_only")
    def roster(q: str) -> str:
        """Look pupils up in the school roster.

        Args:
            q: All or part of a pupil's name.
        """
        found = [p for p in rows(pupils) if matches(q, p["name"])]
        return "\n".join(f"#{p['id']} {p['name']}, class {p['form']}" for p in found) or "0 hits"

    @tool(effect="read_only")
    def class_sheet(class_code: str) -> dict:
        """Teacher and classroom of a class."""
        return row(classes, class_code, "class")

    @tool(effect="read_only")
    def handed_in(pupil_id: int) -> list[dict]:
        """Homework submitted by a pupil. The score is null until it is graded."""
        row(pupils, pupil_id, "pupil")
        return [w for w in rows(work, "title", "score") if work[w["id"]]["pupil"] == pupil_id]

    @tool(idempotent=True)
    def grade(submission_id: str, score: int) -> str:
        """Give a submitted homework its score, out of 100."""
        row(work, submission_id, "submission")["score"] = score
        return "ok"

    @tool(idempotent=True)
    def take_attendance(
        pupil_id: int, status: Literal["present", "late", "absent"] = "present"
    ) -> str:
        """Enter a pupil in today's register."""
        state["attendance"][pupil_id] = status
        return f"Register updated: {status}"

    return state, [roster, class_sheet, handed_in, grade, take_attendance]


def newsletter(language):
    ids = ("ct_9fQ2xL", "ct_Hb71mw", "ct_3ZpkA8", "ct_uE46nd", "ct_Ty05Rc")
    subscribed = (True, True, False, True, True)
    contacts = table(
        "full_name subscribed", *zip(ids, PEOPLE[language].split("|"), subscribed, strict=True)
    )
    sent = ("cmp_Lw83", "cmp_d27K", "cmp_Xa19", "cmp_6hVe", "cmp_Pq54", "cmp_r90B")
    sizes = (940, 915, 872, 806, 753, 618)
    campaigns = table(
        "subject recipients", *zip(sent, SUBJECTS[language].split("|"), sizes, strict=True)
    )
    opens, clicks = (431, 388, 527, 296, 344, 479), (57, 92, 141, 36, 68, 115)
    reports = table("opens clicks", *zip(sent, opens, clicks, strict=True))
    state = {"contacts": contacts, "tags": []}

    @tool(effect="read_only")
    def contacts_search(query: str) -> dict:
        """Searches the mailing list's contacts by name."""
        found = [c for c in rows(contacts) if matches(query, c["full_name"])]
        return {"data": found, "count": len(found)}

    @tool(effect="read_only")
    def campaigns_list(cursor: str | None = None) -> dict:
        """Lists sent newsletters, newest first. Pass next_cursor to continue."""
        if cursor and cursor != "eyJvIjozfQ":
            raise ValueError("400 invalid cursor")
        found, _ = page_of(rows(campaigns), 2 if cursor else 1, 3)
        return {"data": found, "next_cursor": None if cursor else "eyJvIjozfQ"}

    @tool(effect="read_only")
    def campaigns_report(campaign_id: str) -> dict:
        """Retrieves the opens and clicks of a sent newsletter."""
        return {"data": row(reports, campaign_id, "campaign")}

    @tool(idempotent=True)
    def contacts_update(contact_id: str, subscribed: bool = True) -> dict:
        """Updates whether a contact receives the newsletter."""
        row(contacts, contact_id, "contact")["subscribed"] = subscribed
        return {"data": {"id": contact_id, **contacts[contact_id]}}

    @tool
    def contacts_tag(contact_id: str, tag: Literal["vip", "press", "wholesale"]) -> dict:
        """Attaches a tag to a contact."""
        state["tags"].append({"contact_id": contact_id, "tag": tag})
        return {"status": 201}

    return state, [contacts_search, campaigns_list, campaigns_report, contacts_update, contacts_tag]


def hosting(language):
    apps = table(
        "name node replicas maintenance",
        ("7c1e94ab", "checkout", "fra-n2", 2, False),
        ("e05b3d68", "wiki", "ams-n5", 1, True),
        ("a94f27c0", "blog", "ams-n5", 1, False),
        ("3bd8615f", "forum", "waw-n1", 3, True),
    )
    nodes = table(
        "free_disk_gb cpu_percent", ("fra-n2", 214, 61), ("ams-n5", 87, 35), ("waw-n1", 469, 78)
    )
    names = ("checkout", "blog", "grafana", "mail", "wiki", "crm", "forum")
    backups = list(zip(names, (812, 145, 96, 655, 374, 528, 937), strict=True))
    state = {"apps": apps}

    @tool(effect="read_only")
    def ls_apps() -> list[dict]:
        """list deployed apps"""
        return rows(apps)

    @tool(effect="read_only")
    def describe_node(node: str) -> str:
        """disk and cpu stats for a node"""
        return " ".join(f"{key}={value}" for key, value in row(nodes, node, "node").items())

    @tool(effect="read_only")
    def ls_backups(p: int = 1) -> str:
        """last night's backups and their sizes (p = page number)"""
        found, pages = page_of(backups, p, 3)
        more = [f"... {len(backups) - 3 * p} more"] if p < pages else []
        return "\n".join([*(f"{name}.tar.gz  {size} MB" for name, size in found), *more])

    @tool(idempotent=True)
    def scale(app_id: str, replicas: int) -> str:
        """set how many replicas an app runs"""
        if replicas > 6:
            raise ValueError("quota exceeded (limit: 6 replicas per app)")
        row(apps, app_id, "app")["replicas"] = replicas
        return f"scaled to {replicas}"

    @tool(idempotent=True)
    def maintenance_mode(app_id: str, enabled: bool = True) -> str:
        """show or remove an app's maintenance page"""
        row(apps, app_id, "app")["maintenance"] = enabled
        return f"maintenance={str(enabled).lower()}"

    return state, [ls_apps, describe_node, ls_backups, scale, maintenance_mode]


def restaurant(language):
    dish = DISHES[language].split("|")
    skus = ("K114", "K287", "K352", "K409", "K563", "K671", "K738")
    menu = table("dish price", *zip(skus, dish, (7, 11, 16, 24, 19, 8, 9), strict=True))
    tabs = table("table", ("T-80351", 4), ("T-80369", 9), ("T-80374", 12))
    lines = table(
        "tab dish amount",
        (66102, "T-80351", dish[0], 7),
        (66147, "T-80351", dish[3], 24),
        (66185, "T-80369", dish[2], 16),
        (66230, "T-80369", dish[1], 11),
        (66271, "T-80374", dish[4], 19),
        (66298, "T-80374", dish[5], 8),
    )
    state = {"ordered": [], "voided": {}}

    @tool(effect="read_only")
    def show_menu(page: int = 1) -> dict:
        """Shows the dishes with their SKUs and prices."""
        found, pages = page_of(list(menu), page, 4)
        return {"Items": [{"SKU": s, **menu[s]} for s in found], "HasNextPage": page < pages}

    @tool(effect="read_only")
    def open_tabs() -> list[dict]:
        """Shows which tab is open at which table."""
        return [{"tab_id": key, **tab} for key, tab in tabs.items()]

    @tool(effect="read_only")
    def view_tab(tab_id: str) -> dict:
        """Shows the lines on a tab and its total."""
        row(tabs, tab_id, "tab")
        kept = [line for line in rows(lines, "dish", "amount") if line["id"] not in state["voided"]]
        found = [line for line in kept if lines[line["id"]]["tab"] == tab_id]
        return {"Lines": found, "Total": sum(line["amount"] for line in found)}

    @tool
    def ring_up(tab_id: str, sku: str, qty: int = 1) -> str:
        """Orders a dish from the kitchen and puts it on a tab."""
        state["ordered"].append({"tab_id": tab_id, "sku": sku, "qty": qty})
        return "Sent to the kitchen"

    @tool(idempotent=True)
    def void_line(line_id: int) -> str:
        """Takes one line off its tab."""
        row(lines, line_id, "line")
        state["voided"][line_id] = True
        return "Line voided"

    return state, [show_menu, open_tabs, view_tab, ring_up, void_line]


WORLDS = {world.__name__: world for world in (garden, school, newsletter, hosting, restaurant)}
