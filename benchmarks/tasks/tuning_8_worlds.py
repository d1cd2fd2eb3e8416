"""The worlds of tuning_8.yaml."""

from typing import Annotated, Literal

from benchmarks.tasks.common import matches, page_of, row, rows, table
from fairlib import tool

Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday"]

PEOPLE = {
    "en": "Harriet Boyle|Owen Prescott|Nadia Farrow|Liam Ashby|Ruth Ashby",
    "de": "Katrin Seidel|Tobias Wendt|Miriam Lorenz|Felix Haas|Birgit Haas",
    "es": "Celia Pardo|Andrés Quintana|Rocío Benítez|Hugo Salas|Inés Salas",
    "fr": "Margaux Delorme|Thibault Renard|Élise Carpentier|Rémi Vasseur|Agnès Vasseur",
    "it": "Chiara Bellini|Davide Moretti|Serena Fabbri|Luca Rinaldi|Paola Rinaldi",
    "pt": "Joana Peixoto|Rafael Antunes|Marina Queiroz|Tiago Barros|Helena Barros",
}
TITLES = {
    "en": "The Red Barn|Morning Fog|Two Sisters|Still Life with Pears|The Lighthouse",
    "de": "Die rote Scheune|Morgennebel|Zwei Schwestern|Stillleben mit Birnen|Der Leuchtturm",
    "es": "El granero rojo|Niebla matinal|Dos hermanas|Bodegón con peras|El faro",
    "fr": "La Grange rouge|Brume du matin|Deux sœurs|Nature morte aux poires|Le Phare",
    "it": "Il fienile rosso|Nebbia del mattino|Due sorelle|Natura morta con pere|Il faro",
    "pt": "O celeiro vermelho|Névoa da manhã|Duas irmãs|Natureza-morta com peras|O farol",
}


def museum(language):
    """Ordinary tools, with numbered pages."""
    title, artist = TITLES[language].split("|"), PEOPLE[language].split("|")
    works = table(
        "title artist gallery insured_value currency",
        ("AW-4172", title[0], artist[0], 3, 12000, "EUR"),
        ("AW-8035", title[1], artist[1], 7, 8500, "EUR"),
        ("AW-2698", title[2], artist[1], 2, 30000, "EUR"),
        ("AW-5941", title[3], artist[2], 5, 4200, "EUR"),
        ("AW-7326", title[4], artist[3], 7, 15000, "EUR"),
    )
    galleries = table(
        "floor curator",
        (2, 0, "Ingrid Solberg"),
        (3, 0, "Marek Novak"),
        (5, 1, "Yasmin Haddad"),
        (7, 1, "Kenji Okada"),
        (9, 2, "Petra Lindqvist"),
    )
    loans = table(
        "borrower number_of_works",
        ("LN-31", "Kunsthal Aarvik", 4),
        ("LN-58", "Villa Cordelia", 9),
        ("LN-12", "Tarnow Institute", 6),
        ("LN-77", "Casa Almendro", 11),
        ("LN-40", "Galerie Morvan", 5),
        ("LN-93", "Fondation Ormeau", 26),
        ("LN-65", "Halden Collection", 8),
    )
    state = {"works": works}

    @tool(effect="read_only")
    def search_artworks(query: str) -> list[dict]:
        """Search the collection by title, artist or id."""
        return [w for w in rows(works) if matches(query, f"{w['id']} {w['title']} {w['artist']}")]

    @tool(effect="read_only")
    def get_gallery(number: int) -> dict:
        """Get a gallery's floor and curator."""
        return {"number": number, **row(galleries, number, "gallery")}

    @tool(effect="read_only")
    def list_outgoing_loans(page: int = 1) -> dict:
        """List the current loans to other institutions."""
        found, pages = page_of(rows(loans), page, 4)
        return {"loans": found, "page": page, "total_pages": pages}

    @tool(idempotent=True)
    def relocate_artwork(artwork_id: str, gallery: int) -> dict:
        """Move an artwork to the gallery with this number."""
        row(galleries, gallery, "gallery")
        row(works, artwork_id, "artwork")["gallery"] = gallery
        return {"id": artwork_id, "gallery": gallery}

    @tool(idempotent=True)
    def set_insured_value(
        artwork_id: str, amount: int, currency: Literal["EUR", "USD", "GBP", "CHF"] = "EUR"
    ) -> dict:
        """Set the sum that an artwork is insured for."""
        row(works, artwork_id, "artwork").update(insured_value=amount, currency=currency)
        return {"id": artwork_id, "insured_value": amount, "currency": currency}

    reads = [search_artworks, get_gallery, list_outgoing_loans]
    return state, [*reads, relocate_artwork, set_insured_value]


