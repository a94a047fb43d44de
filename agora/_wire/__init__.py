"""Envelopes, documents, hashes and dialects. Nothing here does I/O."""
