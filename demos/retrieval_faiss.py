"""Vector search, reranked by a cross-encoder. It needs `rag` and `sentence-transformers`."""

import tempfile

from common import HANDBOOK, MODEL

from fairlib import (
    Agent,
    CrossEncoderRerankingRetriever,
    FaissVectorStore,
    FastEmbedder,
    RetrievalModule,
    SimpleRetriever,
)

QUESTION = "What is the late fee?"

with tempfile.TemporaryDirectory() as folder:
    store = FaissVectorStore(FastEmbedder(), folder)
    store.add_documents(HANDBOOK)
    retriever = CrossEncoderRerankingRetriever(
        SimpleRetriever(store), "cross-encoder/ms-marco-MiniLM-L6-v2"
    )
    print("Best passage:", retriever.retrieve(QUESTION)[0].page_content)
    print(Agent(MODEL, modules=[RetrievalModule(retriever, top_k=2)]).run(QUESTION))
