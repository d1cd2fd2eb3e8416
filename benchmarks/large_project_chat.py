"""Times the full-screen chat's start-up and `@` completion, in an empty and a large project.

It prints CPU seconds, so that other work on the machine counts for little.
"""

import asyncio
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WORDS = ("@", "@h", "@pkg4/", "@handler_49_39", "@p49m39h7", "@zzz")


def fill(root: Path) -> None:
    """100,000 files, and a .gitignore of 60 rules."""
    (root / ".gitignore").write_text("\n".join(f"*.x{number}" for number in range(60)))
    for package in range(50):
        for module in range(40):
            (folder := root / f"pkg{package}" / f"module_{module}").mkdir(parents=True)
            for number in range(50):
                (folder / f"handler_{package}_{module}_{number}.py").touch()


async def drive(app, pilot) -> None:
    while app._draft.disabled:
        await asyncio.sleep(0.02)
    takes_typing = time.process_time()
    async with app._handling:  # which a first message waits for
        pass
    ready, complete = time.process_time(), app.conversation.completions
    complete("@")
    await asyncio.to_thread(app.conversation._paths._listing.join)
    listed, slowest = time.process_time() - ready, 0.0
    for word in WORDS:
        began = time.thread_time()
        complete(word)
        slowest = max(slowest, time.thread_time() - began)
    said = f"takes typing {takes_typing:.2f}, can send {ready:.2f}, "
    said += f"first listing {listed:.2f}, slowest completion {slowest:.2f}"
    print(said, file=sys.__stdout__, flush=True)
    app.exit()


def open_chat() -> None:
    """As `fair chat` does at a terminal. No request is made, so no model is needed."""
    from textual.app import App

    from fairlib.apps.cli import main as fair

    run = App.run
    App.run = lambda app: run(app, headless=True, auto_pilot=lambda pilot: drive(app, pilot))
    sys.stdin.isatty = sys.stdout.isatty = lambda: True
    sys.argv[1:] = ["chat", "--preset", "coding", "--model", "ollama:qwen3"]
    fair()


def main() -> None:
    for name in ("empty", "100,000 files"):
        with tempfile.TemporaryDirectory() as folder:
            if name != "empty":
                fill(Path(folder))
            for _ in range(3):
                print(f"{name}: ", end="", flush=True)
                command = [sys.executable, Path(__file__).resolve(), "open"]
                subprocess.run(command, cwd=folder, check=True)


if __name__ == "__main__":
    open_chat() if sys.argv[1:] else main()
