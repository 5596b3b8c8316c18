"""Files in every format, to and from HTCondor, and as people really save them."""

import gzip
import io
import re

import pytest

import classad
from classad import AdTable, ClassAd, InputError, thresholds
from classad.formats import Format, read_file, write_ads, write_file
from tests.support.generator import Generator
from tests.support.thresholds import low_thresholds

PLAIN = r"""[Name = "slot1@é.example.org"; Cpus = 4; Load = -0.25; Big = 9223372036854775807; Idle = true;
    None = undefined; Bad = error; Text = "a \"b\" <c> & d/e\\f"; Sizes = {1, 2.5, "x", {}};
    Gpu = [Cap = 7.5; Fits = Cap > 5]; Start = TARGET.Owner == "ann" && Cpus < 8]"""
ADS = [ClassAd(text) for text in (PLAIN, *Generator(1).ads(12))]
every_format = pytest.mark.parametrize("format", list(Format))
VARIANTS = {
    "plain": lambda data: data,
    "CRLF": lambda data: data.replace(b"\n", b"\r\n"),
    "BOM": lambda data: b"\xef\xbb\xbf" + data,
    "no last newline": lambda data: data.rstrip(),
    "blank lines around": lambda data: b"\n \n" + data + b"\n\n",
    "trailing spaces": lambda data: data.replace(b"\n", b" \t\n"),
    "gzip": gzip.compress,
    "gzip in two members": lambda data: gzip.compress(data[:99]) + gzip.compress(data[99:]),
    "banner": lambda data: (
        b"\n\n-- Schedd: ap.example.org : <192.0.2.1:9618?... @ 01/02/25 03:04:05\n" + data
    ),
}


def file_bytes(ads, format):
    stream = io.BytesIO()
    write_ads(ads, stream, format)
    return stream.getvalue()


def texts_of(ads):
    return [repr(ad) for ad in ads]


@pytest.fixture(params=["ads", "small table", "scanned table", "batches"])
def read(request, tmp_path, monkeypatch):
    """A function from a file's bytes to its ads, for each way of reading. Any file is big enough to scan."""
    if request.param in ("scanned table", "batches"):
        monkeypatch.setattr(thresholds, "MIN_SCANNED_BYTES", 8)

    def read(data):
        (path := tmp_path / "ads").write_bytes(data)
        if request.param == "batches":
            return [ad for table in AdTable.read_batches(path, batch_bytes=5) for ad in table]
        return list(read_file(path) if request.param == "ads" else AdTable.read(path))

    return read


@every_format
def test_variants_of_a_file(read, format):
    data = file_bytes(ADS[:4], format)
    for name, vary in VARIANTS.items():
        assert texts_of(read(vary(data))) == texts_of(ADS[:4]), name


@every_format
def test_a_file_read_in_small_chunks(read, format):
    with low_thresholds():
        assert texts_of(read(file_bytes(ADS, format))) == texts_of(ADS)


@every_format
def test_no_ads(read, format):
    assert read(file_bytes([], format)) == []


@pytest.mark.parametrize(
    ("format", "parser"),
    [("long", "Old"), ("new", "New"), ("json", "JSON"), ("jsonl", "JSON"), ("xml", "XML")],
)
def test_htcondor_reads_what_is_written(oracle, format, parser):
    text = file_bytes(ADS, format).decode()
    if format == "json":  # classad2 reads objects but no list of them; condor_status is given the whole list
        text = re.sub(r"(?m)^[\[,\]]$", "", text)
    theirs = oracle.parseAds(text, getattr(oracle.ParserType, parser))
    assert texts_of(theirs) == texts_of(oracle.ClassAd(repr(ad)) for ad in ADS)


