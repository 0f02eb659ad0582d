#include "daemon/config.h"

#include <err.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rpc/message.h"
#include "rpc/show.h"

enum { MAX_CONFIG_BYTES = 1 << 16, MAX_NUMBER = 1000000000, MAX_NAME_BYTES = 128 };

typedef enum { WHOLE, POSITIVE, SECONDS, SWITCH, PATH, URL, WORDS, TEXT_MAP } setting_type;

static const char *const expectations[] = {
    [WHOLE] = "a whole number from 0 up",
    [POSITIVE] = "a whole number from 1 up",
    [SECONDS] = "a number of seconds from 0.001 up",
    [SWITCH] = "true or false",
    [PATH] = "an absolute path",
    [URL] = "an http:// or https:// address without a password or a query",
    [WORDS] = "a list of strings: the program and its arguments",
    [TEXT_MAP] = "an object of strings",
};

/* clang-format off */
#define SETTING(member, type) {#member, offsetof(config, member), type}
/* clang-format on */

static const struct {
    const char *name;
    size_t offset;
    setting_type type;
} settings[] = {
    SETTING(jobs, POSITIVE),
    SETTING(idle_s, WHOLE),
    SETTING(log, PATH),
    SETTING(limits.connections, POSITIVE),
    SETTING(limits.queue, POSITIVE),
    SETTING(limits.queue_per_client, POSITIVE),
    SETTING(limits.parked, WHOLE),
    SETTING(limits.stall_s, SECONDS),
    SETTING(limits.timeout_s, SECONDS),
    SETTING(limits.memory_mb, POSITIVE),
    SETTING(cache.size_mb, WHOLE),
    SETTING(shared_cache.url, URL),
    SETTING(shared_cache.token_file, PATH),
    SETTING(shared_cache.ca_file, PATH),
    SETTING(shared_cache.proxy, URL),
    SETTING(shared_cache.read_only, SWITCH),
    SETTING(shared_cache.timeout_s, SECONDS),
    SETTING(launcher.command, WORDS),
    SETTING(launcher.environment, TEXT_MAP),
    SETTING(launcher.retries, WHOLE),
    SETTING(launcher.wait_s, SECONDS),
    SETTING(launcher.silence_s, SECONDS),
};

enum { SETTING_COUNT = sizeof settings / sizeof *settings };

static config defaults(void)
{
    cpu_set_t cores;
    return (config){
        .jobs = sched_getaffinity(0, sizeof cores, &cores) == 0 ? (unsigned)CPU_COUNT(&cores) : 1,
        .idle_s = 600,
        .limits = {.connections = 512,
                   .queue = 4096,
                   .queue_per_client = 1024,
                   .parked = 64,
                   .stall_s = 60,
                   .timeout_s = 120},
        .cache = {.size_mb = 5120},
        .shared_cache = {.timeout_s = 5},
        .launcher = {.retries = 2, .wait_s = 3600, .silence_s = 60},
    };
}

/* Addresses appear in warnings, so they must hold no secret. */
static bool is_plain_url(const char *text)
{
    return (strncmp(text, "http://", 7) == 0 || strncmp(text, "https://", 8) == 0) &&
           !strpbrk(text, "@?# \t\r\n");
}

static bool holds_only_strings(const json_t *given)
{
    bool valid = true;
    size_t index = 0;
    const char *key = NULL;
    const json_t *item = NULL;
    json_array_foreach (given, index, item)
        valid &= json_is_string(item);
    json_object_foreach ((json_t *)given, key, item)
        valid &= json_is_string(item);
    return valid;
}

