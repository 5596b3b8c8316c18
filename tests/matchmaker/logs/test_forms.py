"""A real log gives the same evictions in each form in which HTCondor, a mail or an admin may hand it over."""

import gzip
import re
import textwrap
from datetime import datetime, timedelta

import pytest

from classad import InputError
from classad.formats import read_file, write_file
from matchmaker.logs import read_evictions, scanning, sightings
from tests.matchmaker.logs.record import RECORDINGS

POOL = RECORDINGS / "every_ending"
START, NEGOTIATOR, EVENTS = (
    (POOL / name).read_text() for name in ("StartLog.static", "NegotiatorLog", "job.log")
)
LINES = START.splitlines(keepends=True)
STAMP = re.compile(r"^\d\d/\d\d/\d\d \d\d:\d\d:\d\d", re.MULTILINE)


def facts(*paths):
    found = read_evictions(paths).evictions
    return sorted((e.job, e.slot, str(e.cause), e.run_seconds, e.taken_by, e.user) for e in found)


@pytest.fixture
def expected():
    """What test_real_logs.py checks against the pool."""
    found = facts(POOL / "StartLog.static")
    assert len(found) == 6
    return found


def date_of(stamp):
    return datetime.strptime(stamp, "%m/%d/%y %H:%M:%S")


def restamped(text, form, shift=timedelta()):
    return STAMP.sub(lambda stamp: (date_of(stamp[0]) + shift).strftime(form), text)


@pytest.mark.parametrize(
    "form",
    [
        "%-m/%-d %H:%M:%S",
        "%m/%d %H:%M:%S",
        "%m/%d/%Y %H:%M:%S",
        "%m/%d/%y %H:%M:%S.123",
        "%Y-%m-%d %H:%M:%S",
        "%Y/%m/%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S+0000",
        "%s",
        "%s.123",
        "(%s)",
        "%m/%d/%y %H:%M:%S (fd:7) (pid:4711) (D_ALWAYS:2|D_FAILURE)",
    ],
)
def test_the_headers_of_lines(form, write, expected):
    path = write(restamped(START, form))
    assert facts(path) == expected
    first, real = (read_evictions([log]).evictions[0].time for log in (path, POOL / "StartLog.static"))
    assert first.isoformat()[-15:] == real.isoformat()[-15:]
    assert first.has_year == (not form.endswith("d %H:%M:%S") or "Y" in form)


def test_a_year_ends_between_two_files_that_give_none(write, expected):
    first_start = date_of(re.search(r"(.{17}) \S+ Remote job", START)[1])
    text = restamped(START, "%-m/%-d %H:%M:%S", datetime(2005, 12, 31, 23, 59, 57) - first_start)
    cut = text.index("\n1/1 ") + 1
    assert facts(write(text)) == expected
    assert facts(write(text[cut:]), write(text[:cut], "StartLog.old")) == expected


def test_a_log_with_no_year_gets_that_of_another(write):
    paths = write(restamped(START, "%-m/%-d %H:%M:%S")), POOL / "job.log"
    assert facts(*paths) == facts(POOL / "StartLog.static", POOL / "job.log")
    assert all(eviction.time.has_year for eviction in read_evictions(paths).evictions)


@pytest.mark.parametrize("quote", ["", "> ", ">> > "])
@pytest.mark.parametrize("width", [40, 55, 72, 78])
def test_one_mail_that_wraps_and_quotes_three_logs(quote, width, write):
    lines = [
        quote + part
        for line in f"Why did this happen?\n\n{NEGOTIATOR}\nAnd the node:\n{START}\nThe job:\n{EVENTS}".splitlines()
        for part in textwrap.wrap(line, width, break_long_words=False, break_on_hyphens=False) or [""]
    ]
    mail = write("Subject: [HTCondor-users] evicted\n\n" + "\n".join(lines), "mail.txt")
    assert facts(mail) == facts(POOL / "StartLog.static", POOL / "NegotiatorLog", POOL / "job.log")


def reflowed(text):
    return textwrap.fill(
        text, 72, break_long_words=False, break_on_hyphens=False, initial_indent="> ", subsequent_indent="> "
    )


@pytest.mark.parametrize(
    "changed",
    [
        lambda text: re.sub(r"(?m)^", "log/Log.old:12:", text),
        lambda text: re.sub(r"(?m)^", "Log-", text),
        reflowed,
        lambda text: text.replace(" ", "\xa0").replace("\xa0", " ", 1),
        lambda text: text.replace("@", " at "),
        lambda text: reflowed(re.sub(r"\w+@[\w.]+", r"\g<0> <mailto:\g<0>>", text)),
    ],
    ids=["grep -n", "grep -A", "joined lines", "no-break spaces", "archived", "linked"],
)
def test_daemons_lines_that_grep_or_a_mail_has_changed(changed, write):
    paths = write(changed(START), "a"), write(changed(NEGOTIATOR), "b")
    assert facts(*paths) == facts(POOL / "StartLog.static", POOL / "NegotiatorLog")


