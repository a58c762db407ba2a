# shellcheck shell=sh
# Sent ahead of every script. The scripts define functions; the caller appends quoted calls to them.
# `sync` always gets -d or -f: without, Rust's coreutils sync every file system, and so wait for a hung NFS server.
#
# What kubewright keeps on a host, all below $state (format 1, the version being in `claim`):
#   claim        key=value lines: version, cluster, clusterName, node, id
#   generation-* on a master: that of the state which last began, and last finished, a change of the cluster
#   ledger       "KIND PATH" lines, written before the change that they describe, and undone by the reset
#   originals/   files that were there before ours
#   before/      host settings as they were
#   firewall/    what was done to ufw or firewalld
#   parts/NAME/  the paths, units and users of one part, and the journal of a change that is under way
#   digests/     of the programs that were installed, each under its file's inode and times, which any write changes
#   incoming/    the inbox: programs and image archives on their way in, each under its SHA-256
#   programs/    for each SHA-256, where that program was put, so that it can be sent to another host
#   started/     for each unit, the fingerprint of the files with which it was last found healthy
set -eu
state=/var/lib/kubewright
# shellcheck disable=SC2034
inbox=$state/incoming

fail() { # CAUSE ADVICE [STATUS]
    printf 'kubewright-cause: %s\nkubewright-advice: %s\n' "$1" "$2" >&2
    exit "${3:-70}"
}

have() { command -v "$1" >/dev/null; }
have_any() { for name in $(echo "$1" | tr '|' ' '); do ! have "$name" || return 0; done && false; } # A|B
present() { [ -e "$1" ] || [ -L "$1" ]; }
claimed() {
    [ -e "$state/claim" ] || return 0
    while IFS= read -r line; do case $line in "$1"=*) printf '%s\n' "${line#*=}" ;; esac done <"$state/claim"
}
# Where both exist, openssl can be six times as fast.
digest() { if have openssl; then openssl dgst -sha256 -r; else sha256sum; fi | cut -c1-64; }
listed() { grep -qxF -- "$1" "$2" 2>/dev/null; }
append() { listed "$1" "$2" || printf '%s\n' "$1" >>"$2"; }
listening() { # PORT. To read /proc/net/tcp, the kernel walks the table of all connections.
    if have ss; then
        [ -n "$(ss -Hltn "sport = :$1")" ]
    else
        grep -qsE "^ *[0-9]+: [0-9A-F]+:$(printf %04X "$1") [0-9A-F:]+ 0A " /proc/net/tcp /proc/net/tcp6
    fi
}
each() { [ ! -e "$1" ] || cat "$1"; }

disable_packaged() { # SERVICE... Units that came with a package of ours, and any that a cut-off install has noted.
    for service in "$@" $(each "$state/packaged"); do
        [ "$(systemctl show --value -p LoadState "$service")" != loaded ] || systemctl disable --quiet --now "$service"
    done
    rm -f "$state/packaged"
}

# A file's new and old versions lie beside it, so that swapping is a rename within one file system.
beside() { new=${1%/*}/.${1##*/}.kubewright-new old=${1%/*}/.${1##*/}.kubewright-old; }
staged() { beside "$1" && printf %s "$new"; }
backup() { beside "$1" && printf %s "$old"; }
original() { printf '%s/originals/%s' "$state" "$(printf %s "$1" | digest)"; }
noted_digest() { printf '%s/digests/%s' "$state" "$(stat -Lc %d-%i-%s-%.9Y-%.9Z "$1")"; }

occupied() { # Whether a path is anything but absent or an empty folder.
    present "$1" || return 1
    [ ! -d "$1" ] || [ -n "$(find "$1/" -mindepth 1 -maxdepth 1 ! -name lost+found | head -n 1)" ]
}

