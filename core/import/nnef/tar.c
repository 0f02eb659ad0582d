/* zlib inflates and libarchive reads the tar, because libarchive's own gzip ignores the checksum.
 */
#include "import/nnef/tar.h"

#include <archive.h>
#include <archive_entry.h>
#include <dlfcn.h>
#include <string.h>
#include <zlib.h>

#include "eval/limits.h"
#include "support/text.h"

#define GZIP_MAGIC "\x1f\x8b"

/* An archive may unpack to this much, and to this many times its own size beyond that. Trained
 * weights shrink by a tenth, and pruned ones by perhaps ten times. */
enum { FREE_UNPACKED_BYTES = WORK_LIMIT(1 << 28), MAX_PACKING_RATIO = 32 };
enum { TAR_BLOCK_BYTES = 512, TAR_MAGIC_OFFSET = 257, GZIP_WINDOW_BITS = 16 + MAX_WBITS };

/* libarchive is loaded when an archive is met. With the libraries that it brings along, linking it
 * would be a third of what a cache hit costs. */
/* clang-format off */
#define ARCHIVE_FUNCTIONS(X) \
    X(entry_filetype) X(entry_hardlink) X(entry_pathname) X(entry_size) X(error_string) \
    X(read_data) X(read_free) X(read_new) X(read_next_header) X(read_open) X(read_open_memory) \
    X(read_support_format_tar)
#define DECLARE(name) __typeof__(archive_##name) *name; /* NOLINT(bugprone-macro-parentheses) */
#define FIND(name) && (*(void **)&u->lib.name = dlsym(library, "archive_" #name))
/* clang-format on */

typedef struct {
    onncc_job *job;
    const char *path;
    struct {
        ARCHIVE_FUNCTIONS(DECLARE)
    } lib;
    struct archive *reader;
    int64_t limit, inflated;
    z_stream stream;
    int status; /* zlib's last */
    unsigned char block[1 << 16];
} unpacker;

static unpacker *start_unpacker(onncc_job *job, const blob *file)
{
    unpacker *u = NEW(job, unpacker);
    u->job = job;
    u->limit = FREE_UNPACKED_BYTES + MAX_PACKING_RATIO * (int64_t)file->size;
    u->stream = (z_stream){.next_in = file->data, .avail_in = (uInt)file->size};
    if (inflateInit2(&u->stream, GZIP_WINDOW_BITS) != Z_OK)
        memory_exhausted(job);
    return u;
}

/* Returns the bytes now in the block: 0 at the end, and -1 for damage or too much. */
static la_ssize_t inflate_block(unpacker *u)
{
    z_stream *z = &u->stream;
    z->next_out = u->block;
    z->avail_out = sizeof u->block;
    while (u->status == Z_OK && z->avail_out) {
        u->status = inflate(z, Z_NO_FLUSH);
        if (u->status == Z_STREAM_END && text_starts_with((const char *)z->next_in, GZIP_MAGIC))
            u->status = inflateReset(z);
    }
    la_ssize_t count = z->next_out - u->block;
    u->inflated += count;
    return u->inflated <= u->limit && (count || u->status == Z_STREAM_END) ? count : -1;
}

static la_ssize_t next_block(struct archive *reader, void *context, const void **block)
{
    (void)reader;
    *block = ((unpacker *)context)->block;
    return inflate_block(context);
}

static bool starts_like_tar(const void *bytes, size_t size)
{
    return size >= TAR_BLOCK_BYTES &&
           text_starts_with((const char *)bytes + TAR_MAGIC_OFFSET, "ustar");
}

bool is_tar_archive(onncc_job *job, const blob *file)
{
    if (!text_starts_with(file->data, GZIP_MAGIC))
        return starts_like_tar(file->data, file->size);
    unpacker *u = start_unpacker(job, file);
    la_ssize_t count = inflate_block(u);
    inflateEnd(&u->stream);
    /* Unpacking says what is wrong with one that breaks off before its first header ends. */
    return count < TAR_BLOCK_BYTES ? u->status != Z_STREAM_END
                                   : starts_like_tar(u->block, (size_t)count);
}

