"""The worlds of tuning_7.yaml."""

from typing import Literal

from benchmarks.tasks.common import matches, row, rows, table
from fairlib import tool

Day = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday"]

# The last two of each language share a surname.
PEOPLE = {
    "en": "Imogen Clarke|Callum Reid|Priya Nair|Stuart Webb|Alice Dunne|Martin Dunne",
    "de": "Svenja Krüger|Jannik Roth|Leyla Demir|Torsten Haas|Anke Vogt|Bernd Vogt",
    "fr": "Maëlle Roux|Bastien Colin|Samira Haddad|Gilles Perrin|Odile Marchal|Yann Marchal",
    "es": "Nuria Campos|Iker Lozano|Paloma Rey|Gonzalo Soler|Elena Bravo|Tomás Bravo",
    "it": "Ilaria Conti|Matteo Sala|Noemi Ferri|Giulio Testa|Carla Donati|Piero Donati",
    "pt": "Larissa Moura|Caio Bastos|Bianca Lemos|Otávio Pires|Vera Macedo|Davi Macedo",
}
THINGS = {
    "en": "black umbrella|red umbrella|green scarf|car keys|reading glasses|blue backpack",
    "de": "schwarzer Schirm|roter Schirm|grüner Schal|Autoschlüssel|Lesebrille|blauer Rucksack",
    "fr": "parapluie noir|parapluie rouge|écharpe verte|clés de voiture|lunettes|sac à dos bleu",
    "es": "paraguas negro|paraguas rojo|bufanda verde|llaves de coche|gafas|mochila azul",
    "it": "ombrello nero|ombrello rosso|sciarpa verde|chiavi dell'auto|occhiali|zaino blu",
    "pt": "guarda-chuva preto|guarda-chuva vermelho|cachecol verde|chave de carro|óculos|"
    "mochila azul",
}


def choice(value, *allowed):
    if value.lower() not in allowed:
        raise ValueError(f"Unknown value {value!r}. Use one of: {', '.join(allowed)}")
    return value.lower()


def driving(language):
    """JSON, declared effects, choices as Literal."""
    learners = dict(zip((311, 426, 538, 647, 752, 869), PEOPLE[language].split("|"), strict=True))
    lessons = table(
        "learner_id day hour instructor_id status",
        ("LS-2041", 311, "monday", 9, "IN-4", "booked"),
        ("LS-2187", 426, "tuesday", 14, "IN-7", "booked"),
        ("LS-2263", 426, "friday", 10, "IN-7", "booked"),
        ("LS-2390", 538, "wednesday", 16, "IN-7", "booked"),
        ("LS-2415", 647, "thursday", 11, "IN-4", "booked"),
        ("LS-2578", 752, "monday", 15, "IN-4", "booked"),
        ("LS-2634", 869, "thursday", 17, "IN-7", "booked"),
    )
    instructors = table(
        "name car hourly_rate",
        ("IN-4", "Robin Novak", "Toyota Yaris", 46),
        ("IN-7", "Sasha Kovac", "Renault Clio", 53),
    )
    state = {"lessons": lessons, "scheduled": [], "called_off": []}

    @tool(effect="read_only")
    def find_learner(name: str) -> list[dict]:
        """Find learner drivers by name."""
        return [{"learner_id": k, "name": n} for k, n in learners.items() if matches(name, n)]

    @tool(effect="read_only")
    def learner_lessons(learner_id: int) -> list[dict]:
        """List a learner's upcoming lessons."""
        row(learners, learner_id, "learner")
        return [lesson for lesson in rows(lessons) if lesson["learner_id"] == learner_id]

    @tool(effect="read_only")
    def instructor_profile(instructor_id: str) -> dict:
        """Get an instructor's name, car and hourly rate."""
        return row(instructors, instructor_id, "instructor")

    @tool
    def schedule_lesson(
        learner_id: int, day: Day, hour: int, gearbox: Literal["manual", "automatic"] = "manual"
    ) -> dict:
        """Book a new driving lesson. The hour is on the 24-hour clock."""
        row(learners, learner_id, "learner")
        lesson = {"learner_id": learner_id, "day": day, "hour": hour, "gearbox": gearbox}
        state["scheduled"].append(lesson)
        key = f"LS-{2700 + len(state['scheduled'])}"
        lessons[key] = {**lesson, "instructor_id": "IN-4", "status": "booked"}
        return {"id": key, **lessons[key]}

    @tool(idempotent=True)
    def move_lesson(lesson_id: str, day: Day) -> dict:
        """Move a lesson to another day, at the same hour."""
        row(lessons, lesson_id, "lesson")["day"] = day
        return {"id": lesson_id, **lessons[lesson_id]}

    @tool
    def call_off_lesson(lesson_id: str, charge_fee: bool = True) -> dict:
        """Cancel a lesson, with or without the cancellation fee."""
        row(lessons, lesson_id, "lesson")["status"] = "cancelled"
        state["called_off"].append({"lesson_id": lesson_id, "charge_fee": charge_fee})
        return {"id": lesson_id, "status": "cancelled", "fee_charged": charge_fee}

    reads = [find_learner, learner_lessons, instructor_profile]
    return state, [*reads, schedule_lesson, move_lesson, call_off_lesson]


