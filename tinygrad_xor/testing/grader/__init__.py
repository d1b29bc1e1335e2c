"""The grader, which checks a `Value` class of your own."""
