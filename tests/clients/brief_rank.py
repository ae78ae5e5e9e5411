"""A stand-in for the store of PyTorch. Ranks from 2 on are connected too briefly to be seen."""

import os
import socket
import sys
import time

RANK = int(os.environ["RANK"])
SIZE = int(os.environ["WORLD_SIZE"])
ADDRESS = (os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))

if RANK == 0:
    server = socket.create_server(ADDRESS)
time.sleep(2)
client = socket.create_connection(ADDRESS)
if RANK == 0:
    peers = [server.accept()[0] for _ in range(SIZE)]
    for peer in peers if "reset" in sys.argv else []:
        peer.send(b"unread data makes a close reset the connection")
if RANK < 2:
    time.sleep(1)
    sys.exit(1)
if "reset" in sys.argv:
    client.recv(1, socket.MSG_PEEK)
client.close()
time.sleep(2 + SIZE - RANK)
sys.exit(3)
