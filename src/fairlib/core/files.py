"""Reading the text files that users write. Errors name the file, never its content."""

from __future__ import annotations

from pathlib import Path

from fairlib.core.errors import ConfigurationError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigurationError(f"{path} is not UTF-8 text: save it as UTF-8.") from None
    except OSError as error:
        raise ConfigurationError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
