"""The loop, and all that one run does around it. Nothing here knows `Agent`."""
