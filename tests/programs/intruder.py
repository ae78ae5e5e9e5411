"""What another user, or another host, can try against a step: intruder.py CASE TARGET...

A target is HOST:PORT, or @NAME for a local socket. Each case ends by itself, and prints what it
learned, which should be nothing.
"""

import resource
import socket
import struct
import sys

FLOOD = 700


def connect(target):
    if target.startswith("@"):
        line = socket.socket(socket.AF_UNIX)
        line.connect("\0" + target[1:])
    else:
        host, _, port = target.rpartition(":")
        line = socket.create_connection((host, int(port)))
    line.settimeout(30)
    return line


def answer_to(target, request):
    """All that comes back before the other end hangs up."""
    answer = b""
    with connect(target) as line:
        try:
            line.sendall(request)
            while piece := line.recv(4096):
                answer += piece
        except ConnectionError:
            pass
    return answer


def http(target):
    return answer_to(target, b"GET / HTTP/1.1\r\nHost: n1\r\n\r\n" + b"x" * 100)


def hello(target):
    """A well-formed hello for rank 0, as libmuster sends it."""
    body = b"must" + struct.pack("<HHBI", 1, 1, 0, 0)
    return answer_to(target, struct.pack("<I", len(body)) + body)


def replay(target):
    """Sends stdin, which a real agent once sent. The handshake's own reply is no secret."""
    hello_and_proof = 50 + 24 + 21
    return answer_to(target, sys.stdin.buffer.read())[hello_and_proof:]


def flood(targets):
    """Holds many silent connections to every target until stdin ends."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    lines = [connect(target) for target in targets for _ in range(FLOOD)]
    print(f"holding {len(lines) // len(targets)} each", flush=True)
    sys.stdin.read()


def record(port):
    """Prints, as a bystander on the bridge, the first bytes that are sent to the port."""
    every_protocol = 3
    wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(every_protocol))
    wire.bind(("v2", every_protocol))
    wire.settimeout(30)
    print("listening", file=sys.stderr, flush=True)
    heard = b""
    while len(heard) < 100:
        frame = wire.recv(1 << 17)
        if frame[12:14] != b"\x08\x00" or frame[23] != socket.IPPROTO_TCP:
            continue
        segment = frame[14 + 4 * (frame[14] & 15) :]
        if struct.unpack(">H", segment[2:4])[0] == port:
            heard += segment[4 * (segment[12] >> 4) :]
    sys.stdout.buffer.write(heard)


if __name__ == "__main__":
    case, *targets = sys.argv[1:]
    if case == "flood":
        flood(targets)
    elif case == "record":
        record(int(targets[0]))
    else:
        for target in targets:
            print(case, {"http": http, "hello": hello, "replay": replay}[case](target))
