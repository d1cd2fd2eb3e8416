"""The worlds of set_aside_2.yaml."""

from typing import Annotated, Literal

from benchmarks.tasks.common import matches, page_of, row, rows, table
from fairlib import tool

Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday"]

PEOPLE = {
    "en": "Fiona Cartwright|Malcolm Adeyemi|Bridget Shaw|Imran Siddiqui|Colin Webb|Denise Webb",
    "de": "Frauke Dietrich|Matthias Kühn|Svenja Roth|Cem Özkan|Rainer Ludwig|Heike Ludwig",
    "es": "Amparo Cifuentes|Gonzalo Bermejo|Noelia Sanz|Iván Carrasco|Jaime Roldán|Lidia Roldán",
    "fr": "Solène Marchal|Baptiste Leroux|Maëlle Picard|Samir Haddad|Denis Caron|Odile Caron",
    "it": "Ornella Vitale|Fabrizio Longo|Ilaria Testa|Samuele Donati|Piero Gatti|Lorena Gatti",
    "pt": "Débora Siqueira|Otávio Brandão|Priscila Matos|Caio Rezende|Nélson Paiva|Lúcia Paiva",
}
GARMENTS = {
    "en": "Dress|Trousers|Coat|Skirt|Shirt",
    "de": "Kleid|Hose|Mantel|Rock|Hemd",
    "es": "Vestido|Pantalón|Abrigo|Falda|Camisa",
    "fr": "Robe|Pantalon|Manteau|Jupe|Chemise",
    "it": "Vestito|Pantaloni|Cappotto|Gonna|Camicia",
    "pt": "Vestido|Calça|Casaco|Saia|Camisa",
}
FABRICS = {
    "en": "Cotton|Wool|Silk|Denim|Satin|Tweed|Viscose|Felt|Velvet|Linen",
    "de": "Baumwolle|Wolle|Seide|Denim|Satin|Tweed|Viskose|Filz|Samt|Leinen",
    "es": "Algodón|Lana|Seda|Vaquero|Raso|Tweed|Viscosa|Fieltro|Terciopelo|Lino",
    "fr": "Coton|Laine|Soie|Denim|Satin|Tweed|Viscose|Feutre|Velours|Lin",
    "it": "Cotone|Lana|Seta|Denim|Raso|Tweed|Viscosa|Feltro|Velluto|Lino",
    "pt": "Algodão|Lã|Seda|Jeans|Cetim|Tweed|Viscose|Feltro|Veludo|Linho",
}
DOCUMENTS = {
    "en": "Birth certificate|User manual|Sales contract|Restaurant menu|Annual report|Diploma",
    "de": "Geburtsurkunde|Handbuch|Kaufvertrag|Speisekarte|Jahresbericht|Diplom",
    "es": "Partida de nacimiento|Manual de uso|Contrato de venta|Menú|Informe anual|Diploma",
    "fr": "Acte de naissance|Mode d'emploi|Contrat de vente|Menu|Rapport annuel|Diplôme",
    "it": "Certificato di nascita|Manuale d'uso|Contratto di vendita|Menù|Bilancio|Diploma",
    "pt": "Certidão de nascimento|Manual de uso|Contrato de venda|Cardápio|Relatório anual|Diploma",
}
STREETS = {
    "en": "Mill Lane|Station Road|Chapel Street|Elm Grove",
    "de": "Mühlenweg|Bahnhofstraße|Kirchgasse|Ulmenallee",
    "es": "Calle del Molino|Avenida de la Estación|Calle Mayor|Paseo de los Olmos",
    "fr": "Rue du Moulin|Avenue de la Gare|Rue de la Chapelle|Allée des Ormes",
    "it": "Via del Mulino|Viale della Stazione|Via Garibaldi|Via degli Olmi",
    "pt": "Rua do Moinho|Avenida da Estação|Rua da Capela|Alameda dos Ipês",
}
PLACES = {
    "en": "Hospital|Town hall|Swimming pool",
    "de": "Krankenhaus|Rathaus|Schwimmbad",
    "es": "Hospital|Ayuntamiento|Piscina",
    "fr": "Hôpital|Mairie|Piscine",
    "it": "Ospedale|Municipio|Piscina",
    "pt": "Hospital|Prefeitura|Piscina",
}
SNACKS = {
    "en": "Water|Cola|Crisps|Chocolate|Peanuts",
    "de": "Wasser|Cola|Chips|Schokolade|Erdnüsse",
    "es": "Agua|Cola|Patatas fritas|Chocolate|Cacahuetes",
    "fr": "Eau|Cola|Chips|Chocolat|Cacahuètes",
    "it": "Acqua|Cola|Patatine|Cioccolato|Arachidi",
    "pt": "Água|Refrigerante|Batata chips|Chocolate|Amendoim",
}
ROOMS = {
    "en": "living room|study|kitchen",
    "de": "Wohnzimmer|Arbeitszimmer|Küche",
    "es": "salón|despacho|cocina",
    "fr": "salon|bureau|cuisine",
    "it": "soggiorno|studio|cucina",
    "pt": "sala|escritório|cozinha",
}