static bool store(void *member, setting_type type, const json_t *given)
{
    const char *text = json_string_value(given);
    double number = json_number_value(given);
    switch (type) {
    case WHOLE:
    case POSITIVE:
        if (!json_is_number(given) || number < (type == POSITIVE) || number > MAX_NUMBER)
            return false;
        *(unsigned *)member = (unsigned)number;
        return *(unsigned *)member == number;
    case SECONDS:
        *(double *)member = number;
        return number >= 0.001 && number <= MAX_NUMBER;
    case SWITCH:
        *(bool *)member = json_is_true(given);
        return json_is_boolean(given);
    case PATH:
    case URL:
        *(const char **)member = text;
        return text && (type == PATH ? *text == '/' : is_plain_url(text));
    default:
        *(const json_t **)member = given;
        return (type == WORDS ? json_array_size(given) > 0 : json_is_object(given)) &&
               holds_only_strings(given);
    }
}

/* The first row that is `name`, or is in the section `name`. */
static size_t find_setting(const char *name)
{
    size_t length = strlen(name);
    size_t row = 0;
    while (row < SETTING_COUNT && (strncmp(settings[row].name, name, length) != 0 ||
                                   !strchr(".", settings[row].name[length])))
        row++;
    return row;
}

static void take_section(config *into, const char *path, const char *prefix, json_t *section)
{
    const char *key = NULL;
    json_t *given = NULL;
    json_object_foreach (section, key, given) {
        char name[MAX_NAME_BYTES];
        snprintf(name, sizeof name, "%.40s%s%.80s", prefix, *prefix ? "." : "", key);
        size_t row = find_setting(name);
        if (row == SETTING_COUNT)
            errx(EXIT_MISUSED, "%s: there is no setting \"%s\"", path, printable(name));
        bool is_section = strcmp(settings[row].name, name) != 0;
        if (is_section && json_is_object(given))
            take_section(into, path, name, given);
        else if (is_section ||
                 !store((char *)into + settings[row].offset, settings[row].type, given))
            errx(EXIT_MISUSED, "%s: \"%s\" must be %s", path, name,
                 is_section ? "an object" : expectations[settings[row].type]);
    }
}

static config take_all(const char *path, json_t *source)
{
    config taken = defaults();
    taken.source = source;
    take_section(&taken, path, "", source);
    return taken;
}

config config_from_json(json_t *source)
{
    return take_all("the supervisor's configuration", source);
}

static json_t *parse_file(const char *path)
{
    static char text[MAX_CONFIG_BYTES + 1];
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(text, 1, sizeof text, file) : 0;
    if (!file || ferror(file))
        err(EXIT_MISUSED, "cannot read %s", path);
    fclose(file);
    if (size > MAX_CONFIG_BYTES)
        errx(EXIT_MISUSED, "%s has more than %d bytes", path, MAX_CONFIG_BYTES);
    if (memchr(text, 0, size))
        errx(EXIT_MISUSED, "%s is not UTF-8 text", path);
    size_t start = strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    if (start + strspn(text + start, " \t\r\n") >= size)
        return json_object();
    json_error_t error;
    json_t *source = json_loadb(text + start, size - start, JSON_REJECT_DUPLICATES, &error);
    if (!source)
        errx(EXIT_MISUSED, "%s:%d: %s", path, error.line, printable(error.text));
    if (!json_is_object(source))
        errx(EXIT_MISUSED, "%s must hold a JSON object", path);
    return source;
}

config config_load(const char *path)
{
    static json_t *source; /* still reachable if a mistake ends the program */
    source = path ? parse_file(path) : json_object();
    return take_all(path, source);
}

char *config_find(void)
{
    const char *named = getenv("ONNCC_CONFIG");
    if (named && *named)
        return strdup(named);
    const char *own = getenv("XDG_CONFIG_HOME");
    const char *const places[][2] = {
        {own && *own ? own : getenv("HOME"), own && *own ? "" : "/.config"}, {"/etc", ""}};
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        char *path = NULL;
        if (!places[i][0] ||
            asprintf(&path, "%s%s/onncc/config.json", places[i][0], places[i][1]) < 0)
            continue;
        if (access(path, F_OK) == 0)
            return path;
        free(path);
    }
    return NULL;
}
