"""Hashes and sources of protocol documents, as agora-protocol computes them."""
