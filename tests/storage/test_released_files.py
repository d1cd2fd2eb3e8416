"""Files as 0.1.0 wrote them. Indexes, memories, journals and agents open in their own tests."""

import contextlib
import hashlib
import json
import shutil
import sqlite3
import tarfile
from pathlib import Path

from fairlib import Config, CostBudget, Document, EvalCase, KnowledgeBase, ToolsModule, evaluate
from fairlib.evaluation.journal import Journal
from fairlib.testing import call
from tests.conftest import missing
from tests.embedders import WordEmbedder
from tests.fixtures.write_release import TRUSTED_SETTINGS, shop

SAMPLES = Path(__file__).parent.parent / "fixtures/release-0.1.0"


def test_a_ledger_keeps_its_spending():
    with contextlib.closing(sqlite3.connect("ledger.db")) as db:
        db.executescript((SAMPLES / "ledger.sql").read_text())
    assert CostBudget(day_ledger_path="ledger.db").total_spent_usd == 9000


def test_outcomes_open_and_stay(agent_with):
    path = Path(shutil.copy(SAMPLES / "outcomes.jsonl", "."))
    ((key, outcome),) = Journal(path).outcomes.items()
    assert outcome.passed and outcome.output == outcome.transcript[-1]["content"] == "It is Oslo."
    evaluate([EvalCase(input="2+2?", text="4")], agent_with(script=["4"]), results=path)
    assert Journal(path).outcomes[key] == outcome and len(Journal(path).outcomes) == 2


def test_an_audit_log_goes_on_with_the_same_fields(agent_with):
    Path(".fair").mkdir()
    log = Path(shutil.copy(SAMPLES / "audit.jsonl", ".fair"))
    agent = agent_with(ToolsModule(".", auto_approve=True))
    agent.do("write_files", files=[{"path": "a.txt", "content": "a"}])
    assert log.read_text().startswith((SAMPLES / "audit.jsonl").read_text())
    old, new = map(json.loads, log.read_text().splitlines())
    assert {key for key in old if old[key] != new[key]} == {"time", "call_id"}


def test_trusted_settings_stay_trusted():
    (file := Path("fair.yaml").resolve()).write_text(TRUSTED_SETTINGS)
    # A record holds its file's path, and is named after it.
    record = (SAMPLES / "trusted.json").read_text().replace("/project/fair.yaml", str(file))
    (folder := Path(".config/fairlib/trusted")).mkdir(parents=True)
    (folder / f"{hashlib.sha256(bytes(file)).hexdigest()}.json").write_text(record)
    assert Config().sandbox.network


def test_a_trace_is_written_as_its_readers_expect():
    old = json.loads((SAMPLES / "trace.json").read_text())
    new = shop([call("stock", sku="K2"), "41."], None, []).run_with_trace("K2?").to_dict()
    assert old.keys() <= new.keys() and (old["version"], old["output"]) == (new["version"], "41.")
    fields = {event["event_type"]: event["payload"].keys() for event in new["events"]}
    kept = [event for event in old["events"] if event["event_type"] != "ToolBatchScheduledEvent"]
    assert kept and all(event["payload"].keys() <= fields[event["event_type"]] for event in kept)


def test_an_index_in_chroma_opens():
    try:
        import chromadb  # noqa: F401
    except ImportError:
        missing("chromadb")
    with tarfile.open(SAMPLES / "index-chroma.tar.xz") as archive:
        archive.extractall(filter="data")
    config = Config(rag_system={"vector_store": {"backend": "chroma"}})
    found = KnowledgeBase("index", embedder=WordEmbedder(), config=config).retrieve("cats", 1)
    assert found == [Document("cats purr", {"source": "pets.md"})]
