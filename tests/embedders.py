"""An embedder for testing logic: each word has a direction of its own."""

import re
import zlib

from fairlib import AbstractEmbedder


class WordEmbedder(AbstractEmbedder):
    def __init__(self, model_name="words", width=256):
        self.model_name, self.width, self.embedded = model_name, width, []

    def embed_documents(self, texts):
        self.embedded += texts
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text):
        vector = [0.001] * self.width
        for word in re.findall(r"\w+", text.lower()):
            vector[zlib.crc32(word.encode()) % self.width] += 1
        return vector
