"""The worlds of tuning.yaml. Each takes a language, and gives a fresh state and tools over it."""

from typing import Literal

from benchmarks.tasks.common import matches, page_of, row, rows, table
from fairlib import tool

read = tool(effect="read_only")

PEOPLE = {
    "en": "Emma Clarke|James Porter|Olivia Hughes|Daniel Reed|Sophie Turner|Daniel Walsh",
    "es": "Lucía Navarro|Javier Ortega|Carmen Ruiz|Pablo Molina|Elena Serrano|Pablo Iglesias",
    "de": "Anna Becker|Jonas Krüger|Katrin Vogel|Lukas Brandt|Miriam Schulz|Lukas Hartmann",
    "fr": "Camille Moreau|Julien Lefèvre|Claire Dubois|Thomas Girard|Élodie Roux|Thomas Perrin",
    "pt": "Beatriz Sousa|João Carvalho|Mariana Lopes|Pedro Almeida|Inês Ribeiro|Pedro Teixeira",
    "it": "Giulia Romano|Marco Ferri|Chiara Conti|Luca Moretti|Sara Galli|Luca Barbieri",
}
PRODUCTS = {
    "en": "kettle|backpack|desk lamp|headphones|umbrella|toaster|yoga mat|alarm clock|frying pan",
    "es": "hervidor|mochila|lámpara|auriculares|paraguas|tostadora|esterilla|despertador|sartén",
    "de": "Wasserkocher|Rucksack|Lampe|Kopfhörer|Regenschirm|Toaster|Yogamatte|Wecker|Bratpfanne",
    "fr": "bouilloire|sac à dos|lampe|casque|parapluie|grille-pain|tapis de yoga|réveil|poêle",
    "pt": "chaleira|mochila|luminária|fones|guarda-chuva|torradeira|tapete|despertador|frigideira",
    "it": "bollitore|zaino|lampada|cuffie|ombrello|tostapane|tappetino|sveglia|padella",
}
TOWNS = {
    "en": "Leeds|Bristol|Derby",
    "es": "Burgos|Teruel|Cuenca",
    "de": "Kassel|Erfurt|Bielefeld",
    "fr": "Nantes|Dijon|Limoges",
    "pt": "Braga|Aveiro|Viseu",
    "it": "Parma|Pescara|Lecce",
}
ROOMS = {
    "en": "living room|kitchen|bedroom|cellar",
    "es": "salón|cocina|dormitorio|sótano",
    "de": "Wohnzimmer|Küche|Schlafzimmer|Keller",
    "fr": "salon|cuisine|chambre|cave",
    "pt": "sala|cozinha|quarto|porão",
    "it": "soggiorno|cucina|camera da letto|cantina",
}
DEVICES = {
    "en": "light|fan|coffee machine|heater|thermometer",
    "es": "luz|ventilador|cafetera|estufa|termómetro",
    "de": "Licht|Ventilator|Kaffeemaschine|Heizlüfter|Thermometer",
    "fr": "lumière|ventilateur|cafetière|radiateur|thermomètre",
    "pt": "luz|ventilador|cafeteira|aquecedor|termômetro",
    "it": "luce|ventilatore|macchina del caffè|stufa|termometro",
}
TICKETS = {
    "en": "Printer jams|Forgotten password|VPN drops|Cracked monitor|Mailbox is full"
    "|No Wi-Fi in reception|Keyboard is missing keys|Projector will not start",
    "es": "La impresora se atasca|Contraseña olvidada|La VPN se corta|Monitor roto|Buzón lleno"
    "|Sin wifi en recepción|Al teclado le faltan teclas|El proyector no arranca",
    "de": "Drucker hat Papierstau|Passwort vergessen|VPN bricht ab|Monitor defekt|Postfach voll"
    "|Kein WLAN am Empfang|Tastatur klemmt|Beamer startet nicht",
    "fr": "Imprimante bloquée|Mot de passe oublié|Le VPN coupe|Écran fissuré|Messagerie pleine"
    "|Pas de Wi-Fi à l'accueil|Clavier bloqué|Le projecteur ne démarre pas",
    "pt": "Impressora encravada|Senha esquecida|A VPN cai|Monitor rachado|Caixa de e-mail cheia"
    "|Sem Wi-Fi na recepção|Teclado sem teclas|O projetor não liga",
    "it": "Stampante inceppata|Password dimenticata|La VPN cade|Monitor rotto|Casella piena"
    "|Niente Wi-Fi alla reception|Tastiera bloccata|Il proiettore non parte",
}
PAYMENTS = {
    "en": "Supermarket|Petrol station|Bakery|Cinema|Pharmacy|Bookshop|Dentist|Florist",
    "es": "Supermercado|Gasolinera|Panadería|Cine|Farmacia|Librería|Dentista|Floristería",
    "de": "Supermarkt|Tankstelle|Bäckerei|Kino|Apotheke|Buchhandlung|Zahnarzt|Blumenladen",
    "fr": "Supermarché|Station-service|Boulangerie|Cinéma|Pharmacie|Librairie|Dentiste|Fleuriste",
    "pt": "Supermercado|Posto de gasolina|Padaria|Cinema|Farmácia|Livraria|Dentista|Florista",
    "it": "Supermercato|Benzinaio|Panetteria|Cinema|Farmacia|Libreria|Dentista|Fioraio",
}


