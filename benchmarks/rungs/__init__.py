"""What a learnt binding adds to the time of a call."""
