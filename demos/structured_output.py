"""The answer is a validated object."""

from common import MODEL
from pydantic import BaseModel

from fairlib import Agent


class Booking(BaseModel):
    city: str
    nights: int


booking = Agent(MODEL).run("I want a room in Lisbon for three nights.", output=Booking)
print(repr(booking))
