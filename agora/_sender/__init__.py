"""The end that calls tasks."""
