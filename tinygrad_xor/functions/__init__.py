"""The rest of the table of operations, beyond the everyday ones of `ops.py`."""
