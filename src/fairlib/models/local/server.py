"""The program that runs llama.cpp. It is started by its path, and imports nothing of fairlib.

Its settings, with the key, come as one line on stdin, and it ends when stdin closes.
"""

from __future__ import annotations

import json
import os
import shutil
import sys
import threading
from typing import Any


def _end_with_parent(folder: str) -> None:
    os.read(0, 1)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def main() -> None:
    settings: dict[str, Any] = json.loads(sys.stdin.readline())
    threading.Thread(target=_end_with_parent, args=[settings["folder"]], daemon=True).start()
    to_parent = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = settings["path"]
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = settings["threads"]
    on_cpu = xllamacpp.ggml_backend_dev_type.GGML_BACKEND_DEVICE_TYPE_CPU
    has_gpu = any(device["type"] != on_cpu for device in xllamacpp.get_device_info())
    for name, value in settings["params"].items():
        setattr(params, name, set(value) if name == "model_alias" else value)
    if not has_gpu or params.n_gpu_layers == 0:
        params.n_batch = params.n_ubatch = settings["cpu_batch"]
        params.fit_params = False
        # The weights are repacked for this CPU, and a mapped file would be held beside them.
        params.load_mode = xllamacpp.llama_load_mode.LLAMA_LOAD_MODE_NONE
    server = xllamacpp.Server(params)
    print(server.listening_address, file=to_parent, flush=True)
    threading.Event().wait()


if __name__ == "__main__":
    main()
