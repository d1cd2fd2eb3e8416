"""Downloads the models that the tests run, so that the tests themselves stay offline."""

from fairlib.models.embedded.loading import model_folder

for size in ("135M", "1.7B"):
    model_folder(f"HuggingFaceTB/SmolLM2-{size}-Instruct")
