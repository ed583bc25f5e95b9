"""NumPy's and PyTorch's spellings and rules, as a layer over the language's tensors.

To follow `np.sum(x)` in a kernel: `x` is an Array (`array.py`), so NumPy hands the call to
`protocols.py`. That finds our version in a table (`standard.py`, `numpy_names.py`), and `calls.py`
runs it. Our versions are in `arithmetic.py`, `reductions.py`, `products.py` and `shapes.py`. Each
takes a Call, through which it asks the real library for the result's dtype (`rules.py`).
"""