def tailor(language):
    who, garment = PEOPLE[language].split("|"), GARMENTS[language].split("|")
    alterations = table(
        "customer garment due status",
        ("ALT-2841", who[0], garment[0], "thursday", "sewing"),
        ("ALT-6017", who[1], garment[1], "tuesday", "sewing"),
        ("ALT-9453", who[1], garment[2], "wednesday", "sewing"),
        ("ALT-3728", who[2], garment[3], "friday", "sewing"),
        ("ALT-5196", who[3], garment[4], "monday", "sewing"),
        ("ALT-7302", who[4], garment[2], "friday", "sewing"),
        ("ALT-1684", who[5], garment[2], "thursday", "sewing"),
    )
    prices = dict(zip(alterations, (64, 18, 57, 26, 13, 49, 42), strict=True))
    metres = (60, 32, 9, 28, 14, 11, 21, 6, 17, 39)
    bolts = dict(zip(FABRICS[language].split("|"), metres, strict=True))
    state = {"alterations": alterations, "deposits": []}

    @tool(effect="read_only")
    def search_alterations(customer: str) -> list[dict]:
        """Find the garments that a customer has left for alteration."""
        return [found for found in rows(alterations) if matches(customer, found["customer"])]

    @tool(effect="read_only")
    def get_alteration_price(alteration_id: str) -> dict:
        """Get the total price of an alteration."""
        return {"id": alteration_id, "price": row(prices, alteration_id, "alteration")}

    @tool(effect="read_only")
    def list_fabrics(page: int = 1) -> dict:
        """List the fabrics on the shelf."""
        items, pages = page_of([{"fabric": f, "metres": m} for f, m in bolts.items()], page, 4)
        return {"fabrics": items, "page": page, "total_pages": pages}

    @tool(idempotent=True)
    def finish_alteration(alteration_id: str) -> dict:
        """Mark an alteration as finished."""
        row(alterations, alteration_id, "alteration")["status"] = "finished"
        return {"id": alteration_id, "status": "finished"}

    @tool(idempotent=True)
    def set_alteration_due(alteration_id: str, day: Weekday) -> dict:
        """Change the day by which an alteration is promised."""
        row(alterations, alteration_id, "alteration")["due"] = day
        return {"id": alteration_id, "due": day}

    @tool
    def take_alteration_deposit(
        alteration_id: str, amount: float, method: Literal["card", "cash"] = "card"
    ) -> dict:
        """Record money that a customer has paid in advance."""
        row(alterations, alteration_id, "alteration")
        deposit = {"alteration_id": alteration_id, "amount": amount, "method": method}
        state["deposits"].append(deposit)
        return deposit

    reads = [search_alterations, get_alteration_price, list_fabrics]
    return state, [*reads, finish_alteration, set_alteration_due, take_alteration_deposit]


