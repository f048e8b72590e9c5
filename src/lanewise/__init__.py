"""lanewise: a vectorizing optimizer for LLVM IR."""

__version__ = "0.1.0"
