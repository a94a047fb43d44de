"""Measure how many OpenAPI operations Agora calls correctly, and how soon it can start."""
