# shellcheck shell=sh disable=SC2154
# Puts new files beside their destinations. Nothing here affects a running unit.

begin() { # PART
    part=$state/parts/$1
    mkdir -p "$part/was" "$state/started" "$state/originals" "$state/incoming"
    find "$state/incoming" -mindepth 1 -delete
    touch "$part/unfinished" "$state/ledger"
}

record_folders() { # Those on the way to a path that do not exist yet.
    folder=$1
    while [ -n "$folder" ] && ! present "$folder"; do
        record folder "$folder"
        folder=${folder%/*}
    done
}

take_tree() { # PATH data|scratch
    if recorded tree "$1" || { [ "$2" = scratch ] && recorded kept "$1"; }; then return; fi
    if ! occupied "$1"; then
        record_folders "$1"
        [ ! -d "$1" ] || record mode "$(stat -Lc %a "$1") $1"
        record tree "$1"
    elif [ "$2" = scratch ]; then
        record kept "$1"
    else
        fail "$1 is not empty, and a reset would empty it" "move its contents away, or choose another in dataDirs"
    fi
}

take_path() {
    [ ! -d "$1" ] || fail "$1 is a folder, where a file has to go" "move it away"
    if ! recorded file "$1" && ! recorded replaced "$1"; then
        if present "$1"; then
            cp -a "$1" "$(original "$1")"
            record replaced "$1"
        else
            record_folders "${1%/*}"
            record file "$1"
        fi
    fi
    append "$1" "$part/paths"
    mkdir -p "${1%/*}/"
    rm -f "$(staged "$1")"*
}

# What an earlier run staged, for a change that may since have been taken back.
unstage() { for path; do rm -f "$(staged "$path")"*; done; }

# For good: after a failed change, state may call a file plain while the host still has its secret text.
take_secret() { append "$1" "$part/secret"; }

take_unit() {
    record unit "$1"
    append "$1" "$part/units"
}

stage_text() { # PATH MODE BASE64
    (umask 077 && printf %s "$3" | base64 -d >"$(staged "$1")")
    chmod "$2" "$(staged "$1")"
}

# Keeps standard input if it has the digest. The name is unique because a cut-off upload may still be writing.
receive() { # TARGET SHA256
    found=$(tee "$1.$$" | digest)
    size=$(stat -c %s "$1.$$")
    if [ "$found" != "$2" ] || [ "$size" != "$3" ]; then
        rm -f "$1.$$"
        fail "$size of $3 bytes arrived, or their digest is wrong" \
            "check the free space on the host, and the asset with 'kubewright assets verify'"
    fi
    mv -f "$1.$$" "$1"
}

download() { # URL
    if have curl; then
        curl --fail --silent --show-error --location --retry 3 --connect-timeout 15 --speed-time 60 --speed-limit 1 -K - <<CONFIG
url = "$1"
CONFIG
    else
        printf '%s\n' "$1" | wget --quiet --tries=3 --timeout=60 -O - -i -
    fi
}

# Each takes the asset on standard input, or downloads it where a URL is given.
fetch() { # TARGET SHA256 SIZE URL
    if [ -n "$4" ]; then download "$4" | receive "$@"; else receive "$@"; fi
}

fetch_program() { # SHA256 SIZE URL PATH
    fetch "$(staged "$4")" "$@"
    chmod 755 "$(staged "$4")"
}

fetch_archive() { fetch "$state/incoming/$1" "$@"; } # SHA256 SIZE URL

unpack() { # SHA256 MEMBER...
    unpacked=$state/incoming/$1.$$ archive=$state/incoming/$1 && shift
    mkdir -p "$unpacked"
    tar --no-same-owner -xzf "$archive" -C "$unpacked" -- "$@"
    rm "$archive"
}

stage_member() { # MEMBER PATH
    cp "$unpacked/$1" "$(staged "$2")"
    chmod 755 "$(staged "$2")"
}