def driving(language):
    """Ordinary tools, with integer ids."""
    ids = (214, 587, 336, 902, 745)
    learners = table(
        "name credits", *zip(ids, PEOPLE[language].split("|"), (2, 6, 0, 4, 1), strict=True)
    )
    lessons = table(
        "learner_id day hour instructor",
        (6108, 214, "tuesday", 9, "Viktor"),
        (6473, 214, "friday", 16, "Samira"),
        (6291, 587, "wednesday", 11, "Dominik"),
        (6855, 336, "monday", 14, "Samira"),
        (6032, 902, "thursday", 10, "Viktor"),
        (6719, 745, "thursday", 15, "Dominik"),
    )
    models = ("Corsa", "Polo", "Clio", "Yaris", "Fiesta", "Ibiza", "Micra", "Fabia")
    hours = (412, 388, 167, 529, 243, 96, 634, 305)
    cars = [{"model": model, "hours_driven": n} for model, n in zip(models, hours, strict=True)]
    state = {"learners": learners, "scheduled": [], "called_off": []}

    @tool(effect="read_only")
    def find_learner(name: str) -> list[dict]:
        """Find learner drivers by name."""
        return [learner for learner in rows(learners) if matches(name, learner["name"])]

    @tool(effect="read_only")
    def get_learner_lessons(learner_id: int) -> list[dict]:
        """Get a learner's lessons for the coming week."""
        row(learners, learner_id, "learner")
        return [lesson for lesson in rows(lessons) if lesson["learner_id"] == learner_id]

    @tool(effect="read_only")
    def list_school_cars(page: int = 1) -> dict:
        """List the school's cars and the hours that each has been driven."""
        found, pages = page_of(cars, page, 3)
        return {"cars": found, "has_more": page < pages}

    @tool
    def schedule_lesson(
        learner_id: int,
        day: Weekday,
        hour: Annotated[int, "Starting hour, from 8 to 19"],
        gearbox: Literal["manual", "automatic"] = "manual",
    ) -> dict:
        """Schedule a driving lesson in the coming week."""
        row(learners, learner_id, "learner")
        if not 8 <= hour <= 19:
            raise ValueError("Lessons start from 8 to 19")
        lesson = {"learner_id": learner_id, "day": day, "hour": hour, "gearbox": gearbox}
        state["scheduled"].append(lesson)
        key = 7000 + len(state["scheduled"])
        lessons[key] = {**lesson, "instructor": "Samira"}
        return {"id": key, **lessons[key]}

    @tool
    def call_off_lesson(lesson_id: int) -> dict:
        """Cancel a lesson."""
        row(lessons, lesson_id, "lesson")
        del lessons[lesson_id]
        state["called_off"].append(lesson_id)
        return {"id": lesson_id, "status": "cancelled"}

    @tool
    def add_lesson_credits(learner_id: int, count: int) -> dict:
        """Add prepaid lessons to a learner's account."""
        row(learners, learner_id, "learner")["credits"] += count
        return {"id": learner_id, **learners[learner_id]}

    reads = [find_learner, get_learner_lessons, list_school_cars]
    return state, [*reads, schedule_lesson, call_off_lesson, add_lesson_credits]


