"""The interfaces. They hold no agent logic, and only read events."""
