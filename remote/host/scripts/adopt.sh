# shellcheck shell=sh disable=SC2154
# Moves a live node from another installer's files to ours, in the steps `master` and `node`, or `etcd`. It needs
# inspect.sh and reset.sh. What a step has set aside is in $state/adoption/STEP until the whole cluster has moved:
#   moving   the old programs may have been stopped        done    ours are healthy
#   aside    the files that were moved to files/           masks   the empty files that hide packages' drop-ins
#   units    "NAME STATE" of the old units                 pki/    the kubelet's own certificates

save_files() { # STAMP PATH... A unit's name stands for its files.
    stamp=$1 && shift
    mkdir -p "$saved"
    chmod 700 "$state" "$saved"
    for path; do
        case $path in
        /*) printf '%s\n' "$path" ;;
        *) systemctl show --value -p FragmentPath -p DropInPaths "$path" | tr ' ' '\n' ;;
        esac
    done | sort -u | while IFS= read -r path; do
        if [ -e "$path" ]; then printf '%s\n' "${path#/}"; fi
    done | tar -czf "$saved/saving" -C / -T -
    sync -d "$saved/saving"
    mv "$saved/saving" "$saved/files-$stamp.tar.gz"
}

# A run that goes on after this one must find them, when no program names their folder any more.
note_spare_keys() { for key; do append "$key" "$saved/spare-keys"; done; }

# With our program and certificates, whether they are in place or only staged.
our_etcdctl() { # ENDPOINT ARGUMENT...
    newest() { if [ -e "$(staged "$1")" ]; then staged "$1"; else printf %s "$1"; fi; }
    endpoint=$1 pki=/etc/kubernetes/pki/etcd && shift
    "$(newest /usr/local/libexec/kubewright/bin/etcdctl)" --cacert="$(newest $pki/ca.crt)" \
        --cert="$(newest $pki/client.crt)" --key="$(newest $pki/client.key)" --endpoints="$endpoint" "$@"
}

save_etcd() { # STAMP ENDPOINT
    our_etcdctl "$2" snapshot save "$saved/etcd-$1.db" >&2
}

# Before the claim, so that no claim is ever without it.
enter() { # STEP
    step=$state/adoption/$1
    mkdir -p "$step/files"
    sync -d "$state"
}

take_trees() { # FOLDER... Those that hold something are the cluster's, and so a reset will empty them.
    for folder; do ! occupied "$folder" || record tree "$folder"; done
}

note_line() { append "$2" "$step/$1" && sync -d "$step/$1"; }
start_moving() { touch "$step/moving" && sync -d "$step"; }

put_aside() { # PATH...
    for path; do
        if ! present "$path" || listed "$path" "$step/aside"; then continue; fi
        cp -a "$path" "$step/files/$(printf %s "$path" | digest)"
        sync -f "$step/files"
        note_line aside "$path"
        rm "$path"
    done
}

# Once its manifest is gone. Left to the kubelet, an API server with open watches would take half a minute.
end_static_pods() { # NAME...
    for round in $(seq 300); do
        sleep 0.2
        pids=$(for name; do on_host "$name"; done | while read -r proc; do
            if grep -qs kubepods "$proc/cgroup"; then echo "${proc#/proc/}"; fi
        done)
        [ -n "$pids" ] || return 0
        # shellcheck disable=SC2086
        if [ "$round" = 3 ]; then kill $pids; elif [ "$round" -gt 25 ]; then kill -KILL $pids; fi 2>/dev/null || true
    done
    fail "the static pods of $* keep running" "find what starts them, then run 'kubewright adopt' again"
}

# Our unit file takes the place of one with its name, but that one's drop-ins would still apply. An empty file in /etc
# hides a package's drop-in of the same name, also after the package is installed again.
retire_unit() { # NAME stop|keep
    unit=$1.service
    grep -qs "^$1 " "$step/units" || note_line units "$1 $(systemctl is-enabled "$unit" || true)"
    drop_ins=$(systemctl show --value -p DropInPaths "$unit")
    [ "$2" = keep ] || systemctl stop "$unit"
    systemctl disable --quiet --no-reload "$unit"
    for file in $drop_ins; do
        mask=/etc/systemd/system/$unit.d/${file##*/}
        case $file in
        "$mask") put_aside "$file" ;;
        */"$unit".d/*) ;;
        *) continue ;;
        esac
        note_line masks "$mask"
        record_mask "$mask"
    done
}

record_mask() {
    [ -d "${1%/*}" ] || { record folder "${1%/*}" && mkdir -p "${1%/*}"; }
    : >"$1"
}

# Our kubelet deletes the certificate that the old one renewed for itself.
keep_kubelet_certificates() { # FOLDER
    [ -d "$1" ] && [ ! -e "$step/pki-folder" ] || return 0
    cp -aT "$1" "$step/pki"
    note_line pki-folder "$1"
}

moved() {
    [ -e "$step/moving" ] || fail "another run has taken this step back" "let only one 'kubewright adopt' run"
    touch "$step/done" && sync -d "$step"
}

go_back() { # ETCD_DATA SNAPSHOTS PART... Can be repeated.
    data=$1 snapshots=$2 && shift 2
    lock
    others=$(for other in "$state"/parts/*; do
        case " $* " in *" ${other##*/} "*) ;; *) each "$other/paths" ;; esac
    done)
    if [ -e "$step/moving" ]; then
        for name; do each "$state/parts/$name/units"; done | tac | while read -r unit; do
            systemctl disable --quiet --now "$unit.service" 2>/dev/null || true
            systemctl reset-failed "$unit.service" 2>/dev/null || true
            rm -f "$state/started/$unit"
        done
        if [ "${step##*/}" != master ] && [ -e "$before/links" ]; then reset_settings && rm -r "$before"; fi
        if [ "${step##*/}" != node ] && [ -d "$data/member" ]; then
            # The old etcd may not run as root.
            chown -R --reference="$data/member" "$data/member"
            # Left where they are, our snapshots would look like somebody else's data to the next try.
            if recorded tree "$snapshots" && occupied "$snapshots"; then
                mkdir -p "$saved/snapshots"
                find "$snapshots/" -maxdepth 1 -type f -exec mv -t "$saved/snapshots" {} +
            fi
        fi
    fi
    for name; do each "$state/parts/$name/paths"; done | while IFS= read -r path; do
        rm -f "$(staged "$path")" "$(backup "$path")"
        among "$path" "$others" || [ ! -e "$step/moving" ] || give_back "$path"
        rm -f "$(staged "$path")"
    done
    each "$step/masks" | while IFS= read -r path; do listed "$path" "$step/aside" || rm -f "$path"; done
    [ ! -e "$step/pki-folder" ] || cp -aT "$step/pki" "$(cat "$step/pki-folder")"
    [ ! -e "$step/pki-folder" ] || rm -f "$(cat "$step/pki-folder")/issued"
    each "$step/aside" | while IFS= read -r path; do cp -a "$step/files/$(printf %s "$path" | digest)" "$path"; done
    systemctl daemon-reload
    each "$step/units" | tac | while read -r unit was; do
        [ "$was" != enabled ] || systemctl enable --quiet "$unit.service"
        systemctl restart --no-block "$unit.service"
    done
    sync -f /etc
    for name; do rm -rf --one-file-system "${state:?}/parts/$name"; done
    rm -rf --one-file-system "$step"
}

