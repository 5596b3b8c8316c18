"""The two packages are one distribution, and have one version."""

from classad import __version__

__all__ = ["__version__"]
