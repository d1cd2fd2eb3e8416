"""Downloads the models that the tests run, so that the tests themselves stay offline."""

from fairlib.models.hub import model_folder

model_folder("HuggingFaceTB/SmolLM2-135M-Instruct")
model_folder("openai/whisper-tiny")
model_folder("cross-encoder/ms-marco-MiniLM-L6-v2")
model_folder("Xenova/all-MiniLM-L6-v2", onnx=True)

from sentence_transformers import SentenceTransformer  # noqa: E402 - after telemetry is off

SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
