from pathlib import Path

import pytest

import fairlib as f


def test_files_that_cannot_be_read_give_no_chunks():
    Path("a.txt").write_text("Some text.")
    processor = f.DocumentProcessor({"files_directory": ".", "supported_extensions": {".txt"}})
    assert [chunk.metadata["source"] for chunk in processor.load_documents_from_folder()] == [
        "a.txt"
    ]
    for read in (processor.process_file, processor.load_documents_from_folder):
        with pytest.warns(UserWarning, match="gone.txt was left out"):
            assert read("gone.txt") == [] and list(processor.skipped) == ["gone.txt"]
    with pytest.raises(f.InputError, match="Cannot read"):
        processor.read_file_text("gone.txt")


async def test_from_a_store_to_a_citation_report():
    store = f.InMemoryVectorStore()
    store.add_documents([f.Document("Owls hunt at night."), f.Document("Bees make honey.")])
    bus, heard = f.AgentEventBus(), []
    bus.subscribe(f.GroundingAppliedEvent, heard.append)
    grounder = f.GroundedContextBuilder(bus)
    tool = f.RAGQueryTool(f.SimpleRetriever(store), 1, grounder=grounder)
    assert tool.grounded_context is None
    for query, marker in (("owls", "[S1]"), ("honey", "[S2]")):
        assert (await tool.invoke({"query": query})).render().startswith(marker)
    assert [event.markers for event in heard] == [("[S1]",), ("[S2]",)]
    report = f.CitationVerifier().verify("Honey [S2]. Silk [S3].", tool.grounded_context)
    assert [check.status.value for check in report.checks] == ["verified", "not_found"]
    assert report.fabrication_rate == 0.5
    tool.reset_grounding()
    assert tool.grounded_context is None
