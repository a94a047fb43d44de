"""Python source from a peer's schemas.

A peer's text enters it in three ways only: as a checked identifier, as the `repr` of JSON data, and
as an escaped docstring. General generators also obey keywords that name imports and base classes.
"""
