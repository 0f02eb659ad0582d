/* Each bundle has its own version of this file, which names its configuration. */
#define DLA_CHOSEN "nv_full"
