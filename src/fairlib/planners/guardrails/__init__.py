"""Checks that help a small model to finish a task, in any language. None edits a call."""
