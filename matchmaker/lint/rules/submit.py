"""Rules that apply to submit files alone."""
