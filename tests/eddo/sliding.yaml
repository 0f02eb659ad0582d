# For mesh.yaml: PEs lie along a window's axis and step along it, so neighbours can forward inputs.
constraints:
  targets:
    - {target: DRAM, type: temporal, factors: S=1}
    - {target: buffer, type: temporal, permutation: S, factors: Q=1}
    - {target: buffer, type: spatial, permutation: Q, factors: S=1}
    - {target: registers, type: temporal, factors: Q=1}
    - {target: registers, type: dataspace, keep: [Inputs]}
