"""The end that serves tasks."""
