"""Reading ads one at a time, in any format."""

from __future__ import annotations

import io
from collections.abc import Iterator

from classad.ads import ClassAd
from classad.formats.files import FilePath, Format, detect_format, display_name, open_ads
from classad.formats.json_format import read_json
from classad.formats.long_format import read_long
from classad.formats.new_format import read_new
from classad.formats.xml_format import read_xml

READERS = {
    Format.LONG: read_long,
    Format.NEW: read_new,
    Format.JSON: read_json,
    Format.JSONL: read_json,
    Format.XML: read_xml,
}


def read_ads(
    stream: io.BufferedReader, name: str | None, format: Format | None = None
) -> Iterator[tuple[int, ClassAd]]:
    """Yield each ad of a stream from `open_ads`, after its first line's number. Errors call the file `name`."""
    read = READERS[format or detect_format(stream.peek(), name)]
    for line, bindings in read(stream, name):
        yield line, ClassAd.from_trees(bindings)


def read_file(path: FilePath) -> Iterator[ClassAd]:
    """Yield each ad of a file, or of standard input for `-`."""
    with open_ads(path) as stream:
        for _, ad in read_ads(stream, display_name(path)):
            yield ad
