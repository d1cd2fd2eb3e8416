"""The tools of the multi-step tasks: a made-up shop, and one service that is always down."""

from fairlib import Agent, SafeCalculatorTool, tool

PRODUCTS = {  # price, units in stock
    "kettle": (34, 120),
    "lamp": (57, 43),
    "desk": (289, 17),
    "chair": (146, 68),
    "rug": (93, 0),
    "clock": (27, 254),
}
ORDERS = {
    "A17": "lamp",
    "B42": "desk",
    "C08": "kettle",
    "D93": "chair",
    "E55": "clock",
}
MANAGERS = {"sales": "Ines", "support": "Tomas", "finance": "Wen", "design": "Priya"}
EXTENSIONS = {"ines": 4417, "tomas": 2093, "wen": 7758, "priya": 6120}


def look_up(table, key, kind):
    for known, value in table.items():
        if known.lower() in (key.lower().strip(), key.lower().strip().removesuffix("s")):
            return value
    raise LookupError(f"there is no {kind} {key!r}")


@tool(effect="read_only")
def get_price(product: str) -> int:
    """The price of one unit of a product, in dollars."""
    return look_up(PRODUCTS, product, "product")[0]


@tool(effect="read_only")
def get_stock(product: str) -> int:
    """How many units of a product are in the warehouse."""
    return look_up(PRODUCTS, product, "product")[1]


@tool(effect="read_only")
def get_order_product(order_id: str) -> str:
    """The product that an order is for."""
    return look_up(ORDERS, order_id, "order")


@tool(effect="read_only")
def get_manager(department: str) -> str:
    """The name of the manager of a department."""
    return look_up(MANAGERS, department, "department")


@tool(effect="read_only")
def get_phone_extension(person: str) -> int:
    """The phone extension of a person, given their first name."""
    return look_up(EXTENSIONS, person, "person")


@tool(effect="external_read")
def track_parcel(order_id: str) -> str:
    """Where the parcel of an order is now."""
    raise ConnectionError("the tracking service is unavailable")


TOOLS = [
    SafeCalculatorTool(),
    get_price,
    get_stock,
    get_order_product,
    get_manager,
    get_phone_extension,
    track_parcel,
]


def agent():
    return Agent("hf:HuggingFaceTB/SmolLM2-1.7B-Instruct", tools=TOOLS, max_steps=8)
