"""Files of ads: -long, new syntax, JSON, JSON Lines and XML, plain or gzipped."""

from classad.formats.bindings import Bindings
from classad.formats.files import HEAD, FilePath, Format, detect_format, display_name, open_ads
from classad.formats.json_format import json_text
from classad.formats.long_format import Line, read_line, read_lines
from classad.formats.readers import READERS, read_ads, read_file
from classad.formats.writers import LAYOUTS, format_of_name, write_ads, write_file

__all__ = [
    "HEAD",
    "LAYOUTS",
    "READERS",
    "Bindings",
    "FilePath",
    "Format",
    "Line",
    "detect_format",
    "display_name",
    "format_of_name",
    "json_text",
    "open_ads",
    "read_ads",
    "read_file",
    "read_line",
    "read_lines",
    "write_ads",
    "write_file",
]
