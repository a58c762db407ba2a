# shellcheck shell=sh disable=SC2154
# Read-only. Prints "KIND VALUE" lines.

facts() {
    echo "machine $(uname -m)"
    # Clones share a machine id, and containers a boot id. No two running systems share this.
    echo "identity $(cat /proc/sys/kernel/random/boot_id) $(readlink /proc/1/ns/pid)"
    [ ! -d /run/systemd/system ] || echo systemd
    each "$state/claim" | sed 's/^/claim /'
    if have ip; then ip -o addr show scope global | awk '{print "address", $4}'; fi
}

tools() { for tool; do have "$tool" || echo "missing $tool"; done; }
folders() { for path; do ! occupied "$path" || printf 'occupied %s\n' "$path"; done; }
marks() { for path; do ! present "$path" || echo "mark $path"; done; }
units() { for unit; do ! systemctl cat "$unit.service" >/dev/null 2>&1 || echo "unit $unit"; done; }
