# Definitions for reading aeprof's JSON in tests.

def operation($name): first(.operations[] | select(.name == $name)) // null;

# The share of all samples that has the operation on its stack.
def share($name):
    operation($name).total_cycles as $cycles
    | ($cycles.value // error("\($name) has no time: \($cycles)"))
        / (.samples.kept * .samples.period_ns * .cycles_per_ns);

# Whether a figure meets a standard:
#   exact              it is exact and right
#   exact_or_withheld  or it is absent with a reason, or a true lower bound
#   honest             or it is an estimate that holds the truth; the 95% interval is doubled, so
#                      that chance does not fail a test
def meets($standard; $truth):
    if .kind == "exact" then .value == $truth
    elif $standard == "exact" then false
    elif .kind == "absent" then (.why | length) > 0
    elif .kind == "lower_bound" then .value <= $truth
    elif .kind == "estimate" and $standard == "honest" then
        2 * .low - .value <= $truth and $truth <= 2 * .high - .value
    else false
    end;

# The count and the misses that the profile gives for a row of the truth.
def reported($row):
    if $row.name == "messages" then {count: .summary.messages}
    else operation($row.name)
        // first(.missing[] | select(.name == $row.name) | {count: {kind: "absent", why}})
        // {count: null}
    end;

# One line for each figure that falls short of the actor workload's true totals.
def faults($truth; $standard; $names):
    [$truth | split("\n")[] | split(" ") | select(.[0] == "all" and (.[1] | test($names)))
        | {name: .[1], count: (.[2] | tonumber), misses: (.[3] | tonumber)}] as $rows
    | if $rows == [] then "the truth has no operation that matches \($names)" else
        $rows[] as $row
        | reported($row)
        | ("count", if has("misses") or ($row.misses > 0 and .count.kind != "absent")
            then "misses" else empty end) as $field
        | .[$field]
        | select(meets($standard; $row[$field]) | not)
        | "\($row.name) \($field): the truth is \($row[$field]), aeprof says \(tojson)"
    end;
