"""The only importer of llvmlite: read, verify, clean up, generate code, JIT."""
