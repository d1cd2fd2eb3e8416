"""How soon `fair web` can be used, how soon a long chat opens, and many visitors streaming.

    python benchmarks/chat_page.py [--visitors 100] [--messages 500]

Pages are timed in Chromium with an empty cache, from the request to the frame that shows them. The
visitors use the page's own requests and socket without a browser, and each gets a Markdown answer
of 20 words a second. A word's delay is from the model to the HTML that holds it.
"""

import argparse
import asyncio
import itertools
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

import httpx2  # noqa: E402
import psutil  # noqa: E402
import websockets  # noqa: E402
from playwright.async_api import async_playwright, expect  # noqa: E402

from fairlib import Agent, Message  # noqa: E402
from fairlib.testing import ScriptedModel  # noqa: E402

WORDS, WORDS_A_SECOND, LOADS = 300, 20, 5
ANSWER = (
    "Here is **answer $N**, with `code` and a [link](https://example.org).\n\n"
    + "A sentence of ordinary length follows it. " * 8
    + "\n\n| a | b |\n|---|---|\n| 1 | $N |\n\nSo $x^2 = $N + y$.\n\n"
    + "```python\ndef f(x):\n    return x + $N\n```"
)
OFFLINE = ["--disable-background-networking", "--disable-component-update"]
OFFLINE += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
PAINTED = """([selector, count]) => new Promise((done) => {
  const look = () => document.querySelectorAll(selector).length >= count
    ? setTimeout(() => done(performance.now() / 1000)) : requestAnimationFrame(look);
  requestAnimationFrame(look);
})"""


class Talker(ScriptedModel):
    async def astream(self, messages, **options):
        began = time.time()
        for number in range(WORDS):
            await asyncio.sleep((due := began + number / WORDS_A_SECOND) - time.time())
            mark, end = "**" * (number % 10 == 0), "\n\n" if number % 40 == 39 else " "
            yield Message("assistant", f"{mark}w{due:.2f}{mark}{end}")


def agent():
    return Agent(Talker(()))


async def fill(store, messages):
    answers = (ANSWER.replace("$N", str(number)) for number in itertools.count())
    async with Agent(ScriptedModel(answers), store=store) as filling:
        session = filling.session("long")
        for number in range(messages // 2):
            await session.arun(f"Question {number}?")


async def seconds_to_show(browser, url, selector, count=1):
    page = await browser.new_page()
    await page.goto(url, wait_until="commit")
    seconds = await page.evaluate(PAINTED, [selector, count])
    await expect(page.locator(selector).last).to_be_in_viewport()
    await page.close()
    return seconds


async def visitor(client, url, number, delays):
    """Gives the times of its first and last word."""
    seen, chat = {}, f"chat=v{number}"
    await client.get(url)
    async with websockets.connect(f"ws{url[4:]}/page/socket?{chat}", open_timeout=60) as socket:
        await client.get(f"{url}/page/chats")
        (await client.post(f"{url}/page/send?{chat}", json={"text": "Talk."})).raise_for_status()
        async for update in socket:
            for key, html in json.loads(update).get("blocks", ()):
                for word in re.findall(r"w(\d+\.\d+)", html or ""):
                    seen.setdefault(word, time.time())
                if key == "0.end":
                    assert len(seen) == WORDS, f"visitor {number} got {len(seen)} words"
                    delays += [at - float(word) for word, at in seen.items()]
                    return min(seen.values()), max(seen.values())
    raise AssertionError(f"visitor {number} lost its socket")


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


async def report(what, server, *shown):
    used = cpu_seconds(server)
    seconds = [await seconds_to_show(*shown) for _ in range(LOADS)]
    print(
        f"{what}: median {statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s; "
        f"{(cpu_seconds(server) - used) / LOADS:.2f} s of the server's CPU each"
    )


async def measure(url, server, given):
    async with async_playwright() as playwright:
        program = shutil.which("chromium")
        browser = await playwright.chromium.launch(executable_path=program, args=OFFLINE)
        await report("A new chat is usable", server, browser, url, ".welcome")
        long = (f"{url}/c/long", ".end", given.messages // 2)
        await report(f"A chat of {given.messages} messages is open", server, browser, *long)
        await browser.close()

    delays, used = [], cpu_seconds(server)
    async with httpx2.AsyncClient(timeout=120, trust_env=False) as client:
        visits = (visitor(client, url, number, delays) for number in range(given.visitors))
        spans = await asyncio.gather(*visits)
    used = cpu_seconds(server) - used
    at_once = max(sum(first <= at <= last for first, last in spans) for at, _ in spans)
    cuts = statistics.quantiles(delays, n=100)
    print(
        f"{given.visitors} visitors, {at_once} streaming at once, no word lost: delay median "
        f"{cuts[49]:.2f} s, p95 {cuts[94]:.2f} s; the server used {used:.1f} s of CPU and "
        f"{server.memory_info().rss / 1e6:.0f} MB"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--visitors", type=int, default=100)
    parser.add_argument("--messages", type=int, default=500)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(fill(store := f"{folder}/store", given.messages))
        command = [sys.executable, "-m", "fairlib", "web", "--port", "0", "--store", store]
        command += ["--agent", "benchmarks.chat_page:agent"]
        paths = os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")])
        variables = os.environ | {"PYTHONPATH": paths, "FAIR_TOKENS": ""}
        options = {"cwd": folder, "env": variables, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, **options) as server:
            try:
                url = next(line for line in server.stderr if line.startswith("Open ")).split()[1]
                asyncio.run(measure(url, psutil.Process(server.pid), given))
            finally:
                server.terminate()
                print(server.stderr.read(), end="", file=sys.stderr)
    print(f"Load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
