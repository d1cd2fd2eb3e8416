"""The worlds of tuning_4.yaml.

Only reads return their errors as text. A refused write must raise, or it would count as made.
"""

from typing import Annotated, Literal

from benchmarks.tasks.common import matches, page_of, row, table
from fairlib import tool

PEOPLE = {
    "en": "Harriet Boyle|Dennis Okafor|Lucy Pemberton|Gareth Finch|Wendy Finch",
    "es": "Rocío Salgado|Tomás Urrutia|Begoña Pardo|Rafael Quintana|Celia Quintana",
    "de": "Ulrike Thalmann|Dirk Hasse|Frauke Lindner|Holger Nowak|Birte Nowak",
    "fr": "Margaux Delorme|Thibault Carré|Josiane Vasseur|Loïc Brunet|Agathe Brunet",
    "pt": "Jussara Peixoto|Wagner Bastos|Cecília Prado|Renato Falcão|Simone Falcão",
    "it": "Ornella Basile|Tiziano Fabbri|Loredana Sala|Corrado Pinna|Miriam Pinna",
}
GARMENTS = {
    "en": "Shirt|Trousers|Skirt|Coat|Dress|Suit|Tie|Curtains|Duvet",
    "es": "Camisa|Pantalón|Falda|Abrigo|Vestido|Traje|Corbata|Cortinas|Edredón",
    "de": "Hemd|Hose|Rock|Mantel|Kleid|Anzug|Krawatte|Gardinen|Bettdecke",
    "fr": "Chemise|Pantalon|Jupe|Manteau|Robe|Costume|Cravate|Rideaux|Couette",
    "pt": "Camisa|Calça|Saia|Casaco|Vestido|Terno|Gravata|Cortinas|Edredom",
    "it": "Camicia|Pantaloni|Gonna|Cappotto|Vestito|Completo|Cravatta|Tende|Piumone",
}
TOPICS = {
    "en": "Keeping bees|Life on a lighthouse|Baking bread|Chasing volcanoes",
    "es": "Criar abejas|Vivir en un faro|Hacer pan|Cazar volcanes",
    "de": "Bienen halten|Leben im Leuchtturm|Brot backen|Unterwegs zu Vulkanen",
    "fr": "Élever des abeilles|Vivre dans un phare|Faire son pain|Chasser les volcans",
    "pt": "Criar abelhas|Morar num farol|Fazer pão|Caçar vulcões",
    "it": "Allevare api|Vivere in un faro|Fare il pane|A caccia di vulcani",
}


def cinema(language):
    """Integer ids, in lists of dicts."""
    films = table(
        "title minutes",
        (41, "Marabou", 104),
        (58, "Kilimanjaro", 137),
        (73, "Odessa Blue", 92),
        (86, "Tango Zero", 118),
    )
    shows = table(
        "film_id starts seats_left",
        (2604, 41, "17:00", 64),
        (2637, 41, "21:00", 29),
        (2651, 58, "20:00", 47),
        (2679, 73, "16:00", 83),
        (2712, 73, "19:30", 36),
        (2748, 86, "22:15", 55),
    )
    bookings = table("screening_id seats", (90315, 2651, 2), (90428, 2712, 4))
    state = {"reserved": [], "cancelled": []}

    @tool(effect="read_only")
    def get_films() -> list[dict]:
        """Return the films that are playing today."""
        return [{"film_id": film_id, **film} for film_id, film in films.items()]

    @tool(effect="read_only")
    def get_screenings(film_id: int) -> list[dict]:
        """Return today's screenings of a film, with start times and seats left."""
        row(films, film_id, "film")
        return [{"screening_id": key, **s} for key, s in shows.items() if s["film_id"] == film_id]

    @tool
    def reserve_seats(
        screening_id: int, seats: int, fare: Literal["standard", "student", "senior"] = "standard"
    ) -> dict:
        """Reserve seats for a screening."""
        show = row(shows, screening_id, "screening")
        if not 0 < seats <= show["seats_left"]:
            raise ValueError(f"seats must be between 1 and {show['seats_left']}")
        show["seats_left"] -= seats
        state["reserved"].append({"screening_id": screening_id, "seats": seats, "fare": fare})
        booking_id = 90560 + len(state["reserved"])
        bookings[booking_id] = {"screening_id": screening_id, "seats": seats}
        return {"booking_id": booking_id, "seats": seats, "fare": fare}

    @tool
    def cancel_booking(booking_id: int) -> dict:
        """Cancel a booking and free its seats."""
        booking = row(bookings, booking_id, "booking")
        shows[booking["screening_id"]]["seats_left"] += booking["seats"]
        del bookings[booking_id]
        state["cancelled"].append(booking_id)
        return {"booking_id": booking_id, "status": "cancelled"}

    return state, [get_films, get_screenings, reserve_seats, cancel_booking]


