"""Work that outlives a call: saved sessions, queues, workers on Temporal, and triggers."""