def shop(language):
    who, item, town = (names[language].split("|") for names in (PEOPLE, PRODUCTS, TOWNS))
    orders = table(
        "customer item date status tracking_number",
        ("ORD-4821", who[0], item[0], "2026-11-03", "delivered", "TK90417"),
        ("ORD-5377", who[0], item[1], "2026-12-14", "shipped", "TK33862"),
        ("ORD-6093", who[1], item[2], "2026-12-01", "delivered", "TK71205"),
        ("ORD-7140", who[2], item[3], "2026-12-18", "shipped", "TK58349"),
        ("ORD-7718", who[2], item[5], "2026-10-22", "delivered", "TK26731"),
        ("ORD-8256", who[3], item[4], "2026-12-20", "shipped", "TK64978"),
    )
    in_transit = {"TK33862": town[0], "TK58349": town[1], "TK64978": town[2]}
    skus = [f"SKU-{n}" for n in (310, 274, 958, 632, 187, 745, 863, 429, 596)]
    prices = (34.95, 59.95, 27.45, 89.99, 15.75, 42.85, 23.65, 18.35, 37.25)
    stock = (12, 7, 25, 4, 31, 16, 9, 43, 28)
    products = table("name price stock", *zip(skus, item, prices, stock, strict=True))
    state = {"products": products, "refunds": {}}

    @read
    def find_orders(customer: str) -> list[dict]:
        """Find a customer's orders by the customer's name."""
        return [order for order in rows(orders) if matches(customer, order["customer"])]

    @read
    def track_parcel(tracking_number: str) -> dict:
        """Get the current location of a parcel."""
        if tracking_number not in {order["tracking_number"] for order in orders.values()}:
            raise ValueError(f"Unknown tracking number {tracking_number}")
        return {"location": in_transit.get(tracking_number, "delivered")}

    @read
    def list_products(page: int = 1) -> dict:
        """List the products with their price and stock."""
        found, pages = page_of(rows(products), page, 3)
        return {"products": found, "page": page, "total_pages": pages}

    @tool
    def refund_order(order_id: str, notify_customer: bool = True) -> str:
        """Refund an order in full."""
        state["refunds"][order_id] = {"notified": notify_customer}
        return f"Refund issued for {order_id}"

    @tool(idempotent=True)
    def set_stock(product_id: str, quantity: int) -> str:
        """Set how many units of a product are in stock."""
        row(products, product_id, "product")["stock"] = quantity
        return f"Stock of {product_id} is now {quantity}"

    return state, [find_orders, track_parcel, list_products, refund_order, set_stock]


