# shellcheck shell=sh disable=SC2154
# Swaps staged files in, restarts units, and then either commits or goes back.

resume() { part=$state/parts/$1 && mkdir -p "$part/was"; }

# The first backup since the last commit is the version that worked, so a later attempt does not replace it.
back_up() {
    listed "$1" "$part/journal" && return
    rm -f "$(backup "$1")"
    ! present "$1" || ln -P "$1" "$(backup "$1")"
    append "$1" "$part/journal"
}

# From here until the commit, the unit counts as needing a restart.
mark() {
    append "$1" "$part/touched"
    [ ! -e "$state/started/$1" ] || mv -f "$state/started/$1" "$part/was/$1"
}

retire() {
    mark "$1"
    [ ! -e "/etc/systemd/system/$1.service" ] || systemctl disable --quiet --now "$1.service"
}

# After a power cut, a renamed file must not turn out empty.
flush() { for path; do ! present "$(staged "$path")" || sync "$(staged "$path")"; done; }

swap() { # PATH [SHA256]
    # Already swapped, where a dropped connection makes the script run again.
    present "$(staged "$1")" || return 0
    back_up "$1"
    mv -fT "$(staged "$1")" "$1"
    ! have restorecon || restorecon -F "$1"
    [ $# = 1 ] || { mkdir -p "$state/digests" && echo "$2" >"$(noted_digest "$1")"; }
}

remove() {
    back_up "$1"
    give_back "$1"
}

reload() { systemctl daemon-reload; }
enable() { systemctl enable --quiet --no-reload "$1.service"; }

restart() {
    for unit; do systemctl reset-failed "$unit.service" 2>/dev/null || true; done
    # Whether it came up is for `await` to say, with the unit's log.
    for unit; do systemctl restart "$unit.service" 2>/dev/null || true & done
    wait
}

property() { systemctl show --value -p "$2" "$1.service"; }

unhealthy() { # UNIT CAUSE
    journalctl --unit "$1.service" --lines 200 --no-pager --output cat 2>/dev/null |
        grep -Ev '^(Start|Stopp)(ing|ed) |Scheduled restart job|Consumed .* CPU time|^ ' |
        tac | awk '!seen[$0]++' | head -n 12 | tac | cut -c1-400 >&2
    fail "$1 $2" "read 'journalctl -u $1' on the host, correct the cause and run 'pulumi up' again"
}

await() { # UNIT SECONDS CHECK... Prints the process that was found healthy.
    unit=$1 limit=$2 && shift 2
    deadline=$(($(date +%s) + limit)) restarts=$(property "$unit" NRestarts) said=
    while :; do
        pid=$(property "$unit" MainPID)
        case $(property "$unit" ActiveState) in
        active)
            if said=$("$@" 2>&1 </dev/null) && [ "$pid" = "$(property "$unit" MainPID)" ]; then break; fi
            ;;
        failed) unhealthy "$unit" "failed to start" ;;
        esac
        [ $(($(property "$unit" NRestarts) - restarts)) -lt 3 ] || unhealthy "$unit" "keeps exiting"
        [ "$(date +%s)" -lt $deadline ] ||
            unhealthy "$unit" "is not healthy after ${limit}s: $(echo "$said" | tail -n 1 | cut -c1-300)"
        # On a slow host, constant checks would take the processor from the program that they wait for.
        if [ $(($(date +%s) - deadline + limit)) -lt 15 ]; then sleep 0.2; else sleep 2; fi
    done
    echo "$unit $pid"
}

still() { # UNIT PID. A program can answer its health check and then exit.
    [ "$(property "$1" MainPID)" = "$2" ] || unhealthy "$1" "exited just after it started"
}

import_images() { # SHA256 NAME...
    archive=$1 && shift
    gzip -dcf "$state/incoming/$archive" | ctr -n k8s.io images import - >/dev/null
    # Pinned, or the kubelet's garbage collection would remove what an offline host cannot pull again.
    for name; do
        ctr -n k8s.io images label "$name" io.cri-containerd.pinned=pinned "kubewright.io/archive=$archive" >/dev/null
    done
}

started() { echo "$2" >"$state/started/$1"; }
holds() { # paths|units ITEM...
    list=$part/$1 && shift
    for item; do printf '%s\n' "$item"; done >"$list.new"
    mv "$list.new" "$list"
}

finish() {
    # The journal goes first: with it and without the backups, going back would delete files.
    [ ! -e "$part/journal" ] || mv "$part/journal" "$part/done"
    each "$part/done" | while IFS= read -r path; do rm -f "$(backup "$path")"; done
    find "$state/incoming" "$part/was" -mindepth 1 -delete
    rm -f "$part/done" "$part/touched" "$part/unfinished"
}

commit() {
    touch "$part/installed"
    finish
}

# Prints the units to start again.
restore() {
    each "$part/touched" | while read -r unit; do
        file=/etc/systemd/system/$unit.service
        if listed "$file" "$part/journal" && ! present "$(backup "$file")"; then retire "$unit"; else echo "$unit"; fi
    done
    each "$part/journal" | while IFS= read -r path; do
        if present "$(backup "$path")"; then
            ln -fP "$(backup "$path")" "$(staged "$path")"
            mv -fT "$(staged "$path")" "$path" 2>/dev/null || rm "$(staged "$path")"
        else
            rm -f "$path"
        fi
    done
    reload
}

restored() {
    for file in "$part"/was/*; do [ ! -e "$file" ] || mv -f "$file" "$state/started/"; done
    finish
}
