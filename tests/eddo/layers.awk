# Independent integer layers of random shapes, as IR text. Their results are whole sums, so no
# rounding hides a wrong one. Run it with -v seed=N -v count=N.
function below(limit) { seed = (seed * 1103 + 12347) % 1048573; return int(seed / 7) % limit }
function one_of(list,    items) { return items[1 + below(split(list, items))] }

function constant(name, type, dims, number,    list) {
    for (list = below(255) - 127; number > 1; number--) list = list ", " below(255) - 127
    body = body "  %" name " = const " type "[" dims "] [" list "]\n"
}

# Adds the input %xN, with its zero point %zN.
function input(n, dims,    is_signed) {
    is_signed = below(2)
    inputs = inputs (n > 1 ? ", " : "") "%x" n ": " (is_signed ? "i8[" : "u8[") dims "]"
    body = body "  %z" n " = const " (is_signed ? "i8" : "u8") "[] [" below(100) "]\n"
}

# Sets taps[i], stride[i], dilation[i], pad[i] and size[i].
function window(i,    reach) {
    taps[i] = one_of("1 2 3 3 3 4"); stride[i] = one_of("1 1 1 2 3"); dilation[i] = one_of("1 1 1 1 2")
    pad[i] = below(taps[i])
    reach = (one_of("1 2 3 4 4 6 6 8 17") - 1) * stride[i] + (taps[i] - 1) * dilation[i] + 1
    size[i] = reach > pad[i] ? reach - pad[i] : 1
}

function convolution(n, is_depthwise,    channels, filters, each) {
    channels = one_of("1 2 3 4 6 8"); filters = is_depthwise ? channels : one_of("1 2 4 6 8 19")
    each = is_depthwise ? 1 : channels
    window(1); window(2)
    input(n, one_of("1 1 1 2") "," channels "," size[1] "," size[2])
    constant("w" n, "i8", filters "," each "," taps[1] "," taps[2], filters * each * taps[1] * taps[2])
    body = body "  %y" n " = onnx.ConvInteger:17 %x" n ", %w" n ", %z" n " {group = " channels / each \
        ", strides = [" stride[1] ", " stride[2] "], dilations = [" dilation[1] ", " dilation[2] \
        "], pads = [" pad[1] ", 0, 0, " pad[2] "]}\n"
}

function product(n,    depth, columns) {
    depth = one_of("1 8 12 23 30"); columns = one_of("1 4 10 16")
    input(n, one_of("1 5 12 2,3") "," depth)
    constant("w" n, "i8", depth "," columns, depth * columns)
    body = body "  %y" n " = onnx.MatMulInteger:17 %x" n ", %w" n ", %z" n "\n"
}

BEGIN {
    seed = seed * 7919 + 1
    for (n = 1; n <= count; n++) {
        if (below(8)) convolution(n, !below(6)); else product(n)
        results = results (n > 1 ? ", " : "") "%y" n
    }
    print "onncc-ir 1\ngraph(" inputs ") {\n" body "  return " results "\n}"
}
