"""The protocols that chat components speak: AG-UI, and the AI SDK's UI message stream."""
