KERNEL_FILES = \
    %D%/kernels/arrange.c \
    %D%/kernels/arrange.h \
    %D%/kernels/detect.c \
    %D%/kernels/element.c \
    %D%/kernels/element.h \
    %D%/kernels/integer.h \
    %D%/kernels/integer_linear.c \
    %D%/kernels/integer_pool.c \
    %D%/kernels/kernels.h \
    %D%/kernels/lanes.h \
    %D%/kernels/linear.c \
    %D%/kernels/map.c \
    %D%/kernels/move.c \
    %D%/kernels/packed.c \
    %D%/kernels/pool.c \
    %D%/kernels/product.c \
    %D%/kernels/product.h \
    %D%/kernels/reduce.c \
    %D%/kernels/requantise.c \
    %D%/kernels/round.c \
    %D%/kernels/scatter.c \
    %D%/kernels/tiles.c \
    %D%/kernels/tiles.h \
    %D%/kernels/walk.h
BUNDLE_FILES = \
    %D%/emit/harness/board.c \
    %D%/emit/harness/harness.c \
    %D%/emit/harness/harness.h \
    %D%/emit/harness/once.c \
    %D%/emit/page/charts.js \
    %D%/emit/page/report.css \
    %D%/emit/page/report.html.in \
    %D%/emit/page/report.js \
    %D%/emit/templates/board.mk.in \
    %D%/emit/templates/bundle.mk.in \
    %D%/emit/templates/describe.c.in \
    %D%/emit/templates/model.c.in \
    %D%/emit/templates/model.h.in \
    %D%/emit/templates/model.mk.in \
    %D%/emit/templates/native.mk.in \
    %D%/emit/templates/run-board.in \
    %D%/emit/templates/weights.c.in
NNEF_LIBRARY = %D%/import/nnef/standard.nnef
EXTRA_DIST += $(BUNDLE_FILES) $(NNEF_LIBRARY) schemas/onnx.proto

# Unit tests link this, and so reach what the shared library hides.
noinst_LTLIBRARIES += libcore.la
libcore_la_CPPFLAGS = $(CORE_CPPFLAGS)
libcore_la_LIBADD = $(JANSSON_LIBS) $(PROTOBUF_C_LIBS) $(NETTLE_LIBS) $(ZLIB_LIBS) $(LIBM)
CORE_CPPFLAGS = $(SDK_CPPFLAGS) -I$(top_srcdir)/core -I$(top_builddir) \
    $(JANSSON_CFLAGS) $(PROTOBUF_C_CFLAGS) $(NETTLE_CFLAGS) $(ZLIB_CFLAGS) $(ARCHIVE_CFLAGS)
