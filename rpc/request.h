/* From command-line options to a job's parameters, for onncc and onncc-opt. A malformed argument
 * ends the program with a message. */
#ifndef RPC_REQUEST_H
#define RPC_REQUEST_H

#include <jansson.h>
#include <stdbool.h>

enum { OPTION_DIM = 256, OPTION_SHAPE, OPTION_CONST, OPTION_DUMP_AFTER, FIRST_OWN_OPTION };

/* clang-format off */
#define MODEL_SHORT_OPTIONS "t:X:v"
#define MODEL_OPTIONS \
    {"target", 1, NULL, 't'}, {"verbose", 0, NULL, 'v'}, {"dim", 1, NULL, OPTION_DIM}, \
    {"shape", 1, NULL, OPTION_SHAPE}, {"const", 1, NULL, OPTION_CONST}, \
    {"dump-after", 1, NULL, OPTION_DUMP_AFTER}
/* clang-format on */

/* With all that a job takes from its caller's surroundings: folder, umask, plugin path and
 * cache. */
json_t *request_new(void);
/* NULL if the environment names none. */
json_t *request_cache_folder(void);
bool request_always_recompiles(void);
/* False if `flag` is not one of MODEL_OPTIONS. */
bool request_take_option(json_t *params, int flag, const char *argument);

void request_set_text(json_t *params, const char *key, const char *text);
void request_add_word(json_t *params, const char *key, const char *word);
json_int_t whole_argument(const char *flag, const char *text, json_int_t min, json_int_t max);

#endif
