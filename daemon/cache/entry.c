#include "daemon/cache/entry.h"

#include <inttypes.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/descriptor.h"
#include "rpc/message.h"

/* It is part of every name, so a new format never meets an old entry. */
#define FORMAT "onncc-cache-1"

enum {
    LENGTH_DIGITS = 12,
    FOOTER_BYTES = 1 + LENGTH_DIGITS + 1 + DIGEST_DIGITS + 1,
    MAX_RECORD_BYTES = 1 << 28,
};

static digest finish(struct sha256_ctx *state)
{
    uint8_t bytes[SHA256_DIGEST_SIZE];
    digest sum = {""};
    sha256_digest(state, sizeof bytes, bytes);
    base16_encode_update(sum.hex, sizeof bytes, bytes);
    return sum;
}

static digest digest_of_text(const char *text)
{
    struct sha256_ctx state;
    sha256_init(&state);
    sha256_update(&state, strlen(text), (const uint8_t *)text);
    return finish(&state);
}

digest digest_of_file(int descriptor)
{
    struct sha256_ctx state;
    sha256_init(&state);
    uint8_t block[1 << 16];
    for (uint64_t done = 0, size = descriptor_size(descriptor); done < size; done += sizeof block) {
        size_t count = size - done < sizeof block ? (size_t)(size - done) : sizeof block;
        if (!descriptor_read(descriptor, block, count, done))
            return (digest){""};
        sha256_update(&state, count, block);
    }
    return finish(&state);
}

bool digest_is_prefix_of(const char *text)
{
    return strspn(text, "0123456789abcdef") == DIGEST_DIGITS;
}

entry_name entry_name_for(json_t *subject, const char *suffix)
{
    json_t *whole = json_pack("[ss o]", FORMAT, suffix, subject);
    char *text = json_dumps(whole, JSON_COMPACT | JSON_SORT_KEYS);
    entry_name name;
    snprintf(name.text, sizeof name.text, "%s%s", digest_of_text(text).hex, suffix);
    free(text);
    json_decref(whole);
    return name;
}

static void make_footer(char footer[FOOTER_BYTES + 1], const char *record)
{
    snprintf(footer, FOOTER_BYTES + 1, "\n%0*" PRIu32 " %s\n", LENGTH_DIGITS,
             (uint32_t)strlen(record), digest_of_text(record).hex);
}

bool entry_seal(int descriptor, const entry_name *name, const json_t *record)
{
    json_t *whole = json_pack("{ss sO}", "name", name->text, "record", record);
    char *text = json_dumps(whole, JSON_COMPACT);
    char footer[FOOTER_BYTES + 1];
    make_footer(footer, text ? text : "");
    bool sealed = text && descriptor_write(descriptor, text, strlen(text)) &&
                  descriptor_write(descriptor, footer, FOOTER_BYTES);
    free(text);
    json_decref(whole);
    return sealed;
}

int entry_of_record(const entry_name *name, const json_t *record)
{
    int descriptor = descriptor_new();
    if (descriptor >= 0 && entry_seal(descriptor, name, record))
        return descriptor;
    descriptor_close(descriptor);
    return -1;
}

json_t *entry_record(int descriptor, const entry_name *name)
{
    uint64_t size = descriptor_size(descriptor);
    char footer[FOOTER_BYTES + 1] = "";
    if (size < FOOTER_BYTES ||
        !descriptor_read(descriptor, footer, FOOTER_BYTES, size - FOOTER_BYTES))
        return NULL;
    uint64_t length = strtoull(footer, NULL, 10);
    if (length > size - FOOTER_BYTES || length > MAX_RECORD_BYTES)
        return NULL;
    char *text = calloc(1, length + 1);
    char expected[FOOTER_BYTES + 1] = "";
    if (descriptor_read(descriptor, text, length, size - FOOTER_BYTES - length))
        make_footer(expected, text);
    json_t *whole = *expected && strcmp(footer, expected) == 0 ? json_loads(text, 0, NULL) : NULL;
    json_t *record = rpc_field_is(whole, "name", name->text)
                         ? json_incref(json_object_get(whole, "record"))
                         : NULL;
    json_decref(whole);
    free(text);
    return record;
}
