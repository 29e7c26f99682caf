# Fills a man page's or a completion's template from the program's own --help, so that the options
# are listed only in the program.
#
#   awk -v program=build/aeprof -v format=man|bash|zsh|fish -v date=DATE -v prefix=PREFIX \
#       -f fill.awk TEMPLATE
#
# A line @OPTIONS@ or @COMMANDS@ becomes that list, and @VERSION@ and @PREFIX@ their values. @HEAD@
# becomes a man page's title, name, synopsis and first paragraph; the template's name gives its
# command. The main command, which has no name on the command line, is called "aeprof" here.

function die(message) {
    print "fill.awk: " message >"/dev/stderr"
    failed = 1
    exit 1
}

function invocation(command) {
    return program (command == "aeprof" ? "" : " " command)
}

# "  -p, --pid=PID   Attach" is short "p", long "pid", value "PID" and text "Attach".
function add_option(command, line,    n, at) {
    n = ++option_count[command]
    sub(/^ +/, "", line)
    if (line ~ /^-[^-], /) {
        short[command, n] = substr(line, 2, 1)
        line = substr(line, 5)
    }
    if (!match(line, /  +/))
        die("the option " line " of " command " has no description")
    text[command, n] = substr(line, RSTART + RLENGTH)
    line = substr(line, 3, RSTART - 3)
    at = index(line, "=")
    long[command, n] = at ? substr(line, 1, at - 1) : line
    value[command, n] = at ? substr(line, at + 1) : ""
}

function add_command(line,    words) {
    split(line, words)
    commands[++command_count] = words[2]
    sub(/^.*  /, "", line)
    purpose[words[2]] = line
}

function read_help(command,    pipe, line, section) {
    pipe = invocation(command) " --help"
    while ((pipe | getline line) > 0) {
        if (line !~ /^ /) {
            section = line
            if (!option_count[command] && line !~ /^$|:$/)
                summary[command] = summary[command] line "\n"
        } else if (section == "Usage:")
            usage[command] = substr(line, length("  aeprof ") + 1)
        else if (section == "Options:")
            add_option(command, line)
        else if (section == "Other commands:")
            add_command(line)
    }
    if (close(pipe) != 0 || !option_count[command])
        die(pipe " gave no options")
}

# What a value can be completed with: "file", "pid", "cgroup", or "text" for nothing.
function kind(name) {
    return name == "FILE" ? "file" : name ~ /^PID/ ? "pid" : name == "PATH" ? "cgroup" : "text"
}

# gsub treats backslashes in a replacement differently from one awk to the next.
function replace(string, old, new,    at, done) {
    while ((at = index(string, old)) > 0) {
        done = done substr(string, 1, at - 1) new
        string = substr(string, at + length(old))
    }
    return done string
}

function roff(string) {
    return replace(replace(string, "\\", "\\e"), "-", "\\-")
}

function quoted(string) {
    return "'" replace(string, "'", "'\\''") "'"
}

function man_head(c,    page) {
    if (!option_count[c])
        die("aeprof has no command " c)
    page = c == "aeprof" ? c : "aeprof-" c
    print ".TH " toupper(page) " 1 " date " \"" version "\""
    print ".SH NAME\n" roff(page " - " purpose[c])
    print ".SH SYNOPSIS\n.B aeprof\n" roff(usage[c])
    printf ".SH DESCRIPTION\n%s", roff(summary[c])
}

function man_options(c,    n) {
    for (n = 1; n <= option_count[c]; n++) {
        print ".TP"
        print (short[c, n] != "" ? "\\fB\\-" short[c, n] "\\fR, " : "") \
            "\\fB" roff("--" long[c, n]) "\\fR" \
            (value[c, n] != "" ? " \\fI" roff(value[c, n]) "\\fR" : "")
        print roff(text[c, n]) "."
    }
}

function bash_options(c,    n, what) {
    print "    " c ") options=("
    for (n = 1; n <= option_count[c]; n++) {
        what = value[c, n] == "" ? "none" : kind(value[c, n])
        print "        [--" long[c, n] "]=" what (short[c, n] != "" ? " [-" short[c, n] "]=" what : "")
    }
    print "    ) ;;"
}

function zsh_options(c,    n, rest, again, action) {
    action["file"] = "_files"
    action["pid"] = "_sequence _pids"
    action["cgroup"] = "_files -/ -W /sys/fs/cgroup"
    action["text"] = " "
    print "    " c ") specs=("
    for (n = 1; n <= option_count[c]; n++) {
        again = text[c, n] ~ /repeatable/ ? "*" : ""
        rest = "[" replace(text[c, n], "]", "\\]") "]"
        if (value[c, n] != "")
            rest = rest ":" replace(value[c, n], ":", "\\:") ":" action[kind(value[c, n])]
        print "        " quoted(again "--" long[c, n] (value[c, n] != "" ? "=" : "") rest)
        if (short[c, n] != "")
            print "        " quoted(again "-" short[c, n] rest)
    }
    print "    ) ;;"
}

function fish_options(c,    n, action) {
    action["file"] = " -r -F"
    action["pid"] = " -x -a '(__fish_complete_pids)'"
    action["cgroup"] = " -x -a '(__aeprof_cgroups)'"
    action["text"] = " -x"
    for (n = 1; n <= option_count[c]; n++)
        print "complete -c aeprof -n '__aeprof_in " c "'" \
            (short[c, n] != "" ? " -s " short[c, n] : "") " -l " long[c, n] \
            (value[c, n] != "" ? action[kind(value[c, n])] : "") " -d " quoted(text[c, n])
}

function print_options(    i) {
    if (format == "man")
        man_options(subject)
    for (i = 0; i <= command_count; i++) {
        if (format == "bash")
            bash_options(commands[i])
        else if (format == "zsh")
            zsh_options(commands[i])
        else if (format == "fish")
            fish_options(commands[i])
    }
}

function print_commands(    i, c) {
    for (i = 1; i <= command_count; i++) {
        c = commands[i]
        if (format == "man")
            print ".TP\n.BR aeprof\\-" c " (1)\n" \
                toupper(substr(purpose[c], 1, 1)) roff(substr(purpose[c], 2)) "."
        else if (format == "bash")
            print "        " c
        else if (format == "zsh")
            print "        " quoted(c ":" purpose[c])
        else
            print "    printf '%s\\t%s\\n' " c " " quoted(purpose[c])
    }
}

BEGIN {
    commands[0] = "aeprof"
    purpose["aeprof"] = "profile actor programs with eBPF"
    subject = ARGV[1]
    gsub(/^.*\/(aeprof-)?|\.1\.in$/, "", subject)
    for (each = 0; each <= command_count; each++)
        read_help(commands[each])
    (program " --version") | getline version
}

/^@HEAD@$/ { man_head(subject); next }
/^@OPTIONS@$/ { print_options(); next }
/^@COMMANDS@$/ { print_commands(); next }
{ print replace(replace($0, "@VERSION@", version), "@PREFIX@", roff(prefix)) }

END { exit failed }
