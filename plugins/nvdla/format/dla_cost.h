/* A first-order model of traffic and time, from descriptors alone. docs/nvdla-emulator.md has the
 * formulas. A chain is a run of ops that feed one another on the fly. */
#ifndef NVDLA_DLA_COST_H
#define NVDLA_DLA_COST_H

#include "dla_config.h"
#include "dla_descriptors.h"
#include "symbols.h"

typedef struct {
    uint64_t compute_cycles;
    uint64_t traffic_bytes, weight_bytes; /* the second is a part of the first */
} dla_cost;

RUNTIME_API dla_cost dla_op_cost(const dla_config *config, dla_engine engine, const dla_op *op,
                                 const dla_surface *surface);

/* The members of a chain compute side by side, and share the bus. */
static inline dla_cost dla_chain_add(dla_cost chain, dla_cost member)
{
    return (dla_cost){
        chain.compute_cycles > member.compute_cycles ? chain.compute_cycles : member.compute_cycles,
        chain.traffic_bytes + member.traffic_bytes, chain.weight_bytes + member.weight_bytes};
}

static inline uint64_t dla_chain_cycles(const dla_config *config, dla_cost chain)
{
    uint64_t moving = (uint64_t)dla_ceil((int64_t)chain.traffic_bytes, config->bus_bytes);
    return chain.compute_cycles > moving ? chain.compute_cycles : moving;
}

/* A guess at a power or a softmax on the host, in cycles of the DLA's clock: a hand-over to the
 * runtime's thread, then two conversions and an exponential for each element. */
static inline uint64_t dla_cpu_op_cycles(uint64_t elements)
{
    return 2000 + 60 * elements;
}

#endif
