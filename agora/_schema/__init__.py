"""From a function to its `TaskSchema`, and from values to JSON and back."""
