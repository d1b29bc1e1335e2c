"""The Numba back end: one interpreter, compiled once, that runs any program on 32 rows at a time.

`assembler.py` turns a program into a list of whole numbers, and `interpreter.py` runs such a list.
`machine.py` holds both the code and the memory, and is all that the rest of the package sees.
"""
