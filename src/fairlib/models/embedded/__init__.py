"""Inference in this process. Only `worker` may be imported without the `local` extra."""
