# A short chain of random layers as IR text, for with_weights. The first line is a comment with the
# input's dimensions, an L1 budget and flags. Run it with -v seed=N.
function below(limit) { seed = (seed * 1103 + 12347) % 1048573; return int(seed / 7) % limit }
function one_of(list,    items) { return items[1 + below(split(list, items))] }
function line(text) { body = body "  " text "\n" }
function made(text) { line("%v" ++count " = " text); return "%v" count }

# Sets `attributes`, and the new rows and columns.
function window(largest, dilates,    ky, kx, sy, sx, d, p, i) {
    ky = one_of("1 3 3 3 2 " largest); kx = below(3) ? ky : 1 + below(largest)
    sy = one_of("1 1 2 2 3"); sx = below(4) ? sy : 1 + below(2)
    d = dilates && !below(6) ? 2 : 1
    for (i = 0; i < 4; i++) p[i] = below(4) ? int((i % 2 ? kx : ky) / 2) : below(i % 2 ? kx : ky)
    if (rows + p[0] + p[2] <= (ky - 1) * d || columns + p[1] + p[3] <= (kx - 1) * d) return window(largest, dilates)
    rows = int((rows + p[0] + p[2] - (ky - 1) * d - 1) / sy) + 1
    columns = int((columns + p[1] + p[3] - (kx - 1) * d - 1) / sx) + 1
    taps = ky * kx; shape = ky "," kx
    attributes = "kernel_shape = [" shape "], strides = [" sy ", " sx "], pads = [" p[0] ", " p[1] ", " p[2] ", " p[3] "]"
    attributes = attributes (d > 1 ? ", dilations = [2, 2]" : "")
}

function weights(dims, number, depth) { return made("const f32[" dims "] WEIGHTS(" number ", " 1 / sqrt(depth) ")") }

function convolution(x, groups, filters,    w, b, each) {
    each = channels / groups
    w = weights(filters "," each "," shape, filters * each * taps, each * taps)
    b = weights(filters, filters, 50)
    channels = filters
    x = made("onnx.Conv:17 " x ", " w ", " b " {" attributes ", group = " groups "}")
    return below(2) ? made("onnx." one_of("Relu Relu Tanh") ":17 " x) : x
}

function layer(x,    kind, groups) {
    kind = one_of("conv conv conv depthwise depthwise grouped residual MaxPool AveragePool")
    if (kind == "residual") {
        taps = 9; shape = "3,3"; attributes = "pads = [1, 1, 1, 1]"
        return made("onnx.Add:17 " x ", " convolution(x, below(2) ? 1 : channels, channels))
    }
    window(kind ~ /Pool/ ? 3 : 5, kind !~ /Pool/)
    if (kind ~ /Pool/) return made("onnx." kind ":17 " x " {" attributes (kind == "MaxPool" ? "}" : ", count_include_pad = " below(2) "}"))
    if (kind == "conv") return convolution(x, 1, 1 + below(48))
    if (kind == "depthwise") return convolution(x, channels, channels)
    for (groups = 2 + below(3); groups > 1 && channels % groups; groups--) continue
    return convolution(x, groups, groups * (1 + below(9)))
}

BEGIN {
    seed = seed * 7919 + 1
    batch = one_of("1 1 1 2"); channels = 1 + below(40); rows = 5 + below(20); columns = 5 + below(20)
    dims = batch " " channels " " rows " " columns
    x = layer(layer("%x"))
    window(3, 0)
    x = convolution(x, 1, 2 + below(20))
    if (below(2)) {
        depth = channels * rows * columns
        x = made("onnx.Flatten:17 " x)
        if (depth < 1000) x = made("onnx.MatMul:17 " x ", " weights(depth ",11", depth * 11, depth))
    }
    print "# " dims " | " 6 + below(26) "K | " one_of("ne16=true ne16=true ne16=true ne16=false weight-bits=" 6 + below(2))
    gsub(" ", ",", dims)
    print "onncc-ir 1\ngraph(%x: f32[" dims "]) {\n" body "  return " x "\n}"
}
