# Fills in a page's template. The first file has the rows of the code's tables, and the second is the
# template, whose lines are copied except for these:
#
#   @ids AREA...                    a table of the diagnostics whose ids start so
#   @id ID | MEANING | REMEDY       what the code does not say about an id, for a later @ids
#   @compute CLASS                  starts a table of the compute IR's operators
#   @op NAME... | INPUTS | RESULT   a row of it, whose attributes come from the op table
#   @onnx, @nnef                    a table of what that front end takes
#
# It fails unless the page and the code have the same diagnostics, or the same operators.
function complain(what) {
    print page ".md.in: " what >"/dev/stderr"
    failed = 1
}

function joined(list, between, item) {
    return list == "" ? item : item == "" || index(list, item) ? list : list between item
}

function code(words) {
    return words == "" ? "" : "`" words "`"
}

function span(least, most) {
    return least == most ? least : most == "any" ? least " or more" : least " to " most
}

function exit_statuses(id, statuses) {
    if (levels[id] ~ /error/)
        statuses = id ~ /^usage\./ ? 2 : 1
    return levels[id] ~ /fatal/ ? joined(statuses, " or ", 3) : statuses
}

function print_id(id) {
    if (meanings[id] == "")
        complain("no @id line says what " id " means")
    if (remedies[id] == "" && levels[id] ~ /error|fatal/)
        complain(id " has no remedy")
    print "| " code(id) " | " levels[id] " | " exit_statuses(id) " | " meanings[id] " | " remedies[id] " |"
    shown[id] = 1
}

function print_op(names, inputs, result, count, list, i, name, named) {
    count = split(names, list, " ")
    named = split(inputs, unused, ",")
    for (i = 1; i <= count; i++) {
        name = list[i]
        if (classes[name] != class)
            complain(name " is no " class " operator")
        else if (attributes[name] != attributes[list[1]])
            complain(name " and " list[1] " have different attributes")
        else if (most_inputs[name] == "any" ? inputs !~ /\.\.\.$/ : most_inputs[name] != named)
            complain(name " does not have the inputs " inputs)
        shown[name] = 1
    }
    print "| " code(names) " | " code(inputs) " | " code(attributes[list[1]]) " | " result " |"
}

NR == FNR {
    split($0, field, "\t")
    kind = field[1]
    name = field[2]
    if (kind == "diagnostic" && page == "diagnostics") {
        if (!(name in levels))
            wanted[++wanted_count] = name
        levels[name] = joined(levels[name], " or ", tolower(field[3]))
        meanings[name] = meanings[name] field[4]
        remedies[name] = joined(remedies[name], "; or ", field[5])
    } else if (kind == "compute" && page == "operators") {
        wanted[++wanted_count] = name
        classes[name] = field[3]
        most_inputs[name] = field[4]
        attributes[name] = field[5]
    } else if (kind == "onnx") {
        gsub(/[a-zA-Z]:/, "", field[6])
        onnx = onnx "\n| " name " | " span(field[3], field[4]) " | " field[5] " | " code(field[6]) " |"
    } else if (kind == "nnef") {
        if (!(field[3] in operations))
            titles[++title_count] = field[3]
        operations[field[3]] = operations[field[3]] " " name
    }
    next
}

FNR == 1 {
    print "<!-- `make update-docs` writes this page from the code and build-aux/manual/" page ".md.in. -->"
}

{
    split(substr($0, length($1) + 2), field, / [|] /)
}

$1 == "@id" {
    if (!(field[1] in levels))
        complain("nothing reports " field[1])
    if (meanings[field[1]] != "")
        complain("the library's table says what " field[1] " means already")
    meanings[field[1]] = field[2]
    remedies[field[1]] = joined(remedies[field[1]], "; or ", field[3])
}

$1 == "@ids" {
    print "| Id | Level | Exit | Meaning | Remedy |\n|---|---|---|---|---|"
    for (area = 2; area <= NF; area++)
        for (i = 1; i <= wanted_count; i++)
            if (index(wanted[i], $area ".") == 1)
                print_id(wanted[i])
}

$1 == "@compute" {
    class = $2
    print "| Operators | Inputs | Attributes | Result |\n|---|---|---|---|"
}

$1 == "@op" {
    print_op(field[1], field[2], field[3])
}

$1 == "@onnx" {
    print "| Operator | Inputs | Outputs, at most | Attributes |\n|---|---|---|---|" onnx
}

$1 == "@nnef" {
    print "| Group | Operations |\n|---|---|"
    for (i = 1; i <= title_count; i++)
        print "| " titles[i] " | " code(substr(operations[titles[i]], 2)) " |"
}

!/^@/

END {
    for (i = 1; i <= wanted_count; i++)
        if (!(wanted[i] in shown))
            complain("it leaves out " wanted[i])
    exit failed
}
