# Fills in a man page, so that no option or setting is described twice. In the page,
#   @help PROGRAM        becomes the entries of PROGRAM --help, and their headings;
#   @table FILE HEADING  becomes the rows of the Markdown table whose first column has that heading;
#   @version@, @docdir@ and @plugindir@ become the variables of those names.

# Every `from` in the text, with no meaning given to & or \.
function replace(text, from, to,    done, at) {
    while ((at = index(text, from)) > 0) {
        done = done substr(text, 1, at - 1) to
        text = substr(text, at + length(from))
    }
    return done text
}

function escape(text) {
    return replace(replace(text, "\\", "\\e"), "-", "\\-")
}

# Links lose their addresses, and `code` is bold.
function prose(text,    parts, count, i) {
    gsub(/\]\([^)]*\)/, "\001", text)
    while (match(text, /\[[^[]*\001/))
        text = substr(text, 1, RSTART - 1) substr(text, RSTART + 1, RLENGTH - 2) substr(text, RSTART + RLENGTH)
    count = split(escape(text), parts, "`")
    text = "\\&" parts[1]
    for (i = 2; i <= count; i++)
        text = text (i % 2 ? "\\fR" : "\\fB") parts[i]
    return text
}

function fill_help(program,    command, line, heading, entries, is_open, gap) {
    command = "./" program " --help"
    while ((command | getline line) > 0) {
        if (line ~ /^  [^ ]/) {
            if (heading)
                print ".SS " heading
            sub(/^  /, "", line)
            gap = index(line "  ", "  ")
            print ".TP\n\\fB" escape(substr(line, 1, gap - 1)) "\\fR"
            line = substr(line, gap)
            heading = ""
            is_open = ++entries
        } else if (line !~ /^ /) {
            heading = line ~ /:$/ && line != "Options:" ? substr(line, 1, length(line) - 1) : ""
            is_open = 0
        }
        if (is_open && sub(/^ +/, "", line))
            print prose(line)
    }
    close(command)
    if (!entries) # It was built for another machine.
        print "See \\fB" escape(program " --help") "\\fR."
}

function fill_table(file, heading,    line, row, cells, count, meaning) {
    while ((getline line < file) > 0) {
        row = line !~ /^\|/ ? 0 : row ? row + 1 : index(line, "| " heading " |") == 1
        if (row <= 2)
            continue
        gsub(/ *\| */, "|", line)
        count = split(line, cells, "|")
        meaning = cells[count - 1] (cells[count - 1] ~ /\.$/ ? "" : ".")
        print ".TP\n" prose(cells[2]) "\n" prose(meaning)
        if (count > 4 && cells[3] != "")
            print prose("Default: " cells[3] ".")
    }
    close(file)
}

$1 == "@help" {
    fill_help($2)
    next
}

$1 == "@table" {
    fill_table(top "/" $2, $3)
    next
}

{
    $0 = replace(replace($0, "@docdir@", escape(docdir)), "@plugindir@", escape(plugindir))
    print replace($0, "@version@", version)
}
