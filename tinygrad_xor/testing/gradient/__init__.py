"""Gradient checks: hold a claimed slope against finite differences."""
