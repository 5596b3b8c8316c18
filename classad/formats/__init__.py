"""Files of ads: -long, new syntax, JSON, JSON Lines and XML, plain or gzipped.

`files` opens a file and detects its format. `readers` and `writers` then pick the module for that format.
"""

from classad.formats.bindings import Binding, Bindings
from classad.formats.files import (
    HEAD_BYTES,
    AdSource,
    FilePath,
    Format,
    FrameFormat,
    detect_format,
    display_name,
    is_parquet,
    open_ads,
)
from classad.formats.json_format import read_json_ad
from classad.formats.long_format import Line, long_text, read_line, read_lines, read_long
from classad.formats.new_format import read_new_ad
from classad.formats.readers import READERS, read_ads, read_file
from classad.formats.writers import WRITERS, format_for, open_output, write_ads, write_file
from classad.formats.xml_format import XML_OPENER, read_xml_ad, usual_xml_header
from classad.syntax import json_text

__all__ = [
    "HEAD_BYTES",
    "READERS",
    "WRITERS",
    "XML_OPENER",
    "AdSource",
    "Binding",
    "Bindings",
    "FilePath",
    "Format",
    "FrameFormat",
    "Line",
    "detect_format",
    "display_name",
    "format_for",
    "is_parquet",
    "json_text",
    "long_text",
    "open_ads",
    "open_output",
    "read_ads",
    "read_file",
    "read_json_ad",
    "read_line",
    "read_lines",
    "read_long",
    "read_new_ad",
    "read_xml_ad",
    "usual_xml_header",
    "write_ads",
    "write_file",
]
