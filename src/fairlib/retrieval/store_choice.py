"""Which store and embedder the index in a folder uses."""

from __future__ import annotations

import warnings
from importlib.util import find_spec
from pathlib import Path

from fairlib.core.config import Config
from fairlib.core.errors import ConfigurationError
from fairlib.core.interfaces.embedder import AbstractEmbedder
from fairlib.retrieval.manifest import Manifest
from fairlib.retrieval.stores.base import DocumentStore, EmbeddingStore
from fairlib.retrieval.stores.chroma import ChromaDBVectorStore
from fairlib.retrieval.stores.faiss import FaissVectorStore
from fairlib.retrieval.stores.markdown import MarkdownStore

# An index that chooses its own embedder records the model's name after this mark.
_CHOSEN = "automatic: "
_ENGLISH = f"{_CHOSEN}English"
# This share or number of passages in other languages calls for the multilingual embedder.
_FOREIGN_SHARE, _FOREIGN_PASSAGES = 0.02, 500
_BATCH = 256


class StoreChoice:
    """Where no embedder is named, a new index takes the one that suits its languages."""

    def __init__(
        self, folder: Path, manifest: Manifest, given: AbstractEmbedder | str | None, config: Config
    ) -> None:
        self._folder, self._manifest, self._config = folder, manifest, config
        settings = config.rag_system.embeddings
        is_set = "embedding_model" in settings.model_fields_set
        self._named = given or (settings.embedding_model if is_set else None)
        backend = config.rag_system.vector_store.backend or (manifest.built_with() or [None])[0]
        can_embed = self._named or all(map(find_spec, ("faiss", "fastembed", "tantivy")))
        self._backend = backend or ("faiss" if can_embed else "markdown")
        if given and self._backend == "markdown":
            raise ConfigurationError(f"{folder} is of Markdown files: give no embedder.")
        self._lacks_multilingual = False
        self._opened: tuple[str | None, DocumentStore] | None = None

    @property
    def embedder_name(self) -> str | None:
        """What the index has recorded, or will record once it holds something."""
        if built := self._manifest.built_with():
            return built[1]
        return self._named if isinstance(self._named, str) else None if self._named else _ENGLISH

    @property
    def is_default(self) -> bool:
        return not self._named and (self.embedder_name or _CHOSEN).startswith(_CHOSEN)

    def current(self) -> DocumentStore:
        """It is opened anew when this process or another has changed the embedder."""
        name = self.embedder_name
        if not self._opened or self._opened[0] != name:
            self._opened = (name, self._open(name))
        return self._opened[1]

    def _open(self, name: str | None) -> DocumentStore:
        if self._backend == "markdown":
            return MarkdownStore(self._folder / "passages")
        from fairlib.retrieval.embedders import ENGLISH_MODEL, resolve_embedder, short_name

        model = ENGLISH_MODEL if name == _ENGLISH else name and name.removeprefix(_CHOSEN)
        embedder = resolve_embedder(self._named or model, self._config)
        folder = self._folder
        if name and name.startswith(_CHOSEN) and name != _ENGLISH:
            folder /= short_name(name)
        if self._backend == "chroma":
            store: EmbeddingStore = ChromaDBVectorStore(embedder, folder / "chroma")
        else:
            store = FaissVectorStore(embedder, folder)
            store.load()
        store.batch_size = self._config.rag_system.embeddings.batch_size
        return store

    def suit_languages(self, foreign: int, total: int) -> None:
        """Embeds all passages anew, in a second store that counts only once it is complete."""
        if not self.is_default or foreign < min(_FOREIGN_SHARE * total, _FOREIGN_PASSAGES):
            return
        if self.embedder_name is None:
            warnings.warn(
                f"{self._folder} keeps its English embedder, so only keywords find its passages in "
                "other languages. Ingest into a new folder to search them by meaning too.",
                stacklevel=2,
            )
            return
        if self.embedder_name == _ENGLISH:
            from fairlib.retrieval.embedders import available_multilingual_model

            if self._lacks_multilingual or not (model := available_multilingual_model()):
                self._lacks_multilingual = True  # keywords still find those passages
                return
            held, other = self.current().get(), self._open(_CHOSEN + model)
            done = other.get().keys()  # by a run that was interrupted
            other.delete(done - held.keys())
            left = [key for key in held if key not in done]
            for ids in (left[at : at + _BATCH] for at in range(0, len(left), _BATCH)):
                other.add_documents([held[key] for key in ids], ids=ids)
            self._manifest.rename_embedder(_CHOSEN + model)
        self._open(_ENGLISH).clear()  # each time, since a run may have been stopped just here
