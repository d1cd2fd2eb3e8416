"""What an agent may do: policy, hooks, egress, the sandbox, and guards on input and output."""
