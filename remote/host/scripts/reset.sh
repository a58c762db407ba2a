# shellcheck shell=sh disable=SC2154
# Undoes what the ledger lists. Each step can run twice, and the claim goes last, so a cut-off reset can be repeated.

entries() { each "$state/ledger" | sed -n "s/^$1 //p"; }
before=$state/before

# What Kubernetes and the pod networks leave in the kernel, as extended regular expressions.
traces() { # LINKS CHAINS COMMENTS TABLES IP_SETS [ROUTE_PROTOCOL:ONLY_WITH_FOLDER]...
    our_links=$1 our_chains=$2 our_comments=$3 our_tables=$4 our_ip_sets=$5 && shift 5
    our_routes=$*
}
matches() { printf '%s\n' "$1" | grep -Eqx "$2"; }

stop_unit() {
    [ -e "/etc/systemd/system/$1.service" ] || return 0
    systemctl disable --quiet --now "$1.service"
    # containerd leaves its shims running when it stops.
    systemctl kill --signal=KILL "$1.service" 2>/dev/null || true
    systemctl reset-failed "$1.service" 2>/dev/null || true
    # The reset must go on, also on a full disk.
    undo_unit "$1" || true
}

pod_cgroups() { find /sys/fs/cgroup/kubepods* /sys/fs/cgroup/*/kubepods* -depth "$@" 2>/dev/null || true; }

kill_pods() {
    for _ in $(seq 150); do
        pids=$(pod_cgroups -name cgroup.procs -exec cat {} + | sort -u | grep -vx 0 || true)
        [ -n "$pids" ] || break
        # shellcheck disable=SC2086
        kill -KILL $pids 2>/dev/null || true
        sleep 0.2
    done
    [ -z "$pids" ] || fail "processes of pods cannot be ended: $(echo "$pids" | tr '\n' ' ')" \
        "reboot the host, then run the command again"
    systemctl stop kubepods.slice 2>/dev/null || true
    pod_cgroups -type d -exec rmdir {} +
}

unescape() { # The kernel writes some characters of a path in octal.
    sed 's/\\/\\0/g' | while read -r point; do printf '%b\n' "$point"; done
}

# Every path of a folder. Where it is a bind mount, what is mounted below it has a twin below the place it is bound from.
aliases() {
    FOLDER=$(printf %s "$1" | sed 's/\\/\\134/g; s/ /\\040/g') awk '
        function within(path, top) { return index(path "/", top "/") == 1 }
        { sub(/\/$/, "", $4); sub(/\/$/, "", $5); device[NR] = $3; root[NR] = $4; point[NR] = $5 }
        within(ENVIRON["FOLDER"], $5) && length($5) >= length(point[on]) { on = NR }
        END {
            path = root[on] substr(ENVIRON["FOLDER"], length(point[on]) + 1)
            for (i = 1; i <= NR; i++)
                if (device[i] == device[on] && within(path, root[i])) print point[i] substr(path, length(root[i]) + 1)
        }' /proc/self/mountinfo | unescape
}

mounts_below() { # Deepest first.
    cut -d' ' -f5 /proc/self/mountinfo | sort -r | unescape | while IFS= read -r point; do
        case $point in "$1"*) printf '%s\n' "$point" ;; esac
    done
}

unmount_below() { # PREFIX
    # Private first, or unmounting a volume's submounts would spread to the place that it was bound from.
    mounts_below "$1" | while IFS= read -r point; do mount --make-private "$point" 2>/dev/null || true; done
    for _ in 1 2 3; do
        mounts_below "$1" | while IFS= read -r point; do
            timeout 20 umount "$point" 2>/dev/null || umount --lazy --no-canonicalize "$point" 2>/dev/null || true
        done
    done
    left=$(mounts_below "$1" | head -n 1)
    [ -z "$left" ] || fail "$left cannot be unmounted, so nothing around it was deleted" \
        "unmount it on the host, then run the command again"
}

empty_tree() { # The folder itself stays, for it may be a disk or a link to one.
    [ -d "$1" ] || return 0
    tree=$(readlink -f "$1")
    [ "$tree" != / ] || fail "$1 leads to /" "remove that link, then run the command again"
    unmount_below "$tree/"
    aliases "$tree" | while IFS= read -r alias; do
        # shellcheck disable=SC3013
        if [ "$alias" -ef "$tree" ]; then unmount_below "$alias/"; fi
    done
    find "$tree" -mindepth 1 -maxdepth 1 ! -name lost+found -exec rm -rf --one-file-system {} +
}

remove_rules() { # iptables|ip6tables
    have "$1-save" || return 0
    # Only our chains and the jumps to them: saving and restoring whole tables would rewrite the host's own rules.
    "$1-save" 2>/dev/null | awk -v ours="^($our_chains)\$" -v comments="$our_comments" '
        /^\*/ { table = $0; flush = jumps = drop = "" }
        /^:/ && substr($1, 2) ~ ours { flush = flush $1 " - [0:0]\n"; drop = drop "-X " substr($1, 2) "\n" }
        /^-A/ && $2 !~ ours {
            mine = comments != "" && $0 ~ ("--comment \"?(" comments ")")
            for (i = 3; i < NF; i++) if (($i == "-j" || $i == "-g") && $(i + 1) ~ ours) mine = 1
            if (mine) jumps = jumps "-D" substr($0, 3) "\n"
        }
        /^COMMIT/ && flush jumps != "" { printf "%s\n%s%s%sCOMMIT\n", table, flush, jumps, drop }
    ' | "$1-restore" -w --noflush
}