static bool too_large(const unpacker *u)
{
    return FAIL(u->job,
                with_remedy(u->job, NNEF_LIMIT, "if you trust it, unpack it and give the folder"),
                NULL, "%s unpacks to more than %lld bytes, the limit for its size", u->path,
                (long long)u->limit);
}

static bool damaged(const unpacker *u)
{
    const char *cause = u->stream.msg ? u->stream.msg : u->lib.error_string(u->reader);
    return u->inflated > u->limit
               ? too_large(u)
               : FAIL(u->job, FILE_DAMAGED, NULL, "cannot read the archive %s: %s", u->path,
                      cause ? cause : "it is cut short");
}

static const char *without_dot(const char *name)
{
    while (name && text_starts_with(name, "./"))
        name += 2;
    return name;
}

static bool read_member(const unpacker *u, struct archive_entry *entry, const char *name,
                        table *members)
{
    onncc_job *job = u->job;
    const char *twin = without_dot(u->lib.entry_hardlink(entry));
    if (u->lib.entry_filetype(entry) == AE_IFLNK)
        return FAIL(job, with_remedy(job, NNEF_ARCHIVE, "pack the file itself, as tar -h does"),
                    NULL, "the entry \"%s\" of %s is a symbolic link", name, u->path);
    if (!twin && u->lib.entry_filetype(entry) != AE_IFREG)
        return true;
    if (!file_name_is_plain(name))
        return FAIL(job, NNEF_ARCHIVE, NULL, "the entry \"%s\" is not a path inside %s", name,
                    u->path);
    blob *content =
        twin ? table_get(members, twin) : blob_new(job, (size_t)u->lib.entry_size(entry));
    if (!content)
        return true;
    content->references += twin != NULL;
    blob_release(job, table_get(members, name));
    table_put(job, members, text_copy(job, name, strlen(name)), content);
    return twin || !content->size ||
           u->lib.read_data(u->reader, content->data, content->size) == (la_ssize_t)content->size ||
           damaged(u);
}

/* An entry states its size before its data, so too much is refused without being unpacked. */
static bool read_members(const unpacker *u, bool (*wanted)(const char *name), table *members)
{
    int64_t stated = 0;
    struct archive_entry *entry = NULL;
    for (int status; (status = u->lib.read_next_header(u->reader, &entry)) != ARCHIVE_EOF;) {
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return damaged(u);
        int64_t size = u->lib.entry_size(entry);
        if (size < 0 || size > u->limit - stated)
            return too_large(u);
        stated += size;
        const char *name = without_dot(u->lib.entry_pathname(entry));
        if (name && wanted(name) && !read_member(u, entry, name, members))
            return false;
    }
    return true;
}

static bool load_libarchive(unpacker *u)
{
    void *library = dlopen("libarchive.so.13", RTLD_NOW | RTLD_LOCAL);
    return (library ARCHIVE_FUNCTIONS(FIND)) ||
           FAIL(u->job,
                with_remedy(u->job, NNEF_ARCHIVE,
                            "install libarchive, or unpack it and give the folder"),
                NULL, "cannot read the archive %s: %s", u->path, dlerror());
}

bool tar_unpack(onncc_job *job, const char *path, const blob *file,
                bool (*wanted)(const char *name), table *members)
{
    bool is_compressed = text_starts_with(file->data, GZIP_MAGIC);
    unpacker *u = start_unpacker(job, file);
    u->path = path;
    if (!load_libarchive(u)) {
        inflateEnd(&u->stream);
        return false;
    }
    if (!(u->reader = u->lib.read_new()))
        memory_exhausted(job);
    u->lib.read_support_format_tar(u->reader);
    int opened = is_compressed ? u->lib.read_open(u->reader, u, NULL, next_block, NULL)
                               : u->lib.read_open_memory(u->reader, file->data, file->size);
    bool read = opened == ARCHIVE_OK ? read_members(u, wanted, members) : damaged(u);
    /* The checksum follows the end of the tar. */
    for (la_ssize_t count = is_compressed; read && count;)
        read = (count = inflate_block(u)) >= 0 || damaged(u);
    u->lib.read_free(u->reader);
    inflateEnd(&u->stream);
    return read;
}
