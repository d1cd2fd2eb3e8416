"""A worker dies in the middle of a job, and the next finishes it without paying twice.

It needs the `durable` extra.
"""

import asyncio
import os
import subprocess
import sys
import tempfile
import time

from common import MODEL

from fairlib import (
    Agent,
    AgentStepEvent,
    CheckpointWorkRunner,
    CostBudget,
    CostRates,
    FileWorkQueue,
)

LIMITS = {"claim_lease_seconds": 3}


def pay(invoice: int) -> str:
    """Pay an invoice."""
    print(f"Paying invoice {invoice}.", flush=True)
    return f"Invoice {invoice} is paid."


def work(folder, dies):
    budget = CostBudget(session_usd_ceiling=0.5, rates=CostRates(3e-6, 15e-6))
    agent = Agent(MODEL, tools=[pay], budget=budget)
    if dies:  # once the payment is recorded, and before the answer
        agent.events.subscribe(AgentStepEvent, lambda event: event.step and os._exit(9))
    queue = FileWorkQueue(folder, limits=LIMITS)
    runner = CheckpointWorkRunner(queue, worker_id=str(os.getpid()), sessions=folder)
    while (job := asyncio.run(runner.run_one(agent))) is None:
        time.sleep(0.2)  # until the dead worker's lease has run out
    with agent.override(store=folder):
        session = agent.session(job.job_id)
        print(f"{job.status} at attempt {job.attempt}, for ${session.usage().cost:.4f} in all.")
        print(session.resume())


if sys.argv[1:]:
    work(sys.argv[1], dies=True)
else:
    with tempfile.TemporaryDirectory() as folder:
        FileWorkQueue(folder).enqueue({"goal": "Pay invoice 17."})
        if subprocess.run([sys.executable, __file__, folder]).returncode != 9:
            sys.exit("The first worker did not get as far as a payment.")
        print("The first worker died.", flush=True)
        work(folder, dies=False)
