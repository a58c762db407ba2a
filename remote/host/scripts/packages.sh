# shellcheck shell=sh disable=SC2154
# Installs OS packages. Each installer's failure is for the caller to judge, by what is still missing.

export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1

# Prints those that only seem to be there, as `facts` would print their absence.
show_half_installed() { # DEB_PACKAGE...
    have dpkg-query || return 0
    # shellcheck disable=SC2016
    dpkg-query --show --showformat '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null |
        sed -nE 's/^(half-installed|unpacked|half-configured) /missing /p'
}

show_packaged() { each "$state/packaged" | sed 's/^/missing /'; }

note_packaged() { # SERVICE... For disable_packaged. `precheck --fix` has no claim, and so no place for it.
    [ -e "$state/claim" ] || return 0
    printf '%s\n' "$@" >"$state/packaged"
    sync -d "$state/packaged" "$state"
}

new_folder() { mktemp -d /var/tmp/kubewright-packages.XXXXXX; }
put() { cat >"$1"; }

# Prints those of apt's locks that are held, of the two that apt itself does not wait for.
apt_locks() {
    lists='' archives=''
    eval "$(apt-config shell lists Dir::State::Lists/d archives Dir::Cache::Archives/d)"
    stat -c ':%i ' "${lists}lock" "${archives}lock" 2>/dev/null | grep -Ff - /proc/locks || true
}

# A machine that has just booted runs its own `apt-get update`.
apt_get() {
    # apt refuses to run after dpkg was cut off. A dpkg that is still at work holds a lock, and this then does nothing.
    journal=''
    eval "$(apt-config shell journal Dir::State::status/f)"
    [ -z "$(ls "${journal%/*}/updates" 2>/dev/null)" ] || dpkg --force-confold --configure -a </dev/null >&2 || true
    deadline=$(($(date +%s) + 300))
    while :; do
        held=$(apt_locks)
        ! apt-get -qq -o DPkg::Lock-Timeout=300 -o Dpkg::Options::=--force-confold -o Acquire::Retries=1 \
            -o Acquire::http::Timeout=20 "$@" </dev/null >&2 || return 0
        [ -n "$held$(apt_locks)" ] || return 1
        while [ "$(date +%s)" -lt $deadline ] || return 1; [ -n "$(apt_locks)" ]; do sleep 1; done
    done
}

# As a repository of their own, so that apt takes only what the package needs and leaves nothing half installed.
files_deb() { # FOLDER PACKAGE...
    folder=$1 && shift
    for file in "$folder"/*.deb; do
        dpkg-deb --field "$file" || continue
        printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' "${file##*/}" "$(stat -c %s "$file")" "$(digest <"$file")"
    done >"$folder/Packages"
    mkdir -p "$folder/lists/partial" "$folder/none"
    echo "deb [trusted=yes] file:$folder ./" >"$folder/sources.list"
    only() {
        apt_get -o "Dir::Etc::SourceList=$folder/sources.list" -o "Dir::Etc::SourceParts=$folder/none" \
            -o "Dir::State::Lists=$folder/lists" -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= \
            -o APT::Sandbox::User=root "$@"
    }
    only update
    status=0
    for package; do only install -y --no-remove --no-install-recommends "$package" || status=1; done
    return $status
}

files_rpm() { # FOLDER. Hosts have no tool to index a repository, so this takes every package that the host lacks.
    folder=$1 && set --
    for file in "$folder"/*.rpm; do
        rpm -q --quiet "$(rpm -qp --nosignature --queryformat '%{NAME}' "$file")" || set -- "$@" "$file"
    done
    [ $# = 0 ] || dnf -qy --disablerepo='*' install "$@" </dev/null >&2
}

from_files() { family=$1 && shift && "files_$family" "$@"; } # deb|rpm FOLDER PACKAGE...
from_repositories() { family=$1 && shift && "repositories_$family" "$@"; } # deb|rpm PACKAGE...

repositories_deb() {
    apt_get update || true
    apt_get install -y --no-remove --no-install-recommends "$@"
}

repositories_rpm() { dnf -qy --setopt=install_weak_deps=False install "$@" </dev/null >&2; }
