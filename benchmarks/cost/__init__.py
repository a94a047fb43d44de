"""What a trace of queries costs in model calls, on each rung."""
