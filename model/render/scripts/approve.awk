# Judges kubelets' certificate requests. Its input is what approver.sh lists, and its output is what to do.
#
# From the policy:                     From the cluster, with every value that others chose URL-encoded:
#   version 1                            node NAME UID ADDRESS...
#   group GROUP POOL SERVER              record NAME POOL REQUEST_UID OWNED HELD...
#   label POOL KEY=VALUE                 request NAME UID VERSION SIGNER USER GROUPS BASE64
#   listed NODE
#   reserved NAME|ADDRESS              Output:
#   closed .SUFFIX                       adopt NODE UID LABEL...
#   suffix .SUFFIX                       admit REQUEST VERSION UID NODE POOL SERVER
#   range CIDR                           serve REQUEST VERSION NODE NEWLY_HELD...
#   forbid CIDR                          approve REQUEST VERSION
#                                        deny REQUEST VERSION REASON...
#
# The CA that signs these also signs the API's certificate, and a node writes its own Node's addresses. So a name or an
# address goes to the first that asks, is recorded where no node can write, and is never a listed node's or the API's.

BEGIN { BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/" }

$1 == "version" { version = $2 }
$1 == "group" { group_pool[$2] = $3; group_server[$2] = $4 }
$1 == "label" { labels[$2] = labels[$2] " " $3 }
$1 == "listed" { listed[$2] }
$1 == "reserved" { if ($2 ~ /^\*\./) closed[substr($2, 2)]; else reserved[key($2)] }
$1 == "closed" { closed[$2] }
$1 == "suffix" { suffixes[$2] }
$1 == "range" { ranges[$2] }
$1 == "forbid" { forbidden[$2] }
$1 == "node" {
    node_uid[$2] = $3
    for (f = 4; f <= NF; f++) reports[$2, key(decoded($f))]
}
$1 == "record" {
    record_pool[$2] = $3; record_request[$2] = $4; record_owned[$2] = $5
    holder[key($2)] = $2
    for (f = 6; f <= NF; f++) { holder[key($f)] = $2; held[$2] = held[$2] " " $f }
}
# A request may have any name at all. One that needs encoding is no kubelet's.
$1 == "request" && NF == 8 && $2 ~ /^[A-Za-z0-9][-A-Za-z0-9_.]*$/ { requests[++request_count] = $0 }

END {
    if (version != 1) exit
    for (one in record_pool)
        if ((one in node_uid) && record_owned[one] != "yes") print "adopt", one, node_uid[one] labels[record_pool[one]]
    for (r = 1; r <= request_count; r++) {
        $0 = requests[r]
        signer = decoded($5); user = decoded($6)
        if (signer == "kubernetes.io/kube-apiserver-client-kubelet" && user ~ /^system:bootstrap:/) judge_client()
        else if (signer == "kubernetes.io/kubelet-serving") judge_serving()
    }
}

function deny(reason) { print "deny", $2, $4, reason }

function judge_client(    count, groups, i, group, name, why) {
    count = split($7, groups, ",")
    for (i = 1; i <= count; i++) if (decoded(groups[i]) in group_pool) group = decoded(groups[i])
    if (group == "") return
    if (!parse($8) || san_count) return deny("this is not the request of a kubelet")
    name = subject
    if (!is_name(name) || length(name) > 63) return deny("the name of a node must be a DNS name of at most 63 characters")
    # Another master has recorded it, and not yet approved.
    if ((name in record_pool) && record_request[name] == $3) { print "approve", $2, $4; return }
    if ((why = name_refusal(name)) != "") return deny(why)
    if ((name in node_uid) || (key(name) in holder))
        return deny("the name " name " is taken. If that node is gone, run kubewright remove-node " \
            ((key(name) in holder) ? holder[key(name)] : name))
    holder[key(name)] = name
    print "admit", $2, $4, $3, name, group_pool[group], group_server[group]
}

function judge_serving(    name, i, why, more, all) {
    if (user ~ /^system:bootstrap:/) return deny("a token does not make its holder a node")
    if (user !~ /^system:node:/) return
    name = substr(user, 13)
    # Listed nodes get theirs over SSH. Any that they ask for are for somebody else to judge.
    if (name in listed) return
    if (!parse($8) || !san_count) return deny("this is not the request of a kubelet")
    if (subject != name) return deny("it is for another node than the one that asks")
    if (!is_name(name) || !(name in record_pool) || !(name in node_uid)) return deny("this node has not joined with a token")
    for (i = 1; i <= san_count; i++) {
        if ((why = san_refusal(name, san[i], san_is_address[i])) != "") return deny(why)
        if (!(key(san[i]) in holder)) more = more " " san[i]
    }
    if (split(held[name] more, all, " ") > 16) return deny("this node has had too many names and addresses")
    for (i = 1; i <= san_count; i++) holder[key(san[i])] = name
    held[name] = held[name] more
    if (more == "") print "approve", $2, $4; else print "serve", $2, $4, name more
}

function san_refusal(node, text, is_address,    k, why, other) {
    if (!is_address && !is_name(text)) return "it holds something that is no DNS name"
    k = key(text)
    if (is_address) {
        if ((k in reserved) || within(k, forbidden)) return text " belongs to a listed node, the API, a pod or a Service"
        # The ranges follow the listed nodes unless they are set, and may have moved since it was given this.
        if (!within(k, ranges) && !((k in holder) && holder[k] == node)) return text " is outside selfJoin.nodeRanges"
    } else {
        if ((why = name_refusal(text)) != "") return why
        if (text != node && !ends_in(text, suffixes)) return text " is neither the name of this node nor in selfJoin.dnsSuffixes"
    }
    if (text != node && !((node, k) in reports)) return text " is not an address of this Node"
    # What it holds stays its own, whatever another node has come to report.
    if (k in holder) return holder[k] == node ? "" : taken(text, holder[k])
    for (other in node_uid) if (other != node && (other == text || (other, k) in reports)) return taken(text, other)
    return ""
}

function taken(text, node) { return text " belongs to the node " node ". If that is gone, run kubewright remove-node " node }

function name_refusal(name) {
    return (key(name) in reserved) || ends_in(name, closed) ? name " belongs to a listed node, the API or a Service" : ""
}

function is_name(text) {
    return text ~ /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/ && text !~ /^[0-9.]*$/
}

function ends_in(text, endings,    ending) {
    for (ending in endings)
        if (length(text) > length(ending) && substr(text, length(text) - length(ending) + 1) == ending) return 1
    return 0
}

function decoded(text) { gsub(/%3A/, ":", text); gsub(/%2F/, "/", text); return text }

# Addresses

function bits(value, width,    text) {
    for (; width > 0; width--) { text = (value % 2) text; value = int(value / 2) }
    return text
}

function hex_groups(text,    count, parts, i, j, value, all) {
    count = split(text, parts, ":")
    for (i = 1; i <= count; i++) {
        value = 0
        for (j = 1; j <= length(parts[i]); j++) value = value * 16 + index("0123456789abcdef", substr(parts[i], j, 1)) - 1
        all = all bits(value, 16)
    }
    return all
}

# One spelling for each: an address as # and its bits, and a name in lower case.
function key(text,    parts, gap, head, tail) {
    text = tolower(text)
    if (text ~ /^[0-9]+\.[0-9]+\.[0-9]+\.[0-9]+$/) {
        split(text, parts, ".")
        return "#" bits(parts[1], 8) bits(parts[2], 8) bits(parts[3], 8) bits(parts[4], 8)
    }
    if (text !~ /^[0-9a-f]*:[0-9a-f:]*$/) return text
    if (!(gap = index(text, "::"))) return "#" hex_groups(text)
    head = hex_groups(substr(text, 1, gap - 1)); tail = hex_groups(substr(text, gap + 2))
    return "#" head bits(0, 128 - length(head tail)) tail
}

function within(address, spans,    span, parts, base) {
    for (span in spans) {
        split(span, parts, "/"); base = key(parts[1])
        if (length(base) == length(address) && substr(base, 1, parts[2] + 1) == substr(address, 1, parts[2] + 1)) return 1
    }
    return 0
}

# The request itself. Only the exact form that a kubelet writes is read, so that nothing in it can mean one thing here
# and another to the signer. The API server has checked its signature.

function unbase64(text,    i, digit, value, width) {
    split("", byte); size = 0
    sub(/=+$/, "", text)
    for (i = 1; i <= length(text); i++) {
        if (!(digit = index(BASE64, substr(text, i, 1)))) return bad = 1
        value = value * 64 + digit - 1; width += 6
        if (width >= 8) { width -= 8; byte[++size] = int(value / 2 ^ width); value %= 2 ^ width }
    }
}

# Steps into an element with this tag, and returns where it ends.
function enter(tag,    count, extent) {
    if (bad || at + 1 > size || byte[at++] != tag) { bad = 1; return 0 }
    extent = byte[at++]
    if (extent >= 128) {
        count = extent - 128; extent = 0
        if (count < 1 || count > 2) bad = 1
        else while (count--) extent = extent * 256 + byte[at++]
    }
    if (at + extent > size + 1) bad = 1
    return bad ? 0 : at + extent
}

function leave(end) { if (at != end) bad = 1 }
function skip(tag) { at = enter(tag) }

function as_hex(end,    text) {
    while (at < end) text = text sprintf("%02x", byte[at++])
    return text
}

function as_text(end,    text) {
    for (; at < end; at++) {
        if (byte[at] != 10 && (byte[at] < 32 || byte[at] > 126)) bad = 1
        text = text sprintf("%c", byte[at] + 0)
    }
    return text
}

function as_address(end,    text) {
    if (end - at == 4) { at = end; return byte[end - 4] "." byte[end - 3] "." byte[end - 2] "." byte[end - 1] }
    if (end - at != 16) return bad = 1
    while (at < end) text = text ":" as_hex(at + 2)
    # An IPv4 address in disguise.
    if (index(text, ":0000:0000:0000:0000:0000:ffff:") == 1) bad = 1
    return substr(text, 2)
}

function attribute(oid,    set, pair, value) {
    set = enter(49); pair = enter(48)
    if (as_hex(enter(6)) != oid "") bad = 1
    value = as_text(enter(byte[at] == 12 ? 12 : 19))
    leave(pair); leave(set)
    return value
}

function alternative_names(end,    is_address) {
    if (enter(48) != end || as_hex(enter(6)) != "2a864886f70d01090e") bad = 1
    if (enter(49) != end || enter(48) != end || enter(48) != end || as_hex(enter(6)) != "551d11") bad = 1
    if (enter(4) != end || enter(48) != end) bad = 1
    while (!bad && at < end) {
        is_address = san_is_address[++san_count] = byte[at] == 135
        san[san_count] = is_address ? as_address(enter(135)) : as_text(enter(130))
    }
}

# Sets `subject` to the node that it names, and fills `san`.
function parse(encoded,    pem, info, end) {
    bad = san_count = 0
    if (length(encoded) > 8000) return 0
    unbase64(encoded); at = 1
    pem = as_text(size + 1)
    if (!sub(/^-----BEGIN CERTIFICATE REQUEST-----\n/, "", pem) || !sub(/\n-----END CERTIFICATE REQUEST-----\n$/, "", pem)) return 0
    gsub(/\n/, "", pem)
    unbase64(pem); at = 1
    if (enter(48) != size + 1) return 0
    info = enter(48); skip(2)
    end = enter(48)
    if (attribute("55040a") != "system:nodes") return 0
    subject = attribute("550403")
    if (!sub(/^system:node:/, "", subject)) return 0
    leave(end); skip(48)
    if (enter(160) != info) return 0
    if (at < info) alternative_names(info)
    leave(info)
    return !bad
}
