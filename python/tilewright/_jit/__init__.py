"""The Kernel objects that `@jit` returns, and how they read their parameters."""
