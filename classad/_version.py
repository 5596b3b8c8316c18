"""The version of the installed distribution. Reading it is slow, so `classad` imports this only on demand."""

from importlib.metadata import version

__version__ = version("classad-matchmaker")
