# Irregular numbers from -0.25 to 0.25, in any shape.
function Weights.of() {
  %shape = onnx.Constant:17 {value_ints = @shape}
  %ones = onnx.ConstantOfShape:17 %shape {value = const f32[1] [1]}
  %row = const i64[1] [-1]
  %axis = const i64[] [0]
  %quarter = const f32[] [0.25]
  %flat = onnx.Reshape:17 %ones, %row
  %count = onnx.CumSum:17 %flat, %axis
  %square = onnx.Mul:17 %count, %count
  %noise = onnx.Sin:17 %square
  %scaled = onnx.Mul:17 %noise, %quarter
  %weights = onnx.Reshape:17 %scaled, %shape
  return %weights
}

# Irregular signed bytes, of which many are the largest or the least.
function Bytes.of() {
  %weights = Weights.of {shape = @shape}
  %step = const f32[] [0.0016]
  %zero = const i8[] [0]
  %bytes = onnx.QuantizeLinear:17 %weights, %step, %zero
  return %bytes
}

# Onto unsigned bytes from -3.1 to 4.8, and back.
function Round.trip(%x) {
  %step = const f32[] [0.03125]
  %zero = const u8[] [100]
  %bytes = onnx.QuantizeLinear:17 %x, %step, %zero
  %y = onnx.DequantizeLinear:17 %bytes, %step, %zero
  return %y
}

function Quantised.weights() {
  %bytes = Bytes.of {shape = @shape}
  %step = onnx.Constant:17 {value_float = @step}
  %weights = onnx.DequantizeLinear:17 %bytes, %step
  return %weights
}
