"""Rules for the division of a machine into slots."""
