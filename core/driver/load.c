/* The dynamic loader dies of a file that is cut short, and says "no such file" of one for another
 * processor. So the ELF headers are read first, and its other messages are put in users' terms. */
#include "driver/load.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "emit/bundle.h"
#include "support/text.h"

#define ENTRY_POINT "onncc_plugin_register"

typedef ElfW(Ehdr) elf_header;

typedef struct {
    const char *cause; /* NULL if nothing is wrong */
    const char *remedy;
} defect;

static const char copy_again[] = "copy or build it again";
static const char upgrade[] = "upgrade onncc, or rebuild the plugin against this version's SDK";

/* The file */

static const elf_header *own_header(void)
{
    Dl_info library = {0};
    dladdr(upgrade, &library);
    return library.dli_fbase;
}

static const char *processor_of(onncc_job *job, const elf_header *header)
{
    static const struct {
        unsigned number;
        const char *name;
    } known[] = {{EM_386, "x86"},         {EM_X86_64, "x86-64"}, {EM_ARM, "Arm"},
                 {EM_AARCH64, "AArch64"}, {EM_RISCV, "RISC-V"},  {EM_PPC64, "POWER"},
                 {EM_S390, "IBM Z"}};
    bool is_swapped = header->e_ident[EI_DATA] != own_header()->e_ident[EI_DATA];
    unsigned number = is_swapped ? __builtin_bswap16(header->e_machine) : header->e_machine;
    const char *name = onncc_format(job, "machine %u", number);
    for (size_t i = 0; i < COUNT_OF(known); i++)
        name = known[i].number == number ? known[i].name : name;
    return onncc_format(job, "%d-bit %s%s", header->e_ident[EI_CLASS] == ELFCLASS32 ? 32 : 64,
                        header->e_ident[EI_DATA] == ELFDATA2MSB ? "big-endian " : "", name);
}

static uint64_t furthest(uint64_t end, uint64_t offset, uint64_t size)
{
    uint64_t other = offset + size < offset ? UINT64_MAX : offset + size;
    return other > end ? other : end;
}

static uint64_t promised_bytes(int file, const elf_header *header)
{
    ElfW(Phdr) segment;
    uint64_t end = furthest(0, header->e_phoff, header->e_phnum * sizeof segment);
    end = furthest(end, header->e_shoff, (uint64_t)header->e_shnum * header->e_shentsize);
    for (size_t i = 0; i < header->e_phnum; i++)
        if (pread(file, &segment, sizeof segment, (off_t)(header->e_phoff + i * sizeof segment)) ==
            sizeof segment)
            end = furthest(end, segment.p_offset, segment.p_filesz);
    return end;
}

static defect examine_contents(onncc_job *job, int file)
{
    static const char link_as_shared[] = "link the plugin with -shared -fPIC";
    elf_header header = {0};
    struct stat status;
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode))
        return (defect){"it is not a plain file", "give the plugin's .so file"};
    ssize_t count = read(file, &header, sizeof header);
    if (count < 0)
        return (defect){strerror(errno), copy_again};
    if (memcmp(header.e_ident, ELFMAG, count < SELFMAG ? (size_t)count : SELFMAG) != 0)
        return (defect){"it is not an ELF file", link_as_shared};
    if ((size_t)count < sizeof header)
        return (defect){onncc_format(job, "it is truncated, after %zd bytes", count), copy_again};
    const char *theirs = processor_of(job, &header);
    const char *ours = processor_of(job, own_header());
    if (!text_equal(theirs, ours))
        return (defect){onncc_format(job, "it is built for %s, and onncc for %s", theirs, ours),
                        "build it with this machine's compiler; only its bundles run on the chip"};
    if (header.e_type != ET_DYN)
        return (defect){"it is not a shared object", link_as_shared};
    uint64_t promised = promised_bytes(file, &header);
    if (promised > (uint64_t)status.st_size)
        return (defect){onncc_format(job, "it is truncated, after %lld of %llu bytes",
                                     (long long)status.st_size, (unsigned long long)promised),
                        copy_again};
    return (defect){0};
}

