"""Measurements of Agora, alone and against its peers. Run them from the repository's root."""
