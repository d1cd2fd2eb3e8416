import random
import shutil
import sqlite3
from pathlib import Path

import pytest

from fairlib import Config, ConfigurationError, KnowledgeBase
from fairlib.models.hub import cached_folder
from fairlib.retrieval.embedders import MULTILINGUAL_MODELS, resolve_embedder, short_name
from fairlib.retrieval.keywords import MemoryKeywords, index_terms, language_of
from fairlib.retrieval.postgres.uploads import uploads_in
from tests.embedders import WordEmbedder

# A query that has no word as the passage spells it, the passage, and the passage's language.
PAIRS = [
    ("Rechnung", "Rechnungen werden innerhalb von vierzehn Tagen bezahlt.", "de"),
    ("Urlaub", "Mitarbeiter haben Anspruch auf dreißig Urlaubstage.", "de"),
    ("Frist", "Die Kündigungsfrist beträgt drei Monate.", "de"),
    ("Parkplatzgebühr", "Ein Parkplatz ist für jeden frei.", "de"),
    ("animal", "Les animaux sont interdits dans les locaux.", "fr"),
    ("securite", "La sécurité est notre affaire à tous.", "fr"),
    ("thé", "Les thés sont dans le placard.", "fr"),
    ("pagar", "Los recibos se pagan cuando termina el mes.", "es"),
    ("gatto", "I gatti non sono ammessi negli uffici.", "it"),
    ("fiets", "Fietsen zijn niet toegestaan in het gebouw.", "nl"),
    ("книга", "Все книги нужно вернуть через месяц.", "ru"),
    ("umowa", "Kopię umowy trzeba oddać, gdy jest już podpisana.", "pl"),
    ("kitap", "Kitaplar bir ay içinde geri verilir ve kontrol edilir.", "tr"),
    ("semester", "Semesterdagarna är trettio och kan inte sparas.", "sv"),
    ("مكتبة", "تفتح المكتبة في الساعة الثامنة من كل يوم.", "ar"),
    ("猫", "办公室内禁止养猫和狗。", "und"),
    ("鍵", "鍵は受付に返してください。", "und"),
    ("책", "책은 한 달 안에 반납합니다.", "und"),
    ("policies", "The policy was changed in May.", "en"),
]
PASSAGES = [passage for _, passage, _ in PAIRS]


@pytest.mark.parametrize("backend", ["markdown", "faiss"])
def test_keywords_find_another_form_of_a_word_in_each_language(backend):
    config = Config(rag_system={"vector_store": {"backend": backend}})
    embedder = WordEmbedder() if backend == "faiss" else None
    knowledge = KnowledgeBase("index", embedder=embedder, config=config)
    ids = knowledge.add_documents(PASSAGES)
    knowledge = KnowledgeBase("index", embedder=embedder, config=config)
    search = knowledge._index.keyword_scores if embedder else knowledge.store.search
    found = {query: list(search(query, 1)) for query, _, _ in PAIRS}
    assert found == {query: [key] for (query, _, _), key in zip(PAIRS, ids, strict=True)}


def test_the_language_of_a_text_is_told():
    assert [language_of(passage) for passage in PASSAGES] == [code for _, _, code in PAIRS]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "I drink tea",
        "Name: Heron; Type: single; Weight (kg): 14; Rack: A3",
        "def f(x): return x.foo_bar",
        "The café in São Paulo is run by Jürgen, who was born there.",
    ],
)
def test_notes_tables_and_code_count_as_english(text):
    assert language_of(text) == "en"


def test_any_text_can_be_indexed_and_finds_itself():
    chance, keywords = random.Random(1), MemoryKeywords()
    letters = 'abc déß İı ё猫はก책 ١ا\u0301\u064b कि "*-:^§¬\0½ﷺ´'
    for number in range(300):
        text = "".join(chance.choices(letters, k=chance.randrange(30)))
        keywords.put({str(number): text})
        if any(term[0] != "§" for term in index_terms(text)):
            assert str(number) in keywords.search(text), text


