"""Properties that the readers must have for any bytes, and a coverage-guided search for bytes that break them.

pip install atheris
python -m tests.support.fuzzing parser -max_total_time=600
python -m tests.support.fuzzing scanner -max_total_time=600
"""

import io
import os
import re
import sys
import tempfile
from pathlib import Path
from unittest import mock

SEEDS = {
    "parser": [
        b"TARGET.Memory >= 2048 && (Arch == \"X86_64\" || isUndefined(MY.'a b')) && !x[0].y",
        b'a ? -1.5e3 : b ?: {1, "q\\"\\n\\101", [c = .d; e = error]} /* c */ isnt true // d',
        b'absTime("2020-01-02T03:04:05+06:00") - relTime("1+02:03:04") >>> 2 | ~real("INF")',
        b'[a = 1; b = "C:\\\\x"]\n[c = {1, 2}]',
        b'[{"a": 1.5, "b": "\\/Expr(a + 1)\\/", "c": [null, {"d": "\\u00e9"}]}]',
        b'{"a": 1}\n{"b": true}\n',
        b'<classads><c><a n="a"><i>1</i></a><a n="b"><l><s>&lt;</s><r>1.5</r><b v="t"/><un/></l></a>'
        b'<a n="c"><e>a + 1</e></a><a n="d"><at>2020-01-02T03:04:05+00:00</at></a></c></classads>',
        b"{--0, 1 - - 0, a+- 1, - -0.0}",
        b'A = 1\nB = "x\\"\n\nA = B + 1\n',
    ],
    "scanner": [
        b'A = 1\nb = -2.5e3\nC = "x y"\nD = true\nE = UNDEFINED\nF = error\n\na = A + 1\nB = {1, "q"}\n',
        b'\xef\xbb\xbf-- Schedd: s\r\nA=9223372036854775807\r\n  A = "\\"\xc3\xa9\\"\r\n*** x\r\n# c\r\n',
        b"'a b' = 007\nA\t=\t-0.0 \nA.b = 1;\nB = [c = 1] # d\nC = -9223372036854775808\nD = \"\"",
        b'A = [ b = 1; C = { "x\\"", [  ], {  } }; d = 1.5E+10 ]\nB = [ is1 = "\\n"; e = undefined ]\n'
        b"\nC = 2147483647\nD = 2147483648\nE = 123456789\n'=\\'' = 0\n",
        b'-- s\n[\n{"a": 1, "B": "\\/Expr(a + 1)\\/", "c": {"d": [null, -1.5e+03, {}], "e": "\\/\\n"}}\n,\n'
        b'{ }, {"\\u00e9" : "\xc3\xa9", "a":true,"A":"x\\"}"}\n]\n',
        b'<?xml version="1.0"?>\n<!DOCTYPE classads SYSTEM "classads.dtd">\n<classads>\n<c>\n<a n="a"><i>-12</i></a>'
        b'<a n="b"><s>x &lt;\\n</s></a>\r\n<a n="c">'
        b'<c> <a n="d"><l><r>1.5E+00</r><b v="t"/><un/><s>y</s></l></a></c></a>'
        b'<a n="e"><e>a + 1</e></a><a n="f"><b v="f"/></a></c>\n<c></c><c><a n="g"><s></s></a></c></classads>\n',
        b'{"a": 0, "b": [[1], "\\u0041"]}\n# c\n{"a": -0, "b": false} /* d */ {"a": 1e5}\n',
        b'{\n[ a = 1; \'b ;\' = f(x; "]"); /* c */ c = [ d = "\\\\"; e = {true} ];; ], // d\n'
        b'[], [;a = "\\101" "b" // ]\n; b = a =?= 1.0 ]\n}',
    ],
}
GZIP_SIGNATURE = b"\x1f\x8b"
# HTCondor prints times that it cannot read back: a year of three digits, a span of 69 years or of 1e-05 s.
ODD_TIME = re.compile(r'absTime\("(?!\d{4}-.{14}[+-]\d\d:)|relTime\("(?!-?(\d+\+)?([0-5]\d:?)+")')


def outcome(function, *arguments, **options):
    """Return the result, or else the message of a clean error. Any other exception is a finding."""
    from classad import InputError

    try:
        return function(*arguments, **options)
    except InputError as error:
        return str(error)


def with_signs_joined(printed):
    """Normalise minus signs. As in HTCondor, `- 1` is printed so that it reads as `-1`, and `-0` reads as 0."""
    return re.sub(r" +-", "-", re.sub(r"( -)+(?=0(?![.\d]))", "", printed))


def check_parser(data):
    """Check that both parsers agree, what is printed reads back, and any file is read or cleanly refused."""
    from classad import parseAds
    from classad.model import decode
    from classad.syntax import parse, parse_shared, unparse

    for old in (True, False):
        tree = outcome(parse, decode(data), old=old)
        assert outcome(parse_shared, decode(data), old=old) == tree
        printed = "" if isinstance(tree, str) else unparse(tree, exact=True)
        if printed and not ODD_TIME.search(printed):
            assert with_signs_joined(unparse(parse(printed), exact=True)) == with_signs_joined(printed)
    outcome(list, parseAds(data))


def check_scanner(data):
    """Check that the scanner gives the same ads, columns, line numbers and errors as the plain reader."""
    from classad import AdTable, ClassAd, thresholds
    from classad.formats import READERS, detect_format

    def scanned(path):
        with mock.patch.object(thresholds, "MIN_SCANNED_BYTES", 1):
            table = AdTable.read(path)
        names = [name.lower() for name in table.names]
        ads = list(table)
        expected = [[ad.trees.get(name) for ad in ads] for name in names]
        with mock.patch.object(thresholds, "MAX_ROWS_DECODED_PER_READ", -1):
            assert [[table.row(row).get(name) for row in range(len(table))] for name in names] == expected
        assert [table.column(name).trees() for name in names] == expected
        return [(table.origin(row)[1], list(ad.spelled_trees())) for row, ad in enumerate(ads)]

    def read(path):
        ads = READERS[detect_format(data, str(path))](io.BytesIO(data), str(path))
        return [(line, list(ClassAd.from_trees(ad).spelled_trees())) for line, ad in ads]

    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "ads")).write_bytes(data)
        assert data.startswith(GZIP_SIGNATURE) or outcome(scanned, path) == outcome(read, path)


def kernel_modules():
    """Return the names of the modules that Numba compiles, without importing anything of `classad`."""
    root = Path(__file__).parents[2]
    files = (root / "classad").rglob("kernels/[!_]*.py")
    return [".".join(file.relative_to(root).with_suffix("").parts) for file in files]


def main():
    import atheris

    target, *flags = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        # A cache of its own, or the kernels would be loaded as they were compiled: without the checks.
        os.environ.update(NUMBA_BOUNDSCHECK="1", CLASSAD_CACHE_DIR=f"{folder}/cache")
        check = {"parser": check_parser, "scanner": check_scanner}[target]
        # Numba cannot compile instrumented code, so it is the Python around the kernels that steers the search.
        with atheris.instrument_imports(include=["classad"], exclude=kernel_modules()):
            for seed in SEEDS[target]:  # to import all that the check uses
                check(seed)
        corpus = Path(folder, "corpus")
        corpus.mkdir()
        for number, seed in enumerate(SEEDS[target]):
            (corpus / str(number)).write_bytes(seed)
        atheris.Setup([sys.argv[0], str(corpus), "-max_len=512", "-timeout=60", *flags], check)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