def translations(language):
    who, title = PEOPLE[language].split("|"), DOCUMENTS[language].split("|")
    translators = table(
        "name target_language cents_per_word",
        (318, who[0], "Japanese", 19),
        (742, who[1], "Polish", 13),
        (165, who[2], "Dutch", 16),
        (509, who[4], "Arabic", 17),
        (884, who[5], "Arabic", 21),
    )
    texts = table(
        "title words translator_id status",
        (7140, title[0], 260, 509, "in_progress"),
        (7283, title[1], 940, None, "new"),
        (7356, title[2], 780, 165, "in_progress"),
        (7429, title[3], 315, None, "new"),
        (7561, title[4], 865, 742, "in_progress"),
        (7698, title[5], 145, 318, "in_progress"),
    )
    state = {"texts": texts, "deliveries": []}

    @tool(effect="read_only")
    def list_translators() -> list[dict]:
        """List the agency's freelance translators, with their language and rate."""
        return [{"translator_id": n, **person} for n, person in translators.items()]

    @tool(effect="read_only")
    def list_translations(offset: int = 0) -> dict:
        """List the current translations, four at a time.

        Args:
            offset: How many to skip.
        """
        found = [{"translation_id": n, **text} for n, text in texts.items()]
        return {"results": found[offset : offset + 4], "offset": offset, "count": len(found)}

    @tool(idempotent=True)
    def assign_translator(translation_id: int, translator_id: int) -> dict:
        """Give a translation to a translator, in place of any earlier one.

        Args:
            translation_id: The number of the translation.
            translator_id: The number of the translator.
        """
        row(translators, translator_id, "translator")
        row(texts, translation_id, "translation")["translator_id"] = translator_id
        return {"translation_id": translation_id, "translator_id": translator_id}

    @tool
    def deliver_translation(
        translation_id: int, file_format: Literal["pdf", "docx"] = "pdf"
    ) -> dict:
        """Send a translation to the client who ordered it.

        Args:
            translation_id: The number of the translation.
            file_format: The format in which the client gets it.
        """
        row(texts, translation_id, "translation")["status"] = "delivered"
        state["deliveries"].append({"translation_id": translation_id, "file_format": file_format})
        return {**state["deliveries"][-1], "status": "delivered"}

    @tool(idempotent=True)
    def withdraw_translation(translation_id: int) -> dict:
        """Cancel a translation that the client no longer wants."""
        row(texts, translation_id, "translation")["status"] = "cancelled"
        return {"translation_id": translation_id, "status": "cancelled"}

    reads = [list_translators, list_translations]
    return state, [*reads, assign_translator, deliver_translation, withdraw_translation]


def skiing(language):
    lifts = table(
        "name type running",
        ("L2", "Panorama", "gondola", True),
        ("L5", "Condor", "chairlift", True),
        ("L7", "Bambi", "drag lift", False),
        ("L9", "Edelweiss", "chairlift", True),
    )
    winds = {"L2": 31, "L5": 58, "L7": 12, "L9": 44}
    pistes = table(
        "name lift snow_cm",
        ("P-14", "Olympia", "L2", 120),
        ("P-27", "Diabolo", "L5", 95),
        ("P-33", "Luna", "L7", 55),
        ("P-48", "Kandahar", "L9", 135),
        ("P-52", "Tornado", "L5", 110),
        ("P-66", "Arnica", "L2", 75),
    )
    state = {"lifts": lifts, "groomed": []}

    @tool(effect="read_only")
    def lift_board() -> list[dict]:
        """Show the resort's ski lifts and whether each is running."""
        return rows(lifts)

    @tool(effect="read_only")
    def wind_at_lift(lift_id: Annotated[str, "The id from the lift board"]) -> dict:
        """Read the wind speed at the top of a lift."""
        return {"lift_id": lift_id, "wind_kmh": row(winds, lift_id.upper(), "lift")}

    @tool(effect="read_only")
    def piste_report(cursor: str | None = None) -> dict:
        """List the pistes, with their lift and snow depth. Pass next_cursor for more."""
        page = row({"": 1, "n_b83e": 2}, cursor or "", "cursor")
        items, pages = page_of(rows(pistes), page, 4)
        return {"pistes": items, "next_cursor": "n_b83e" if page < pages else None}

    @tool(idempotent=True)
    def switch_lift(lift_id: Annotated[str, "The id from the lift board"], running: bool) -> dict:
        """Start or stop a lift."""
        row(lifts, lift_id.upper(), "lift")["running"] = running
        return {"lift_id": lift_id, "running": running}

    @tool
    def order_grooming(
        piste_id: str,
        passes: Annotated[int, "How many times the snowcat goes over the piste"] = 1,
    ) -> dict:
        """Have a piste groomed tonight."""
        row(pistes, piste_id.upper(), "piste")
        state["groomed"].append({"piste_id": piste_id.upper(), "passes": passes})
        return {**state["groomed"][-1], "scheduled": "tonight"}

    return state, [lift_board, wind_at_lift, piste_report, switch_lift, order_grooming]