@pytest.mark.parametrize(
    "saved",
    [
        gzip.compress(START.encode()),
        START.replace("\n", "\r\n").encode("utf-8-sig"),
        START.replace("\n", "\n\n").encode(),
        START.replace("STARTING UP", "STARTING UP \xe9").encode("latin-1"),
        (START * 3).encode(),
    ],
    ids=["gzip", "Windows", "double-spaced", "not UTF-8", "repeated"],
)
def test_as_saved(saved, write, expected):
    assert facts(write(saved, "anything")) == expected


def test_the_size_of_a_block_changes_nothing(monkeypatch):
    paths = [path for path in POOL.iterdir() if path.suffix != ".json"]
    whole = [eviction.as_dict() for eviction in read_evictions(paths).evictions]
    monkeypatch.setattr(scanning, "BLOCK_CHARACTERS", 700)
    assert [eviction.as_dict() for eviction in read_evictions(paths).evictions] == whole


@pytest.mark.parametrize("older", ["StartLog.old", "StartLog.20260101T000000.gz", "first-part.txt"])
def test_rotated_at_any_line(older, write, expected):
    for cut in range(len(LINES) // 4, len(LINES), 2):
        paths = write("".join(LINES[cut:])), write("".join(LINES[:cut]), older)
        assert facts(*paths) == expected, cut


@pytest.mark.parametrize("overlap", [1, 10, 60])
def test_files_that_overlap(overlap, write, expected):
    for cut in range(len(LINES) // 3, len(LINES), 2):
        paths = write("".join(LINES[cut - overlap :])), write("".join(LINES[:cut]), "StartLog.old")
        assert facts(*paths) == expected, cut


def test_a_copy_counts_once(write):
    copies = [write(text, name) for text, name in ((START, "a"), (NEGOTIATOR, "b"), (EVENTS, "c"))]
    originals = [POOL / name for name in ("StartLog.static", "NegotiatorLog", "job.log")]
    assert facts(*copies, *originals) == facts(*originals)


def test_an_event_log_names_the_jobs_that_began_before_the_start_log(write, expected):
    late = write(START[START.rindex("\n", 0, START.index("SUSPEND is TRUE")) :])
    assert {eviction.job for eviction in read_evictions([late]).evictions} == {None}
    assert "begin too late" in read_evictions([late], "1.0").warnings[0]
    found = {(e.job, e.slot, str(e.cause)) for e in read_evictions([late, POOL / "job.log"]).evictions}
    assert {fact[:3] for fact in expected} <= found
    assert len(found) == 14


def test_logs_from_another_time_zone_are_the_same_evictions(time_zone):
    paths = POOL / "StartLog.static", POOL / "epochs"
    at_home = facts(*paths)
    time_zone("CST6")
    assert facts(*paths) == at_home


@pytest.mark.parametrize("format", ["json", "xml", "new"])
def test_history_in_any_format(format, tmp_path):
    write_file(read_file(POOL / "epochs"), tmp_path / "epochs", format)
    assert facts(tmp_path / "epochs") == facts(POOL / "epochs") != []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "file: this is no StartLog.*it is empty"),
        ("executable = /bin/true\nqueue\n", "file: this is no StartLog"),
        ('Name = "slot1@n1"\nCpus = 1\n', "file: this is no StartLog"),
        (bytes(range(256)), "file: this is no StartLog"),
        ("03/14/24 10:00:00 ** condor_schedd (CONDOR_SCHEDD) STARTING UP\n", "only other lines"),
        (START.encode("utf-16"), "UTF-16"),
        (gzip.compress(START.encode(), mtime=0)[:-40], "truncated"),
        (
            "3/14 10:00:00 x\n31/14/24 10:00:00 slot1: Remote job ID is 1.0\n",
            "file:2: '31/14/24 10:00:00' is no date",
        ),
        ("3/14 10:00:00 x\n" + "x" * 3_000_000, "file:2: the line is longer than 1,048,576"),
        ("ClusterId = 1\nProcId = (\n", "file:2:"),
        ('<c>\n<a n="EventTypeNumber"><i>4</a>\n</c>\n', "file:2:"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_what_is_no_log_is_refused(content, message, write):
    with pytest.raises(InputError, match=message):
        read_evictions([write(content, "file")])


def test_a_quiet_file_beside_a_log_is_only_pointed_out(write):
    reading = read_evictions([POOL / "StartLog.static", write("03/14/24 10:00:00 Nothing much\n", "quiet")])
    assert len(reading.evictions) == 6
    assert "quiet has no line of a StartLog" in reading.warnings[0]


def test_too_many_evictions_are_refused_unless_a_job_is_named(monkeypatch):
    monkeypatch.setattr(sightings, "MAX_SIGHTINGS", 3)
    with pytest.raises(InputError, match="more than 3 evictions; name a job"):
        read_evictions([POOL / "StartLog.static"])
    assert len(read_evictions([POOL / "StartLog.static"], "1.0").evictions) == 1
