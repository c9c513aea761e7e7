"""Work in helper processes, where it can use up neither the memory nor the interpreter of the one that asked."""