remove_tables() {
    have nft || return 0
    nft list tables | while read -r _ family table; do
        ! matches "$table" "$our_tables" || nft delete table "$family" "$table"
        case $table in
        filter | nat | mangle | raw)
            # iptables creates a table and its built-in chains on first use.
            known=$(sed -n "/^table $family $table {/,/^}/p" "$before/chains")
            for chain in INPUT FORWARD OUTPUT PREROUTING POSTROUTING; do
                rules=$(nft list chain "$family" "$table" $chain 2>/dev/null) || continue
                echo "$known" | grep -q "chain $chain {" && continue
                echo "$rules" | grep -Eqv '[{}]$|policy accept;$|^$' || nft delete chain "$family" "$table" $chain
            done
            [ -n "$known" ] || [ "$(nft list table "$family" "$table" | wc -l)" != 2 ] || nft delete table "$family" "$table"
            ;;
        esac
    done
}

# Only then, since it also empties an IPVS table that is somebody else's.
remove_ipvs() { if [ -e /sys/class/net/kube-ipvs0 ]; then timeout 60 kube-proxy --cleanup >/dev/null 2>&1 || true; fi; }

# Left behind, they would go on sending Services' traffic to pods that are gone.
remove_proxy_rules() { # CHAINS
    our_chains=$1 our_comments=
    remove_ipvs
    remove_rules iptables
    [ ! -d /proc/sys/net/ipv6 ] || remove_rules ip6tables
    for family in ip ip6; do ! nft list table $family kube-proxy >/dev/null 2>&1 || nft delete table $family kube-proxy; done
}

remove_cilium_filters() { # LINK ingress|egress. It uses these on kernels before 6.6.
    tc filter show dev "$1" "$2" 2>/dev/null | sed -n 's/.* pref \([0-9]*\) bpf .*handle \([^ ]*\) cil_.*/\1 \2/p' |
        while read -r preference handle; do tc filter del dev "$1" "$2" pref "$preference" handle "$handle" bpf; done
}

remove_cilium_routes() { # -4|-6
    for table in 2004 2005; do
        while ip "$1" rule del table $table; do :; done
        ip "$1" route flush table $table || true
    done
    # It marks what it adds as the kernel's own, and moves the rule for the host's addresses back from 0.
    if ip "$1" -details rule show | grep -q '^100:.from all lookup local proto kernel'; then
        [ "$(ip "$1" rule show | grep -c 'from all lookup local')" != 1 ] ||
            ip "$1" rule add pref 0 table local protocol kernel
        ip "$1" rule del pref 100 table local
    fi
    # Only those to other nodes' pods. ip refuses a range of the other family.
    for pods in $(each /etc/kubewright/pod-ranges); do
        ip "$1" route show root "$pods" proto kernel | awk '$2 == "via" { print $1, $3 }' |
            while read -r range gateway; do ip "$1" route del "$range" via "$gateway" proto kernel || true; done
    done
} 2>/dev/null

# Its programs are attached to the host's own interfaces and cgroups, and outlast its agent.
remove_cilium() {
    recorded tree /run/cilium || return 0
    rm -f /etc/sysctl.d/99-zzz-override_cilium.conf /etc/cni/net.d/05-cilium.conflist /opt/cni/bin/cilium-cni
    [ -d /run/cilium ] || return 0
    remove_cilium_routes -4
    remove_cilium_routes -6
    # A filter that has lost its maps drops the host's traffic. So filters go first, and without tc the maps stay.
    for link in /sys/class/net/*; do for side in ingress egress; do remove_cilium_filters "${link##*/}" $side; done; done
    rm -rf --one-file-system /sys/fs/bpf/cilium
    ! have tc || rm -f /sys/fs/bpf/tc/globals/cilium_*
    rmdir /sys/fs/bpf/tc/globals /sys/fs/bpf/tc 2>/dev/null || true
}