@pytest.mark.parametrize(
    "printed",
    [
        lambda ads: "\n".join(ad.printOld() for ad in ads),
        lambda ads: "\n".join(map(repr, ads)),
        lambda ads: "\n".join(map(str, ads)),
        lambda ads: "[" + ",\n".join(ad.printJson() for ad in ads) + "]",
        lambda ads: "\n".join(ad.printJson().replace("\n", "") for ad in ads),
    ],
    ids=["long", "new", "new indented", "json", "jsonl"],
)
def test_what_htcondor_writes_is_read(oracle, read, printed):
    theirs = [oracle.ClassAd(repr(ad)) for ad in ADS]
    assert texts_of(read(printed(theirs).encode())) == texts_of(theirs)


def test_a_history_file(read):
    text = b'Owner = "ann"\nn = 1\nN = 2\n*** Offset = 0 ClusterId = 1\nOwner = "caf\xe9"\n*** Offset = 9\n'
    assert [dict(ad) for ad in read(text)] == [{"Owner": "ann", "n": 2}, {"Owner": "caf\udce9"}]


@pytest.mark.parametrize("format", ["new", "json", "jsonl", "xml"])
def test_awkward_values_come_back_exactly(read, format):
    ad = ClassAd(
        {"third": 1 / 3, "tiny": 5e-324, "inf": float("inf"), "odd name": "a\nb\\", "true": "\U0001f600"}
    )
    ad["looks like one"] = "/Expr(1 + 1)/"
    (back,) = read(file_bytes([ad], format))
    assert {name: back.eval(name) for name in back} == dict(ad)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (path := tmp_path / "ads").write_text("A = 1\n")
    with pytest.raises(InputError, match="cannot hold the attribute `B`"):
        write_file([ClassAd({"A": 2}), ClassAd({"B": "two\nlines"})], path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("ads", "A = 1\n")]


@pytest.mark.parametrize("format", ["new", "json", "jsonl", "xml"])
def test_a_file_cut_inside_an_ad_is_refused(read, format):
    data = file_bytes(ADS[:1], format)
    for end in range(data.index(b"Name"), data.index(b"ann"), 17):
        with pytest.raises(InputError, match="ads:"):
            read(data[:end])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'A = 1\n\nA = 2\nB = "open\n', "ads:4:5: this string is never closed"),
        (b"A = 1\n\nnot an attribute\n", "ads:3:1: expected `Name = value`"),
        (b"[a = 1]\n[b = 1 +]\n", "ads:2:9: expected a value"),
        (b'[{"a": 1},\n{"a": }]', "ads:2:"),
        (gzip.compress(b"A = 1\n" * 99, mtime=0)[:-9], "gzip file is truncated"),
        ("A = 1\n".encode("utf-16"), "UTF-16"),
        (b'<!DOCTYPE c [<!ENTITY a "aa">]><classads><c><a n="x"><s>&a;</s></a></c></classads>', "ads:1:"),
    ],
)
def test_bad_input_is_named_with_its_place(read, data, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(data)


@every_format
def test_parse_next_takes_one_ad_at_a_time(format):
    file = io.StringIO(file_bytes(ADS[:3], format).decode())
    assert [classad.parseNext(file) for _ in range(4)] == [*ADS[:3], None]


@pytest.mark.parametrize("name", ["big.ads", "big.ads.gz"])
def test_a_file_of_several_chunks(tmp_path, name):
    count, path, seen = 30_000, tmp_path / name, []
    data = "".join(
        f'Id = {n}\r\nName = "{n:0150}"\r\nUp = Id + {n % 3}\r\n\r\n' for n in range(count)
    ).encode()
    assert len(data) > 2 * thresholds.MIN_SCANNED_BYTES
    path.write_bytes(gzip.compress(data, 1) if name.endswith("gz") else data)
    table = AdTable.read(path, progress=lambda done, total: seen.append(done))
    batches = list(AdTable.read_batches(path, batch_bytes=1 << 20))
    value = classad.compile("Up + int(Name)")
    expected = [2 * n + n % 3 for n in range(count)]
    assert (
        value.evaluate(table).tolist() == [v for batch in batches for v in value.evaluate(batch)] == expected
    )
    assert len(batches) > 2
    assert table.origin(-1) == batches[-1].origin(-1) == (str(path), 4 * count - 3)
    assert seen[-1] == len(data)