# The mount point above a folder that fstab or a mount unit names, but that has nothing mounted. As in mounted.sh.
missing_mount() {
    point=$(readlink -m "$1")
    while [ -n "$point" ]; do
        if ! mountpoint -q "$point" && [ -n "$(systemctl show --value -p FragmentPath "$point" 2>/dev/null)" ]; then
            printf '%s\n' "$point" && return
        fi
        point=${point%/*}
    done
}

need_mount() { # FOLDER
    absent=$(missing_mount "$1")
    [ -z "$absent" ] || fail "$absent is not mounted, so $1 would be written to another disk" \
        "attach and mount its disk, or take it out of /etc/fstab and run 'systemctl daemon-reload'; then try again"
}

property() { systemctl show --value -p "$2" "$1.service"; }

# What a unit has logged since it last started; where systemd restarted it, since the start before that.
last_runs() { # UNIT
    runs=2
    [ "$(property "$1" NRestarts)" != 0 ] || runs=1
    since=$(journalctl -q -n $runs -o short-unix "UNIT=$1.service" MESSAGE_ID=7d4958e842da4a758f6c1cdc7b36dcc5 |
        awk 'NR == 1 { print $1 }')
    journalctl -q --unit "$1.service" --since "@${since:-0}" --lines 3000 --output cat
} 2>/dev/null

active_firewalls() {
    # ufw's unit is active even while ufw is disabled.
    if have ufw && LC_ALL=C ufw status 2>/dev/null | grep -q '^Status: active'; then echo ufw; fi
    if have firewall-cmd && systemctl is-active --quiet firewalld.service; then echo firewalld; fi
}

own() { # CLUSTER NODE
    [ -e "$state/claim" ] || fail "the host is blank: it does not hold this node" \
        "if it was reinstalled, run 'pulumi up --refresh'; if its 'host' is wrong, correct it" 71
    [ "$(claimed cluster)" = "$1" ] && [ "$(claimed node)" = "$2" ] ||
        fail "the host belongs to node $(claimed node) of cluster $(claimed clusterName), so it was left alone" \
            "check this node's 'host', and that the right stack is selected"
    [ "$(claimed version)" = 1 ] || fail "a newer kubewright set this host up" "upgrade kubewright"
}

# A run that was cut off may have left a script running. Only short steps lock, so that a dead connection cannot hold it.
lock() {
    exec 9>>"$state/lock"
    flock -w 300 9 || fail "another run is changing this host" "wait for it to end, then run the command again"
}

# SELinux would report the lock that restorecon inherits as a denial.
relabel() { ! have restorecon || restorecon "$@" 9>&-; }

# An install asks some hundred times, so the ledger is read once, and not by a process for each question.
newline='
'
among() { case $newline$2$newline in *"$newline$1$newline"*) ;; *) false ;; esac } # LINE LINES
recorded() { among "$1 $2" "${ledger=$(each "$state/ledger")}"; }
record() {
    ! recorded "$1" "$2" || return 0
    printf '%s\n' "$1 $2" >>"$state/ledger"
    ledger=$ledger$newline"$1 $2"
}

# For a unit that goes for good. ExecStop would also run at each restart, and not for a unit that has failed.
undo_unit() { [ ! -x "/usr/local/libexec/kubewright/bin/$1.undo" ] || "/usr/local/libexec/kubewright/bin/$1.undo" >&2; }

# Once no unit runs as it: gives its files to root and the folder to its earlier owner, and undoes `take_user`.
release_user() { # PART NAME
    note=$state/parts/$1/users/$2
    [ -e "$note" ] || return 0
    { read -r user group owner && IFS= read -r folder; } <"$note"
    # systemd leaves a runtime folder behind if the unit no longer names it when it stops.
    rm -rf --one-file-system "/run/kubewright-$2"
    if getent passwd "$2" >/dev/null; then
        if [ -d "$folder" ]; then
            find "$folder/" -mindepth 1 -ignore_readdir_race -xdev -user "$2" -exec chown -h 0:0 {} +
            find "$folder/" -maxdepth 0 -user "$2" -exec chown -h "$owner" {} +
        fi
        # Without --force, a container that happens to have the same id would count as a login.
        [ "$user" != - ] || userdel --force "$2"
    fi
    # On some systems, userdel takes the group of the same name with it.
    if getent group "$2" >/dev/null; then
        [ "$group" != - ] || groupdel --force "$2"
    else
        [ "$group" = - ] || groupadd --gid "$group" "$2"
    fi
    rm "$note"
}

# Puts back what was at a path before kubewright, which may be nothing.
give_back() {
    if recorded file "$1"; then
        rm -f "$1"
    elif present "$(original "$1")"; then
        cp -a "$(original "$1")" "$(staged "$1")"
        [ -L "$(staged "$1")" ] || sync -d "$(staged "$1")"
        mv -fT "$(staged "$1")" "$1"
    fi
}
