"""What LLVM IR does, after the LangRef: runs old and new code on terms, and states what must hold."""
