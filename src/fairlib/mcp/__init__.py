"""The Model Context Protocol: remote tools for our agents, and our tools for other clients."""
