#!/bin/sh
# Builds the programs that tools/ pins into build/current/bin, laid out for `kubewright lab up --programs`.
set -eu
cd "$(dirname "$0")/.."
bin=$PWD/build/current/bin

if ! command -v go >/dev/null; then
    echo "The current programs are built from source. Install Go 1.26 or newer, then run this again." >&2
    exit 1
fi

# One module for each tool, since their dependencies conflict.
pins=$(cat scripts/build-current.sh tools/*/go.mod tools/*/go.sum | cksum)
[ "$pins" != "$(cat "$bin.pins" 2>/dev/null)" ] || [ ! -d "$bin" ] || exit 0
rm -rf "$bin" "$bin.pins"
for module in tools/*/go.mod; do
    name=$(basename "$(dirname "$module")")
    echo "Building $name"
    out=$bin/ flags=
    case $name in
    cni) out=$bin/cni/ ;;
    etcd-3.5) out=$bin/../etcd-3.5/etcd ;; # The step from which the upgrade test may go to 3.6.
    pulumi)
        # As in a release: without this the CLI has no version, to show or to write into a stack's state.
        version=$(go list -C tools/pulumi -m -f '{{.Version}}' github.com/pulumi/pulumi/pkg/v3)
        flags="-X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=$version"
        ;;
    esac
    CGO_ENABLED=0 go build -C "tools/$name" -ldflags "$flags" -o "$out" tool
done
# Go names a program after its package.
mv "$bin/server" "$bin/etcd"
echo "$pins" >"$bin.pins"
