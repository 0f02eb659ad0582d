/* getopt_long without its abbreviations: a script that said --thr for --threads would break as soon
 * as a release added --threshold. It needs only the C library, so every program can use it. */
#ifndef CLI_EXACT_H
#define CLI_EXACT_H

#include <err.h>
#include <getopt.h>
#include <string.h>

/* An abbreviation is returned as an unknown option is: '?', with its word at argv[optind - 1]. */
static inline int getopt_exact(int argc, char **argv, const char *letters,
                               const struct option *options)
{
    int row = -1;
    int flag = getopt_long(argc, argv, letters, options, &row);
    const char *name = row < 0 ? NULL : options[row].name;
    if (!name || flag == '?' || flag == ':')
        return flag;
    int word = optind - 1 - (optarg == argv[optind - 1]);
    if (strcspn(argv[word] + 2, "=") == strlen(name))
        return flag;
    if (opterr && *letters != ':')
        warnx("write %s in full, as --%s", argv[word], name);
    optind = word + 1;
    optopt = 0;
    return '?';
}

#endif
