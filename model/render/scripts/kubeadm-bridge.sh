# shellcheck shell=sh disable=SC2154
# Puts a node that kubeadm joined on the bridge network. The lines above set routes and settings.
set -eu
kubeconfig=/etc/kubernetes/kubelet.conf script=/usr/local/lib/kubewright/routes.sh
api() { kubectl --kubeconfig="$kubeconfig" "$@" </dev/null; }

node=$(api auth whoami --output='jsonpath={.status.userInfo.username}')
node=${node#system:node:}
address=$(api get node "$node" --output='jsonpath={.status.addresses[?(@.type=="InternalIP")].address}')
mkdir -p "${script%/*}"
printf '%s' "$routes" >"$script"
cat >/etc/systemd/system/kubewright-routes.service <<UNIT
[Unit]
Description=Routes to the pods of other nodes
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
Restart=always
RestartSec=2
RuntimeDirectory=kubewright-routes
ExecStart=/bin/sh $script $kubeconfig $node ${address%% *} $settings

[Install]
WantedBy=multi-user.target
UNIT
systemctl daemon-reload
systemctl enable --quiet kubewright-routes.service
systemctl restart kubewright-routes.service
echo "$node is on the bridge network."
