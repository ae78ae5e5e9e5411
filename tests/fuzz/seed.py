"""seed.py FOLDER: writes the inputs that every fuzz target starts from."""

import struct
import sys
from pathlib import Path

PMI_2 = [
    "fullinit;pmirank=0;threaded=FALSE",
    "kvs-put;key=k;value=a;;b",
    "kvs-fence",
    "kvs-get;thrid=1;jobid=7.0;key=k",
    "info-getjobattr;name=x;key=PMI_process_mapping",
    "info-getnodeattr;thrid=2;key=k;wait=TRUE",
    "info-putnodeattr;key=k;value=v",
    "ring;ring-count=1;ring-left=a;ring-right=a",
    "name-publish;thrid=3;name=n;port=p",
    "abort;isworld=TRUE;msg=m",
]
TEXTS = [
    "cmd=init pmi_version=1 pmi_subversion=1\ncmd=create_kvs\ncmd=put kvsname=7.0 key=k value=v w\n"
    "cmd=barrier_in\ncmd=get kvsname=7.0 key=k\ncmd=getbyidx kvsname=7.0 idx=0\n"
    "cmd=destroy_kvs kvsname=x\nmcmd=spawn\ntotspawns=1\nspawnssofar=1\nendcmd\ncmd=finalize\n",
    "cmd=init pmi_version=2 pmi_subversion=0\n"
    + "".join(f"{len(command) + 5:<6}cmd={command};" for command in PMI_2),
    "fanout=4, warn = 2m timeout=1:30,on-failure=continue env=torch+vw ports=6000-6010 stats=on",
    "1/4242/00ff/interface=ib*,eth0",
    'PluginDir="/a:/b" ClusterName=c # note\nPlugStackConfig=/etc/%c\\\n.conf\n',
    "optional /lib/spank_muster.so warn=1\nRequired muster\r\n",
]


def torch_samples():
    key, one = struct.pack("<Q", 2) + b"/k", struct.pack("<Q", 1)
    opening = b"\0\xce\xf7\x85\x3c\4" + struct.pack("<Q", 5) + b"init/" + one
    hello = b"\x80" + struct.pack("<II", 1, 0)
    for waiter in (opening + b"\6" + one + key, hello + b"\x81" + key + one + b"\x0c"):
        for operation in range(1, 19):
            for arguments in (b"", key, key + one, one + key, 2 * key, 3 * key, one + 2 * key):
                yield bytes([len(waiter)]) + waiter + opening + bytes([operation]) + arguments


def pmix_samples():
    """libpmix packs a count of 1 as 2, and a small number as itself, or doubled if it is signed."""

    def text(word):
        return bytes([2 * len(word) + 2]) + word + bytes(1)

    def one(*parts):
        return b"\2\1\2" + b"".join(parts)

    step, key, value = text(b"muster.7.0"), text(b"k"), b"\3" + text(b"v")
    own, none, pair = one(step, b"\0"), b"\2\0", b"\2" + key + value
    timeout = one(text(b"pmix.timeout"), b"\0\6\2")
    requests = {
        1: b"\2\2\2" + key + none,
        2: b"\2\3\2\1" + bytes([len(pair)]) + pair,
        3: one(step, b"\xfe\xff\xff\xff\x0f") + timeout,
        4: b"\2" + step + b"\2\1" + timeout + b"\2" + key,
        5: b"",
        6: b"\2\0" + one(text(b"a.0:1:accept"), b"\0\3", text(b"a.0")),
        7: b"\2\0\2\1\2" + key + one(text(b"pmix.wait"), b"\0\1\1"),
        8: b"\2\0\2\1\2" + key + none,
        10: own + none,
        12: b"\2\1\2\2" + timeout,
        13: none + none,
        14: b"\2\1",
        15: one(b"\2", text(b"pmix.qry.psets"), b"\0"),
        18: none + one(text(b"pmix.reg.cleanup"), b"\0\3", text(b"/x")),
        24: b"\2" + key + own + none,
        28: b"\2" + key + own + none,
        33: b"\2" + step + b"\2\1",
        37: b"\2" + text(b"n0") + b"\2" + step,
        38: b"\2" + step,
    }
    framed = [bytes([0, len(body) + 2, 2, number]) + body for number, body in requests.items()]
    yield from framed
    yield b"".join(framed[:4] + framed[5:])
    yield b"\x27\x18\2" + 2 * (key + b"\0" + value)
    greeting = b"native\0" + bytes(5) + b"muster.7.0\0" + bytes(4) + b"4.2.2\0v41\0\1hash\0"
    yield struct.pack("=iiII", -1, -1, len(greeting), 0) + greeting


def samples():
    yield from torch_samples()
    yield from pmix_samples()
    yield from (text.encode() for text in TEXTS)
    yield struct.pack("<QQQH", 0, 1, 0, 4242)
    yield b"".join(struct.pack("<QQ", tag, 9 * tag) + bytes(9 * tag) for tag in (2, 1, 0, 1))
    for golden in (Path(__file__).parent.parent / "unit/golden").glob("*.hex"):
        lines = [line.split()[1:] for line in golden.read_text().splitlines() if line[:1].isalpha()]
        messages = [bytes.fromhex("".join(words)) for words in lines]
        yield b"".join(messages)
        for message in messages:
            # The samples' group stands in for the world, which is the one that exists.
            message = message.replace(bytes(range(8, 0, -1)), bytes(8))
            yield message
            yield struct.pack("<I", len(message)) + message


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for number, sample in enumerate(samples()):
        (folder / str(number)).write_bytes(sample)
