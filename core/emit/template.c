#include "emit/template.h"

#include <ctype.h>
#include <string.h>

#include "support/job.h"
#include "support/text.h"

const char *onncc_source_text(const onncc_source *sources, const char *name)
{
    while (sources->name && !text_equal(sources->name, name))
        sources++;
    return sources->text;
}

table template_keys(onncc_job *job)
{
    table keys = {0};
    char *upper = text_copy(job, job->bundle_name, strlen(job->bundle_name));
    for (char *c = upper; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    table_put(job, &keys, "name", job->bundle_name);
    table_put(job, &keys, "NAME", upper);
    table_put(job, &keys, "target", job->target_name);
    return keys;
}

void template_set_number(onncc_job *job, table *keys, const char *key, size_t number)
{
    table_put(job, keys, key, onncc_format(job, "%zu", number));
}

void write_text(onncc_job *job, const char *name, const char *content)
{
    onncc_file_append(job, name, (onncc_bytes){content, strlen(content)});
}

static const char *fill(onncc_job *job, const char *template, const table *keys)
{
    text out = {.job = job};
    for (const char *at = template; *at;) {
        size_t length = *at == '@' ? strspn(at + 1, ALPHANUMERICS "_") : 0;
        const char *filling = length && at[length + 1] == '@'
                                  ? table_get(keys, text_copy(job, at + 1, length))
                                  : NULL;
        length = filling ? length + 2 : 1 + strcspn(at + 1, "@");
        text_add_bytes(&out, filling ? filling : at, filling ? strlen(filling) : length);
        at += length;
    }
    return text_string(&out);
}

const char *onncc_template_fill(onncc_job *job, const char *template)
{
    table keys = template_keys(job);
    return fill(job, template, &keys);
}

void template_write(onncc_job *job, const char *template, const table *keys, const char *name)
{
    write_text(job, name, fill(job, onncc_source_text(bundle_sources, template), keys));
}
