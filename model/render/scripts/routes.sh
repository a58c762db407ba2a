#!/bin/sh
# routes.sh KUBECONFIG NODE ADDRESS MTU POD_RANGE...
# The bridge network: keeps this node's CNI config, masquerading and routes in step with the Node objects.
set -euf
kubeconfig=$1 self=$2 address=$3 mtu=$4 && shift 4
ranges=$* run=/run/kubewright-routes
newline='
'
proto=107 # Marks the routes as ours.
[ "$mtu" != auto ] || mtu=$(cat "/sys/class/net/$(ip -o addr show to "$address" | awk '{print $2; exit}')/mtu")

nodes() { kubectl --kubeconfig="$kubeconfig" --cache-dir="$run/cache" get nodes "$@"; }
row() { printf '{%s.metadata.name}|{%s.spec.podCIDRs[*]}|{%s.status.addresses[?(@.type=="InternalIP")].address}{"\\n"}' "$1" "$1" "$1"; }
family() { case $1 in *:*) echo 6 ;; *) echo 4 ;; esac }

rule() { # TABLE CHAIN RULE...
    table=$1 && shift
    "$iptables" -w -t "$table" -C "$@" 2>/dev/null || "$iptables" -w -t "$table" -A "$@"
}

# Pods keep their own address towards each other, and take the node's towards the outside.
masquerade() {
    if [ "$(family "$1")" = 6 ]; then iptables=ip6tables ip=ip6; else iptables=iptables ip=ip; fi
    if ! command -v "$iptables" >/dev/null; then
        nft "add table $ip kubewright; add chain $ip kubewright out { type nat hook postrouting priority 100; };
            flush chain $ip kubewright out; add rule $ip kubewright out $ip saddr $1 $ip daddr != $1 masquerade"
        return
    fi
    "$iptables" -w -t nat -N KUBEWRIGHT-OUT 2>/dev/null || true
    rule nat KUBEWRIGHT-OUT -s "$1" ! -d "$1" -j MASQUERADE
    rule nat POSTROUTING -j KUBEWRIGHT-OUT
    "$iptables" -w -N KUBEWRIGHT-PODS 2>/dev/null || true
    rule filter KUBEWRIGHT-PODS -s "$1" -j ACCEPT
    rule filter KUBEWRIGHT-PODS -d "$1" -m conntrack --ctstate DNAT,RELATED,ESTABLISHED -j ACCEPT
    rule filter FORWARD -j KUBEWRIGHT-PODS
}

configure() { # This node's ranges.
    subnets=$(printf '[{"subnet": "%s"}],' "$@")
    conflist=/etc/cni/net.d/10-kubewright.conflist
    text=$(
        cat <<JSON
{"cniVersion": "1.0.0", "name": "kubewright", "plugins": [
  {"type": "bridge", "bridge": "cni0", "mtu": $mtu, "isDefaultGateway": true, "forceAddress": true, "hairpinMode": true,
   "ipam": {"type": "host-local", "dataDir": "/run/kubewright/ipam", "ranges": [${subnets%,}]}},
  {"type": "portmap", "capabilities": {"portMappings": true}}]}
JSON
    )
    [ "$text" != "$(cat "$conflist" 2>/dev/null)" ] || return 0
    mkdir -p "${conflist%/*}"
    echo "$text" >"$conflist.new"
    mv "$conflist.new" "$conflist"
}

route() { # From the Nodes as last seen.
    while IFS='|' read -r name subnets addresses; do
        # shellcheck disable=SC2086
        [ "$name" != "$self" ] || [ -z "$subnets" ] || configure $subnets
        [ "$name" != "$self" ] || continue
        for subnet in $subnets; do
            for via in $addresses; do
                case $subnet/$via in *:*/*/*:* | *.*/*/*.*) echo "$subnet via $via" && break ;; esac
            done
        done
    done <"$run/nodes" >"$run/wanted"
    for range in $ranges; do ip -"$(family "$range")" route show proto $proto; done | cut -d' ' -f1-3 >"$run/present"
    grep -vxFf "$run/wanted" "$run/present" | while read -r subnet _; do ip route del "$subnet" proto $proto; done
    grep -vxFf "$run/present" "$run/wanted" | while read -r subnet _ via; do
        ip route replace "$subnet" via "$via" proto $proto || echo "$via, for $subnet, is not on this segment" >&2
    done
}

# Each event carries its whole row, so a change to one Node costs the API no request from every other.
follow() {
    known=$(cat "$run/nodes")
    while read -r event row; do
        case $event in ADDED | MODIFIED | DELETED) ;; *) continue ;; esac
        # Most events are of a Node's status.
        case $newline$known$newline in *"$newline$row$newline"*) [ "$event" = DELETED ] || continue ;; esac
        awk -F'|' -v name="${row%%|*}" '$1 != name ""' "$run/nodes" >"$run/next"
        [ "$event" = DELETED ] || echo "$row" >>"$run/next"
        mv "$run/next" "$run/nodes"
        known=$(cat "$run/nodes")
        route
    done
}

while :; do
    for range in $ranges; do masquerade "$range"; done
    # While the API is away, the routes stay as they are.
    if nodes --request-timeout=20s -o "jsonpath={range .items[*]}$(row '')"'{end}' >"$run/nodes"; then
        route
        : >"$run/ready"
        # The watch ends each minute, so that rules and routes which something else has flushed come back.
        nodes --request-timeout=60s --watch --output-watch-events -o "jsonpath={.type} $(row .object)" 2>/dev/null | follow
    fi
    sleep 1
done
