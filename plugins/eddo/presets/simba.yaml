# A weight-stationary array after Simba: 16 PEs of 4 lanes, each of which adds 4 products.
architecture:
  version: 0.4
  nodes:
    - !Container
      name: chip
      attributes: {width: 64, datawidth: 8}
    - !Component
      name: DRAM
      class: DRAM
    - !Component
      name: global
      class: SRAM
      attributes: {depth: 2048, width: 256}
      constraints: {dataspace: {keep_only: [Inputs, Outputs]}}
    - !Container
      name: PE
      spatial: {meshX: 16}
      constraints: {spatial: {factors: N=1 P=1 Q=1 R=1 S=1}}
    - !Component
      name: input_buffer
      class: SRAM
      attributes: {depth: 8192}
      constraints: {dataspace: {keep_only: [Inputs]}}
    - !Container
      name: lane
      spatial: {meshY: 4}
      constraints: {spatial: {factors: N=1 P=1 Q=1 R=1 S=1 C=1}}
    - !Component
      name: weight_buffer
      class: SRAM
      attributes: {depth: 4096}
      constraints: {dataspace: {keep_only: [Weights]}}
    - !Component
      name: accumulators
      class: regfile
      attributes: {depth: 128, width: 24, datawidth: 24}
      constraints: {dataspace: {keep_only: [Outputs]}}
    - !Container
      name: vector
      spatial: {meshY: 4}
      constraints: {spatial: {factors: N=1 P=1 Q=1 R=1 S=1 M=1 G=1}}
    - !Component
      name: weight_register
      class: regfile
      attributes: {depth: 1, width: 8}
      constraints: {dataspace: {keep_only: [Weights]}}
    - !Component
      name: mac
      class: intmac

# Picojoules for a row. They are our own round guesses, of the order of Accelergy's for 45 nm.
ERT:
  tables:
    - {name: DRAM, actions: [{name: read, energy: 512}, {name: write, energy: 512}]}
    - {name: global, actions: [{name: read, energy: 52}, {name: write, energy: 66}]}
    - {name: input_buffer, actions: [{name: read, energy: 18}, {name: write, energy: 18}]}
    - {name: weight_buffer, actions: [{name: read, energy: 12}, {name: write, energy: 12}]}
    - {name: accumulators, actions: [{name: read, energy: 3}, {name: write, energy: 3}]}
    - {name: weight_register, actions: [{name: read, energy: 0.02}, {name: write, energy: 0.02}]}
    - {name: mac, actions: [{name: compute, energy: 0.3}]}
