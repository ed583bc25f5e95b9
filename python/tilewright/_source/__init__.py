"""Reads the source of the user's functions, and rewrites it so that control flow can be traced."""
