/* Changes a text word by word or line by line, so that it mostly still parses. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "fuzz.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzCMNPQRS"

enum { TRIES = 2000, MAX_WORD = 48, REMEMBERED = 128 };

typedef struct {
    size_t at, size;
} span;

typedef struct {
    uint8_t *data;
    size_t size, room;
    uint64_t *seed;
} draft;

static int is_in_word(int c)
{
    return isalnum(c) || c == '_' || c == '.' || c == '-' || c == '%';
}

static int is_in_line(int c)
{
    return c != '\n';
}

static span run_around(const draft *d, size_t at, int (*belongs)(int))
{
    size_t end = at;
    while (at > 0 && belongs(d->data[at - 1]))
        at--;
    while (end < d->size && belongs(d->data[end]))
        end++;
    return (span){at, end - at};
}

/* Each word has the same chance, whatever its length. Empty if none is met. */
static span pick_word(const draft *d, const char *initials)
{
    for (int i = 0; i < TRIES; i++) {
        size_t at = random_below(d->seed, d->size);
        if (d->data[at] && strchr(initials, d->data[at]) && !(at && is_in_word(d->data[at - 1])))
            return run_around(d, at, is_in_word);
    }
    return (span){0};
}

static size_t replace(const draft *d, span old, const void *with, size_t size)
{
    return replace_bytes(d->data, d->size, d->room, old.at, old.size, (onncc_bytes){with, size});
}

/* The word there, or else all that are like it past the first line, so that shapes still agree. */
static size_t replace_some(const draft *d, span old, const char *with, size_t size)
{
    uint8_t word[MAX_WORD];
    if (old.size == 0 || old.size > MAX_WORD || random_below(d->seed, 2))
        return replace(d, old, with, size);
    memcpy(word, d->data + old.at, old.size);
    draft next = *d;
    for (size_t at = run_around(d, 0, is_in_line).size; at < next.size; at++) {
        span found = run_around(&next, at, is_in_word);
        bool matches = found.size == old.size && memcmp(next.data + found.at, word, old.size) == 0;
        next.size = matches ? replace(&next, found, with, size) : next.size;
        at += run_around(&next, at < next.size ? at : next.size, is_in_word).size;
    }
    return next.size;
}

static const char *pick_from(const draft *d, const char *words, size_t *length)
{
    const char *word = words + random_below(d->seed, strlen(words));
    while (word > words && word[-1] != ' ')
        word--;
    *length = strcspn(word, " ");
    return word;
}

static size_t change_number(const draft *d)
{
    span old = pick_word(d, "-0123456789");
    char digits[32];
    size_t length = (size_t)snprintf(digits, sizeof digits, "%" PRId64, awkward_number(d->seed));
    const char *new =
        memchr(d->data + old.at, '.', old.size)
            ? pick_from(d, "0.0 -1.0 0.5 3.0 1e-40 1e9 -1e19 1e38 1e308 inf nan", &length)
            : digits;
    return replace_some(d, old, new, length);
}

/* One item more or fewer in a list. */
static size_t change_count(const draft *d)
{
    span item = pick_word(d, "%-0123456789");
    char text[64];
    int length = snprintf(text, sizeof text, "%.*s,", item.size < 32 ? (int)item.size : 32,
                          d->data + item.at);
    if (random_below(d->seed, 2))
        return replace(d, (span){item.at, 0}, text, (size_t)length);
    item.size += item.at + item.size < d->size && d->data[item.at + item.size] == ',';
    return replace(d, item, "", 0);
}

/* IR text's element types. */
static size_t change_type(const draft *d)
{
    span old = pick_word(d, "fiub");
    size_t length = 0;
    const char *new =
        pick_from(d, "f16 f32 f64 bf16 i4 u4 i8 u8 i16 u16 i32 u32 i64 u64 bool", &length);
    bool is_type = old.at + old.size < d->size && d->data[old.at + old.size] == '[';
    return is_type ? replace_some(d, old, new, length) : change_number(d);
}

static size_t change_name(const draft *d)
{
    const char *initials = random_below(d->seed, 2) ? "%" : LETTERS;
    span old = pick_word(d, initials);
    span new = pick_word(d, initials);
    return replace(d, old, d->data + new.at, new.size);
}

/* A word that stood before the same character in an earlier input, such as another operator. */
static size_t borrow_name(const draft *d)
{
    static char remembered[UINT8_MAX + 1][REMEMBERED][MAX_WORD];
    span old = pick_word(d, LETTERS);
    size_t end = old.at + old.size;
    char(*words)[MAX_WORD] = remembered[end < d->size ? d->data[end] : 0];
    char *slot = words[random_below(d->seed, REMEMBERED)];
    char new[MAX_WORD];
    memcpy(new, slot, MAX_WORD);
    snprintf(slot, MAX_WORD, "%.*s", (int)old.size, d->data + old.at);
    return *new ? replace(d, old, new, strlen(new)) : change_number(d);
}

static size_t change_line(const draft *d)
{
    span line = run_around(d, random_below(d->seed, d->size), is_in_line);
    line.size += line.at + line.size < d->size;
    span place = {run_around(d, random_below(d->seed, d->size), is_in_line).at, 0};
    return random_below(d->seed, 2) ? replace(d, line, "", 0)
                                    : replace(d, place, d->data + line.at, line.size);
}

size_t mutate_text(uint8_t *data, size_t size, size_t room, uint64_t *seed)
{
    static size_t (*const changes[])(const draft *) = {change_number, change_number, change_number,
                                                       change_number, change_count,  change_type,
                                                       change_name,   borrow_name,   change_line};
    draft d = {data, size, room, seed};
    return size ? changes[random_below(seed, sizeof changes / sizeof *changes)](&d) : 0;
}
