problem:
  shape: {dimensions: [C], data_spaces: [{name: W, projection: [[[C]]]}]}
architecture:
  local: [{name: DRAM, class: DRAM}, {name: mac, class: intmac}]
constraints: {target: DRAM, type: temporal, factors: C=1}
