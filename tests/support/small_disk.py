"""A small file system to fill. Only a test that has a mount namespace of its own may make one."""

import errno
import itertools
import subprocess
import threading
from contextlib import contextmanager

import pytest


class Disk:
    """A tmpfs of 4 MiB and so many files."""

    def __init__(self, path, files=100):
        self.path = path
        path.mkdir()
        subprocess.run(
            ["mount", "-t", "tmpfs", "-o", f"size=4m,nr_inodes={files},mode=700", "tmpfs", path], check=True
        )

    def fill(self):
        """Take all the room that is free now, as a job would that goes on writing."""
        with (self.path / "filler").open("ab", buffering=0) as filler, pytest.raises(OSError) as raised:
            while True:
                filler.write(bytes(4096))
        assert raised.value.errno == errno.ENOSPC

    def use_up_inodes(self):
        with pytest.raises(OSError) as raised:
            for number in itertools.count():
                (self.path / f"filler{number}").touch()
        assert raised.value.errno == errno.ENOSPC

    def make_room(self):
        for path in self.path.glob("filler*"):
            path.unlink()

    @contextmanager
    def kept_full(self):
        """During the block, take whatever room comes free. Then give it all back."""
        stopping = threading.Event()

        def keep_filling():
            while not stopping.wait(0.005):
                self.fill()

        self.fill()
        (thread := threading.Thread(target=keep_filling)).start()
        try:
            yield
        finally:
            stopping.set()
            thread.join()
            self.make_room()
