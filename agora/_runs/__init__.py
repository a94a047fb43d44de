"""The one life cycle of all recorded work: runs, their events and their controls."""
