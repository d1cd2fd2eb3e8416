"""Saving agents to files, and loading them."""

from fairlib.saving.load import load_agent, load_multi_agent
from fairlib.saving.save import save_agent_config, save_multi_agent_config

__all__ = ["load_agent", "load_multi_agent", "save_agent_config", "save_multi_agent_config"]
