# shellcheck shell=sh disable=SC2154

has_data() { # DATA_DIR. A member whose disk is only not mounted must not be taken for a blank one.
    need_mount "$1"
    [ -z "$(find "$1/member/wal" -name '*.wal' 2>/dev/null | head -n 1)" ] || echo yes
}

# Prints nothing once `stand_down` has run. The unit counts too, since the data's disk may not be mounted.
may_vote() {
    ! systemctl is-enabled --quiet etcd.service 2>/dev/null || echo yes
    each "$state/ledger" | sed -n 's/^tree //p' | while IFS= read -r folder; do
        [ ! -d "$folder/member" ] || echo yes
    done
}

# A master's API server stalls while its etcd restarts, and takes seconds to report that. See api-check.sh.
yield_vip() {
    run=/run/kubewright-keepalived
    vip=$(grep -so '[0-9.]*/32$' "$run/keepalived.conf") || return 0
    for _ in $(seq 30); do
        : >"$run/yielding"
        [ -n "$(ip -o address show to "$vip")" ] || return 0
        sleep 0.5
    done
}

# In /run, so that the permission to found a cluster does not outlast a reboot.
write_join() { # FILE new|existing MEMBERS
    mkdir -p "${1%/*}"
    printf 'ETCD_INITIAL_CLUSTER_STATE=%s\nETCD_INITIAL_CLUSTER=%s\n' "$2" "$3" >"$1"
}

# For a host that is no member: with its old data it could not join again. The last copy is kept until the reset.
stand_down() { # DATA_DIR JOIN_FILE
    rm -f "$2"
    if recorded unit etcd && [ -e /etc/systemd/system/etcd.service ]; then
        systemctl disable --quiet --now etcd.service
    fi
    recorded tree "$1" && [ -d "$1/member" ] || return 0
    rm -rf --one-file-system "$1/member.removed"
    mv "$1/member" "$1/member.removed"
}

control_plane() { # start|stop. On a blank host there is nothing to act on yet.
    for unit in kube-apiserver kube-controller-manager kube-scheduler; do
        [ ! -e "/etc/systemd/system/$unit.service" ] || systemctl "$1" --no-block "$unit.service"
    done
    [ "$1" = start ] || [ ! -e /etc/systemd/system/kube-apiserver.service ] || systemctl stop kube-apiserver.service
}

# For an API server whose members are about to leave. A departing master's serves on, until its own node goes.
use_members() { # CLIENT_URLS
    unit=/etc/systemd/system/kube-apiserver.service
    [ -e "$unit" ] && ! grep -qF -- "--etcd-servers=$1 " "$unit" || return 0
    sed -i "s|--etcd-servers=[^ ]*|--etcd-servers=$1|" "$unit"
    rm -f "$state/started/kube-apiserver"
    systemctl daemon-reload
    systemctl try-restart kube-apiserver.service
}

send_snapshot() { # ETCDCTL... Checks a new snapshot, then writes it to standard output.
    file=$state/snapshot.$$.db
    trap 'rm -f "$file" "$file.part"' EXIT
    "$@" snapshot save "$file" >&2
    etcdutl snapshot status "$file" >&2
    cat "$file"
}

keep_snapshot() { # FOLDER ETCDCTL... Apart from the scheduled ones, whose turnover would soon remove it.
    folder=$1 && shift
    umask 077
    mkdir -p "$folder"
    "$@" snapshot save "$folder/upgrading.db" >&2
    etcdutl snapshot status "$folder/upgrading.db" >&2
    mv "$folder/upgrading.db" "$folder/before-upgrade-$(date -u +%Y%m%dT%H%M%SZ).db"
    (cd "$folder" && find . -maxdepth 1 -name 'before-upgrade-*.db' | sort -r | tail -n +4 | xargs -r rm --)
}

try_flags() { # ETCD FLAG... etcd reads its flags before it prints its version.
    tool=$1 && shift
    [ ! -x "$(staged "$tool")" ] || tool=$(staged "$tool")
    said=$("$tool" "$@" --version 2>&1) ||
        fail "the new etcd does not start, so no member was changed: $(echo "$said" | head -n 1)" \
            "correct extraArgs.etcd, then run 'pulumi up' again"
}

# Builds the member's new data beside the old, which keeps serving.
unpack_snapshot() { # DATA_DIR ETCDUTL ARGUMENTS...
    data=$1 tool=$2 && shift 2
    [ ! -x "$(staged "$tool")" ] || tool=$(staged "$tool")
    rm -rf --one-file-system "$data/restoring"
    mkdir -p "$data/restoring"
    chmod 700 "$data"
    cat >"$data/restoring/snapshot.db"
    # A client drops its cache only if the new revision is above any that it has seen, also after an earlier restore.
    # So it is taken from the clock, which advances by more than etcd can write.
    held=$("$tool" snapshot status --write-out=json "$data/restoring/snapshot.db" |
        sed -n 's/.*"revision":\([0-9]*\).*/\1/p')
    bump=$(($(date +%s) * 100000 - ${held:-0}))
    # A clock that has been set back.
    [ $bump -gt 0 ] || bump=1000000000
    "$tool" snapshot restore "$data/restoring/snapshot.db" "--data-dir=$data/restoring/new" \
        "--bump-revision=$bump" --mark-compacted "$@" >&2
    digest <"$data/restoring/snapshot.db" >"$data/restoring/new/member/restored-from"
    sync -d "$data/restoring/new/member/restored-from"
}

# Until a restore has ended, the data that it made holds the digest of its snapshot.
show_restored_from() { each "$1/member/restored-from"; } # DATA_DIR
end_restore() { [ ! -e "$1/member/restored-from" ] || { rm "$1/member/restored-from" && sync -d "$1/member"; }; } # DATA_DIR

set_aside() { # DATA_DIR LABEL
    [ ! -e /etc/systemd/system/etcd.service ] || systemctl stop etcd.service
    [ ! -d "$1/member" ] || [ -e "$1/member.$2" ] || mv "$1/member" "$1/member.$2"
    [ ! -d "$1" ] || sync -d "$1"
}

adopt_snapshot() { # DATA_DIR
    [ ! -d "$1/restoring/new/member" ] || mv -T "$1/restoring/new/member" "$1/member"
    rm -rf --one-file-system "$1/restoring"
}

forget_data() { # FOLDER... For a demoted master: a worker has no business with the cluster's data.
    for folder; do
        recorded tree "$folder" || continue
        rm -rf --one-file-system "$folder"/member.* "$folder"/restoring "$folder"/etcd-*.db \
            "$folder"/saving.db* "$folder"/before-upgrade-*.db "$folder"/upgrading.db*
    done
}
