/* Loads the decoder without the dynamic loader. dlopen() would call malloc, take a lock that a parked thread
 * may hold, and put the library in the program's lists, so a run with a breakpoint would differ from one
 * without.
 *
 * This does for a library of pure functions only: it runs no constructor, loads no dependency, and gives the
 * library no thread-local storage. What it imports beyond a few string functions is left at address 0. */
#include "runtime/observe/x86_64/decoder.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#define LIBRARY_ADDRESS 0x240000000000ull /* a hint, far from where the program's own mappings go */
#define PAGE 4096ull
#define MOST_SEGMENTS 32
#define TAG_RELR 36 /* Older headers lack DT_RELR and DT_RELRSZ. */
#define TAG_RELR_SIZE 35
#define TAGS 40

struct image {
    uintptr_t base;
    uint64_t tags[TAGS], gnu_hash;
};

static bool map_segment(long fd, const Elf64_Phdr *segment, uintptr_t base) {
    uintptr_t skew = segment->p_vaddr % PAGE, start = base + segment->p_vaddr;
    uintptr_t file_end = start + segment->p_filesz, page_end = (file_end + PAGE - 1) & ~(PAGE - 1);
    int protection =
        PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    if (gs_syscall(SYS_mmap, start - skew, segment->p_filesz + skew, protection, MAP_PRIVATE | MAP_FIXED, fd,
                   segment->p_offset - skew) < 0)
        return false;
    if (segment->p_memsz > segment->p_filesz && (protection & PROT_WRITE))
        memset((void *)file_end, 0, page_end - file_end);
    return true;
}

static void read_tags(struct image *image, const Elf64_Dyn *entry) {
    for (; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_GNU_HASH)
            image->gnu_hash = entry->d_un.d_val;
        else if (entry->d_tag > 0 && entry->d_tag < TAGS)
            image->tags[entry->d_tag] = entry->d_un.d_val;
}

static bool map_image(long fd, struct image *image) {
    Elf64_Ehdr header = {0};
    Elf64_Phdr segments[MOST_SEGMENTS] = {0};
    gs_syscall(SYS_pread64, fd, &header, sizeof header, 0);
    long size = header.e_phnum * (long)sizeof *segments;
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phnum > MOST_SEGMENTS ||
        gs_syscall(SYS_pread64, fd, segments, size, header.e_phoff) != size)
        return false;
    const Elf64_Phdr *end = segments + header.e_phnum, *dynamic = NULL;
    uint64_t extent = 0;
    for (const Elf64_Phdr *segment = segments; segment < end; segment++) {
        if (segment->p_type == PT_LOAD && segment->p_vaddr + segment->p_memsz > extent)
            extent = segment->p_vaddr + segment->p_memsz;
        dynamic = segment->p_type == PT_DYNAMIC ? segment : dynamic;
    }
    long base = gs_syscall(SYS_mmap, LIBRARY_ADDRESS, extent, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base < 0 || !dynamic)
        return false;
    image->base = base;
    for (const Elf64_Phdr *segment = segments; segment < end; segment++)
        if (segment->p_type == PT_LOAD && !map_segment(fd, segment, base))
            return false;
    read_tags(image, (const Elf64_Dyn *)(base + dynamic->p_vaddr));
    return image->gnu_hash != 0;
}

static const Elf64_Sym *symbol_at(const struct image *image, size_t index) {
    return (const Elf64_Sym *)(image->base + image->tags[DT_SYMTAB]) + index;
}

static const char *name_of(const struct image *image, const Elf64_Sym *symbol) {
    return (const char *)(image->base + image->tags[DT_STRTAB]) + symbol->st_name;
}

static uintptr_t value_of(const struct image *image, const Elf64_Sym *symbol) {
    const struct {
        const char *name;
        void *function;
    } imports[] = {{"memcpy", memcpy}, {"memmove", memmove}, {"memset", memset}, {"strlen", strlen}};
    if (symbol->st_shndx != SHN_UNDEF)
        return image->base + symbol->st_value;
    for (size_t i = 0; i < GS_LENGTH(imports); i++)
        if (strcmp(imports[i].name, name_of(image, symbol)) == 0)
            return (uintptr_t)imports[i].function;
    return 0;
}

static bool relocate(const struct image *image, int table_tag, int size_tag) {
    const Elf64_Rela *entry = (const Elf64_Rela *)(image->base + image->tags[table_tag]);
    for (size_t left = image->tags[size_tag] / sizeof *entry; left--; entry++) {
        uint64_t *word = (uint64_t *)(image->base + entry->r_offset), type = ELF64_R_TYPE(entry->r_info);
        if (type == R_X86_64_RELATIVE)
            *word = image->base + entry->r_addend;
        else if (type == R_X86_64_64 || type == R_X86_64_GLOB_DAT || type == R_X86_64_JUMP_SLOT)
            *word = value_of(image, symbol_at(image, ELF64_R_SYM(entry->r_info))) + entry->r_addend;
        else if (type != R_X86_64_NONE)
            return false;
    }
    return true;
}

/* An even entry is the offset of a word to relocate. An odd one has a bit for each of the next 63 words. */
static void relocate_packed(const struct image *image) {
    const uint64_t *entry = (const uint64_t *)(image->base + image->tags[TAG_RELR]);
    uint64_t *word = (uint64_t *)image->base;
    for (size_t left = image->tags[TAG_RELR_SIZE] / sizeof *entry; left--; entry++) {
        if (*entry % 2 == 0) {
            word = (uint64_t *)(image->base + *entry);
            *word++ += image->base;
            continue;
        }
        for (unsigned bit = 1; bit < 64; bit++, word++)
            if (*entry >> bit & 1)
                *word += image->base;
    }
}

/* The GNU hash table is a header, a filter that we skip, buckets, and chains whose last link is odd. */
static void *find_function(const struct image *image, const char *name) {
    const uint32_t *header = (const uint32_t *)(image->base + image->gnu_hash);
    uint32_t bucket_count = header[0], first_symbol = header[1], filter_words = header[2], hash = 5381;
    const uint32_t *buckets = header + 4 + 2 * filter_words, *chains = buckets + bucket_count;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    for (uint32_t index = buckets[hash % bucket_count]; index; index++) {
        if (strcmp(name_of(image, symbol_at(image, index)), name) == 0)
            return (void *)value_of(image, symbol_at(image, index));
        if (chains[index - first_symbol] % 2)
            break;
    }
    return NULL;
}

bool gs_load_privately(const char *path, const char *const *names, void **functions, size_t count) {
    struct image image = {0};
    long fd = gs_syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool mapped = map_image(fd, &image);
    gs_syscall(SYS_close, fd);
    if (!mapped || !relocate(&image, DT_RELA, DT_RELASZ) || !relocate(&image, DT_JMPREL, DT_PLTRELSZ))
        return false;
    relocate_packed(&image);
    for (size_t i = 0; i < count; i++)
        if (!(functions[i] = find_function(&image, names[i])))
            return false;
    return true;
}