def cellar(language):
    """Terse names, and results in plain text."""
    wines = table(
        "label rack bottles",
        ("W17", "Barolo Cascina Alta 2016", "K4", 9),
        ("W52", "Rioja Monte Viejo 2018", "B2", 14),
        ("W38", "Rioja Monte Viejo 2020", "B6", 6),
        ("W84", "Chablis Clos Martin 2021", "F3", 5),
        ("W29", "Riesling Sonnenhang 2019", "H8", 11),
        ("W63", "Douro Quinta Velha 2017", "D5", 7),
    )
    tasted = [
        "Malbec Altura: 84 points",
        "Sancerre Les Roches: 88 points",
        "Primitivo Ulivi: 79 points",
        "Tokaji Arany: 91 points",
        "Grenache Mistral: 82 points",
        "Albariño Ría Clara: 86 points",
        "Amarone Corte Bassa: 93 points",
    ]
    state = {"wines": wines}

    @tool(effect="read_only")
    def wine_codes(text: str = "") -> str:
        """Look up wines in the cellar by words on the label."""
        found = [f"{c}: {w['label']}" for c, w in wines.items() if matches(text, w["label"])]
        return "\n".join(found) or "nothing found"

    @tool(effect="read_only")
    def rack_info(code: str) -> str:
        """Where a wine is kept and how many bottles are left."""
        wine = row(wines, code, "wine")
        return f"{wine['label']}: rack {wine['rack']}, {wine['bottles']} bottles"

    @tool(effect="read_only")
    def tasting_scores(start: int = 0) -> str:
        """The scores that I gave to wines at tastings."""
        shown = tasted[start : start + 4]
        left = len(tasted) - start - len(shown)
        return "\n".join(
            [*shown, f"({left} more, from start={start + 4})" if left > 0 else "(end)"]
        )

    @tool
    def uncork(code: str, bottles: int = 1) -> str:
        """Take bottles out of the stock, because they were drunk or given away."""
        wine = row(wines, code, "wine")
        if not 0 < bottles <= wine["bottles"]:
            raise ValueError(f"there are {wine['bottles']} bottles of {code}")
        wine["bottles"] -= bottles
        return f"took out {bottles}, {wine['bottles']} left"

    @tool
    def lay_down(code: str, bottles: int) -> str:
        """Add newly bought bottles to the stock."""
        wine = row(wines, code, "wine")
        if bottles < 1:
            raise ValueError("bottles must be at least 1")
        wine["bottles"] += bottles
        return f"added {bottles}, now {wine['bottles']}"

    return state, [wine_codes, rack_info, tasting_scores, uncork, lay_down]


def parking(language):
    """A web API's wrapper, in camel case and with page tokens."""
    numbers = ("P-30417", "P-88152", "P-51960", "P-27384", "P-64709")
    holders = dict(zip(numbers, PEOPLE[language].split("|"), strict=True))
    plates = ("KD482LM", "TR915XB", "GH207CE", "MN634PA", "ZS758WU")
    permits = table(
        "plate bay monthsLeft",
        *zip(numbers, plates, (118, 243, 76, 159, 204), [1] * 5, strict=True),
    )
    pages = {
        "": (
            {"F-501": ("BC330HT", 25), "F-846": ("TR915XB", 40), "F-372": ("LE871RD", 25)},
            "c9Qa",
        ),
        "c9Qa": ({"F-918": ("VA104NK", 60), "F-263": ("JP569SF", 35)}, None),
    }
    fines = {number: fine for found, _ in pages.values() for number, fine in found.items()}
    state = {"permits": permits, "waived": []}

    @tool(effect="read_only")
    def searchPermitHolders(name: str) -> dict:
        """Searches parking permit holders by name."""
        found = [{"permitNo": no, "holder": n} for no, n in holders.items() if matches(name, n)]
        return {"items": found, "count": len(found)}

    @tool(effect="read_only")
    def getPermit(permitNo: str) -> dict:
        """Returns the plate, the bay and the remaining months of a permit."""
        details = row(permits, permitNo, "permit")
        return {"permitNo": permitNo, "holder": holders[permitNo], **details}

    @tool(effect="read_only")
    def listParkingFines(pageToken: str | None = None) -> dict:
        """Lists the unpaid parking fines."""
        found, following = row(pages, pageToken or "", "page token")
        items = [
            {"fineNo": number, "plate": plate, "amountEur": amount}
            for number, (plate, amount) in found.items()
            if number not in state["waived"]
        ]
        return {"items": items, "nextPageToken": following}

    @tool
    def renewPermit(permitNo: str, months: int = 12) -> dict:
        """Extends a permit."""
        row(permits, permitNo, "permit")["monthsLeft"] += months
        return {"status": "OK", "monthsAdded": months}

    @tool(idempotent=True)
    def changePlate(permitNo: str, plate: str) -> dict:
        """Replaces the licence plate on a permit."""
        row(permits, permitNo, "permit")["plate"] = plate
        return {"status": "OK"}

    @tool(idempotent=True)
    def waiveFine(fineNo: str) -> dict:
        """Waives a parking fine."""
        row(fines, fineNo, "fine")
        if fineNo not in state["waived"]:
            state["waived"].append(fineNo)
        return {"status": "OK"}

    reads = [searchPermitHolders, getPermit, listParkingFines]
    return state, [*reads, renewPermit, changePlate, waiveFine]


