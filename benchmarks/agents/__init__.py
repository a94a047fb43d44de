"""What an agent turn costs, apart from the model."""
