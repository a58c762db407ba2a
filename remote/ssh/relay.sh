#!/bin/sh
# Joins stdin and stdout to port $2 of host $1, where sshd will not forward. Each program says on stderr when it is
# connected. Those that can pass on the end of one direction come first.
has() { command -v "$1" >/dev/null; }

if has socat; then
    case $1 in *:*) set -- "[$1]" "$2" ;; esac
    exec socat -d -d -b 65536 -t 10 - "TCP:$1:$2"
elif has python3; then
    exec python3 -I -c '
import os, socket, sys, threading, time
try:
    peer = socket.create_connection((sys.argv[1], int(sys.argv[2])))
except OSError as error:
    sys.exit(str(error))
os.write(2, b"Connected to it\n")
def send():
    for data in iter(lambda: os.read(0, 65536), b""):
        peer.sendall(data)
    peer.shutdown(socket.SHUT_WR)
    time.sleep(10)
    os._exit(0)
threading.Thread(target=send, daemon=True).start()
for data in iter(lambda: peer.recv(65536), b""):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
' "$1" "$2"
elif has bash; then
    # shellcheck disable=SC2016  # for bash to expand
    exec bash --norc -c '
exec 3<>"/dev/tcp/$1/$2" || exit 1
echo "Connected to it" >&2
cat <&3 & down=$!
cat <&0 >&3 & up=$!
wait -n
kill "$down" "$up" 2>/dev/null' bash "$1" "$2"
elif has nc; then
    case $(nc -h 2>&1) in
    *-N*Shutdown*) exec nc -v -N "$1" "$2" ;;
    *) exec nc -v "$1" "$2" ;;
    esac
fi
exit 127
