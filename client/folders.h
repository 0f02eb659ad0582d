/* The folders that the client has to name: those of bundles, and temporary ones. */
#ifndef CLIENT_FOLDERS_H
#define CLIENT_FOLDERS_H

#include <jansson.h>

/* A name for each model: its file's without the ending. Those that would share one get their
 * ending back, or the names of the folders above them. The program ends if that is not enough. */
json_t *model_stems(char *const *paths, size_t count);

/* The program ends if it cannot be made. Removing it also frees the name. */
char *scratch_make(void);
void scratch_remove(char *scratch);

#endif