static defect examine_file(onncc_job *job, const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file < 0)
        return (defect){strerror(errno), "check the path and its permissions"};
    defect found = examine_contents(job, file);
    close(file);
    return found;
}

/* The loader's complaints */

/* What follows `start` in the message, up to one of `ends`. NULL if it has no such part. */
static const char *part_after(onncc_job *job, const char *message, const char *start,
                              const char *ends)
{
    const char *found = strstr(message, start);
    return found ? text_copy(job, found + strlen(start), strcspn(found + strlen(start), ends))
                 : NULL;
}

static defect explain_loader(onncc_job *job, const char *path, const char *message)
{
    const char *version = part_after(job, message, ": version `", "'");
    const char *symbol = part_after(job, message, "undefined symbol: ", ",");
    const char *missing = strstr(message, ": cannot open shared object file");
    const char *library = missing ? text_copy(job, message, (size_t)(missing - message)) : NULL;
    const char *own = version ? version : library;
    if (own && (text_starts_with(own, "ONNCC_") || text_starts_with(own, "libonncc.")))
        return (defect){onncc_format(job, "it needs the ABI of %s, which this onncc lacks", own),
                        upgrade};
    if (version)
        return (defect){onncc_format(job, "it needs %s, which this machine lacks", version),
                        "build it again on this machine"};
    if (library)
        return (defect){onncc_format(job, "it needs the library %s, which is missing", library),
                        "install that library, or link the plugin with an -rpath to it"};
    if (symbol)
        return (defect){onncc_format(job, "it needs the undefined symbol %s", symbol),
                        text_starts_with(symbol, "onncc_")
                            ? upgrade
                            : "link in the file or the library that defines it"};
    bool names_file = text_starts_with(message, onncc_format(job, "%s: ", path));
    return (defect){message + (names_file ? strlen(path) + 2 : 0), copy_again};
}

/* What it declares */

static defect examine_names(const onncc_registry *registry)
{
    onncc_job *job = registry->job;
    table seen = {0};
    for (size_t i = 0; i < registry->targets.count; i++) {
        const char *name = registry->targets.items[i]->name;
        if (table_get(&seen, name))
            return (defect){onncc_format(job, "it declares the duplicate target name %s", name),
                            "give each of its targets a name of its own"};
        table_put(job, &seen, name, name);
    }
    if (!registry->targets.count && !job_error_count(job))
        return (defect){"it declares no target", "call onncc_target_add in " ENTRY_POINT};
    return (defect){0};
}

static defect load_into(onncc_registry *registry, const char *path)
{
    onncc_job *job = registry->job;
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return explain_loader(job, path, onncc_format(job, "%s", dlerror()));
    int (*entry)(onncc_registry *) = NULL;
    *(void **)&entry = dlsym(library, ENTRY_POINT);
    if (!entry)
        return (defect){"it does not export " ENTRY_POINT,
                        "define that symbol as onncc/plugin.h declares it, with C linkage"};
    checkpoint before = checkpoint_take(job);
    int version = entry(registry);
    if (version >= 1 && version <= ONNCC_ABI_VERSION)
        return examine_names(registry);
    /* They were made of structs that this library cannot read. */
    checkpoint_forget_all(job, &before);
    return (defect){onncc_format(job, "it is built for ABI %d, and this onncc has ABI %d", version,
                                 ONNCC_ABI_VERSION),
                    version < 1 ? "return ONNCC_ABI_VERSION from " ENTRY_POINT : upgrade};
}

const onncc_registry *registry_load(onncc_job *job, const char *path)
{
    onncc_registry *registry = NEW(job, onncc_registry);
    registry->job = job;
    if (!path) {
        onncc_target_add(registry, REFERENCE_TARGET, "any-onncc-interpreter",
                         "the interpreter: slow, simple, and the same everywhere")
            ->precisions |= ONNCC_IN_F16;
        return registry;
    }
    defect found = examine_file(job, path);
    if (!found.cause)
        found = load_into(registry, path);
    if (found.cause)
        onncc_report(job, with_remedy(job, PLUGIN_LOAD, found.remedy), NULL, "cannot load %s: %s",
                     path, found.cause);
    return job_error_count(job) ? NULL : registry;
}
