"""LLVM IR as a data structure, and the analyses that several stages share."""
