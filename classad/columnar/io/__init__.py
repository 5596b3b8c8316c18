"""Loading files of ads into stores.

Start with `load_files`. It imports the scanner, and with it Numba, only for a file that is large enough.
"""

from classad.columnar.io.loading import Progress, load_files

__all__ = ["Progress", "load_files"]