def cleaners(language):
    """A counter script: short codes, and sentences for results."""
    who, garment = PEOPLE[language].split("|"), GARMENTS[language].split("|")
    slips = table(
        "customer item hook status",
        ("K482", who[0], garment[3], 61, "ready"),
        ("M157", who[1], garment[5], 94, "ready"),
        ("M203", who[1], garment[0], 38, "ready"),
        ("R736", who[2], garment[4], 75, "ready"),
        ("T619", who[3], garment[1], 112, "ready"),
        ("W845", who[4], garment[2], 53, "ready"),
    )
    prices = list(zip(garment, (4, 8, 7, 19, 16, 21, 6, 27, 34), strict=True))
    state = {"slips": slips, "texts": []}

    @tool(effect="read_only")
    def findslips(customer: str) -> str:
        """find a customer's dry cleaning slips by name"""
        found = [
            f"Slip {slip}: {s['item']} for {s['customer']} ({s['status']})"
            for slip, s in slips.items()
            if matches(customer, s["customer"])
        ]
        return "\n".join(found) or f"Nothing under the name {customer}."

    @tool(effect="read_only")
    def whichhook(slip: str) -> str:
        """which hook on the rail a slip's garment hangs on"""
        if slip not in slips:
            return f"Error: there is no slip {slip}."
        return f"Slip {slip} is on hook {slips[slip]['hook']}."

    @tool(effect="read_only")
    def pricelist(page: int = 1) -> str:
        """our cleaning prices"""
        try:
            some, pages = page_of(prices, page, 3)
        except ValueError as error:
            return f"Error: {error}."
        listed = ", ".join(f"{item} {price} EUR" for item, price in some)
        return f"{listed} (page {page} of {pages})"

    @tool(idempotent=True)
    def collected(slip: str) -> str:
        """mark a slip as picked up by the customer"""
        row(slips, slip, "slip")["status"] = "picked up"
        return f"Slip {slip} is marked as picked up."

    @tool
    def textcustomer(slip: str) -> str:
        """text the customer that the garment on this slip is ready"""
        customer = row(slips, slip, "slip")["customer"]
        state["texts"].append(slip)
        return f"Texted {customer}."

    return state, [findslips, whichhook, pricelist, collected, textcustomer]


def podcast(language):
    """A wrapper of a web API: slugs, envelopes and page tokens."""
    slugs = ("s2-apiary", "s2-beacon", "s3-crumb", "s3-magma")
    guests, status = PEOPLE[language].split("|")[:4], ("live", "live", "draft", "draft")
    episodes = table(
        "title guest status", *zip(slugs, TOPICS[language].split("|"), guests, status, strict=True)
    )
    plays = {
        "s2-apiary": {"week": 46, "month": 213, "all_time": 874},
        "s2-beacon": {"week": 79, "month": 358, "all_time": 692},
    }
    sponsors = {
        None: ({"Brewlab": 120, "Nordsock": 85, "Pixelino": 240}, "CgQx"),
        "CgQx": ({"Tavolo": 165, "Quillo": 310, "Mondrago": 95}, "Hn8z"),
        "Hn8z": ({"Zenbike": 275, "Alpaka": 145}, None),
    }
    state = {"episodes": episodes, "published": []}

    @tool(effect="read_only")
    def episode_index() -> dict:
        """List the podcast's episodes, both live and draft."""
        return {"ok": True, "items": [{"slug": slug, **e} for slug, e in episodes.items()]}

    @tool(effect="read_only")
    def episode_downloads(
        slug: Annotated[str, "Episode slug"],
        period: Literal["week", "month", "all_time"] = "week",
    ) -> dict:
        """Count the downloads of one episode."""
        if slug not in episodes:
            return {"ok": False, "error": "episode_not_found"}
        return {"ok": True, "period": period, "downloads": plays.get(slug, {}).get(period, 0)}

    @tool(effect="read_only")
    def sponsor_deals(
        page_token: Annotated[str | None, "next_page_token of the previous response"] = None,
    ) -> dict:
        """List the sponsors and what each pays per episode."""
        if (page_token or None) not in sponsors:
            return {"ok": False, "error": "invalid_page_token"}
        fees, following = sponsors[page_token or None]
        items = [{"sponsor": name, "fee_eur": fee} for name, fee in fees.items()]
        return {"ok": True, "items": items, "next_page_token": following}

    @tool
    def publish_episode(
        slug: Annotated[str, "Episode slug"],
        audience: Literal["everyone", "subscribers"] = "everyone",
    ) -> dict:
        """Put a draft episode live."""
        if row(episodes, slug, "episode")["status"] == "live":
            raise RuntimeError("409 Conflict: the episode is already live")
        episodes[slug]["status"] = "live"
        state["published"].append({"slug": slug, "audience": audience})
        return {"ok": True, "slug": slug, "audience": audience}

    @tool(idempotent=True)
    def retitle_episode(slug: Annotated[str, "Episode slug"], title: str) -> dict:
        """Change the title of an episode."""
        row(episodes, slug, "episode")["title"] = title
        return {"ok": True, "slug": slug, "title": title}

    return state, [
        episode_index,
        episode_downloads,
        sponsor_deals,
        publish_episode,
        retitle_episode,
    ]


