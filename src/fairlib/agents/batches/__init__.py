"""Many prompts as one batch, whose answers are kept and reused."""
