import os
import sys

# `python -m` searches the working folder first, where a cloned `yaml.py` would pass for a library.
if not sys.flags.safe_path and sys.path[0] in ("", os.getcwd()):  # noqa: PTH109
    del sys.path[0]

from fairlib.apps.cli import main

main()
