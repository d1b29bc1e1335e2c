"""NumPy code on `Value`s. Start with `dispatch.py`, where NumPy's calls arrive.

Only `advice.py` and `conversions.py` load without NumPy. The others wait until it meets a `Value`.
"""
