"""Where documents are kept and searched. All pass one contract."""
