"""The language's operations, which give Python's spellings to those of the C++ builder."""