reset_network() {
    remove_cilium
    unmount_below /run/netns/cni-
    rm -f /run/netns/cni-* /etc/cni/net.d/10-kubewright.conflist
    remove_ipvs
    for link in /sys/class/net/*; do
        link=${link##*/}
        listed "$link" "$before/links" && continue
        if matches "$link" "$our_links"; then ip link del "$link" 2>/dev/null || true; fi
        # The kernel's own device for IP-in-IP, which cannot be deleted.
        [ "$link" != tunl0 ] || { ip addr flush dev tunl0 && ip link set tunl0 down; } || true
    done
    for route in $our_routes; do
        [ -z "${route#*:}" ] || recorded tree "${route#*:}" || continue
        for family in -4 -6; do ip $family route flush proto "${route%%:*}" 2>/dev/null || true; done
    done
    remove_rules iptables
    [ ! -d /proc/sys/net/ipv6 ] || remove_rules ip6tables
    remove_tables
    if have ipset; then ipset list -n 2>/dev/null | grep -Ex "$our_ip_sets" | xargs -rn1 ipset destroy || true; fi
}

reset_swap() {
    [ ! -e /run/kubewright/swap-masked ] || systemctl unmask --quiet --runtime swap.target
    while read -r device _ _ _ priority; do
        device=$(printf %b "$device")
        # Through its unit, if any: that knows the options, and sets up again a zram device that swapoff let go.
        systemctl list-unit-files --type=swap --no-legend | while read -r unit _; do
            [ "$(readlink -f "$(systemctl show --value -p What -- "$unit")")" != "$device" ] ||
                systemctl start -- "$unit" || true
        done
        # A negative priority is the kernel's own choice.
        case $priority in -*) priority= ;; esac
        swapon ${priority:+"--priority=$priority"} "$device" 2>/dev/null || true
    done <"$before/swaps"
}

reset_settings() {
    lib=/usr/local/libexec/kubewright/bin
    [ -e "$lib/block.sh" ] || lib=/usr/local/lib/kubewright # As release 0.1 left it.
    for file in /etc/hosts /etc/chrony/chrony.conf /etc/chrony.conf /etc/systemd/timesyncd.conf; do
        grep -qx '# BEGIN kubewright' "$file" 2>/dev/null || continue
        "$lib/block.sh" "$file" </dev/null
        case $file in
        *chrony*) systemctl try-restart chronyd.service ;;
        *timesyncd*) systemctl try-restart systemd-timesyncd.service ;;
        esac
    done
    while read -r key value; do
        [ "$(cat "/proc/sys/$key" 2>/dev/null || echo "$value")" = "$value" ] || echo "$value" >"/proc/sys/$key"
    done <"$before/sysctls"
    hostname -F "$before/hostname" || hostnamectl set-hostname --transient "$(cat "$before/hostname")"
    reset_swap
}

reset_host() { # CLUSTER ID. Prints "blank", "foreign" or "reset".
    if [ ! -e "$state/claim" ]; then
        rmdir "$state" 2>/dev/null || true
        echo blank && return
    fi
    [ "$(claimed cluster)" = "$1" ] && [ "$(claimed id)" = "$2" ] || { echo foreign && return; }
    own "$1" "$(claimed node)"
    lock

    disable_packaged
    # In reverse, so that the kubelet stops before the runtime, and etcd last.
    for unit in kubelet $(entries unit | tac); do ! recorded unit "$unit" || stop_unit "$unit"; done
    # The shell keeps the lock, but does not pass it on: SELinux would report a denial for each tool.
    if [ -e "$before/links" ]; then
        kill_pods
        reset_network
        reset_settings
    fi 9>&-
    { entries file && entries replaced; } | while IFS= read -r path; do
        give_back "$path"
        rm -f "$(staged "$path")"* "$(backup "$path")"
    done
    systemctl daemon-reload
    entries diversion | while IFS= read -r path; do dpkg-divert --quiet --local --no-rename --remove "$path"; done
    entries hold | xargs -r apt-mark unhold >/dev/null
    # A master's first tree is etcd's data, which so goes last.
    entries tree | tac | while IFS= read -r path; do empty_tree "$path"; done
    empty_tree /run/kubewright
    for note in "$state"/parts/*/users/*; do
        part=${note%/users/*}
        release_user "${part##*/}" "${note##*/}"
    done
    entries mode | while IFS= read -r entry; do [ ! -d "${entry#* }" ] || chmod "${entry%% *}" "${entry#* }"; done
    { echo /run/kubewright && entries folder; } | sort -r | while IFS= read -r path; do
        rmdir "$path" 2>/dev/null || true
    done

    # A power cut must not bring back what the ledger no longer lists, nor a claim that the stack has forgotten.
    { printf '%s\n' /etc /usr/local /opt && entries tree; } | while IFS= read -r path; do
        [ ! -d "$path" ] || sync -f "$path"
    done
    rm -f "$state/ledger" "$before/links"
    find "$state" -mindepth 1 -maxdepth 1 ! -name claim -exec rm -rf --one-file-system {} +
    rm "$state/claim"
    rmdir "$state" 2>/dev/null || true
    sync -d "${state%/*}"
    echo reset
}
