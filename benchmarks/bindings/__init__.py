"""How often a learnt binding is right, refused, or silently wrong."""
