# shellcheck shell=sh disable=SC2154
# Swaps staged files in, restarts units, and then either commits or goes back.

resume() { part=$state/parts/$1 && mkdir -p "$part/was" "$state/digests"; }

# The first backup since the last commit is the version that worked, so a later attempt does not replace it.
back_up() {
    ! among "$1" "${journal=$(each "$part/journal")}" || return 0
    beside "$1"
    ! present "$old" || rm -f "$old"
    ! present "$1" || ln -P "$1" "$old"
    printf '%s\n' "$1" >>"$part/journal"
    journal=$journal$newline$1
}

# From here until the commit, the unit counts as needing a restart.
mark() {
    append "$1" "$part/touched"
    [ ! -e "$state/started/$1" ] || mv -f "$state/started/$1" "$part/was/$1"
}

retire() {
    mark "$1"
    [ ! -e "/etc/systemd/system/$1.service" ] || systemctl disable --quiet --now "$1.service"
    undo_unit "$1"
}

# After a power cut, a renamed file must not turn out empty, nor the journal short or ahead of the backups.
flush() {
    for path; do
        shift
        beside "$path"
        ! present "$new" || set -- "$@" "$new"
        ! present "$old" || set -- "$@" "${old%/*}/"
    done
    for list in "$part/journal" "$part/touched"; do [ ! -e "$list" ] || set -- "$@" "$list"; done
    [ $# = 0 ] || sync -d "$@"
}

swap() { # PATH [SHA256]
    # Already swapped, where a dropped connection makes the script run again.
    beside "$1"
    present "$new" || return 0
    mv -fT "$new" "$1"
    relabel -F "$1"
    [ $# = 1 ] || echo "$2" >"$(noted_digest "$1")"
}

reload() { systemctl daemon-reload; }
enable() { [ $# = 0 ] || printf '%s.service\n' "$@" | xargs systemctl enable --quiet --no-reload; }

# On cgroup v1, systemd now and then takes a container out of its devices cgroup as it starts. runc then finds no
# process in it, and the next containerd to start ends the pod as leaked.
rejoin_containers() {
    find /sys/fs/cgroup/systemd/kubepods* -path '*.scope/cgroup.procs' | while read -r procs; do
        devices=/sys/fs/cgroup/devices/${procs#/sys/fs/cgroup/systemd/}
        read -r _ <"$devices" || while read -r pid; do echo "$pid" >"$devices"; done <"$procs"
    done || true
} 2>/dev/null

restart() {
    rejoin_containers
    for unit; do systemctl reset-failed "$unit.service" 2>/dev/null || true; done
    # Whether it came up is for `await_unit` to say, with the unit's log.
    for unit; do systemctl restart "$unit.service" 2>/dev/null || true & done
    wait
}

# Of a log on standard input: the first line with which a program gave up, else its last errors, else its last lines.
telling_lines() {
    awk '
        /^(Start|Stopp)(ing|ed) |^Failed to start .*\.$|Scheduled restart job|Failed with result|Consumed .* CPU time/ { next }
        /^[ \t]|^$/ { next }
        { sub(/,"stacktrace":.*/, "}") }
        /^(panic|fatal error|Error|containerd): |^F[0-9][0-9][0-9][0-9] |"command failed"|level("?[:=]"?)(fatal|panic)/ ||
        /^flag provided but not defined|^invalid (boolean )?value |^\[ALERT\]|Failed at step |^Dependency failed / {
            if (fatal == "") fatal = $0
        }
        seen[$0]++ { next }
        /^E[0-9][0-9][0-9][0-9] |level("?[:=]"?)error|code=killed|OOM killer/ { errors[++e] = $0 }
        { all[++n] = $0 }
        END {
            if (fatal != "") print fatal
            else if (e) for (i = (e > 3 ? e - 2 : 1); i <= e; i++) print errors[i]
            else for (i = (n > 5 ? n - 4 : 1); i <= n; i++) print all[i]
        }' | cut -c1-500
}

unhealthy() { # UNIT CAUSE
    last_runs "$1" | telling_lines >&2
    fail "$1 $2" "read 'journalctl -u $1' on the host, correct the cause and run 'pulumi up' again"
}

look_at() { # UNIT. Sets pid, active and restarts.
    for pair in $(systemctl show -p MainPID -p ActiveState -p NRestarts "$1.service"); do
        case $pair in
        MainPID=*) pid=${pair#*=} ;;
        ActiveState=*) active=${pair#*=} ;;
        NRestarts=*) restarts=${pair#*=} ;;
        esac
    done
}

await_unit() { # UNIT SECONDS CHECK... Prints the process that was found healthy.
    unit=$1 limit=$2 && shift 2
    start=$(date +%s) said='' port=''
    for word; do case $word in --server=*//127.0.0.1:*) port=${word##*:} ;; esac; done
    look_at "$unit"
    earlier=$restarts
    while :; do
        # A check can cost a tenth of a second, so none is made before it can succeed.
        if [ -n "$port" ] && ! listening "$port"; then
            said="nothing listens on port $port" pause=0.1
        elif pause=0.25 && [ "$active" = active ] && said=$("$@" 2>&1 </dev/null); then
            checked=$pid && look_at "$unit"
            [ "$pid" != "$checked" ] || break
        fi
        [ "$active" != failed ] || unhealthy "$unit" "failed to start"
        [ $((restarts - earlier)) -lt 3 ] || unhealthy "$unit" "keeps exiting"
        waited=$(($(date +%s) - start))
        [ $waited -lt "$limit" ] ||
            unhealthy "$unit" "is not healthy after ${limit}s: $(echo "$said" | tail -n 1 | cut -c1-300)"
        # On a slow host, constant checks would take the processor from the program that they wait for.
        if [ $waited -lt 15 ]; then sleep $pause; else sleep 2; fi
        look_at "$unit"
    done
    echo "$unit $pid"
}

still() { # UNIT PID. A program can answer its health check and then exit.
    [ "$(property "$1" MainPID)" = "$2" ] || unhealthy "$1" "exited just after it started"
}

# containerd syncs its record of an unpacked layer, but not the layer. After a power cut it would run empty files.
# So an import leaves a mark on disk and one in /run; with only the first, its layers are dropped and unpacked anew.
begin_import() { # NAME...
    if [ -e "$part/importing" ] && [ ! -e /run/kubewright/importing ]; then
        images=$(ctr -n k8s.io images ls)
        # The CRI gives each image further names, and an import that was cut off keeps its lease.
        ctr -n k8s.io leases ls | awk '/gc\.expire/ { print $1 }' | xargs -r ctr -n k8s.io leases rm
        printf '%s\n' "$images" | awk -v names=" $* " '
            { digest[$1] = $3 }
            index(names, " " $1 " ") { doubtful[$3] }
            END { for (name in digest) if (digest[name] in doubtful) print name }
        ' | xargs -r ctr -n k8s.io images rm --sync
    fi >/dev/null
    mkdir -p /run/kubewright
    touch /run/kubewright/importing "$part/importing"
    sync -d "$part"
}

import_archives() { # SHA256...
    # shellcheck disable=SC2016
    for archive; do echo "$inbox/$archive"; done |
        xargs -r -P 3 -n 1 sh -c 'gzip -dcf "$0" | ctr -n k8s.io images import - >/dev/null'
}

end_import() { # DATA_FOLDER...
    for folder; do [ ! -e "$folder" ] || sync -f "$folder"; done
    rm -f "$part/importing" /run/kubewright/importing
}

# Or the kubelet's garbage collection would remove what an offline host cannot pull again.
pin() { # SHA256 NAME...
    archive=$1 && shift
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
    each "$part/done" | while IFS= read -r path; do
        beside "$path"
        ! present "$old" || rm -f "$old"
        # A folder of ours goes with its last file.
        folder=${path%/*}
        present "$path" || ! recorded folder "$folder" || recorded tree "$folder" || rmdir "$folder" 2>/dev/null || true
    done
    find "$part/was" -mindepth 1 -delete
    # The node is a host's last part. Until it is installed, the inbox may hold what was sent ahead.
    [ ! -e "$state/parts/node/installed" ] || find "$inbox" -mindepth 1 -delete
    rm -f "$part/done" "$part/touched" "$part/unfinished"
    sync -d "$part"
}

commit() {
    # An emptied part is nothing to go back to: that would take etcd from a master that has joined again.
    if [ -s "$part/paths" ]; then touch "$part/installed"; else rm -f "$part/installed"; fi
    find "$state/started" "$part" -type f -exec sync -d {} +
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
            rm -f "$(staged "$path")"
            ln -P "$(backup "$path")" "$(staged "$path")"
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
