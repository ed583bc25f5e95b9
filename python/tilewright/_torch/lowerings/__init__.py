"""Lowers PyTorch's operators to the builder's operations.

A lowering takes a Site and the node's arguments, and returns a value. `graph_program.py` then casts
and reshapes that value to the node's dtype and shape. A lowering that cannot serve its arguments
raises UserError, and the node is left to PyTorch.

Importing the modules of this package fills the tables.
"""

from tilewright._torch.lowerings import elementwise, indexing, products, reductions, shapes
from tilewright._torch.lowerings.tables import COMPUTED, FOR_INFERENCE, FREE

__all__ = [
    "COMPUTED",
    "FOR_INFERENCE",
    "FREE",
    "elementwise",
    "indexing",
    "products",
    "reductions",
    "shapes",
]
