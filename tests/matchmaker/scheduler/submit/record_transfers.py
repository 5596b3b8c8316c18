"""Record what the bindings make of transfer_files.txt, as no condor_submit of their release is packaged.

    python -m tests.matchmaker.scheduler.submit.record_transfers

They submit to a schedd on loopback that has no machine, so nothing runs.
"""

import json
import re
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

from matchmaker.bench.peer.daemons import as_daemon_user, give_to_daemons
from tests.matchmaker.scheduler.submit.record_submit import HERE, KNOBS, furnish
from tests.matchmaker.scheduler.submit.record_trials import trials
from tests.support.whole_pool import WholePool

RECORD = HERE / "transfer_files.jsonl"
COMPARED = re.compile(
    r"""(Transfer|Stream|Transform|Retry|Requ|MaxTransfer|Success|WantFT|GPUs).*|(Max|Next)RequestMemory
    |Cmd|Args|Arguments|Environment|In|Out|Err|UserLog|Where|DiskUsage|ExecutableSize|FileSystemDomain
    |ShouldTransferFiles|WhenToTransferOutput|PreserveRelativePaths|EraseOutputAndErrorOnRestart|JobLeaseDuration""",
    re.VERBOSE,
)
# Prints the ads of one file's jobs. The schedd rounds some sizes, and keeps what it was given as `*_RAW`.
SUBMIT = """
import json, sys, htcondor2
schedd = htcondor2.Schedd()
cluster = schedd.submit(htcondor2.Submit(sys.stdin.read())).cluster()
ads = sorted(schedd.query(f"ClusterId == {cluster}"), key=lambda ad: ad["ProcId"])
lines = [dict(line.split(" = ", 1) for line in ad.printOld().split("\\n") if line) for ad in ads]
print(json.dumps([{name: ad.get(name + "_RAW", value) for name, value in ad.items()} for ad in lines]))
"""


def transfers():
    return trials("transfer_files.txt")


def furnish_with_sizes(folder):
    furnish(folder)
    (folder / "tree" / "deep").mkdir(parents=True)
    for name, size in (("big.bin", 3_000_000), ("tree/top.bin", 1500), ("tree/deep/low.bin", 70_000)):
        (folder / name).write_bytes(bytes(size))
    (folder / "tree" / "link").symlink_to("../big.bin")


def recorded():
    """Return by case the first job's attributes and the later jobs' differences, or None if it was refused."""
    return {row["case"]: row["ads"] for row in map(json.loads, RECORD.read_text().splitlines())}


def answer(pool, text, knobs, folder):
    variables = {f"_CONDOR_{name}": value for name, value in (KNOBS | knobs).items()}
    done = subprocess.run(
        [*as_daemon_user(), sys.executable, "-c", SUBMIT],
        input=text,
        cwd=folder,
        env=pool.environment | variables,
        capture_output=True,
        text=True,
        timeout=60,
    )
    if done.returncode:
        assert "Failed to create job ad" in done.stderr, done.stderr
        return None
    ads = json.loads(done.stdout.replace(str(folder), "@DIR@"))
    first, *later = ({name: ad[name] for name in sorted(ad) if COMPARED.fullmatch(name)} for ad in ads)
    return [first, *({name: text for name, text in ad.items() if first.get(name) != text} for ad in later)]


def token_login(folder):
    """Return the knobs for a login by token, with a key of this run's own. The two releases' FS logins differ."""
    key, tokens = folder / "key", folder / "tokens"
    tokens.mkdir(mode=0o700)
    key.touch(mode=0o600)
    key.write_text(secrets.token_hex(32))
    give_to_daemons(folder, key, tokens)
    return f"""SEC_DEFAULT_AUTHENTICATION_METHODS = IDTOKENS, FS
        TRUST_DOMAIN = example.org
        SEC_TOKEN_POOL_SIGNING_KEY_FILE = {key}
        SEC_TOKEN_DIRECTORY = {tokens}"""


if __name__ == "__main__":
    import htcondor2

    with tempfile.TemporaryDirectory() as scratch, WholePool({}, token_login(Path(scratch))) as real:
        real.run("condor_token_create", "-identity", "nobody@example.org", "-token", "own")
        (home := real.home / "files").mkdir()
        furnish_with_sizes(home)
        answers = {name: answer(real, *case, home) for name, case in transfers().items()}
    release = htcondor2.version().split()[1]
    rows = ({"case": name, "htcondor": release, "ads": ads} for name, ads in answers.items())
    RECORD.write_text("".join(json.dumps(row) + "\n" for row in rows))
