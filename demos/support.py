"""A shop's support chat, for two or more replicas. Needs `.[api,postgres]`.

Triage hands off to refunds, the customer picks how to be paid in their own browser, and a
supervisor approves. Start each replica with the same SUPPORT_STORE, a PostgreSQL URL:

    SUPPORT_SECRET=... python demos/support.py 8001

It prints a token for each person. Point AG-UI's HttpAgent at /support/ag-ui, with PAYOUT below
among its tools. The supervisor lists and answers requests at /support/approvals.
"""

import hashlib
import hmac
import os
import secrets
import sys
from dataclasses import dataclass

import uvicorn
from common import MODEL
from fastapi import FastAPI, Request

from fairlib import Agent, ApprovalRule, Context, Identity, ToolError, create_app, tool

SECRET = os.getenv("SUPPORT_SECRET") or secrets.token_hex()
ROLES = {"ana": [], "bo": [], "sam": ["supervisor"]}
ORDERS = {"ana": {7: 90, 8: 15}, "bo": {9: 30}}
# The page runs this one, and sends its definition with each request.
PAYOUT = {
    "name": "choose_payout",
    "description": "Let the customer choose between their card and a voucher.",
    "parameters": {"type": "object", "properties": {}},
}


@dataclass
class Customer:
    orders: dict[int, int]


@tool(effect="read_only")
def list_orders(ctx: Context[Customer]) -> dict[int, int]:
    """The customer's orders, each with its price in euros."""
    return ctx.deps.orders


@tool(approval=ApprovalRule(roles=["supervisor"], expires_in=24 * 3600))
def refund(ctx: Context[Customer], order: int, euros: int, payout: str) -> str:
    """Pay money back for an order, in the way that the customer chose."""
    if not 0 < euros <= ctx.deps.orders.get(order, 0):
        raise ToolError("That is not this customer's order, or more than they paid.")
    print(f"PAID {euros} euros to {ctx.user} by {payout}", flush=True)
    return f"Refunded {euros} euros by {payout}."


refunds = Agent(
    MODEL,
    name="refunds",
    description="For a customer who wants money back.",
    instructions="You handle refunds. Find the order, let them choose a payout, and refund.",
    tools=[list_orders, refund],
)
triage = Agent(
    MODEL,
    name="triage",
    instructions="You are a shop's first line of support. Answer briefly, or hand over.",
    handoffs=[refunds],
    store=os.getenv("SUPPORT_STORE", ".fair/sessions"),
)


def token_of(user: str) -> str:
    return f"{user}.{hmac.new(SECRET.encode(), user.encode(), hashlib.sha256).hexdigest()}"


def load_user(user: str) -> Identity | None:
    """Also for a run that goes on without its user: after an approval, or on another replica."""
    if user not in ROLES:
        return None
    return Identity(user, ROLES[user], deps=Customer(ORDERS.get(user, {})), max_runs=3)


def sign_in(request: Request) -> Identity | None:
    """Your own sign-in goes here."""
    token = request.headers.get("authorization", "").removeprefix("Bearer ")
    user = token.partition(".")[0]
    is_genuine = hmac.compare_digest(token.encode(), token_of(user).encode())
    return load_user(user) if is_genuine else None


server = create_app(triage, sign_in=sign_in, load_user=load_user)
app = FastAPI(lifespan=server.lifespan)
app.mount("/support", server)

if __name__ == "__main__":
    for name in ROLES:
        print(f"{name}: {token_of(name)}", flush=True)
    port = int(sys.argv[1]) if sys.argv[1:] else 8000
    uvicorn.run(app, port=port, log_level="warning", timeout_graceful_shutdown=10)