def wedding(language):
    """Emails for keys. No tool declares anything, so its cases list the look-up as a write."""
    boxes = ("bluejay", "dk1979", "teapot4", "oldoak", "marigold")
    emails = [f"{box}@post.example" for box in boxes]
    coming, tables = (None, True, True, True, None), (None, 3, 14, 8, None)
    meals = (None, "meat", "fish", "meat", None)
    guests = table(
        "name coming table meal",
        *zip(emails, PEOPLE[language].split("|"), coming, tables, meals, strict=True),
    )

    def guest(email):
        if email not in guests:
            raise KeyError(email)
        return guests[email]

    @tool
    def invitees(name: str = "") -> list:
        """Who is invited to the wedding. Give a name to filter."""
        return [{"email": at, **g} for at, g in guests.items() if matches(name, g["name"])]

    @tool
    def rsvp(email: str, coming: bool) -> str:
        """Save whether a guest is coming."""
        guest(email)["coming"] = coming
        return "saved"

    @tool
    def seat_at_table(email: str, table: int) -> str:
        """Put a guest at a table."""
        guest(email)["table"] = table
        return "saved"

    @tool
    def choose_meal(email: str, meal: Literal["meat", "fish", "vegetarian"]) -> str:
        """Save what a guest will eat."""
        guest(email)["meal"] = meal
        return "saved"

    return {"guests": guests}, [invitees, rsvp, seat_at_table, choose_meal]


class Building:
    """Methods of a class, with long docstrings and prefixed ids."""

    def __init__(self, language):
        ids = ("tn_4c81", "tn_97be", "tn_20fa", "tn_d653", "tn_b318")
        flats = ("1A", "1B", "2A", "2B", "3A")
        rents, deposits = (640, 725, 580, 810, 695), (960, 915, 870, 990, 845)
        self.tenants = table(
            "name flat monthly_rent deposit",
            *zip(ids, PEOPLE[language].split("|"), flats, rents, deposits, strict=True),
        )
        readings = (318, 452, 207, 561, 389, 143, 676, 734)
        self.meters = dict(zip((*flats, "3B", "4A", "4B"), readings, strict=True))
        self.callouts = []

    @tool(effect="read_only")
    def tenants_named(self, name: str) -> list[dict]:
        """Look up tenants of the building.

        Args:
            name: A first name, a surname, or both.
        """
        return [
            {"tenant_id": key, "name": t["name"], "flat": t["flat"]}
            for key, t in self.tenants.items()
            if matches(name, t["name"])
        ]

    @tool(effect="read_only")
    def lease_terms(self, tenant_id: str) -> dict:
        """Fetch the rent and the deposit of a tenant, in euros.

        Args:
            tenant_id: The tenant's identifier.
        """
        tenant = row(self.tenants, tenant_id, "tenant")
        return {field: tenant[field] for field in ("monthly_rent", "deposit")}

    @tool(effect="read_only")
    def water_meters(self, skip: int = 0) -> dict:
        """Fetch the latest water meter readings, three flats per call.

        Args:
            skip: How many flats to skip.
        """
        readings = dict(list(self.meters.items())[skip : skip + 3])
        total = len(self.meters)
        return {"readings": readings, "total_flats": total, "has_more": skip + 3 < total}

    @tool(idempotent=True)
    def change_rent(self, tenant_id: str, monthly_rent: float) -> dict:
        """Set a new rent for a tenant.

        Args:
            tenant_id: The tenant's identifier.
            monthly_rent: The new rent in euros.
        """
        row(self.tenants, tenant_id, "tenant")["monthly_rent"] = monthly_rent
        return {"tenant_id": tenant_id, "monthly_rent": monthly_rent}

    @tool
    def send_tradesperson(
        self, flat: str, trade: Literal["plumber", "electrician", "locksmith"], urgent: bool = False
    ) -> str:
        """Have a tradesperson visit a flat.

        Args:
            flat: The flat's floor and letter.
            trade: Who is needed.
            urgent: Come today instead of within a week.
        """
        row(self.meters, flat.upper(), "flat")
        self.callouts.append({"flat": flat.upper(), "trade": trade, "urgent": urgent})
        return f"The {trade} will visit {flat} {'today' if urgent else 'within a week'}."


def lettings(language):
    b = Building(language)
    tools = [b.tenants_named, b.lease_terms, b.water_meters, b.change_rent, b.send_tradesperson]
    return {"tenants": b.tenants, "callouts": b.callouts}, tools


WORLDS = {world.__name__: world for world in (cinema, cleaners, podcast, wedding, lettings)}
