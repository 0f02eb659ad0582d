"""Models that ONNX's node tests do not cover, in ONNX's text syntax, against onnxruntime.

Each is given the same input x. One whose name starts with "refuse" must be refused.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx

from oracle.common import onncc, run_model, session, worst_error

X = np.array([[[[3, -1, 0, 255, 2], [1, 0, -4, 2, 255], [0, 7, 1, -2, 1]]]], np.float32)

# x's elements that are not 255, as `kept`, with a length that depends on data.
KEPT = """
    rest = Constant <value_ints = [-1]> ()
    flat = Reshape(x, rest)
    ignored = Constant <value_float = 255.0> ()
    wanted = Less(flat, ignored)
    kept = Compress(flat, wanted)
"""

# name: (opset, body)
CORNERS = {
    "align_corners_with_a_fractional_size": (13, """
        scales = Constant <value_floats = [1.0, 1.0, 1.5, 0.5]> ()
        y = Resize <mode = "linear", coordinate_transformation_mode = "align_corners"> (x, , scales)
    """),
    "unpool_into_the_original_shape": (13, """
        pooled, where = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (x)
        shape = Shape(x)
        y = MaxUnpool <kernel_shape = [2, 2], strides = [2, 2]> (pooled, where, shape)
    """),
    "pool_window_a_little_larger_than_the_input": (13, """
        y = MaxPool <kernel_shape = [4, 3], strides = [2, 2]> (x)
    """),
    "backward_slice_to_the_largest_integer": (13, """
        last = Constant <value_ints = [-1]> ()
        end = Constant <value_ints = [9223372036854775807]> ()
        y = Slice(x, last, end, last, last)
    """),
    "max_roi_pool": (13, """
        rois = Constant <value = float[3, 5] {0, 0, 0, 9, 5, 0, 3, 1, 7, 4, 0, 6, 2, 30, 9}> ()
        y = MaxRoiPool <pooled_shape = [2, 3], spatial_scale = 0.5> (x, rois)
    """),
    "sequence_map": (17, """
        rows = SplitToSequence <axis = 2> (x)
        mapped = SequenceMap(rows, x) <body = body (float[] row, float[] all) => (float[] z) {
            z = Sub(all, row)
        }>
        y = ConcatFromSequence <axis = 1, new_axis = 1> (mapped)
    """),
    "weighted_n_grams": (13, """
        shape = Constant <value_ints = [3, 5]> ()
        rows = Reshape(x, shape)
        tokens = Cast <to = 7> (rows)
        y = TfIdfVectorizer <mode = "TFIDF", min_gram_length = 1, max_gram_length = 2,
            max_skip_count = 2, ngram_counts = [0, 2], ngram_indexes = [3, 0, 1, 2],
            pool_int64s = [1, 255, 0, 1, 0, 255], weights = [0.5, 2.0, 3.0, 5.0]> (tokens)
    """),
    "old_batch_norm_in_training_mode": (9, """
        scale = Constant <value = float[1] {1.0}> ()
        bias = Constant <value = float[1] {2.0}> ()
        mean = Constant <value = float[1] {3.0}> ()
        variance = Constant <value = float[1] {4.0}> ()
        y, a, b, c, d = BatchNormalization(x, scale, bias, mean, variance)
    """),
    "indices_past_a_length_are_not_checked": (13, """
        rest = Constant <value_ints = [-1]> ()
        flat = Reshape(x, rest)
        three = Constant <value_float = 3.0> ()
        small = Less(flat, three)
        few = Compress(flat, small)
        indices = Cast <to = 7> (few)
        table = Constant <value = float[2, 1] {5.0, 6.0}> ()
        two = Constant <value_int = 2> ()
        wrapped = Mod(indices, two)
        ninety = Constant <value_int = 90> ()
        is_small = Less(few, three)
        guarded = Where(is_small, wrapped, ninety)
        y = Gather(table, guarded)
    """),
    "mean_over_a_length": (13, KEPT + "y = ReduceMean(kept)"),
    "minimum_over_a_length": (13, KEPT + "shifted = Add(kept, ignored) y = ReduceMin(shifted)"),
    "first_few_of_a_length": (13, KEPT + """
        start = Constant <value_ints = [0]> ()
        end = Constant <value_ints = [14]> ()
        y = Slice(kept, start, end)
    """),
    "fixed_dimensions_beside_a_length": (13, KEPT + """
        one = Constant <value_ints = [1]> ()
        column = Unsqueeze(kept, one)
        shape = Shape(column)
        width = Gather(shape, one)
        target = Concat <axis = 0> (rest, width, one)
        y = Reshape(column, target)
    """),
    "a_length_as_a_size": (13, KEPT + """
        shape = Shape(kept)
        two = Constant <value_ints = [2]> ()
        wide = Concat <axis = 0> (shape, two)
        ones = ConstantOfShape <value = float[1] {1.0}> (wide)
        column = Constant <value_ints = [0, 1]> ()
        standing = Reshape(kept, column)
        pairs = Expand(standing, wide)
        sums = Add(pairs, ones)
        y = Reshape(sums, rest)
    """),
    "sorting_within_a_length": (13, KEPT + """
        count = Shape(kept)
        y, where = TopK <largest = 0> (kept, count)
    """),
    "the_last_within_a_length": (13, KEPT + "y = Gather(kept, rest)"),
    "assigning_through_a_mask": (13, KEPT + """
        where = NonZero(wanted)
        tuples = Transpose(where)
        marks = Cast <to = 7> (wanted)
        count = ReduceSum(marks)
        squares = Mul(kept, kept)
        updates = Expand(squares, count)
        y = ScatterND(flat, tuples, updates)
    """),
    "suppression_within_a_length": (13, KEPT + """
        shape = Constant <value_ints = [1, -1, 1]> ()
        low = Reshape(kept, shape)
        size = Constant <value_float = 3.0> ()
        high = Add(low, size)
        boxes = Concat <axis = 2> (low, low, high, high)
        scores = Transpose <perm = [0, 2, 1]> (low)
        most = Constant <value_int = 99> ()
        overlap = Constant <value_float = 0.2> ()
        chosen = NonMaxSuppression(boxes, scores, most, overlap)
        y = Cast <to = 1> (chosen)
    """),
    "loop_obeys_the_bodys_condition": (13, """
        trips = Constant <value_int = 5> ()
        y = Loop(trips, , x) <body = body (int64 i, bool go, float[1, 1, 3, 5] v) => (more, w) {
            one = Constant <value_int = 1> ()
            more = Less(i, one)
            w = Add(v, v)
        }>
    """),
    "refuse_a_length_against_a_fixed_axis": (13, KEPT + "y = Sub(flat, kept)"),
    "refuse_a_softmax_over_a_length": (13, KEPT + "y = Softmax(kept)"),
    "refuse_rows_without_a_bound": (13, """
        trips = Constant <value_int = 2147483647> ()
        y = Loop(trips, "") <body = body (int64 i, bool go) => (more, row) {
            row = ReduceSum <keepdims = 0> (x)
            count = Cast <to = 1> (i)
            more = Less(count, row)
        }>
    """),
    "refuse_too_many_scales": (13, """
        codes = Cast <to = 3> (x)
        scales = Constant <value_floats = [1.0, 2.0]> ()
        y = DequantizeLinear(codes, scales)
    """),
    "refuse_a_kernel_shape_that_contradicts_the_filters": (13, """
        y = Conv <kernel_shape = [2, 2]> (x, x)
    """),
}  # fmt: skip


def holds(name: str, scratch: Path) -> bool:
    opset, body = CORNERS[name]
    header = f'<ir_version: 8, opset_import: ["" : {opset}]>'
    model = onnx.parser.parse_model(f"{header} g (float[1,1,3,5] x) => (float[] y) {{ {body} }}")
    path = scratch / "model.onnx"
    onnx.save(model, path)
    if name.startswith("refuse"):
        return bool(onncc("inspect", path)["exit"] == 1)
    expected = session(path, optimise=False).run(None, {"x": X})
    return worst_error(run_model(path, {"x": X}, scratch, "-t", "x86"), expected) < 1e-6


def main() -> int:
    failed = 0
    for name in CORNERS:
        with tempfile.TemporaryDirectory() as scratch:
            if not holds(name, Path(scratch)):
                failed += 1
                print(f"{name} fails")
    print(f"{len(CORNERS) - failed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
