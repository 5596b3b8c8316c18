"""The Numba code. Importing a module here loads its machine code, or compiles it the first time."""
