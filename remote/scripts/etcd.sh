# shellcheck shell=sh disable=SC2154

has_data() { [ -z "$(find "$1/member/wal" -name '*.wal' 2>/dev/null | head -n 1)" ] || echo yes; }

# In /run, so that the permission to found a cluster does not outlast a reboot.
write_join() { # FILE new|existing MEMBERS
    mkdir -p "${1%/*}"
    printf 'ETCD_INITIAL_CLUSTER_STATE=%s\nETCD_INITIAL_CLUSTER=%s\n' "$2" "$3" >"$1"
}

# For a host that is no member: with its old data it could not join again. The last copy is kept until the reset.
stand_down() { # DATA_DIR JOIN_FILE
    rm -f "$2"
    [ ! -e /etc/systemd/system/etcd.service ] || systemctl disable --quiet --now etcd.service
    recorded tree "$1" && [ -d "$1/member" ] || return 0
    rm -rf --one-file-system "$1/member.removed"
    mv "$1/member" "$1/member.removed"
}
