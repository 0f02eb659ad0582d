# Turns each row of a table of published calls into a line for vectors.cpp.
function side(first,    column, text) {
    for (column = first; column < first + 5; column++)
        if ($column != "-")
            text = text ", " $column
    return text
}

BEGIN { FS = "\t" }
NR > 1 && $4 == "-" {
    printf "SELECT(\"%s\", %s, %d, \"%s\", \"%s\", %s(%sx%s%s))\n", $1, $3, $5, $18, $19, $2,
        $7 == "-" ? "" : $7 ", ", side(8), side(13)
}
NR > 1 && $4 != "-" {
    call = $2
    sub(/mac/, "mul", call)
    sum = $2 ~ /mac/ ? "zeros<decltype(" call "(x" side(8) ", z" side(13) "))>(), " : ""
    printf "MULTIPLY(\"%s\", %s, %s, %d, %d, \"%s\", \"%s\", %s(%sx%s, z%s))\n", $1, $3, $4, $5, $6,
        $18, $19, $2, sum, side(8), side(13)
}