ENGLISH, MULTILINGUAL, SECOND = "all-minilm-l6-v2", *map(short_name, MULTILINGUAL_MODELS)
CATS, BILLS = "The cats purr.", PASSAGES[0]


@pytest.fixture
def embedders(monkeypatch):
    """Stand-ins under the names of the default models."""
    made = {name: WordEmbedder(name) for name in (ENGLISH, MULTILINGUAL, SECOND)}
    monkeypatch.setattr("fairlib.retrieval.embedders._local", lambda name: made[short_name(name)])
    return made


def model_of(knowledge):
    return knowledge.store.embedder.model_name


def texts(knowledge, query):
    return [document.page_content for document in knowledge.retrieve(query)]


@pytest.mark.parametrize("backend", ["faiss", "chroma"])
def test_an_english_index_changes_its_embedder_when_another_language_comes(embedders, backend):
    config = Config(rag_system={"vector_store": {"backend": backend}})
    (writer := KnowledgeBase("index", config=config)).add_documents([CATS])
    reader, earlier = KnowledgeBase("index"), writer.store
    assert texts(reader, "cats") == [CATS] and model_of(reader) == ENGLISH
    writer.add_documents([BILLS])
    assert embedders[MULTILINGUAL].embedded == [CATS, BILLS] and earlier.ntotal == 0
    for knowledge in (writer, reader, KnowledgeBase("index")):
        assert texts(knowledge, "cats") == [CATS, BILLS] and model_of(knowledge) == MULTILINGUAL
    with pytest.raises(ConfigurationError, match="was built with the embedder granite"):
        KnowledgeBase("index", embedder=ENGLISH).retrieve("cats")
    writer.delete(list(writer.store.get()))
    reader.add_documents([CATS])
    assert texts(writer, "cats") == [CATS] and model_of(writer) == ENGLISH


def test_an_interrupted_change_of_embedder_loses_nothing_and_goes_on(embedders, monkeypatch):
    monkeypatch.setattr("fairlib.retrieval.store_choice._BATCH", 1)
    notes = [f"The note {number}." for number in range(4)]
    ids = KnowledgeBase("index").add_documents(notes)
    embed = (multilingual := embedders[MULTILINGUAL]).embed_documents

    def stop_at_the_third(batch):
        if len(multilingual.embedded) == 2:
            raise KeyboardInterrupt
        return embed(batch)

    monkeypatch.setattr(multilingual, "embed_documents", stop_at_the_third)
    with pytest.raises(KeyboardInterrupt):
        KnowledgeBase("index").add_documents([BILLS])
    knowledge = KnowledgeBase("index")
    assert sorted(texts(knowledge, "note")) == notes
    monkeypatch.setattr(multilingual, "embed_documents", embed)
    knowledge.delete(ids[:1])
    knowledge.add_documents([BILLS])
    assert multilingual.embedded == [*notes, BILLS]
    assert sorted(texts(knowledge, "note")) == [BILLS, *notes[1:]]


def test_english_vectors_left_by_an_interrupt_go_at_the_next_ingest(embedders, monkeypatch):
    def interrupt(store):
        raise KeyboardInterrupt

    (knowledge := KnowledgeBase("index")).add_documents([CATS])
    english = knowledge.store
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(type(english), "clear", interrupt)
        knowledge.add_documents([BILLS])
    assert english.ntotal == 1
    KnowledgeBase("index").add_documents([BILLS])
    assert english.ntotal == 0


def unavailable(text):
    raise ConfigurationError("Cannot fetch the model.")


def test_the_next_multilingual_model_stands_in_and_the_index_keeps_it(embedders, monkeypatch):
    with monkeypatch.context() as patched, pytest.warns(UserWarning, match="Cannot fetch"):
        patched.setattr(embedders[MULTILINGUAL], "fits", unavailable)
        KnowledgeBase("index").add_documents([CATS, BILLS])
    (knowledge := KnowledgeBase("index")).add_documents(PASSAGES[1:3])
    assert model_of(knowledge) == SECOND and texts(knowledge, "cats")[0] == CATS


