"""The IR that passes work on: function bodies, parsed on demand from canonical LLVM text."""