libcore_la_SOURCES = $(KERNEL_FILES) \
    %D%/kernels/symbols.h \
    %D%/support/diagnostics.c \
    %D%/support/diagnostics.h \
    %D%/support/facts.c \
    %D%/support/facts.h \
    %D%/support/files.c \
    %D%/support/files.h \
    %D%/support/job.c \
    %D%/support/job.h \
    %D%/support/memory.c \
    %D%/support/memory.h \
    %D%/support/table.c \
    %D%/support/table.h \
    %D%/support/text.c \
    %D%/support/text.h \
    %D%/ir/attribute.c \
    %D%/ir/composites.c \
    %D%/ir/composites.h \
    %D%/ir/copy.c \
    %D%/ir/graph.c \
    %D%/ir/ir.h \
    %D%/ir/op.h \
    %D%/ir/ops.c \
    %D%/ir/print.c \
    %D%/ir/print.h \
    %D%/ir/quantised_shapes.c \
    %D%/ir/shapes.c \
    %D%/ir/shapes.h \
    %D%/ir/shorthand.c \
    %D%/ir/shorthand.h \
    %D%/ir/type.c \
    %D%/ir/type.h \
    %D%/ir/verify.c \
    %D%/ir/verify.h \
    %D%/ir/view.c \
    %D%/eval/builder.c \
    %D%/eval/builder.h \
    %D%/eval/call.c \
    %D%/eval/call.h \
    %D%/eval/interpret.c \
    %D%/eval/interpret.h \
    %D%/eval/tensor.c \
    %D%/eval/tensor.h \
    %D%/import/bindings.c \
    %D%/import/bindings.h \
    %D%/import/data.c \
    %D%/import/data.h \
    %D%/import/dataset.c \
    %D%/import/dataset.h \
    %D%/import/import.c \
    %D%/import/import.h \
    %D%/import/known.c \
    %D%/import/legalise.c \
    %D%/import/legalise.h \
    %D%/import/legaliser.h \
    %D%/import/lexer.c \
    %D%/import/lexer.h \
    %D%/import/npy.c \
    %D%/import/preview.c \
    %D%/import/preview.h \
    %D%/import/rulebook.c \
    %D%/import/text.c \
    %D%/import/wire.c \
    %D%/import/wire.h \
    %D%/import/nnef/arithmetic.c \
    %D%/import/nnef/call.c \
    %D%/import/nnef/container.c \
    %D%/import/nnef/container.h \
    %D%/import/nnef/convolution.c \
    %D%/import/nnef/datum.c \
    %D%/import/nnef/encodings.c \
    %D%/import/nnef/evaluate.c \
    %D%/import/nnef/expand.h \
    %D%/import/nnef/expression.c \
    %D%/import/nnef/model.c \
    %D%/import/nnef/operators.c \
    %D%/import/nnef/parse.c \
    %D%/import/nnef/parser.h \
    %D%/import/nnef/pool.c \
    %D%/import/nnef/quantise.c \
    %D%/import/nnef/resample.c \
    %D%/import/nnef/rules.h \
    %D%/import/nnef/scan.c \
    %D%/import/nnef/shape.c \
    %D%/import/nnef/syntax.h \
    %D%/import/nnef/tar.c \
    %D%/import/nnef/tar.h \
    %D%/import/nnef/tensor.c \
    %D%/import/nnef/tensor.h \
    %D%/import/nnef/variables.c \
    %D%/import/nnef/window.c \
    %D%/import/onnx/attention.c \
    %D%/import/onnx/control.c \
    %D%/import/onnx/einsum.c \
    %D%/import/onnx/elementwise.c \
    %D%/import/onnx/generate.c \
    %D%/import/onnx/index.c \
    %D%/import/onnx/length.c \
    %D%/import/onnx/lenient.c \
    %D%/import/onnx/linear.c \
    %D%/import/onnx/loss.c \
    %D%/import/onnx/microsoft.c \
    %D%/import/onnx/model.c \
    %D%/import/onnx/ngram.c \
    %D%/import/onnx/normalise.c \
    %D%/import/onnx/quantise.c \
    %D%/import/onnx/recurrent.c \
    %D%/import/onnx/reduce.c \
    %D%/import/onnx/resize.c \
    %D%/import/onnx/rule.c \
    %D%/import/onnx/rule.h \
    %D%/import/onnx/sample.c \
    %D%/import/onnx/select.c \
    %D%/import/onnx/sequence.c \
    %D%/import/onnx/shape.c \
    %D%/import/onnx/signal.c \
    %D%/import/onnx/tensor.c \
    %D%/import/onnx/tensor.h \
    %D%/import/onnx/window.c \
    %D%/passes/cleanup.c \
    %D%/passes/fold.c \
    %D%/passes/liveness.c \
    %D%/passes/liveness.h \
    %D%/passes/manager.c \
    %D%/passes/manager.h \
    %D%/passes/passes.h \
    %D%/passes/sink.c \
    %D%/quant/adapt.c \
    %D%/quant/adapt.h \
    %D%/quant/channels.c \
    %D%/quant/delicate.c \
    %D%/quant/delicate.h \
    %D%/quant/dialect.c \
    %D%/quant/dialect.h \
    %D%/quant/divide.c \
    %D%/quant/equalise.c \
    %D%/quant/form.c \
    %D%/quant/form.h \
    %D%/quant/held.c \
    %D%/quant/histogram.c \
    %D%/quant/histogram.h \
    %D%/quant/hoist.c \
    %D%/quant/insert.c \
    %D%/quant/layer.c \
    %D%/quant/layer.h \
    %D%/quant/layout.c \
    %D%/quant/lower.c \
    %D%/quant/measure.c \
    %D%/quant/passes.h \
    %D%/quant/ports.c \
    %D%/quant/product.c \
    %D%/quant/request.c \
    %D%/quant/rescale.c \
    %D%/quant/rescale.h \
    %D%/quant/rounding.c \
    %D%/quant/rounding.h \
    %D%/quant/rules.c \
    %D%/quant/rules.h \
    %D%/quant/sites.c \
    %D%/quant/sites.h \
    %D%/quant/source.c \
    %D%/quant/source.h \
    %D%/quant/table.c \
    %D%/quant/unsign.c \
    %D%/quant/widen.c \
    %D%/host/cpu.c \
    %D%/host/host.h \
    %D%/host/select.c \
    %D%/memory/budget.c \
    %D%/memory/check.c \
    %D%/memory/fit.c \
    %D%/memory/fit.h \
    %D%/memory/levels.c \
    %D%/memory/pack.c \
    %D%/memory/pack.h \
    %D%/memory/passes.h \
    %D%/memory/plan.c \
    %D%/memory/plan.h \
    %D%/memory/rehearse.c \
    %D%/memory/reorder.c \
    %D%/memory/rows.c \
    %D%/memory/rows.h \
    %D%/memory/search.c \
    %D%/memory/search.h \
    %D%/memory/share.c \
    %D%/memory/share.h \
    %D%/memory/shortage.c \
    %D%/memory/shortage.h \
    %D%/memory/skyline.c \
    %D%/memory/skyline.h \
    %D%/memory/split.c \
    %D%/memory/split.h \
    %D%/memory/stream.c \
    %D%/memory/stream.h \
    %D%/memory/timeline.c \
    %D%/memory/timeline.h \
    %D%/mapping/arrays/arrange.c \
    %D%/mapping/arrays/arrange.h \
    %D%/mapping/arrays/arrays.h \
    %D%/mapping/arrays/choose.c \
    %D%/mapping/arrays/codings.c \
    %D%/mapping/arrays/codings.h \
    %D%/mapping/arrays/convolutions.c \
    %D%/mapping/arrays/copies.c \
    %D%/mapping/arrays/layout.c \
    %D%/mapping/arrays/layout.h \
    %D%/mapping/arrays/offload.c \
    %D%/mapping/arrays/probe.c \
    %D%/mapping/arrays/recode.c \
    %D%/mapping/arrays/screen.c \
    %D%/mapping/arrays/transposes.c \
    %D%/mapping/arrays/windows.c \
    %D%/mapping/code.c \
    %D%/mapping/device.h \
    %D%/mapping/far.c \
    %D%/mapping/generator.c \
    %D%/mapping/host.c \
    %D%/mapping/layer.c \
    %D%/mapping/lean.c \
    %D%/mapping/mapper.c \
    %D%/mapping/mapper.h \
    %D%/mapping/narrow.c \
    %D%/mapping/near.c \
    %D%/mapping/nest/anneal.c \
    %D%/mapping/nest/enumerate.c \
    %D%/mapping/nest/nest.c \
    %D%/mapping/nest/search.c \
    %D%/mapping/nest/search.h \
    %D%/mapping/offload.c \
    %D%/mapping/partition.c \
    %D%/mapping/passes.h \
    %D%/mapping/platform.c \
    %D%/mapping/platform.h \
    %D%/mapping/programs.c \
    %D%/mapping/regions.c \
    %D%/mapping/schedule.c \
    %D%/mapping/schedule.h \
    %D%/mapping/stages.c \
    %D%/mapping/ungroup.c \
    %D%/mapping/work.h \
    %D%/mapping/write.c \
    %D%/emit/bundle.c \
    %D%/emit/bundle.h \
    %D%/emit/ceilings.c \
    %D%/emit/ceilings.h \
    %D%/emit/folder.c \
    %D%/emit/folder.h \
    %D%/emit/layers.c \
    %D%/emit/layers.h \
    %D%/emit/report.c \
    %D%/emit/template.c \
    %D%/emit/template.h \
    %D%/verify/accuracy.c \
    %D%/verify/accuracy.h \
    %D%/verify/build.c \
    %D%/verify/compare.c \
    %D%/verify/compare.h \
    %D%/verify/diverge.c \
    %D%/verify/diverge.h \
    %D%/verify/fidelity.c \
    %D%/verify/fidelity.h \
    %D%/verify/samples.c \
    %D%/verify/samples.h \
    %D%/verify/subject.c \
    %D%/verify/subject.h \
    %D%/driver/archive.c \
    %D%/driver/archive.h \
    %D%/driver/compile.c \
    %D%/driver/execute.c \
    %D%/driver/host.c \
    %D%/driver/identity.c \
    %D%/driver/identity.h \
    %D%/driver/judge.c \
    %D%/driver/judge.h \
    %D%/driver/methods.h \
    %D%/driver/pipeline.c \
    %D%/driver/pipeline.h \
    %D%/driver/target.c \
    %D%/driver/target.h
