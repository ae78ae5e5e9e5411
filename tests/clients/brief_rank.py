"""A stand-in for PyTorch's store, in which rank 2 is connected too briefly to be observed."""

import os
import socket
import sys
import time

RANK = int(os.environ["RANK"])
ADDRESS = (os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))

if RANK == 0:
    server = socket.create_server(ADDRESS)
time.sleep(2)
client = socket.create_connection(ADDRESS)
if RANK == 0:
    peers = [server.accept()[0] for _ in range(3)]
if RANK == 2:
    client.close()
time.sleep(3 if RANK == 2 else 1)
sys.exit(3 if RANK == 2 else 1)
