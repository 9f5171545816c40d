/* Which library an address is in, and what names that library on any machine and under any layout. */
#include "protocol/glibc.h"
#include "runtime/intercept/intercept.h"
#include "runtime/observe/parts.h"

#include <link.h>
#include <string.h>

#define DIGEST_SAMPLES 32 /* words of code; each may cost a page fault */

static struct {
    bool is_loaded;
    enum gs_library_role role;
} states[GS_MAX_LIBRARIES];

/* This is set in a program that has a sanitizer's runtime linked in or preloaded. */
extern void __sanitizer_print_stack_trace(void) __attribute__((weak, visibility("default")));

bool gs_has_sanitizer(void) {
    return __sanitizer_print_stack_trace != NULL;
}

static void write_hexadecimal(char *text, size_t capacity, const uint8_t *bytes, size_t count) {
    for (size_t i = 0; i < 2 * count && i + 1 < capacity; i++)
        text[i] = "0123456789abcdef"[bytes[i / 2] >> (i % 2 ? 0 : 4) & 0xf];
}

static size_t padded(size_t size, size_t alignment) {
    return (size + alignment - 1) & ~(alignment - 1);
}

static void read_build_id(struct gs_library *library, const ElfW(Phdr) * notes) {
    const uint8_t *at = (const uint8_t *)(library->bias + notes->p_vaddr), *end = at + notes->p_memsz;
    size_t alignment = notes->p_align == 8 ? 8 : 4;
    while (at + sizeof(ElfW(Nhdr)) <= end) {
        const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)at;
        const uint8_t *content = at + padded(sizeof *note + note->n_namesz, alignment);
        at = content + padded(note->n_descsz, alignment);
        if (at <= end && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof "GNU" &&
            memcmp(note + 1, "GNU", sizeof "GNU") == 0)
            write_hexadecimal(library->name.build_id, sizeof library->name.build_id, content, note->n_descsz);
    }
}

/* An edit that moves any code changes the size, or some of the samples. A library may have several segments
 * of code, with variables between them. */
static uint64_t digest_code(uint64_t digest, uintptr_t start, uint64_t size) {
    uint64_t word;
    digest += size;
    for (uint64_t i = 0; i < DIGEST_SAMPLES && size >= sizeof word; i++)
        if (gs_copy_safely(&word, (void *)(start + (size - sizeof word) * i / DIGEST_SAMPLES), sizeof word))
            digest = gs_mix(digest, word);
    return digest;
}

static void make_up_build_id(const struct dl_phdr_info *info, struct gs_library *library) {
    uint64_t digest = 0;
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum; part++)
        if (part->p_type == PT_LOAD && (part->p_flags & PF_X))
            digest = digest_code(digest, info->dlpi_addr + part->p_vaddr, part->p_memsz);
    write_hexadecimal(library->name.build_id, sizeof library->name.build_id, (uint8_t *)&digest,
                      sizeof digest);
}

static void describe(const struct dl_phdr_info *info, struct gs_library *library) {
    char program[1024] = "";
    if (!*info->dlpi_name)
        gs_syscall(SYS_readlink, "/proc/self/exe", program, sizeof program - 1);
    memset(library, 0, sizeof *library);
    strncpy(library->name.file, basename(*program ? program : info->dlpi_name),
            sizeof library->name.file - 1);
    library->bias = info->dlpi_addr;
    library->is_standard_module = gs_is_standard_library(info->dlpi_name);
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum; part++) {
        uintptr_t start = info->dlpi_addr + part->p_vaddr, end = start + part->p_memsz;
        if (part->p_type == PT_LOAD && (part->p_flags & PF_X)) {
            library->code_start = library->code_start ? library->code_start : start;
            library->code_end = end;
        } else if (part->p_type == PT_GNU_RELRO) {
            library->variables_start = end;
        } else if (part->p_type == PT_NOTE) {
            read_build_id(library, part);
        }
    }
    if (!*library->name.build_id)
        make_up_build_id(info, library);
}

static enum gs_library_role role_of(const struct gs_library *library) {
    const char *file = library->name.file;
    if (gs_is_our_code(library->code_start) || gs_is_loader(file) || strstr(file, "linux-vdso"))
        return GS_LIBRARY_UNLOGGED;
    return gs_is_libc(file) ? GS_LIBRARY_LIBC : GS_LIBRARY_OF_PROGRAM;
}

static unsigned library_count(void) {
    unsigned count = gs.channel->accesses.library_count;
    return count < GS_MAX_LIBRARIES ? count : GS_MAX_LIBRARIES;
}

/* A library keeps its index for as long as it comes back unchanged and at the same address. */
static int enter_in_table(struct dl_phdr_info *info, size_t size, void *unused) {
    (void)size, (void)unused;
    struct gs_access_log *log = &gs.channel->accesses;
    struct gs_library library;
    unsigned index = 0, count = library_count();
    describe(info, &library);
    while (index < count && memcmp(&log->libraries[index], &library, sizeof library) != 0)
        index++;
    if (index == GS_MAX_LIBRARIES)
        return 0;
    if (index == count) {
        log->libraries[index] = library;
        log->library_count = count + 1;
    }
    states[index].is_loaded = true;
    states[index].role = role_of(&library);
    return 0;
}

void gs_libraries_refresh(void) {
    memset(states, 0, sizeof states);
    dl_iterate_phdr(enter_in_table, NULL);
}

bool gs_library_is_loaded(unsigned library) {
    return states[library].is_loaded;
}

enum gs_library_role gs_library_role(unsigned library) {
    return states[library].role;
}

int gs_library_at(uintptr_t address) {
    const struct gs_library *libraries = gs.channel->accesses.libraries;
    for (unsigned i = 0, count = library_count(); i < count; i++)
        if (states[i].is_loaded && address >= libraries[i].code_start && address < libraries[i].code_end)
            return (int)i;
    return GS_NO_LIBRARY;
}

struct wanted {
    const struct gs_instruction *instruction;
    uintptr_t address;
    bool met_other_build;
};

/* The program itself goes by its build id alone, since an interpreter is copied under several names. */
static int match(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    struct wanted *wanted = data;
    const struct gs_library_name *name = &wanted->instruction->library;
    struct gs_library library;
    if (*info->dlpi_name && strncmp(basename(info->dlpi_name), name->file, sizeof name->file - 1) != 0)
        return 0;
    describe(info, &library);
    uintptr_t address = library.bias + wanted->instruction->offset;
    if (strncmp(library.name.build_id, name->build_id, sizeof name->build_id) != 0)
        wanted->met_other_build |= strncmp(library.name.file, name->file, sizeof name->file) == 0;
    else if (address >= library.code_start && address < library.code_end &&
             role_of(&library) == GS_LIBRARY_OF_PROGRAM)
        wanted->address = address;
    return wanted->address != 0;
}

uintptr_t gs_locate_instruction(unsigned index) {
    struct wanted wanted = {.instruction = &gs.plan.instructions[index]};
    dl_iterate_phdr(match, &wanted);
    if (!wanted.address && wanted.met_other_build)
        gs.channel->tally.other_builds |= 1u << index;
    return wanted.address;
}
