"""Agents: one more kind of handler for runs, on the one tool loop."""
