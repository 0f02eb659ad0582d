/* Each bundle has its own version of this file, from its layers and options. */
#define DIANA_USES_ANALOG 0
#define DIANA_NOISE_PERCENT 0
#define DIANA_NOISE_SEED 1
