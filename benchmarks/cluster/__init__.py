"""Replicas and workers on PostgreSQL: under faults, and for speed."""
