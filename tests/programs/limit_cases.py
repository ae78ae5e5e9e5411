#!/usr/bin/python3 -IS
"""limit_cases.py CASE: a rank that asks too much of its agent. It prints what it is told."""

import os
import resource
import socket
import struct
import sys


def framed(body):
    return struct.pack("<I", len(body)) + body


def refusal(line):
    """The message of the next reply's fault; empty if it has none."""
    (size,) = struct.unpack("<I", line.recv(4, socket.MSG_WAITALL))
    body = line.recv(size, socket.MSG_WAITALL)
    (length,) = struct.unpack_from("<I", body, 4)
    return body[8 : 8 + length].decode()


def connect():
    line = socket.socket(socket.AF_UNIX)
    line.connect("\0" + os.environ["MUSTER_AGENT"])
    line.sendall(framed(b"must" + struct.pack("<HHBI", 1, 1, 0, int(os.environ["MUSTER_RANK"]))))
    return line, refusal(line)


def frame():
    line, _ = connect()
    line.sendall(struct.pack("<I", 0xFFFFFFFF))
    print(refusal(line))


def connections():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    lines = [connect()]
    while not lines[-1][1]:
        lines.append(connect())
    print(lines[-1][1])


def waits():
    """PMI-2 requests with a thrid may overlap."""
    pmi = socket.socket(fileno=int(os.environ["PMI_FD"]))
    pmi.sendall(b"cmd=init pmi_version=2 pmi_subversion=0\n")
    pmi.recv(100)
    for thread in range(1025):
        body = f"cmd=info-getnodeattr;thrid={thread};key=never;wait=TRUE;".encode()
        pmi.sendall(b"%-6d" % len(body) + body)
    print(pmi.recv(1000).decode().split("errmsg=")[1].rstrip(";"))
    body = b"cmd=finalize;"
    pmi.sendall(b"%-6d" % len(body) + body)
    pmi.recv(100)


def deaf():
    """Asks until its agent takes no more, and never reads. The task keeps the connection open."""
    pmi = socket.socket(fileno=int(os.environ["PMI_FD"]))
    pmi.settimeout(1)
    try:
        while True:
            pmi.sendall(b"cmd=get_maxes\n" * 10000)
    except TimeoutError:
        print("choked", flush=True)


{case.__name__: case for case in (frame, connections, waits, deaf)}[sys.argv[1]]()
