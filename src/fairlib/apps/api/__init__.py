"""The server: REST, events, WebSocket, and the API of OpenAI."""
