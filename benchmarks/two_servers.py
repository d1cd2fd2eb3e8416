"""How long an event takes to reach a reader on another server, with PostgreSQL between them."""

import contextlib
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from benchmarks import services
from tests.apps.two_servers import events, server, start, wait_until_up

STEPS = 200


def delays(first, second, name):
    """A tool gives the time at its end, and its event is read on the other server."""
    run_id = start(first, " ".join(["clock"] * STEPS), name)
    return [
        time.time() - float(event["observation"])
        for event in events(second, run_id)
        if event["type"] == "ToolCallPostEvent"
    ]


if __name__ == "__main__":
    with (
        services.postgres() as (_, new_database),
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        server(store := new_database()) as first,
        server(store) as second,
    ):
        wait_until_up(first)
        wait_until_up(second)
        for runs in (1, 10):
            with ThreadPoolExecutor(runs) as pool:
                made = [pool.submit(delays, first, second, f"s{runs}-{n}") for n in range(runs)]
            taken = [1000 * delay for each in made for delay in each.result()]
            assert len(taken) == runs * STEPS
            median, high = statistics.median(taken), statistics.quantiles(taken, n=20)[-1]
            print(f"{runs} at once: {median:.0f} ms at the median, {high:.0f} ms at the 95th")
