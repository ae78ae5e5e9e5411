"""unauthenticated.py RANKS: connects only to the ranks of `api_cases besieged`.

It runs in their folder and their network. Some connections stay open until the ranks have ended.
"""

import contextlib
import os
import socket
import struct
import sys
import time
from pathlib import Path


def listeners(pid):
    """The loopback ports and local sockets on which that process listens."""
    owned = set()
    for entry in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            owned.add(os.readlink(entry))
    for line in Path("/proc/net/tcp").read_text().splitlines()[1:]:
        _, local, _, state, *_, inode = line.split()[:10]
        if state == "0A" and f"socket:[{inode}]" in owned and local.startswith("0100007F:"):
            yield socket.AF_INET, ("127.0.0.1", int(local[9:], 16))
    for line in Path("/proc/net/unix").read_text().splitlines()[1:]:
        _, _, _, flags, _, _, inode, *name = line.split()
        if flags == "00010000" and f"socket:[{inode}]" in owned:
            yield socket.AF_UNIX, "\0" + name[0][1:]


def main():
    files = [Path(f"pid-{rank}") for rank in range(int(sys.argv[1]))]
    while not all(file.is_symlink() for file in files):
        time.sleep(0.01)
    pids = [os.readlink(file) for file in files]
    targets = [target for pid in pids for target in listeners(pid)]
    # For channels and for collectives, within the node and beyond it.
    assert len(targets) == 4 * len(pids), targets

    wrong_tickets = [b"peer" + struct.pack("<HII", 1, rank, 32) + bytes(32) for rank in range(5)]
    words = [b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n" * 3, b"peer", *wrong_tickets]
    talkers, silent = [], []
    for family, address in targets:
        for word in [*words, *[b""] * (100 if address in (targets[0][1], targets[1][1]) else 2)]:
            connection = socket.socket(family)
            connection.connect(address)
            connection.sendall(word)
            (talkers if word else silent).append(connection)
    Path("go").touch()
    for connection in talkers + silent:
        with contextlib.suppress(ConnectionResetError):
            assert connection.recv(1) == b"", "an unauthenticated caller got an answer"


main()
