"""A model behind the planner's guardrails, for clients that bring their own tools."""
