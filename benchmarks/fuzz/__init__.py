"""Fuzzing for a bounded time. docs/check.md says how to run it."""
