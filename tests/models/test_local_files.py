"""Finding, downloading and converting models, against a hub on loopback."""

import errno
import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import gguf
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairlib import Agent, ConfigurationError, DegradedResponse, GGUFAdapter
from fairlib.models.local import catalog, convert, machine, quantize
from fairlib.models.local.header import read_header
from fairlib.models.local.sources import file_here, model_file
from tests.servers import OWN_PORTS

BIG = bytes(range(256)) * 8000


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """`repos` holds the files. Each of `cuts` is the byte at which a download breaks."""
    state = SimpleNamespace(repos={}, cuts=[], asked=[], takes_ranges=True, spoils=False)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.asked.append((self.path, self.headers["range"]))
            is_list = self.path.startswith("/api/")
            name, _, file = self.path.removeprefix("/api/models").partition(
                "/tree/" if is_list else "/resolve/main/"
            )
            if (repo := state.repos.get(name[1:])) is None:
                return self.send_error(403)
            if is_list:
                listed = [
                    {"type": "file", "path": path, "size": len(data)}
                    | {"lfs": {"oid": hashlib.sha256(data).hexdigest()}}
                    for path, data in repo.items()
                ]
                return self.send(200, json.dumps(listed).encode(), None)
            start = int(((state.takes_ranges and self.headers["range"]) or "bytes=0-")[6:-1])
            data = repo[file][::-1] if state.spoils else repo[file]
            cut = state.cuts.pop(0) if state.cuts else None
            return self.send(206 if start else 200, data[start:], cut)

        def send(self, status, data, cut):
            self.send_response(status)
            self.send_header("content-length", str(len(data)))
            self.end_headers()
            self.wfile.write(data[:cut])

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        OWN_PORTS.add(server.server_port)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.delenv("HF_HUB_OFFLINE")
        for name in ("HF_TOKEN", "HF_TOKEN_PATH", "HF_HUB_CACHE"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("FAIR_CACHE_DIR", str(tmp_path / "cache"))
        monkeypatch.setenv("HF_HOME", str(tmp_path / "theirs"))
        monkeypatch.setattr(catalog, "_passed_over", {})
        yield state
        server.shutdown()


def kept():
    return sorted(p.name for p in Path("cache").rglob("*") if p.is_file() and p.suffix != ".lock")


@pytest.fixture(scope="module")
def small():
    """The files of a model with one layer, and its weights."""
    random = np.random.default_rng(0)
    shapes = {"embed_tokens": (64, 256), "norm": (256,), "layers.0.self_attn.q_proj": (256, 256)}
    shapes |= {"layers.0.mlp.up_proj": (96, 256), "layers.0.mlp.down_proj": (256, 96)}
    weights = {name: random.normal(size=shape).astype("<f4") for name, shape in shapes.items()}
    listed, data = {}, b""
    for name, values in weights.items():
        halves = (values.view("<u4") >> 16).astype("<u2").tobytes()
        offsets = [len(data), len(data := data + halves)]
        entry = {"dtype": "BF16", "shape": values.shape, "data_offsets": offsets}
        listed[f"model.{name}.weight"] = entry
    header = json.dumps(listed).encode()
    config = {**convert.FAMILIES[0].config, "num_hidden_layers": 1, "hidden_size": 256}
    config |= {"num_attention_heads": 4, "num_key_value_heads": 4, "intermediate_size": 96}
    config |= {"max_position_embeddings": 512, "rms_norm_eps": 1e-5, "rope_theta": 1e4}
    vocabulary = {f"t{number}": number for number in range(config["vocab_size"])}
    added = [{"id": 2, "content": "<end>", "special": True}]
    described = {
        "config.json": config | {"tie_word_embeddings": True},
        "tokenizer.json": {
            "model": {"vocab": vocabulary, "merges": ["t 1"]},
            "added_tokens": added,
        },
        "tokenizer_config.json": {"eos_token": "<end>", "chat_template": "mine"},
    }
    files = {name: json.dumps(value).encode() for name, value in described.items()}
    files["model.safetensors"] = len(header).to_bytes(8, "little") + header + data
    return SimpleNamespace(files=files, weights=weights)


NAMES = ["m-Q8_0.gguf", "m.q4_k_m.gguf", "m-UD-Q4_K_M.gguf", "mmproj-F16.gguf", "m-BF16.gguf"]
PARTS = ["Q6_K/m-Q6_K-00001-of-00002.gguf", "Q6_K/m-Q6_K-00002-of-00002.gguf"]


@pytest.mark.parametrize(
    ("choice", "fetched"),
    [
        ("", ["m.q4_k_m.gguf"]),
        (":q8_0", ["m-Q8_0.gguf"]),
        (":m-BF16.gguf", ["m-BF16.gguf"]),
        ("/m-BF16.gguf", ["m-BF16.gguf"]),
        (":Q6_K", PARTS),
        (f":{PARTS[1]}", PARTS),
    ],
)
def test_the_file_that_is_asked_for_is_fetched_once(hub, choice, fetched):
    hub.repos["a/b"] = {name: name.encode() for name in NAMES + PARTS}
    path = model_file(f"a/b{choice}")
    assert path.read_text() == fetched[0] and kept() == [Path(name).name for name in fetched]
    hub.asked.clear()
    assert model_file(f"a/b{choice}") == path and hub.asked == []


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a/b:F16", "no F16 file. Name one after a colon: .*m-Q8_0.gguf"),
        ("a/empty", "holds no model"),
        ("a/gated", "the hub answered 403.*HF_TOKEN"),
        ("a/other", r"only SmolLM2 and SmolLM3 .*'qwen3'.*hf:a/other"),
        ("models/gone.gguf", "There is no file models/gone.gguf"),
        ("../../no-such-folder", "There is no file"),
        (".", "holds no whole model"),
    ],
)
def test_a_name_that_leads_to_no_model(hub, name, cause):
    other = {"config.json": b'{"model_type": "qwen3"}', "model.safetensors": BIG}
    hub.repos = {"a/b": dict.fromkeys(NAMES, b"x"), "a/empty": {}, "a/other": other}
    with pytest.raises(ConfigurationError, match=cause):
        model_file(name)
    assert not any("safetensors" in path for path, _ in hub.asked)


