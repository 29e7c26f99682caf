# The measured figures of a JSON output, which no later release may read differently.
def values_of(fields): map([fields | .value? // .] | map(tostring) | join(" ")) | sort;

{
    target,
    seconds,
    samples: (.samples | {kept, weight_ns}),
    operations: (.operations | values_of(.name, .count, .latency_ns.p95)),
    functions: (.functions | map(select(.self_samples > 2)) | values_of(.name, .self_samples)),
    threads: (.threads | values_of(.tid, .name, .samples)),
    actors: (.actors | values_of(.name, .steps, .asks.count, .asks.timeouts)),
    edges: (.traffic.edges | values_of(.from, .to, .messages)),
    processes: (.process_tree.nodes | values_of(.program, .wall_ns, .peak_bytes))
}
