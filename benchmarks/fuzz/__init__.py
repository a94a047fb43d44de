"""Fuzzing for a bounded time. docs/benchmarks.md says how to run it."""
