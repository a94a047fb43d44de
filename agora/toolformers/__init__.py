"""Agent frameworks as models."""
