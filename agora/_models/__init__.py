"""The model interface, its providers, and the single tool loop."""
