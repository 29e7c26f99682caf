# Turns the runs of table.sh into the table. docs/testing.md defines each column.

def names: {
    again: "unprofiled again (noise)", launched: "aeprof, launched", attached: "aeprof, attached",
    perf: "perf", bpftrace: "bpftrace", funclatency: "BCC funclatency", uftrace: "uftrace",
    macros: "the macros"
};
def peers: ["perf", "bpftrace", "funclatency", "uftrace", "macros"];
def columns: [
    {key: "slowdown", title: "slowdown", scale: 100, digits: 1, unit: "%"},
    {key: "count", title: "count error", scale: 100, digits: 2, unit: "%"},
    {key: "time", title: "time error", scale: 100, digits: 1, unit: "%"},
    {key: "cpu", title: "CPU", scale: 1, digits: 3, unit: " s"},
    {key: "memory", title: "memory", scale: 1e-6, digits: 1, unit: " MB"},
    {key: "start", title: "to start", scale: 1, digits: 3, unit: " s"},
    {key: "result", title: "to result", scale: 1, digits: 3, unit: " s"}
];

# A figure that a round did not give counts as the worst.
def median:
    map(. // infinite) | sort | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2
    | if isinfinite then null else . end;

def error_from($truth): if . then . / $truth - 1 | fabs else null end;

# A launched program's CPU time is in the account, and is not the tool's.
def own_cost:
    (.program.started - .accounts[0].started) as $start
    | {
        cpu: ((.accounts | map(.cpu) | add)
            - if .tool | IN("attached", "bpftrace", "funclatency") then 0 else .program.cpu end),
        memory: (.accounts | map(.memory) | max),
        $start,
        result: (.accounts[-1].ended - .program.ended)
    };

# One run, against the unprofiled run of its round.
def figures($plain):
    .program.steps as $steps
    | {
        slowdown: (.program.ns_per_step / $plain.program.ns_per_step - 1),
        count: (.count | error_from($steps)),
        time: (.ns | error_from($plain.ns))
    }
    + if .tool == "again" then {slowdown: (.program.ns_per_step | error_from($plain.program.ns_per_step))}
    elif .tool == "macros" then own_cost | {result}
    else own_cost end;

def medians($plain):
    if any(.failure) then map(select(.failure))[0] | {failure}
    else [to_entries[] | .key as $round | .value | figures($plain[$round])] as $rounds
        | [columns[].key as $key | {($key): ($rounds | map(.[$key]) | median)}] | add
    end;

def fixed($digits):
    (fabs * pow(10; $digits) | round | tostring) as $all
    | ("00000"[:[$digits + 1 - ($all | length), 0] | max] + $all) as $all
    | (if . < 0 then "-" else "" end) + $all[:-$digits] + "." + $all[-$digits:];

def spaces($width): [range($width - length) | " "] | add // "";
def row($name; cells): $name + ($name | spaces(26)) + ([cells | spaces(13) + .] | add);

def tool_row($name):
    if .failure then row($name; "  could not run: \(.failure)")
    else row($name; columns[] as $column | .[$column.key]
        | if . then (. * $column.scale | fixed($column.digits)) + $column.unit else "-" end)
    end;

def best_peer($key): [peers[] as $peer | {$peer, value: .[$peer][$key]} | select(.value)] | min_by(.value);

# Nothing is known to be better than the noise, so no ratio has less than that below the line.
def ratio($tool; $key):
    .[$tool][$key] as $ours | best_peer($key).value as $theirs | (.again[$key] // 0) as $noise
    | if $ours == null or $theirs == null then "-"
    elif $key == "count" and $ours == 0 then "exact"
    elif $ours <= $noise then "noise"
    elif [$theirs, $noise] | max <= 0 then "worse"
    else $ours / ([$theirs, $noise] | max) | fixed(2) + "x" end;

def section:
    map(select(.tool == "unprofiled")) as $plain
    | "\n\(.[0].input), \($plain | map(.program.steps) | median | round) steps"
        + " of \($plain | map(.ns) | median | round) ns"
        + " in \($plain[0].program | .ended - .started | fixed(1)) s",
    (. as $runs
        | names | with_entries(.key as $tool | .value = ($runs | map(select(.tool == $tool)) | medians($plain)))
        | (to_entries[] | names[.key] as $name | .value | tool_row("  " + $name)),
        row("  best peer"; columns[].key as $key | best_peer($key).peer // "-"),
        (("launched", "attached") as $tool
            | row("  \($tool) / best peer"; columns[].key as $key | ratio($tool; $key))));

row(""; columns[].title),
(group_by(.input) | sort_by(.[0].program.started)[] | section),
"",
"Less is better. \"-\": no such figure. \"noise\": no more than two unprofiled runs differ.",
"perf gives no count, so its time is divided by the true one. The macros need a rebuild, and have no",
"process of their own: what they cost is in the slowdown."
