/* A build id is the linker's hash of a library. It is that of the code in memory, whatever has
 * become of the file, and it survives `strip`. */
#include "driver/code.h"

#include <dlfcn.h>
#include <elf.h>
#include <link.h>

#include "support/facts.h"
#include "support/memory.h"
#include "support/text.h"

typedef struct {
    const struct link_map *wanted;
    text id;
} id_search;

static void add_id_among(text *id, const unsigned char *notes, size_t size)
{
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) < size;) {
        const ElfW(Nhdr) *note = (const void *)(notes + at);
        at += sizeof *note + align_up(note->n_namesz, 4);
        for (size_t i = 0; note->n_type == NT_GNU_BUILD_ID && i < note->n_descsz; i++)
            text_add(id, "%02x", notes[at + i]);
        at += align_up(note->n_descsz, 4);
    }
}

static int read_if_wanted(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    id_search *search = context;
    if (object->dlpi_addr != search->wanted->l_addr)
        return false;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
         part++)
        if (part->p_type == PT_NOTE) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
            add_id_among(&search->id, (const void *)(object->dlpi_addr + part->p_vaddr),
                         part->p_memsz);
    return true;
}

static const char *build_id(onncc_job *job, const struct link_map *library)
{
    id_search search = {library, {.job = job}};
    dl_iterate_phdr(read_if_wanted, &search);
    return text_string(&search.id);
}

const char *code_of_onncc(onncc_job *job)
{
    static const char ours = 0;
    Dl_info symbol;
    struct link_map *library = NULL;
    return dladdr1(&ours, &symbol, (void **)&library, RTLD_DL_LINKMAP) ? build_id(job, library)
                                                                       : "";
}

/* The loader lists libraries in the order of their loading. Those that onncc links itself come
 * before the plugin, so another machine's C library does not make another key. */
const char *code_linked_by(onncc_job *job, const char *plugin)
{
    void *handle = dlopen(plugin, RTLD_NOW | RTLD_NOLOAD);
    struct link_map *library = NULL;
    if (!handle)
        return "";
    dlinfo(handle, RTLD_DI_LINKMAP, &library);
    text words = {.job = job};
    while (library && (library = library->l_next)) {
        const char *id = build_id(job, library);
        text_add(&words, "%s ", *id ? id : fact_learn(job, (fact){ASK_WHOLE, library->l_name}));
    }
    dlclose(handle);
    return text_string(&words);
}
