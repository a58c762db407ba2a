# shellcheck shell=sh disable=SC2154

claim() { # CLUSTER CLUSTER_NAME NODE ID. Prints the id that holds, which is an earlier one if a run was cut off.
    if [ ! -e "$state/claim" ]; then
        mkdir -p "$state"
        chmod 700 "$state"
        printf 'version=1\ncluster=%s\nclusterName=%s\nnode=%s\nid=%s\n' "$@" >"$state/claim.$$"
        sync -d "$state/claim.$$"
        # Unlike a rename, a link fails if another stack got there first.
        ln "$state/claim.$$" "$state/claim" || true
        rm "$state/claim.$$"
        sync -d "$state"
    fi
    own "$1" "$3"
    claimed id
}

show_claim() { each "$state/claim"; }

# Drops a claim that nothing was built on.
unclaim() { # CLUSTER
    [ "$(claimed cluster)" = "$1" ] && [ ! -e "$state/ledger" ] || return 0
    disable_packaged
    rm -rf --one-file-system "$inbox"
    rm -f "$state/lock" "$state"/generation* "$state"/claim*
    rmdir "$state"
}

# The mark that lets a node's beforeRemoval hooks run. The reset removes it.
mark_leaving() { # CLUSTER NODE. A blank host, or somebody else's, is left alone, as the reset will leave it.
    [ "$(claimed cluster)" = "$1" ] && [ "$(claimed node)" = "$2" ] || return 0
    : >"$state/leaving"
    sync -d "$state/leaving"
}

unmark_leaving() { rm -f "$state/leaving"; }

# Generations of the stack's state. A host that is not the cluster's prints nothing.
show_generation() { # CLUSTER RECORD
    [ "$(claimed cluster)" = "$1" ] || return 0
    echo "ours $(each "$state/generation-$2")"
}

# Prints the one that holds, which is another if a second run got there first.
swap_generation() { # CLUSTER RECORD OLD NEW
    [ "$(claimed cluster)" = "$1" ] || return 0
    lock
    file=$state/generation-$2
    if [ "$(each "$file")" = "$3" ]; then
        printf %s "$4" >"$file.new"
        sync -d "$file.new"
        mv "$file.new" "$file"
        sync -d "$state"
    fi
    show_generation "$1" "$2"
}