def vegbox(language):
    """Plain text, declared reads, choices as plain str."""
    who = PEOPLE[language].split("|")
    subs = table(
        "name size route owes",
        (1108, who[0], "small", "R2", 0),
        (1243, who[1], "medium", "R5", 36),
        (1377, who[2], "large", "R8", 0),
        (1462, who[3], "medium", "R2", 18),
        (1519, who[4], "small", "R5", 0),
        (1685, who[5], "small", "R8", 0),
    )
    routes = {"R2": ("Milan", "Tuesday"), "R5": ("Zoran", "Thursday"), "R8": ("Katja", "Friday")}
    state = {"subs": subs, "skipped": [], "credits": []}

    @tool(effect="read_only")
    def subscriber_search(name: str) -> str:
        """Search the veg box subscribers by name."""
        found = [
            f"no. {no}: {s['name']}, {s['size']} box, route {s['route']}, owes {s['owes']} EUR"
            for no, s in subs.items()
            if matches(name, s["name"])
        ]
        return "\n".join(found) or "nobody found"

    @tool(effect="read_only")
    def route_sheet(route: str) -> str:
        """Driver and delivery day of a route."""
        driver, day = row(routes, route.upper(), "route")
        return f"route {route.upper()}: driver {driver}, delivers on {day}"

    @tool(idempotent=True)
    def set_box_size(number: int, size: str) -> str:
        """Change a subscriber's box to small, medium or large."""
        row(subs, number, "subscriber")["size"] = choice(size, "small", "medium", "large")
        return f"ok, no. {number} now gets a {size} box"

    @tool
    def skip_box(number: int, week: int) -> str:
        """Leave out a subscriber's delivery in one calendar week."""
        row(subs, number, "subscriber")
        state["skipped"].append({"number": number, "week": week})
        return f"ok, no box for no. {number} in week {week}"

    @tool
    def give_credit(number: int, euros: float) -> str:
        """Credit an amount to a subscriber's next bill."""
        row(subs, number, "subscriber")
        state["credits"].append({"number": number, "euros": euros})
        return f"ok, {euros:g} EUR credited to no. {number}"

    return state, [subscriber_search, route_sheet, set_box_size, skip_box, give_credit]


def lostfound(language):
    """A caretaker's script: plain text, and no declared effects."""
    thing = THINGS[language].split("|")
    items = table(
        "what bin days",
        (71, thing[0], "A", 12),
        (74, thing[1], "A", 9),
        (82, thing[2], "B", 104),
        (85, thing[3], "C", 3),
        (93, thing[4], "C", 21),
        (96, thing[5], "B", 40),
    )
    bins = {"A": 117, "B": 208, "C": 315}
    state = {"returned": [], "disposed": []}

    @tool
    def lost_things() -> str:
        """everything in lost and found: tag, what it is, bin, days we've had it"""
        return "\n".join(
            f"tag {tag}: {i['what']}, bin {i['bin']}, here for {i['days']} days"
            for tag, i in items.items()
        )

    @tool
    def bin_room(letter: str) -> str:
        """which room a bin is kept in"""
        return f"bin {letter.upper()} is in room {row(bins, letter.upper(), 'bin')}"

    @tool
    def handed_back(tag: int, owner: str) -> str:
        """record that an item went back to its owner (full name)"""
        row(items, tag, "item")
        del items[tag]
        state["returned"].append({"tag": tag, "owner": owner})
        return f"tag {tag} handed to {owner}"

    @tool
    def get_rid_of(tag: int, how: Literal["trash", "donate"]) -> str:
        """take an unclaimed item off the list, as thrown away or donated"""
        row(items, tag, "item")
        del items[tag]
        state["disposed"].append({"tag": tag, "how": how})
        return f"tag {tag} is gone ({how})"

    return state, [lost_things, bin_room, handed_back, get_rid_of]


