"""Models that llama.cpp runs on this machine."""