@pytest.mark.parametrize("takes_ranges", [True, False])
def test_a_broken_download_is_resumed_and_never_taken_for_whole(hub, capsys, takes_ranges):
    hub.repos["a/b"], hub.cuts = {"m.gguf": BIG}, [1000, 500, 0, 0, 0]
    with pytest.raises(ConfigurationError, match=r"broke off.*Run again to resume"):
        model_file("a/b")
    assert file_here("a/b") is None
    hub.takes_ranges = takes_ranges
    assert model_file("a/b").read_bytes() == BIG and kept() == ["m.gguf"]
    assert hub.asked[-1][1] == "bytes=1500-"
    assert "Downloading a/b: 100% of 2 MB" in capsys.readouterr().err


def test_a_download_that_is_not_what_the_hub_listed_is_dropped(hub):
    hub.repos["a/b"], hub.spoils = {"m.gguf": BIG}, True
    with pytest.raises(ConfigurationError, match="arrived damaged"):
        model_file("a/b")
    assert kept() == []


def test_half_of_a_split_model_is_not_here(hub):
    hub.repos["a/b"], hub.cuts = dict.fromkeys(PARTS, b"xy"), [None, 0, 0, 0]
    with pytest.raises(ConfigurationError):
        model_file("a/b")
    assert file_here("a/b") is None


def test_a_full_disk_is_named_before_a_download(hub, monkeypatch):
    hub.repos["a/b"] = {"m.gguf": BIG}
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**6))
    with pytest.raises(DegradedResponse, match="The disk is full: fetching a/b needs 2 MB"):
        model_file("a/b")
    assert len(hub.asked) == 1


