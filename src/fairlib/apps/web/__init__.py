"""The chat page: HTML from the log, pushed over a WebSocket, on the server of `fair serve`."""
