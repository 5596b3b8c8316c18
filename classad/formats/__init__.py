"""Files of ads: -long, new syntax, JSON, JSON Lines and XML, plain or gzipped.

`files` opens a file and detects its format. `readers` and `writers` then pick the module for that format.
"""

from classad.formats.bindings import Binding, Bindings
from classad.formats.files import HEAD_BYTES, FilePath, Format, detect_format, display_name, open_ads
from classad.formats.json_format import read_json_ad
from classad.formats.long_format import Line, long_text, read_line, read_lines, read_long
from classad.formats.new_format import read_new_ad
from classad.formats.readers import READERS, read_ads, read_file
from classad.formats.writers import WRITERS, format_of_name, write_ads, write_file
from classad.syntax import json_text

__all__ = [
    "HEAD_BYTES",
    "READERS",
    "WRITERS",
    "Binding",
    "Bindings",
    "FilePath",
    "Format",
    "Line",
    "detect_format",
    "display_name",
    "format_of_name",
    "json_text",
    "long_text",
    "open_ads",
    "read_ads",
    "read_file",
    "read_json_ad",
    "read_line",
    "read_lines",
    "read_long",
    "read_new_ad",
    "write_ads",
    "write_file",
]
