# A row-stationary array after Eyeriss: 14 columns of 12 PEs, whose weights come straight from DRAM.
architecture:
  version: 0.4
  nodes:
    - !Component
      name: DRAM
      class: DRAM
      attributes: {width: 64, datawidth: 8}
    - !Component
      name: global
      class: SRAM
      attributes: {depth: 16384, width: 64, datawidth: 8, read_bandwidth: 16, write_bandwidth: 16}
      constraints: {dataspace: {keep_only: [Inputs, Outputs]}}
    - !Container
      name: column
      spatial: {meshX: 14}
      constraints: {spatial: {factors: N=1 C=1 P=1 R=1 S=1}}
    - !Container
      name: PE
      spatial: {meshY: 12}
      attributes: {width: 16, read_bandwidth: 2, write_bandwidth: 2}
      constraints: {spatial: {factors: N=1 P=1 Q=1 R=1}}
    - !Parallel
      nodes:
        - !Component
          name: input_pad
          class: regfile
          attributes: {depth: 12, datawidth: 8}
          constraints: {dataspace: {keep: [Inputs]}, temporal: {factors_only: N=1}}
        - !Component
          name: weight_pad
          class: regfile
          attributes: {depth: 192, datawidth: 8}
          constraints: {dataspace: {keep: [Weights]}, temporal: {factors: N=1 M=1 P=1 Q=1 S=1}}
        - !Component
          name: sum_pad
          class: regfile
          attributes: {depth: 16, datawidth: 16}
          constraints: {dataspace: {keep: [Outputs]}, temporal: {factors: N=1 C=1 R=1 S=1 P=1 Q=1}}
    - !Component
      name: mac
      class: intmac

# Picojoules for a row: Accelergy's estimates for 32 nm, to three digits.
ERT:
  tables:
    - {name: DRAM, actions: [{name: read, energy: 512}, {name: write, energy: 512}]}
    - name: global
      actions: [{name: read, energy: 18.2}, {name: write, energy: 14.1}, {name: leak, energy: 0.00565}]
    - name: input_pad
      actions: [{name: read, energy: 0.202}, {name: write, energy: 0.177}, {name: leak, energy: 0.000101}]
    - name: weight_pad
      actions: [{name: read, energy: 1.98}, {name: write, energy: 1.88}, {name: leak, energy: 0.00159}]
    - name: sum_pad
      actions: [{name: read, energy: 0.251}, {name: write, energy: 0.219}, {name: leak, energy: 0.000134}]
    - {name: mac, actions: [{name: compute, energy: 0.208}]}