parts_left() { ! occupied "$state/parts" || echo yes; }

# Once no part is left, the host is the other installer's again. What was saved stays.
let_go() {
    disable_packaged
    entries folder | sort -r | while IFS= read -r path; do rmdir "$path" 2>/dev/null || true; done
    rm -f "$state/ledger"
    find "$state" -mindepth 1 -maxdepth 1 ! -name claim ! -name adoption ! -name before-adoption \
        -exec rm -rf --one-file-system {} +
    rm -f "$state/claim"
    rm -rf --one-file-system "$state/adoption"
}

# A package must not overwrite a file of ours, nor its upgrade restart our units.
shield_from_packages() { # OLD_PROGRAM...
    # kubespray's and KubeKey's, which would have kubeadm write its certificates over ours.
    systemctl disable --quiet --now k8s-certs-renew.timer 2>/dev/null || true
    ours=$(cat "$state"/parts/*/paths | sort -u)
    if have dpkg-query; then
        owned=$(printf '%s\n' "$ours" | xargs -d '\n' dpkg-query -S 2>/dev/null | grep -v '^\(local \)\?diversion ' || true)
        printf '%s\n' "$owned" | sed -n 's|^[^ ]*: /|/|p' | while IFS= read -r path; do
            # dpkg leaves a changed file in /etc alone, and cannot divert one.
            case $path in /etc/*) continue ;; esac
            record diversion "$path"
            dpkg-divert --quiet --local --no-rename --add "$path"
        done
        held=$(apt-mark showhold)
        for name in $({ printf '%s\n' "$owned" && dpkg-query -S "$@" 2>/dev/null; } | sed -n 's|^\([^ ]*\): /.*|\1|p' | sort -u); do
            among "$name" "$held" || { record hold "$name" && apt-mark hold "$name" >/dev/null; }
        done
    elif have rpm; then
        # rpm has no diversions. It is made to forget the packages, and their files stay.
        printf '%s\n' "$ours" | grep -v ^/etc/ | while IFS= read -r path; do
            if name=$(rpm -qf --queryformat '%{NAME}' "$path" 2>/dev/null); then
                rpm -e --justdb --nodeps --noscripts "$name"
            fi
        done
    fi
}

# There is no way back after this: a reset must not bring the old cluster's keys and units back.
settle() {
    [ -d "$state/adoption" ] || return 0
    cat "$state"/adoption/*/masks 2>/dev/null | while IFS= read -r path; do record file "$path"; done
    entries replaced | while IFS= read -r path; do
        case $path in
        /etc/kubernetes/* | /etc/systemd/system/* | /usr/local/*) record file "$path" ;;
        esac
    done
    record tree /etc/kubernetes
    # The links that were there when we came are the pod network's.
    : >"$before/links"
    sync -d "$state/ledger"
    rm -rf --one-file-system "$state/adoption"
}

# Once state holds them.
drop_spare_keys() {
    each "$saved/spare-keys" | while IFS= read -r path; do
        # shellcheck disable=SC3013
        [ "$path" -ef /etc/kubernetes/pki/ca.key ] || rm -f "$path"
    done
    rm -f "$saved/spare-keys"
}