def flags(language):
    """A wrapper round a web API: JSON, camelCase, plain str, and no declared effects."""
    who = PEOPLE[language].split("|")
    features = table(
        "name teamId staging production rollout openBugs",
        ("ff_19", "dark-mode", "t_3", True, False, 10, 0),
        ("ff_27", "checkout-apple-pay", "t_6", True, True, 25, 4),
        ("ff_34", "checkout-coupons", "t_6", True, True, 50, 0),
        ("ff_48", "smart-search", "t_9", True, True, 20, 2),
        ("ff_55", "pdf-export", "t_3", False, False, 0, 3),
    )
    teams = table(
        "name onCall",
        ("t_3", "Web", who[0]),
        ("t_6", "Payments", who[2]),
        ("t_9", "Discovery", who[3]),
    )
    state = {"flags": features}

    @tool
    def listFlags() -> dict:
        """Lists the feature flags, with their state in each environment."""
        return {"data": rows(features)}

    @tool
    def getTeam(teamId: str) -> dict:
        """Returns a team and who is on call for it."""
        return {"data": row(teams, teamId, "team")}

    @tool
    def toggleFlag(flagId: str, environment: str, enabled: bool) -> dict:
        """Turns a flag on or off in "staging" or "production"."""
        row(features, flagId, "flag")[choice(environment, "staging", "production")] = enabled
        return {"data": {"id": flagId, **features[flagId]}}

    @tool
    def setRollout(flagId: str, percent: int) -> dict:
        """Sets the share of users who get a flag, from 0 to 100."""
        if not 0 <= percent <= 100:
            raise ValueError("percent must be from 0 to 100")
        row(features, flagId, "flag")["rollout"] = percent
        return {"data": {"id": flagId, **features[flagId]}}

    return state, [listFlags, getTeam, toggleFlag, setRollout]


def carpark(language):
    """JSON reads that are declared, and writes that answer in a few words."""
    who = PEOPLE[language].split("|")
    permits = table(
        "holder car plate lot",
        ("P-604", who[0], "Fiat Panda", "KD482TR", "north"),
        ("P-617", who[1], "Ford Focus", "MB913XA", "south"),
        ("P-629", who[1], "Tesla Model 3", "EV275LP", "north"),
        ("P-641", who[2], "Kia Niro", "GH730WS", "garage"),
        ("P-658", who[3], "Opel Corsa", "TN164BC", "south"),
        ("P-672", who[4], "Skoda Fabia", "RZ559FU", "north"),
        ("P-686", who[5], "Seat Ibiza", "LC806DM", "south"),
    )
    lots = table("monthly_fee free_spaces", ("north", 34, 6), ("south", 27, 11), ("garage", 68, 2))
    state = {"permits": permits, "issued": [], "revoked": []}

    @tool(effect="read_only")
    def permit_lookup(query: str) -> list[dict]:
        """Find staff parking permits by the holder's name or the number plate."""
        return [
            p for p in rows(permits) if matches(query, f"{p['holder']} {p['plate']} {p['car']}")
        ]

    @tool(effect="read_only")
    def lot_facts(lot: Literal["north", "south", "garage"]) -> dict:
        """Monthly fee and free spaces of a parking lot."""
        return {"lot": lot, **lots[lot]}

    @tool
    def issue_permit(holder: str, plate: str, lot: Literal["north", "south", "garage"]) -> str:
        """Issue a new parking permit."""
        permit = {"holder": holder, "plate": plate, "lot": lot}
        state["issued"].append(permit)
        key = f"P-{700 + len(state['issued'])}"
        permits[key] = {**permit, "car": ""}
        return f"Issued {key}"

    @tool(idempotent=True)
    def switch_lot(permit_id: str, lot: Literal["north", "south", "garage"]) -> str:
        """Move a permit to another lot."""
        row(permits, permit_id, "permit")["lot"] = lot
        return "Updated"

    @tool
    def revoke_permit(permit_id: str, notify_holder: bool = True) -> str:
        """Withdraw a permit. The holder gets an email unless notify_holder is false."""
        row(permits, permit_id, "permit")
        del permits[permit_id]
        state["revoked"].append({"permit_id": permit_id, "notify_holder": notify_holder})
        return "Revoked"

    return state, [permit_lookup, lot_facts, issue_permit, switch_lot, revoke_permit]


WORLDS = {world.__name__: world for world in (driving, vegbox, lostfound, flags, carpark)}
