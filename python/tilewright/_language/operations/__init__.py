"""The language's operations, as Python wrappers around those of the C++ builder."""
