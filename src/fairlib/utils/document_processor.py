"""A path that the manual of 0.1.0 shows."""

from fairlib.retrieval.documents import DocumentProcessor as DocumentProcessor
