"""What any program needs: checking numbers and settings, writing files, optional imports."""
