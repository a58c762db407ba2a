"""time_server.py ADDRESS: serves this machine's time by SNTP."""

import socket
import struct
import sys
import time

UNIX_EPOCH = 2208988800

with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as server:
    server.bind((sys.argv[1], 123))
    while True:
        request, client = server.recvfrom(512)
        now = struct.pack("!Q", int((time.time() + UNIX_EPOCH) * 2**32))
        # Version 4, server mode, stratum 1. The client knows the answer by the echo of its own timestamp.
        header = struct.pack("!BBbbII4s", 0x24, 1, 6, -20, 0, 0, b"LOCL")
        server.sendto(header + now + request[40:48] + now + now, client)