def home(language):
    room, kind = ROOMS[language].split("|"), DEVICES[language].split("|")
    devices = table(
        "name room state",
        ("dev-41", kind[0], room[0], "on"),
        ("dev-17", kind[0], room[1], "off"),
        ("dev-58", kind[1], room[2], "on"),
        ("dev-23", kind[2], room[1], "off"),
        ("dev-92", kind[3], room[3], "on"),
        ("dev-66", kind[4], room[2], "on"),
        ("dev-35", kind[4], room[3], "on"),
    )
    readings = {"dev-66": 23, "dev-35": 14}
    state = {"devices": devices, "thermostat": 20, "alarm_armed": True}

    @read
    def list_devices() -> list[dict]:
        """List the smart devices in the house."""
        return rows(devices)

    @read
    def read_sensor(device_id: str) -> dict:
        """Read the current value of a sensor."""
        return {"celsius": row(readings, device_id, "sensor")}

    @tool(idempotent=True)
    def switch_device(device_id: str, power: Literal["on", "off"] = "on") -> str:
        """Switch a device on or off."""
        row(devices, device_id, "device")["state"] = power
        return f"{device_id} is {power}"

    @tool(idempotent=True)
    def set_thermostat(celsius: float) -> str:
        """Set the target temperature of the central heating."""
        state["thermostat"] = celsius
        return f"Target is {celsius} C"

    @tool(idempotent=True)
    def set_alarm(armed: bool = True) -> str:
        """Arm or disarm the burglar alarm."""
        state["alarm_armed"] = armed
        return "Alarm armed" if armed else "Alarm disarmed"

    return state, [list_devices, read_sensor, switch_device, set_thermostat, set_alarm]


def clinic(language):
    who = PEOPLE[language].split("|")
    ids = ("P-2094", "P-3158", "P-4467", "P-5702", "P-6831", "P-7925")
    born = (1984, 1971, 1993, 1958, 2001, 1989)
    patients = table("name born", *zip(ids, who, born, strict=True))
    appointments = table(
        "patient_id date time room",
        ("A-771", ids[0], "2027-01-12", "09:00", 104),
        ("A-348", ids[1], "2027-01-14", "11:00", 217),
        ("A-905", ids[2], "2027-01-13", "15:00", 108),
        ("A-562", ids[2], "2027-02-09", "10:00", 312),
        ("A-619", ids[4], "2027-01-20", "16:00", 226),
    )
    state = {"cancelled": {}, "booked": []}

    @read
    def find_patient(name: str) -> list[dict]:
        """Search patients by name."""
        return [patient for patient in rows(patients) if matches(name, patient["name"])]

    @read
    def list_appointments(patient_id: str) -> list[dict]:
        """List a patient's upcoming appointments."""
        row(patients, patient_id, "patient")
        upcoming = [a for a in rows(appointments) if a["id"] not in state["cancelled"]]
        return [a for a in upcoming if a["patient_id"] == patient_id]

    @tool
    def book_appointment(patient_id: str, date: str, time: str, sms_reminder: bool = True) -> dict:
        """Book an appointment. date is YYYY-MM-DD and time is HH:MM."""
        if (date, time) == ("2027-01-18", "10:00"):
            raise ValueError("That slot is taken. Free on that day: 11:30, 14:00")
        booking = {"patient_id": patient_id, "date": date, "time": time}
        state["booked"].append({**booking, "sms_reminder": sms_reminder})
        appointments[key := f"A-{980 + len(state['booked'])}"] = {**booking, "room": 101}
        return {"id": key, **booking}

    @tool(idempotent=True)
    def cancel_appointment(appointment_id: str) -> str:
        """Cancel an appointment."""
        row(appointments, appointment_id, "appointment")
        state["cancelled"][appointment_id] = True
        return f"Cancelled {appointment_id}"

    return state, [find_patient, list_appointments, book_appointment, cancel_appointment]


