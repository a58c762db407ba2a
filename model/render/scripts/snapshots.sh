#!/bin/sh
# snapshots.sh FOLDER SECONDS KEEP ETCDCTL...: saves a snapshot whenever the newest is that old, and keeps the last few.
set -eu
folder=$1 every=$2 keep=$3 && shift 3
umask 077
mkdir -p "$folder"
cd "$folder"
snapshots() { find . -maxdepth 1 -name 'etcd-*.db' | sort -r; }

while :; do
    newest=$(snapshots | head -n 1)
    age=$((${newest:+$(date +%s) - $(stat -c %Y "$newest") + }0))
    if [ -n "$newest" ] && [ "$age" -ge 0 ] && [ "$age" -lt "$every" ]; then
        # In short naps, so that a change of the clock is noticed.
        sleep $((every - age < 600 ? every - age : 600))
    # A member that is cut off would replace good snapshots with copies of its stale data.
    elif "$@" endpoint health && "$@" snapshot save saving.db; then
        mv saving.db "etcd-$(date -u +%Y%m%dT%H%M%SZ).db"
        snapshots | tail -n +$((keep + 1)) | xargs -r rm --
        sleep 1
    else
        rm -f saving.db*
        sleep 60
    fi
done