def laboratory(language):
    """Ordinary tools, with documented arguments, an offset and a total."""
    ids = ("S-2041", "S-7786", "S-3519", "S-9164", "S-4830")
    samples = dict(zip(ids, PEOPLE[language].split("|"), strict=True))
    nitrate = dict(zip(ids, (18, 47, 33, 12, 26), strict=True))
    kits = ("Aquaspec", "Colifast", "Durotest", "Ferrolux", "Nitracheck", "Plumbex", "Turbinol")
    boxes = (14, 3, 21, 8, 12, 37, 16)
    stock = [{"kit": kit, "boxes": n} for kit, n in zip(kits, boxes, strict=True)]
    state = {"requested": [], "discarded": []}

    @tool(effect="read_only")
    def search_samples(client: str) -> list[dict]:
        """Find the water samples that a client has handed in.

        Args:
            client: The client's name, or part of it.
        """
        return [{"sample_id": s, "client": n} for s, n in samples.items() if matches(client, n)]

    @tool(effect="read_only")
    def get_assay_results(sample_id: str) -> dict:
        """Get what has been measured in a sample so far.

        Args:
            sample_id: The id of the sample.
        """
        row(samples, sample_id, "sample")
        return {"sample_id": sample_id, "nitrate_mg_per_l": nitrate[sample_id]}

    @tool(effect="read_only")
    def list_test_kits(offset: int = 0) -> dict:
        """List the test kits in stock, four at a time.

        Args:
            offset: How many kits to skip.
        """
        return {"kits": stock[offset : offset + 4], "offset": offset, "total": len(stock)}

    @tool
    def request_assay(
        sample_id: str,
        assay: Literal["lead", "bacteria", "hardness", "pesticides"],
        priority: Literal["routine", "urgent"] = "routine",
    ) -> dict:
        """Ask the lab to run a test on a sample.

        Args:
            sample_id: The id of the sample.
            assay: What to test for.
            priority: A routine test takes five days. An urgent one is done the same day.
        """
        row(samples, sample_id, "sample")
        request = {"sample_id": sample_id, "assay": assay, "priority": priority}
        state["requested"].append(request)
        return {"status": "queued", **request}

    @tool
    def discard_sample(sample_id: str) -> dict:
        """Mark a sample as discarded.

        Args:
            sample_id: The id of the sample.
        """
        row(samples, sample_id, "sample")
        del samples[sample_id]
        state["discarded"].append(sample_id)
        return {"sample_id": sample_id, "status": "discarded"}

    return state, [search_samples, get_assay_results, list_test_kits, request_assay, discard_sample]


def football(language):
    """No tool declares an effect, so its cases list the look-ups among the allowed writes."""
    ids, teams = ("p41", "p86", "p27", "p59", "p73"), ("U15", "U17", "U13", "U17", "U15")
    names = PEOPLE[language].split("|")
    players = table(
        "name team shirt fit",
        *zip(ids, names, teams, (4, 9, 11, 6, 2), (True, True, False, True, True), strict=True),
    )
    coaches = {"U13": "Goran Petrovic", "U15": "Amina Diallo", "U17": "Stefan Kowalski"}
    opponents = ("Norvik", "Real Olmeda", "Atletico Brava", "Union Tessin", "Dynamo Karst", "Orla")
    crowds = (85, 140, 62, 117, 173, 94)
    games = [{"opponent": o, "spectators": n} for o, n in zip(opponents, crowds, strict=True)]
    state = {"players": players}

    @tool
    def squad(name: str = "") -> list[dict]:
        """Get the club's players, optionally filtered by name."""
        return [p for p in rows(players) if matches(name, f"{p['id']} {p['name']}")]

    @tool
    def coach_of(team: Literal["U13", "U15", "U17"]) -> str:
        """Get the name of a team's coach."""
        return coaches[team]

    @tool
    def home_games(page: int = 1) -> dict:
        """Get this season's home games and their attendance."""
        found, pages = page_of(games, page, 3)
        return {"games": found, "next_page": page + 1 if page < pages else None}

    @tool
    def give_shirt(player_id: str, number: int) -> str:
        """Set a player's shirt number."""
        row(players, player_id, "player")["shirt"] = number
        return "done"

    @tool
    def set_fitness(player_id: str, fit: bool = True) -> str:
        """Record whether a player is fit to play."""
        row(players, player_id, "player")["fit"] = fit
        return "done"

    return state, [squad, coach_of, home_games, give_shirt, set_fitness]


WORLDS = {w.__name__: w for w in (museum, driving, cellar, parking, laboratory, football)}
