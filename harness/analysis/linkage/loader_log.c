/* Reads glibc's log. Each line starts with a process id, a colon and a tab. One dlopen() writes, in order:
 *
 *     file=NAME [0];  dynamically loaded by CALLER [0]
 *     object=PATH [0]
 *      scope 0: PATH...                      the program comes first, except with RTLD_DEEPBIND
 *     relocation processing: PATH (lazy)     for the library and for each new dependency
 *     binding file USER [0] to SUPPLIER [0]: normal symbol `NAME' [VERSION]
 *     add PATH [0] to global scope
 *
 * The runner adds importing=MODULE before each import. The program's own output lies in between. */
#include "analysis/linkage/linkage.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NO_LIBRARY SIZE_MAX

struct reader {
    struct linkage linkage;
    const char *import;
    enum { BETWEEN_OPENS, BEFORE_OBJECT, BEFORE_SCOPE } state;
    size_t root;
};

static bool skip(char **line, const char *prefix) {
    bool found = starts_with(*line, prefix);
    *line += found ? strlen(prefix) : 0;
    return found;
}

/* Ends the text before `separator`, and gives what follows it, or NULL. */
static char *cut(char *text, const char *separator) {
    char *at = text ? strstr(text, separator) : NULL;
    if (at)
        *at = 0;
    return at ? at + strlen(separator) : NULL;
}

/* Finds or adds a library. One that first appears in a binding is taken to have been loaded before the
 * imports, unless the log later shows its relocation. */
static size_t library_at(struct reader *reader, const char *path, bool loading) {
    struct linkage *linkage = &reader->linkage;
    for (size_t i = linkage->library_count; i--;)
        if (strcmp(linkage->libraries[i].path, path) == 0)
            return i;
    size_t index = linkage->library_count;
    *APPEND(linkage->libraries, linkage->library_count) =
        (struct library){.path = path,
                         .import = loading ? reader->import : NULL,
                         .root = loading && reader->root != NO_LIBRARY ? reader->root : index};
    return index;
}

static void read_binding(struct reader *reader, char *user) {
    char *supplier = cut(user, " [0] to "), *symbol = cut(cut(supplier, " [0]: "), " symbol `");
    if (!cut(symbol, "'"))
        return;
    struct binding binding = {library_at(reader, user, false), library_at(reader, supplier, false), symbol};
    *APPEND(reader->linkage.bindings, reader->linkage.binding_count) = binding;
}

static void read_relocation(struct reader *reader, char *path) {
    bool lazy = cut(path, " (lazy)") != NULL;
    size_t index = library_at(reader, path, true);
    struct library *library = &reader->linkage.libraries[index];
    library->lazy = lazy;
    library->import = reader->import;
    library->root = reader->root == NO_LIBRARY ? index : reader->root;
}

static void read_line(struct reader *reader, char *line) {
    if (skip(&line, "binding file ")) {
        read_binding(reader, line);
    } else if (skip(&line, "importing=")) {
        reader->import = line;
    } else if (starts_with(line, "file=") && strstr(line, "dynamically loaded by ")) {
        reader->state = BEFORE_OBJECT;
        reader->root = NO_LIBRARY;
    } else if (reader->state == BEFORE_OBJECT && skip(&line, "object=") && cut(line, " [0]")) {
        reader->root = library_at(reader, line, true);
        reader->state = BEFORE_SCOPE;
    } else if (reader->state == BEFORE_SCOPE && skip(&line, " scope 0: ")) {
        struct library *root = &reader->linkage.libraries[reader->root];
        root->deep = starts_with(line, root->path);
        reader->state = BETWEEN_OPENS;
    } else if (skip(&line, "relocation processing: ")) {
        read_relocation(reader, line);
    } else if (skip(&line, "add ") && cut(line, " [0] to global scope")) {
        size_t index = library_at(reader, line, false);
        reader->linkage.libraries[index].global = true;
    }
}

struct linkage linkage_read(char *log) {
    struct reader reader = {.root = NO_LIBRARY};
    char *start = strstr(log, ":\timporting=");
    while (start && start > log && start[-1] != '\n')
        start--;
    long process = start ? atol(start) : 0;
    for (char *rest = start, *line; (line = strsep(&rest, "\n"));)
        if (strtol(line, &line, 10) == process && skip(&line, ":\t"))
            read_line(&reader, line);
    return reader.linkage;
}

void linkage_free(struct linkage *linkage) {
    for (size_t i = 0; i < linkage->library_count; i++)
        strings_free(&linkage->libraries[i].defined);
    free(linkage->libraries);
    free(linkage->bindings);
}

static void for_each_section(const char *path, void (*visit)(Elf *, const GElf_Shdr *, Elf_Data *, void *),
                             void *result) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        Elf_Data *data =
            gelf_getshdr(section, &header) && header.sh_flags & SHF_ALLOC ? elf_getdata(section, NULL) : NULL;
        if (data && data->d_buf)
            visit(elf, &header, data, result);
    }
    elf_end(elf);
    close(fd);
}

static void collect_definitions(Elf *elf, const GElf_Shdr *header, Elf_Data *data, void *names) {
    GElf_Sym symbol;
    for (int i = 0; header->sh_type == SHT_DYNSYM && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(elf, header->sh_link, symbol.st_name);
        if (name && symbol.st_shndx != SHN_UNDEF)
            strings_add(names, "%s", name);
    }
}

static int compare_to_item(const void *name, const void *item) {
    return strcmp(name, *(char *const *)item);
}

bool library_defines(struct library *library, const char *symbol) {
    struct strings *defined = &library->defined;
    if (!library->examined) {
        for_each_section(library->path, collect_definitions, defined);
        strings_sort(defined);
        library->examined = true;
    }
    return defined->count &&
           bsearch(symbol, defined->items, defined->count, sizeof *defined->items, compare_to_item);
}

struct string_search {
    const char *prefix;
    char *found;
};

static void find_string(Elf *elf, const GElf_Shdr *header, Elf_Data *data, void *result) {
    (void)elf;
    struct string_search *search = result;
    if (search->found || header->sh_type != SHT_PROGBITS || header->sh_flags & (SHF_WRITE | SHF_EXECINSTR))
        return;
    const char *start = memmem(data->d_buf, data->d_size, search->prefix, strlen(search->prefix));
    if (start)
        search->found =
            format("%.*s", (int)strnlen(start, (const char *)data->d_buf + data->d_size - start), start);
}

char *library_string(const struct library *library, const char *prefix) {
    struct string_search search = {prefix, NULL};
    for_each_section(library->path, find_string, &search);
    return search.found;
}