def refuse(language):
    """A council's back office, with prefixed names and a wrapper around each result."""
    who, street = PEOPLE[language].split("|"), STREETS[language].split("|")
    homes = table(
        "resident street",
        ("hh_83c", who[0], street[0]),
        ("hh_27f", who[1], street[1]),
        ("hh_61a", who[2], street[2]),
        ("hh_94d", who[3], street[3]),
        ("hh_15e", who[4], street[0]),
        ("hh_48b", who[5], street[3]),
    )
    bins = table(
        "household_id waste litres",
        ("W40871", "hh_83c", "general", 120),
        ("W40236", "hh_83c", "paper", 240),
        ("W51904", "hh_27f", "general", 120),
        ("W51377", "hh_27f", "organic", 80),
        ("W62518", "hh_61a", "general", 80),
        ("W62743", "hh_61a", "paper", 360),
        ("W73065", "hh_94d", "general", 240),
        ("W73692", "hh_94d", "paper", 120),
        ("W84129", "hh_15e", "general", 120),
        ("W95480", "hh_48b", "general", 80),
    )
    loads = [
        {"day": day, "tonnes": tonnes}
        for day, tonnes in zip(
            ("friday", "thursday", "wednesday", "tuesday", "monday"),
            (41, 36, 29, 47, 53),
            strict=True,
        )
    ]
    state = {"bins": bins, "pickups": []}

    @tool(effect="read_only")
    def waste_household_search(q: str) -> dict:
        """Search households by resident's name or by street."""
        return {"data": [h for h in rows(homes) if matches(q, f"{h['resident']} {h['street']}")]}

    @tool(effect="read_only")
    def waste_bins_list(household_id: str) -> dict:
        """List the bins of a household."""
        row(homes, household_id, "household")
        return {"data": [one for one in rows(bins) if one["household_id"] == household_id]}

    @tool(effect="read_only")
    def waste_tonnage_list(page: int = 1) -> dict:
        """Tonnes collected in the whole town on each day of this week, latest first."""
        items, pages = page_of(loads, page, 3)
        return {"data": items, "meta": {"page": page, "has_more": page < pages}}

    @tool(idempotent=True)
    def waste_bin_resize(bin_id: str, litres: int) -> dict:
        """Swap a bin for one of another size: 80, 120, 240 or 360 litres."""
        if litres not in (80, 120, 240, 360):
            raise ValueError("Bins hold 80, 120, 240 or 360 litres")
        row(bins, bin_id, "bin")["litres"] = litres
        return {"data": {"id": bin_id, **bins[bin_id]}}

    @tool
    def waste_extra_pickup_create(bin_id: str, day: Weekday, charge_fee: bool = True) -> dict:
        """Book an extra emptying of a bin. The household pays a fee unless charge_fee is false."""
        row(bins, bin_id, "bin")
        state["pickups"].append({"bin_id": bin_id, "day": day, "charge_fee": charge_fee})
        return {"data": {**state["pickups"][-1], "status": "booked"}}

    reads = [waste_household_search, waste_bins_list, waste_tonnage_list]
    return state, [*reads, waste_bin_resize, waste_extra_pickup_create]