def helpdesk(language):
    who = PEOPLE[language].split("|")
    ids = ("E-118", "E-243", "E-377", "E-409", "E-562", "E-681")
    managers = (ids[2], ids[4], None, ids[2], ids[2], ids[4])
    extensions = (4172, 4635, 4809, 4251, 4946, 4398)
    staff = table("name manager_id extension", *zip(ids, who, managers, extensions, strict=True))
    numbers = (2041, 2057, 2063, 2078, 2084, 2096, 2105, 2119)
    tickets = {
        f"T-{number}": {"title": title, "status": "open", "assignee_id": None}
        for number, title in zip(numbers, TICKETS[language].split("|"), strict=True)
    }
    tickets["T-2057"]["status"] = "closed"
    tickets["T-2063"]["assignee_id"] = ids[1]

    @read
    def list_tickets(page: int = 1) -> dict:
        """List support tickets."""
        found, pages = page_of(rows(tickets), page, 3)
        return {"tickets": found, "page": page, "has_more": page < pages}

    @read
    def search_staff(name: str) -> list[dict]:
        """Search employees by name."""
        return [person for person in rows(staff, "name") if matches(name, person["name"])]

    @read
    def get_employee(employee_id: str) -> dict:
        """Get an employee's details, with phone extension and manager."""
        return row(staff, employee_id, "employee")

    @tool(idempotent=True)
    def assign_ticket(ticket_id: str, employee_id: str) -> str:
        """Assign a ticket to an employee."""
        row(tickets, ticket_id, "ticket")["assignee_id"] = employee_id
        return f"{ticket_id} assigned to {employee_id}"

    @tool(idempotent=True)
    def update_ticket(
        ticket_id: str, status: Literal["open", "on_hold", "closed"] = "closed"
    ) -> str:
        """Change the status of a ticket."""
        row(tickets, ticket_id, "ticket")["status"] = status
        return f"{ticket_id} is {status}"

    tools = [list_tickets, search_staff, get_employee, assign_ticket, update_ticket]
    return {"tickets": tickets}, tools


def bank(language):
    who = PEOPLE[language].split("|")
    ids = ("PY-83", "PY-27", "PY-64", "PY-19", "PY-52", "PY-76")
    payees = table("name", *zip(ids, who, strict=True))
    balances = {"checking": 842.35, "savings": 615.75}
    amounts = (63.18, 48.72, 6.45, 21.55, 17.85, 32.95, 126.45, 28.75)
    payments = [
        {"date": f"2026-12-{28 - 3 * n:02}", "merchant": name, "amount": amounts[n]}
        for n, name in enumerate(PAYMENTS[language].split("|"))
    ]
    state = {"transfers": [], "card_frozen": True}
    Account = Literal["checking", "savings"]

    @read
    def get_balance(account: Account = "checking") -> dict:
        """Get the balance of one of the user's accounts."""
        return {"account": account, "balance": round(balances[account], 2), "currency": "EUR"}

    @read
    def find_payee(name: str) -> list[dict]:
        """Look up saved payees by name."""
        return [payee for payee in rows(payees) if matches(name, payee["name"])]

    @read
    def card_payments(page: int = 1) -> dict:
        """List card payments, newest first."""
        found, pages = page_of(payments, page, 3)
        return {"payments": found, "next_page": page + 1 if page < pages else None}

    @tool
    def send_money(payee_id: str, amount: float, from_account: Account = "checking") -> str:
        """Transfer euros to a saved payee."""
        if amount > balances[from_account]:
            raise ValueError("Insufficient funds")
        balances[from_account] -= amount
        sent = {"payee_id": payee_id, "amount": amount, "from_account": from_account}
        state["transfers"].append(sent)
        return f"Sent {amount} EUR to {payee_id}"

    @tool(idempotent=True)
    def freeze_card(frozen: bool = True) -> str:
        """Freeze or unfreeze the user's debit card."""
        state["card_frozen"] = frozen
        return "Card frozen" if frozen else "Card active"

    return state, [get_balance, find_payee, card_payments, send_money, freeze_card]


WORLDS = {world.__name__: world for world in (shop, home, clinic, helpdesk, bank)}
