"""Agents that work for another: workers, children and the steps of a plan."""
