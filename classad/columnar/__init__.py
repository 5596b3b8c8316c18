"""Tables of ads, and the evaluators that run over their columns."""
