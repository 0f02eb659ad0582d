# Given the lines of ONNCC_EDDO_PROFILE as $lines: whether the emulator counted what a report says.
[.layers[].mapping // empty] as $layers
| ($layers | length) > 0 and all($layers[]; . as $layer
  | [.executed.levels[] | .name as $level | .tensors | to_entries[]
     | {level: $level, tensor: .key} + (.value | del(.tile))] as $expected
  | [$lines[] | select(.programs == $layer.programs)]
  | length > 0 and all(.macs == $layer.executed.macs and (.buffers | sort) == ($expected | sort)))
