#!/bin/sh
# Builds a three-node cluster on lab hosts, and proves that it works. Safe to run again.
set -eu
cd "$(dirname "$0")/.."
kubewright=.venv/bin/kubewright
lab=build/demo

"$kubewright" lab up "$lab" --nodes 3
"$kubewright" lab run "$lab" -- pulumi up --yes
"$kubewright" lab run "$lab" -- kubewright verify
"$kubewright" lab run "$lab" -- kubewright kubeconfig --merge

cat <<TEXT

The cluster is running. As root:
  use it:      $kubewright lab run $lab -- kubectl get nodes
  see a host:  $kubewright lab exec $lab n1 -- bash
  change it:   edit $lab/cluster.yaml, then $kubewright lab run $lab -- pulumi up
  remove it:   $kubewright lab down $lab
TEXT