def test_without_a_multilingual_model_keywords_serve_until_one_can_be_had(embedders, monkeypatch):
    with monkeypatch.context() as patched, pytest.warns(UserWarning, match="Cannot fetch"):
        for name in MULTILINGUAL, SECOND:
            patched.setattr(embedders[name], "fits", unavailable)
        (knowledge := KnowledgeBase("index")).add_documents([CATS, BILLS])
    assert model_of(knowledge) == ENGLISH and texts(knowledge, "Rechnung")[0] == BILLS
    (knowledge := KnowledgeBase("index")).add_documents(PASSAGES[1:2])
    assert model_of(knowledge) == MULTILINGUAL and knowledge.store.ntotal == 3


def test_one_foreign_passage_among_many_and_a_named_embedder_change_nothing(embedders):
    KnowledgeBase("many").add_documents([*(f"The note {n}." for n in range(60)), BILLS])
    KnowledgeBase("named", embedder=ENGLISH).add_documents([BILLS])
    KnowledgeBase("named").add_documents(PASSAGES)
    assert not embedders[MULTILINGUAL].embedded


def test_each_users_uploads_take_the_embedder_that_suits_them(embedders):
    uploads = uploads_in(KnowledgeBase("index"))
    uploads.add("ann", "a.txt", CATS.encode())
    uploads.add("bo", "b.txt", BILLS.encode())
    assert (embedders[ENGLISH].embedded, embedders[MULTILINGUAL].embedded) == ([CATS], [BILLS])


def test_a_released_index_keeps_its_embedder_and_says_what_that_costs(embedders):
    shutil.copytree(Path(__file__).parent.parent / "fixtures" / "index-1", "index")
    with sqlite3.connect("index/vectors.db") as db:
        db.execute("UPDATE model SET name = ?", [ENGLISH])
    with pytest.warns(UserWarning, match="keeps its English embedder"):
        (knowledge := KnowledgeBase("index")).add_documents([BILLS])
    assert texts(knowledge, "purring cats")[0] == "cats purr" and model_of(knowledge) == ENGLISH
    assert texts(knowledge, "Rechnung")[0] == BILLS


@pytest.fixture(params=MULTILINGUAL_MODELS)
def multilingual_model(request):
    """The hub does not always serve the first. The last must be there."""
    if request.param != [*MULTILINGUAL_MODELS][-1] and not cached_folder(request.param):
        pytest.skip(f"the hub did not serve {request.param}")
    return request.param


@pytest.mark.real_model
def test_a_question_in_one_language_finds_a_passage_in_another(multilingual_model):
    (knowledge := KnowledgeBase("index", embedder=multilingual_model)).add_documents(PASSAGES)
    wanted = {"Where is the tea?": "thés", "Wo gebe ich die Schlüssel ab?": "鍵"}
    if short_name(multilingual_model) == MULTILINGUAL:  # the second model misses this one
        wanted["图书馆几点开门？"] = "المكتبة"
    for question, word in wanted.items():
        assert word in texts(knowledge, question)[0]
    embedder = knowledge.store.embedder
    assert not embedder.fits(long := "猫和狗。" * 300) and len(embedder.embed_query(long)) == 384


@pytest.mark.real_model
def test_the_multilingual_embedder_agrees_with_the_reference_implementation(multilingual_model):
    import numpy

    from fairlib import SentenceTransformerEmbedder

    some = [BILLS, PASSAGES[-3], ""]
    theirs = SentenceTransformerEmbedder(multilingual_model).embed_documents(some)
    ours = resolve_embedder(multilingual_model).embed_documents(some)
    assert (numpy.multiply(ours, theirs).sum(1) > 0.99 * numpy.linalg.norm(theirs, axis=1)).all()
