"""Derivatives of whole functions, on numbers, nested data and NumPy arrays."""
