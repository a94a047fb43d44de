"""Each model path, on a real model."""
