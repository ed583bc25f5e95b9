"""NumPy's and PyTorch's spellings and rules, as a layer over the language's tensors."""
