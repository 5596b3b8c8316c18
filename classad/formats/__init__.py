"""Files of ads: -long, new syntax, JSON, JSON Lines and XML, plain or gzipped."""

from classad.formats.files import Format, detect_format, display_name, open_ads
from classad.formats.long_format import Line, read_line
from classad.formats.reading import read_ads, read_file
from classad.formats.writing import format_of_name, write_ads, write_file

__all__ = [
    "Format",
    "Line",
    "detect_format",
    "display_name",
    "format_of_name",
    "open_ads",
    "read_ads",
    "read_file",
    "read_line",
    "write_ads",
    "write_file",
]
