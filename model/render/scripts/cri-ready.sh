#!/bin/sh
# containerd stays up when its CRI plugin fails to load, so ask about the plugin.
/usr/local/bin/ctr plugins ls 'type==io.containerd.grpc.v1,id==cri' | grep -E ' ok *$' && exit 0
echo 'the CRI plugin is not loaded' >&2
exit 1
