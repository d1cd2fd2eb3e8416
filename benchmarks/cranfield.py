"""nDCG@10 of KnowledgeBase on the Cranfield collection, with and without reranking."""

import argparse
import json
import math
import statistics
import tempfile
from pathlib import Path

from fairlib import Document, KnowledgeBase


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines() if line.strip()]


def ndcg(ranked, relevant):
    gain = sum(1 / math.log2(at + 2) for at, name in enumerate(ranked[:10]) if name in relevant)
    return gain / sum(1 / math.log2(at + 2) for at in range(min(10, len(relevant))))


def score(retrieve, queries):
    def ranked(query):
        return list(dict.fromkeys(found.metadata["id"] for found in retrieve(query["text"], 10)))

    return statistics.mean(ndcg(ranked(query), set(query["relevant"])) for query in queries)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds corpus.jsonl and queries.jsonl")
    parser.add_argument("--reranker", help="a cross-encoder's name")
    options = parser.parse_args()
    queries = rows(options.folder / "queries.jsonl")
    with tempfile.TemporaryDirectory() as folder:
        knowledge = KnowledgeBase(folder)
        corpus = rows(options.folder / "corpus.jsonl")
        knowledge.add_documents([Document(row["text"], {"id": row["id"]}) for row in corpus])
        ways = {"vectors alone": knowledge.store.similarity_search, "defaults": knowledge.retrieve}
        if options.reranker:
            ways["reranked"] = KnowledgeBase(folder, reranker=options.reranker).retrieve
        for name, retrieve in ways.items():
            print(f"{name}: {score(retrieve, queries):.3f} on {len(queries)} queries", flush=True)


if __name__ == "__main__":
    main()
