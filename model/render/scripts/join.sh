# shellcheck shell=sh disable=SC2154
# Joins this host to a cluster. The lines above set pool, server, token and authority.
#
# It only fetches the pool's installer from the API and runs it, so it stays the same while the cluster changes.
# Version 1 of the installer is read by this shell, and may use those variables and $work.
log=/var/log/kubewright-join.log

stop() { # CAUSE ADVICE
    printf 'error: %s\n  Next: %s\n' "$1" "$2" >&2
    exit 1
}

fetch_installer() {
    printf '%s' "$authority" >"$work/ca.crt"
    for try in $(seq 30); do
        failure=0
        code=$(printf 'header = "Authorization: Bearer %s"\n' "$token" |
            curl --config - --silent --show-error --globoff --noproxy '*' --connect-timeout 10 --max-time 60 \
                --cacert "$work/ca.crt" --output "$work/answer" --write-out '%{http_code}' \
                "$server/api/v1/namespaces/kubewright-joining/secrets/pool.$pool") || failure=$?
        case $failure,$code in
        0,200) break ;;
        0,401)
            [ "$try" -lt 2 ] || stop "the token ${token%.*} has expired or was revoked" \
                "see 'kubewright token list'. 'pulumi up' extends a token, and a higher pools.$pool.revision makes a new one"
            ;;
        0,403 | 0,404) stop "the cluster has no pool named $pool" "use the user data of a pool that it has" ;;
        60,*)
            [ "$try" -lt 2 ] || stop "the certificate of $server is not from the CA that this script holds" \
                "check this host's clock, and that the script is this cluster's and is current"
            ;;
        esac
        [ "$try" -lt 30 ] || stop "$server does not answer (curl's status $failure, HTTP $code)" \
            "check that this host can reach it, then run this script again"
        sleep $((try < 10 ? try * 2 : 20))
    done
    tr -d ' \n' <"$work/answer" | sed -n 's/.*"install-1":"\([^"]*\)".*/\1/p' | base64 -d >"$work/install.sh"
    [ -s "$work/install.sh" ] || stop "this script is too old for the cluster" "raise pools.$pool.revision"
}

join() (
    set -eu
    export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
    trap 'echo $? >"$work/status"' EXIT
    echo "$(date -u '+%F %T') joining the pool $pool at $server"
    command -v curl >/dev/null || stop "curl is missing" "put it in the host's image"
    fetch_installer
    # shellcheck disable=SC1091
    . "$work/install.sh"
)

[ "$(id -u)" = 0 ] || stop "this script needs root" "run it with sudo"
umask 022
work=$(mktemp -d /var/tmp/kubewright-join.XXXXXX) || exit
trap 'rm -rf --one-file-system "$work"' EXIT
join </dev/null 2>&1 | tee -a "$log"
exit "$(cat "$work/status" || echo 1)"
