"""Generates LLVM IR, and checks the optimizer against an interpreter and against machine code."""