def vending(language):
    """A generated client of a web API, with its camel-case names."""
    place, snack = PLACES[language].split("|"), SNACKS[language].split("|")
    machines = table(
        "site inService cashBox",
        ("vm-208", place[0], True, 326),
        ("vm-571", place[1], True, 84),
        ("vm-934", place[2], False, 152),
    )
    slots = table(
        "machineId product unitsLeft price",
        (1104, "vm-208", snack[0], 22, 1.2),
        (1137, "vm-208", snack[1], 9, 2.0),
        (1162, "vm-208", snack[2], 14, 1.5),
        (1185, "vm-208", snack[3], 6, 1.8),
        (1198, "vm-208", snack[4], 27, 1.4),
        (2219, "vm-571", snack[0], 18, 1.2),
        (2246, "vm-571", snack[3], 4, 1.8),
        (3351, "vm-934", snack[1], 11, 2.2),
        (3378, "vm-934", snack[2], 7, 1.6),
    )
    state = {"machines": machines, "slots": slots, "visits": []}

    @tool(effect="read_only")
    def listVendingMachines() -> dict:
        """Returns all vending machines."""
        found = rows(machines, "site", "inService")
        return {"value": [{"machineId": machine.pop("id"), **machine} for machine in found]}

    @tool(effect="read_only")
    def getCashBox(machineId: str) -> dict:
        """Returns the amount of cash that is in a machine."""
        return {"machineId": machineId, "amount": row(machines, machineId, "machine")["cashBox"]}

    @tool(effect="read_only")
    def listProductSlots(machineId: str, skipToken: str = "") -> dict:
        """Returns the products in a machine, with units left and price."""
        row(machines, machineId, "machine")
        start = row({"": 0, "eyJzIjoz": 3}, skipToken, "skip token")
        mine = [{"slotId": n, **s} for n, s in slots.items() if s["machineId"] == machineId]
        if not start and len(mine) > 3:
            return {"value": mine[:3], "nextSkipToken": "eyJzIjoz"}
        return {"value": mine[start:]}

    @tool(idempotent=True)
    def patchSlotPrice(slotId: int, price: float) -> dict:
        """Sets the selling price of the product in a slot."""
        row(slots, slotId, "slot")["price"] = price
        return {"slotId": slotId, "price": price}

    @tool(idempotent=True)
    def setMachineInService(machineId: str, inService: bool) -> dict:
        """Puts a machine in or out of service."""
        row(machines, machineId, "machine")["inService"] = inService
        return {"machineId": machineId, "inService": inService}

    @tool
    def requestRefillVisit(machineId: str, urgency: Literal["NORMAL", "URGENT"] = "NORMAL") -> dict:
        """Asks a driver to go and refill a machine."""
        row(machines, machineId, "machine")
        state["visits"].append({"machineId": machineId, "urgency": urgency})
        return {"visitId": 880 + len(state["visits"]), **state["visits"][-1]}

    reads = [listVendingMachines, getCashBox, listProductSlots]
    return state, [*reads, patchSlotPrice, setMachineInService, requestRefillVisit]


def aquariums(language):
    """A hobbyist's script: plain text, and no declared effects."""
    room = ROOMS[language].split("|")
    tanks = table(
        "name room litres heater",
        (3, "Amazon", room[0], 240, 26),
        (6, "Malawi", room[0], 375, 25),
        (8, "Nano", room[1], 54, 23),
        (11, "Borneo", room[2], 112, 27),
    )
    readings = {
        3: (15, 20, 18, 32, 28, 12),
        6: (35, 30, 42, 38, 24, 29),
        8: (9, 14, 10, 7, 16, 13),
        11: (22, 17, 19, 21, 34, 31),
    }
    months = ("October", "September", "August", "July", "June", "May")
    state = {"tanks": tanks, "changes": []}

    @tool
    def fishtanks() -> str:
        """all aquariums: number, name, room, size, heater setting"""
        return "\n".join(
            f"no. {no} {t['name']} ({t['room']}), {t['litres']} l, heater {t['heater']} C"
            for no, t in tanks.items()
        )

    @tool
    def nitrate(tank: int, page: int = 1) -> str:
        """monthly nitrate tests of a tank (by number), latest first"""
        tests = zip(months, row(readings, tank, "tank"), strict=True)
        shown, pages = page_of([f"{month}: {mg} mg/l" for month, mg in tests], page, 3)
        return "\n".join([*shown, f"-- page {page}/{pages} --"])

    @tool
    def waterchange(tank: int, litres: float, water: Literal["tap", "osmosis"] = "tap") -> str:
        """write down a water change in a tank (by number)"""
        row(tanks, tank, "tank")
        state["changes"].append({"tank": tank, "litres": litres, "water": water})
        return f"ok, {litres:g} l of {water} water in no. {tank}"

    @tool
    def tankheat(tank: int, celsius: float) -> str:
        """set the heater of a tank (by number)"""
        row(tanks, tank, "tank")["heater"] = celsius
        return f"ok, heater of no. {tank} at {celsius:g} C"

    return state, [fishtanks, nitrate, waterchange, tankheat]


WORLDS = {w.__name__: w for w in (tailor, translations, skiing, refuse, vending, aquariums)}
