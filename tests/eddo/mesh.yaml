# Two meshes, one inside the other, in the flat format and with no constraints.
architecture:
  version: 0.3
  subtree:
    - name: system
      local:
        - name: DRAM
          class: DRAM
          attributes: {width: 32, word-bits: 8, shared_bandwidth: 8}
      subtree:
        - name: cluster[0..1]
          local:
            - name: buffer
              class: SRAM
              attributes: {depth: 64, width: 32, word-bits: 8, read_bandwidth: 6, write_bandwidth: 6}
          subtree:
            - name: PE[0..11]
              local:
                - name: registers
                  class: regfile
                  attributes: {entries: 20, word-bits: 8, meshX: 8}
                - name: mac[1..2]
                  class: intmac
                  attributes: {datawidth: 8, meshX: 8}

ERT:
  version: 0.4
  tables:
    - name: system.DRAM
      actions: [{name: read, energy: 256}, {name: write, energy: 250}, {name: update, energy: 260}]
    - name: system.cluster[0..1].buffer
      actions: [{name: read, energy: 6}, {name: write, energy: 7}, {name: update, energy: 8}]
    - name: system.cluster[0..1].PE[0..11].registers
      actions: [{name: read, energy: 0.25}, {name: write, energy: 0.5}, {name: update, energy: 0.75}]
    - name: system.cluster[0..1].PE[0..11].mac[1..2]
      actions: [{name: compute, energy: 0.5}]
