#include "tree.h"

#include <dirent.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

char *read_file(const char *path, size_t *size)
{
    struct stat status;
    FILE *file = fopen(path, "re");
    if (!file || fstat(fileno(file), &status) != 0)
        err(2, "%s", path);
    char *bytes = calloc(1, (size_t)status.st_size + 1);
    *size = fread(bytes, 1, (size_t)status.st_size, file);
    fclose(file);
    return bytes;
}

static void add(tree *contents, const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return;
    tree_item item = {strdup(path)};
    item.bytes = S_ISDIR(status.st_mode) ? NULL : read_file(path, &item.size);
    contents->items = reallocarray(contents->items, contents->count + 1, sizeof item);
    contents->items[contents->count++] = item;
    struct dirent **entries = NULL;
    int count = item.bytes ? 0 : scandir(path, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        char inner[4096];
        const char *name = entries[i]->d_name;
        snprintf(inner, sizeof inner, "%s/%s", path, name);
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
            add(contents, inner);
        free(entries[i]);
    }
    free(entries);
}

tree tree_read(const char *folder)
{
    tree contents = {0};
    add(&contents, folder);
    return contents;
}

void tree_free(tree *contents)
{
    for (size_t i = 0; i < contents->count; i++) {
        free(contents->items[i].path);
        free(contents->items[i].bytes);
    }
    free(contents->items);
}

static bool has(const tree *contents, const tree_item *item)
{
    for (const tree_item *own = contents->items; own < contents->items + contents->count; own++)
        if (strcmp(own->path, item->path) == 0)
            return own->bytes && item->bytes
                       ? own->size == item->size && memcmp(own->bytes, item->bytes, own->size) == 0
                       : own->bytes == item->bytes;
    return false;
}

static const char *first_not_in(const tree *contents, const tree *other)
{
    for (size_t i = 0; i < contents->count; i++)
        if (!has(other, &contents->items[i]))
            return contents->items[i].path;
    return NULL;
}

const char *tree_difference(const tree *left, const tree *right)
{
    const char *path = first_not_in(left, right);
    return path ? path : first_not_in(right, left);
}

static bool create(const tree_item *item)
{
    if (!item->bytes)
        return mkdir(item->path, 0777) == 0;
    FILE *file = fopen(item->path, "we");
    bool written = file && fwrite(item->bytes, 1, item->size, file) == item->size;
    return file && fclose(file) == 0 && written;
}

void tree_restore(const char *folder, const tree *wanted)
{
    tree found = tree_read(folder);
    for (size_t i = found.count; i-- > 0;)
        if (!has(wanted, &found.items[i]) && remove(found.items[i].path) != 0)
            err(2, "%s", found.items[i].path);
    for (size_t i = 0; i < wanted->count; i++)
        if (!has(&found, &wanted->items[i]) && !create(&wanted->items[i]))
            err(2, "%s", wanted->items[i].path);
    tree_free(&found);
}
