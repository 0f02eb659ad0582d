# A hierarchy that is no tree. The point (x, y) of an 8 by 6 grid takes weights from the buffer of
# its row y, inputs from that of its diagonal x + y, and sums from that of its column x.
architecture:
  version: 0.4
  nodes:
    - !Container
      name: chip
      attributes: {width: 8, datawidth: 8}
    - !Component
      name: DRAM
      class: DRAM
      attributes: {width: 64}
    - !Component
      name: global
      class: SRAM
      attributes: {depth: 8192, width: 64}
    - !Container
      name: point
      spatial: {meshX: 8, meshY: 6}
    - !Parallel
      nodes:
        - !Component
          name: row_buffer
          class: regfile
          attributes: {depth: 256, shared_by: row}
          constraints: {dataspace: {keep: [Weights]}}
        - !Component
          name: diagonal_buffer
          class: regfile
          attributes: {depth: 64, shared_by: diagonal}
          constraints: {dataspace: {keep: [Inputs]}}
        - !Component
          name: column_buffer
          class: regfile
          attributes: {depth: 32, width: 32, datawidth: 32, shared_by: column}
          constraints: {dataspace: {keep: [Outputs]}}
    - !Component
      name: mac
      class: intmac

# Picojoules for a row. They are our own round guesses.
ERT:
  tables:
    - {name: DRAM, actions: [{name: read, energy: 512}, {name: write, energy: 512}]}
    - {name: global, actions: [{name: read, energy: 14}, {name: write, energy: 12}]}
    - {name: row_buffer, actions: [{name: read, energy: 0.8}, {name: write, energy: 0.8}]}
    - {name: diagonal_buffer, actions: [{name: read, energy: 0.3}, {name: write, energy: 0.3}]}
    - {name: column_buffer, actions: [{name: read, energy: 0.7}, {name: write, energy: 0.7}]}
    - {name: mac, actions: [{name: compute, energy: 0.2}]}
