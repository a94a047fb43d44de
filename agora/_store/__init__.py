"""What must outlast a process."""
