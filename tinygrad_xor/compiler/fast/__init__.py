"""The Numba back end: an interpreter that runs any program on 32 rows at a time.

`assembler.py` turns a program into instructions on addresses, and `interpreter.py` runs those.
`cache.py` compiles each part of the interpreter when it is first needed, and keeps it. `machine.py`
holds the code and the memory, and is all that the rest of the package sees.
"""