def test_a_disk_that_fills_during_a_conversion_leaves_no_model(hub, small, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    hub.repos["a/b"] = small.files
    with monkeypatch.context() as patch, pytest.raises(DegradedResponse, match="disk is full"):
        patch.setattr(convert, "quantized", fail)
        model_file("a/b")
    assert kept() == sorted(small.files)
    hub.asked.clear()
    header = read_header(model_file("a/b"))
    assert kept() == ["b-Q8_0.gguf"] and len(hub.asked) == 1
    assert (header.template, header.control_tokens, header.trained_window) == (
        "mine",
        ("<end>",),
        512,
    )


@pytest.mark.parametrize("has_routines", [True, False])
def test_converted_weights_are_the_originals(hub, small, monkeypatch, has_routines):
    Path("mine").mkdir()
    for name, data in small.files.items():
        Path("mine", name).write_bytes(data)
    monkeypatch.setattr(convert, "_VALUES_AT_ONCE", 5000)
    monkeypatch.setattr(convert, "_describe_vocabulary", lambda *_: None)  # slow to read back
    if not has_routines:
        monkeypatch.setattr(quantize, "_routine", lambda: None)
    tensors = gguf.GGUFReader(model_file("mine:Q4_K_M")).tensors
    for tensor, (name, original) in zip(tensors, small.weights.items(), strict=True):
        if "q_proj" in name:  # the two halves of each head are interleaved
            original = original[[64 * (n // 64) + n % 64 // 2 + 32 * (n % 2) for n in range(256)]]
        error = gguf.quants.dequantize(tensor.data, tensor.tensor_type) - original
        assert np.abs(error).mean() < 0.08, name
    most, output = ("Q4_K", "Q6_K") if has_routines else ("Q5_0", "Q8_0")
    assert [tensor.tensor_type.name for tensor in tensors] == [output, "F32", most, most, "Q8_0"]
    assert len(list(Path("mine").iterdir())) == 4 and hub.asked == []
    Path("mine/model.safetensors").write_bytes(small.files["model.safetensors"][:-9])
    with pytest.raises(ConfigurationError, match="damaged or cut short"):
        model_file("mine:Q4_K_M")


def test_a_default_that_cannot_be_had_is_reported_once_and_the_next_is_taken(hub, small, capsys):
    hub.repos[name := catalog.DEFAULTS[2].name] = small.files
    assert catalog.first_to_be_had(model_file)[0] == name
    said = capsys.readouterr().err
    assert "ggml-org/SmolLM3-3B-GGUF (the hub answered 403)" in said or "too little memory" in said
    assert f"Taking gguf:{name} in place of {catalog.DEFAULTS[1].name}" in said
    hub.asked.clear()
    assert catalog.first_to_be_had(model_file)[0] == name
    assert (capsys.readouterr().err, hub.asked) == ("", [])


def test_a_ready_file_is_preferred_and_too_large_a_default_is_not_fetched(hub, monkeypatch):
    hub.repos["ggml-org/SmolLM3-3B-GGUF"] = {"SmolLM3-Q4_K_M.gguf": b"x"}
    monkeypatch.setattr(catalog, "free_memory", lambda: 10**8)
    with pytest.raises(ConfigurationError, match=r"None of the default .* too little memory"):
        catalog.first_to_be_had(model_file)
    assert hub.asked == [] and GGUFAdapter().file_here() is None
    monkeypatch.setattr(catalog, "free_memory", lambda: 10**10)
    name, path = catalog.first_to_be_had(model_file)
    assert Agent(f"gguf:{name}").model.file_here() == path


@given(st.binary(max_size=120))
def test_any_bytes_after_the_magic_get_a_message(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "any.gguf"
    path.write_bytes(b"GGUF\3\0\0\0" + bytes(8) + b"\2" + bytes(7) + b"\1" + bytes(7) + b"k" + data)
    with pytest.raises(ConfigurationError, match="damaged"):
        read_header(path)


@pytest.mark.parametrize(
    ("own", "written", "cores", "memory"),
    [
        ("0::/a/b", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000"}, 2, 9000),
        (
            "0::/",
            {"cpu.max": "50000 100000", "memory.max": "800", "memory.stat": "anon 300"},
            1,
            500,
        ),
        ("3:cpu,x:/", {"cpu,x/cpu.cfs_quota_us": "300", "cpu,x/cpu.cfs_period_us": "100"}, 3, 9000),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 6, 9000),
        ("4:memory:/", {"memory/memory.limit_in_bytes": "700"}, 6, 700),
    ],
)
def test_a_containers_limits_count(monkeypatch, own, written, cores, memory):
    for name, text in {"own": own, **written}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    monkeypatch.setattr(machine, "_CGROUPS", Path())
    monkeypatch.setattr(machine, "_OWN_CGROUP", Path("own"))
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(6), raising=False)
    monkeypatch.setattr("psutil.cpu_count", lambda logical: 16)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=9000))
    assert (machine.usable_cores(), machine.free_memory()) == (cores, memory)


@pytest.mark.parametrize("setting", [{"threads": 0}, {"context_window": "8k"}, {"gpu_layers": -1}])
def test_bad_settings(setting):
    with pytest.raises(ConfigurationError, match=f"{next(iter(setting))} must be a count"):
        GGUFAdapter("a/b", **setting)
