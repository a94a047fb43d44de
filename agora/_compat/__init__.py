"""What programs written for agora-protocol 0.2.0 need, on top of our own design."""
