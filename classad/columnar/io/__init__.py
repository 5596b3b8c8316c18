"""Getting tables in and out: files of ads, Arrow and pandas.

Start with `load_ads`. It imports the scanner, and with it Numba, only for a file that is large enough.
"""

from classad.columnar.io.arrow import columns_from_arrow, columns_from_pandas, to_arrow, to_pandas
from classad.columnar.io.loading import Progress, load_ads

__all__ = ["Progress", "columns_from_arrow", "columns_from_pandas", "load_ads", "to_arrow", "to_pandas"]
