"""NumPy code on `Value`s. This folder is loaded only once NumPy meets one of them."""
