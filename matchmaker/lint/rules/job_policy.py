"""Rules for a policy that acts on every job, or on none."""
