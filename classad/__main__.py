"""Runs the `classad` command as `python -m classad`."""

from classad.cli import main

main()
