# Prints the medians of mount.sh's two files: WORKLOAD SYSTEM VALUE, then WORKLOAD KIND REQUESTS.

# Keeps each series sorted.
function add(series, value,    i) {
    for (i = ++count[series]; i > 1 && values[series, i - 1] > value; i--)
        values[series, i] = values[series, i - 1]
    values[series, i] = value
}

function median(series,    n) {
    n = count[series]
    return (values[series, int((n + 1) / 2)] + values[series, int(n / 2) + 1]) / 2
}

function print_results(    i, name, ours, peer) {
    print "\nCells a second, and cellfs over bindfs; for bytes, how many times fewer."
    printf "%-16s %11s %11s %11s %7s\n", "workload", "plain", "bindfs", "cellfs", "ratio"
    for (i = 1; i <= workload_count; i++) {
        name = workloads[i]
        ours = median(name " cellfs")
        peer = median(name " bindfs")
        printf "%-16s %11.0f %11.0f %11.0f %7.2f\n", name, median(name " plain"), peer, ours,
            (name == "bytes-on-disk" ? peer / ours : ours / peer)
    }
}

# Indented, so that only the lines above begin with a workload's name.
function print_requests(    i, k, name, share, total, parts) {
    print "\ncellfs's FUSE requests for each cell, without forgets: in all, and by kind."
    for (i = 1; i <= workload_count; i++) {
        name = workloads[i]
        total = 0
        parts = ""
        for (k = 1; k <= kind_count; k++) {
            share = median(name " " kinds[k])
            total += share
            if (share >= 0.01)
                parts = parts sprintf("  %s %.2f", kinds[k], share)
        }
        if (name in counted)
            printf "  %-16s %5.2f %s\n", name, total, parts
    }
}

NR == FNR && !is_workload[$1]++ { workloads[++workload_count] = $1 }
NR != FNR && !is_kind[$2]++ { kinds[++kind_count] = $2 }
NR != FNR { counted[$1] }
{ add($1 " " $2, $3 + 0) }

END {
    print_results()
    if (kind_count)
        print_requests()
}
