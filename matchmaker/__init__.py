"""HTCondor pools: negotiate, explain, lint, run and simulate."""
