# Cuts each table of a recording's part down to four rows, from row $from where it has that many.
def cut:
    if type != "object" then .
    elif (.rows // 0) > 4 then
        (if .rows >= $from + 4 then $from else 0 end) as $first
        | map_values(if type == "array" then .[$first:$first + 4] | map(cut) else 4 end)
    else map_values(if type == "array" then map(cut) else cut end)
    end;

def within($table; $column): if has($table) then .[$table][$column] |= map(. % 4) else . end;
def shallow($table): if has($table) then .[$table].frames |= map(.[-5:] | map(. % 4)) else . end;

cut
| within("process_operations"; "operation") | within("timeline"; "stack")
| within("stacks"; "thread") | within("lock_waits"; "thread")
| shallow("stacks") | shallow("lock_waits")
| if .traffic then .traffic.types.points |= map(.[:4]) else . end