nodist_libcore_la_SOURCES = \
    schemas/onnx.pb-c.c schemas/onnx.pb-c.h %D%/kernel_sources.c %D%/bundle_sources.c \
    %D%/nnef_sources.c
BUILT_SOURCES += $(nodist_libcore_la_SOURCES)

lib_LTLIBRARIES += libonncc.la
libonncc_la_SOURCES =
libonncc_la_LIBADD = libcore.la
# The build id stands for the library in the cache's keys.
libonncc_la_LDFLAGS = -version-info 1:0:0 -Wl,--build-id=sha1 \
    -Wl,--version-script=$(top_srcdir)/plugin-sdk/libonncc.map
EXTRA_libonncc_la_DEPENDENCIES = plugin-sdk/libonncc.map

%.pb-c.c %.pb-c.h: %.proto
	$(AM_V_GEN)$(MKDIR_P) schemas && $(PROTOC) --proto_path=$(top_srcdir) --c_out=. $*.proto

%D%/kernel_sources.c: $(KERNEL_FILES)
	$(AM_V_GEN)$(MKDIR_P) %D% && $(EMBED) kernel_sources $^ >$@.tmp && mv $@.tmp $@

%D%/bundle_sources.c: $(BUNDLE_FILES)
	$(AM_V_GEN)$(MKDIR_P) %D% && $(EMBED) bundle_sources $^ >$@.tmp && mv $@.tmp $@

%D%/nnef_sources.c: $(NNEF_LIBRARY)
	$(AM_V_GEN)$(MKDIR_P) %D% && $(EMBED) nnef_sources $^ >$@.tmp && mv $@.tmp $@
