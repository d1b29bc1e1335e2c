"""`fit` and `predict`: reading data, scaling it, and taking steps."""
