"""The course: a starter to fill in, and its marker. Run `python -m tinygrad_xor.course`."""

STEPS = "123456"
