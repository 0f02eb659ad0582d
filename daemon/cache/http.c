#include "daemon/cache/http.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/descriptor.h"
#include "rpc/message.h"

enum { MAX_TOKEN_BYTES = 16384, SLOWEST_BYTES_PER_S = 1 << 20, STALLED_BYTES_PER_S = 1 << 16 };

/* clang-format off */
#define CURL_FUNCTIONS(X) \
    X(easy_init) X(easy_setopt) X(easy_perform) X(easy_getinfo) X(easy_cleanup) X(easy_strerror) \
    X(slist_append) X(slist_free_all)
#define DECLARE(name) __typeof__(curl_##name) *name; /* NOLINT(bugprone-macro-parentheses) */
#define FIND(name) && (*(void **)&session->name = dlsym(library, "curl_" #name))
/* clang-format on */

struct http {
    const shared_cache_config *server;
    CURL_FUNCTIONS(DECLARE)
    CURL *handle; /* NULL if the session could not be opened */
    struct curl_slist *headers;
    char failure[CURL_ERROR_SIZE];
};

typedef struct {
    int descriptor; /* -1 for a body that is thrown away */
    uint64_t done, size;
} transfer;

#define SET(option, ...) (session->easy_setopt)(session->handle, CURLOPT_##option, __VA_ARGS__)

static RPC_PRINTF(2, 3) bool fail(http *session, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(session->failure, sizeof session->failure, format, arguments);
    va_end(arguments);
    return false;
}

static bool load_library(http *session)
{
    void *library = dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);
    return (library CURL_FUNCTIONS(FIND)) || fail(session, "%s", dlerror());
}

static bool add_token(http *session, const char *path)
{
    char text[MAX_TOKEN_BYTES + 1] = "";
    FILE *file = fopen(path, "re");
    if (!file)
        return fail(session, "cannot read %s: %s", path, strerror(errno));
    size_t size = fread(text, 1, MAX_TOKEN_BYTES, file);
    fclose(file);
    static const char space[] = " \t\r\n";
    const char *token = text + (strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    token += strspn(token, space);
    size_t length = strcspn(token, space);
    if (!length || size == MAX_TOKEN_BYTES ||
        token + length + strspn(token + length, space) != text + size)
        return fail(session, "%s must hold one token and nothing else", path);
    char header[sizeof text + 32];
    snprintf(header, sizeof header, "Authorization: Bearer %.*s", (int)length, token);
    session->headers = session->slist_append(session->headers, header);
    return true;
}

static size_t on_received(char *bytes, size_t size, size_t count, void *context)
{
    transfer *body = context;
    body->done += size * count;
    bool taken = body->done <= body->size &&
                 (body->descriptor < 0 || descriptor_write(body->descriptor, bytes, size * count));
    return taken ? size * count : 0;
}

static size_t on_wanted(char *bytes, size_t size, size_t count, void *context)
{
    transfer *body = context;
    size_t given = body->size - body->done < size * count ? body->size - body->done : size * count;
    if (!descriptor_read(body->descriptor, bytes, given, body->done))
        return CURL_READFUNC_ABORT;
    body->done += given;
    return given;
}

/* libcurl starts again if a connection that it kept has been closed. */
static int on_rewind(void *context, curl_off_t offset, int origin)
{
    (void)origin;
    ((transfer *)context)->done = (uint64_t)offset;
    return CURL_SEEKFUNC_OK;
}

/* Redirections are not followed, so the token goes nowhere else. */
http *http_open(const shared_cache_config *server)
{
    http *session = calloc(1, sizeof *session);
    session->server = server;
    if (!load_library(session) || (server->token_file && !add_token(session, server->token_file)))
        return session;
    signal(SIGPIPE, SIG_IGN);
    session->handle = session->easy_init();
    if (!session->handle) {
        fail(session, "libcurl does not start");
        return session;
    }
    session->headers = session->slist_append(session->headers, "Expect:");
    SET(HTTPHEADER, session->headers);
    SET(USERAGENT, "onncc/" PACKAGE_VERSION);
    SET(PROXY, server->proxy ? server->proxy : "");
    SET(NOPROXY, "");
    SET(NOSIGNAL, 1L);
    SET(ERRORBUFFER, session->failure);
    SET(CONNECTTIMEOUT_MS, (long)(server->timeout_s * 1000) + 1);
    SET(LOW_SPEED_LIMIT, (long)STALLED_BYTES_PER_S);
    SET(LOW_SPEED_TIME, (long)server->timeout_s + 1);
    SET(WRITEFUNCTION, on_received);
    SET(READFUNCTION, on_wanted);
    SET(SEEKFUNCTION, on_rewind);
    if (server->ca_file)
        SET(CAINFO, server->ca_file);
    return session;
}

void http_close(http *session)
{
    if (session && session->handle)
        session->easy_cleanup(session->handle);
    if (session && session->headers)
        session->slist_free_all(session->headers);
    free(session);
}

static http_status perform(http *session, const char *path, transfer *response, uint64_t bytes)
{
    const char *base = session->server->url;
    json_t *url = json_sprintf("%s%s%s", base, base[strlen(base) - 1] == '/' ? "" : "/", path);
    SET(URL, json_string_value(url));
    SET(WRITEDATA, response);
    SET(TIMEOUT_MS,
        (long)((session->server->timeout_s + (double)bytes / SLOWEST_BYTES_PER_S) * 1000) + 1);
    *session->failure = '\0';
    CURLcode code = session->easy_perform(session->handle);
    json_decref(url);
    long status = 0;
    (session->easy_getinfo)(session->handle, CURLINFO_RESPONSE_CODE, &status);
    if (status >= 300) {
        fail(session, "it answers with HTTP status %ld", status);
        return status == 404 ? HTTP_ABSENT : HTTP_FAILED;
    }
    if (code != CURLE_OK && !*session->failure)
        fail(session, "%s", session->easy_strerror(code));
    return response->done > response->size ? HTTP_TOO_LONG
           : code == CURLE_OK              ? HTTP_DONE
                                           : HTTP_FAILED;
}

http_status http_get(http *session, const char *path, int to, uint64_t most)
{
    if (!session->handle)
        return HTTP_FAILED;
    SET(HTTPGET, 1L);
    return perform(session, path, &(transfer){to, 0, most}, most);
}

http_status http_put(http *session, const char *path, int from)
{
    if (!session->handle)
        return HTTP_FAILED;
    transfer body = {from, 0, descriptor_size(from)};
    SET(UPLOAD, 1L);
    SET(READDATA, &body);
    SET(SEEKDATA, &body);
    SET(INFILESIZE_LARGE, (curl_off_t)body.size);
    return perform(session, path, &(transfer){-1, 0, UINT64_MAX}, body.size);
}

const char *http_failure(const http *session)
{
    return session->failure;
}
