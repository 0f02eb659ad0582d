/* A folder's whole contents, in memory. Any failure ends the program. */
#ifndef TESTS_FAULTS_TREE_H
#define TESTS_FAULTS_TREE_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    char *path;
    char *bytes; /* NULL for a folder */
    size_t size;
} tree_item;

/* In order, each folder before what it holds. A folder that is missing has no items. */
typedef struct {
    tree_item *items;
    size_t count;
} tree;

/* The caller frees these. A file's bytes are followed by a zero. */
char *read_file(const char *path, size_t *size);
tree tree_read(const char *folder);
void tree_free(tree *contents);

/* NULL if they are alike, or else the first path at which they differ. */
const char *tree_difference(const tree *left, const tree *right);
/* Makes `folder` hold `wanted` again, touching only what differs. */
void tree_restore(const char *folder, const tree *wanted);

#endif
