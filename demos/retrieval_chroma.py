"""The same search on Chroma. It needs the `rag` and `chroma` extras."""

import chromadb
from common import HANDBOOK, MODEL

from fairlib import Agent, ChromaDBVectorStore, FastEmbedder, RetrievalModule, SimpleRetriever

QUESTION = "When does the warehouse close?"

client = chromadb.EphemeralClient(chromadb.Settings(anonymized_telemetry=False))
store = ChromaDBVectorStore(FastEmbedder(), client)
store.add_documents(HANDBOOK)
retriever = SimpleRetriever(store)
print("Best passage:", retriever.retrieve(QUESTION)[0].page_content)
print(Agent(MODEL, modules=[RetrievalModule(retriever, top_k=2)]).run(QUESTION))
