"""Run-time loops and branches, and how they carry Python's state."""
