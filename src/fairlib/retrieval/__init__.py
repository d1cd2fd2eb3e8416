"""Documents, chunks, embedders, stores, retrievers and citations."""
