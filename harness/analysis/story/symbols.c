/* Unwinds copied stacks and names their frames, after the process is gone: libdw gets the registers and
 * the stack from the log, and the libraries from the files that the memory map names. */
#include "analysis/story/symbols.h"
#include "analysis/hints/hints.h"
#include "analysis/story/source_lines.h"
#include "analysis/story/variables.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <libiberty/demangle.h>
#include <stdlib.h>
#include <string.h>

#define DEEPEST 200        /* native frames of one stack, which bounds the work after a runaway recursion */
#define FRAMES_IN_REACH 12 /* whose variables may name a piece of memory */
#define RUNTIME "libgilstress.so"

struct symbols {
    const struct gs_channel *channel;
    bool modules_only;
    Dwfl *processes[GS_MAX_PROCESSES];
    const struct gs_dump_record *dump; /* the one being unwound */
    uint64_t registers[GS_REGISTERS];
    uint64_t pcs[DEEPEST];
    size_t depth;
};

struct frames parse_python_frames(const struct gs_channel *channel, gs_ref text) {
    struct frames frames = {0};
    AUTO_FREE char *copy = copy_text(log_text(channel, text));
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        char *file = strsep(&line, "\t"), *number = strsep(&line, "\t");
        if (line && !gs_is_our_python_file(file))
            *APPEND(frames.items, frames.count) = (struct frame){.function = printable(line),
                                                                 .file = printable(file),
                                                                 .line = (int)strtol(number, NULL, 10),
                                                                 .own = gs_is_own_python_file(channel, file)};
    }
    return frames;
}

static pid_t next_thread(Dwfl *dwfl, void *symbols, void **thread) {
    (void)dwfl;
    bool first = !*thread;
    *thread = symbols;
    return first;
}

static bool read_stack(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *data) {
    (void)dwfl;
    const struct gs_dump_record *dump = ((struct symbols *)data)->dump;
    uint64_t offset = address - dump->registers[GS_REGISTER_SP];
    if (dump->stack_size < sizeof *word || offset > dump->stack_size - sizeof *word)
        return false;
    memcpy(word, dump->stack + offset, sizeof *word);
    *word = gs_plain_address(
        *word); /* It may be a return address, and libdw would not see through a signature. */
    return true;
}

static bool set_registers(Dwfl_Thread *thread, void *data) {
    Dwarf_Word registers[GS_REGISTERS];
    for (size_t i = 0; i < GS_REGISTERS; i++)
        registers[i] = gs_plain_address(((struct symbols *)data)->registers[i]);
    dwfl_thread_state_register_pc(thread, registers[GS_REGISTER_PC]);
    return dwfl_thread_state_registers(thread, 0, GS_REGISTERS, registers);
}

static Dwfl *open_process(struct symbols *symbols, unsigned process) {
    /* Debug files by build id only: the standard search would also ask servers on the network. */
    static const Dwfl_Callbacks finders = {.find_elf = dwfl_linux_proc_find_elf,
                                           .find_debuginfo = dwfl_build_id_find_debuginfo};
    static const Dwfl_Thread_Callbacks readers = {
        .next_thread = next_thread, .memory_read = read_stack, .set_initial_registers = set_registers};
    const struct gs_text_record *record, *maps = NULL;
    if (symbols->processes[process])
        return symbols->processes[process];
    /* A process that was not captured most likely has the libraries of the one that forked it. */
    FOR_EACH_RECORD (record, symbols->channel, GS_REC_MAPS)
        if (!maps || record->head.process == process)
            maps = record;
    if (!maps || !*maps->text)
        return NULL;
    Dwfl *dwfl = dwfl_begin(&finders);
    FILE *text = fmemopen((void *)maps->text, strlen(maps->text), "r");
    dwfl_linux_proc_maps_report(dwfl, text);
    fclose(text);
    dwfl_report_end(dwfl, NULL, NULL);
    dwfl_attach_state(dwfl, NULL, 1, &readers, symbols);
    return symbols->processes[process] = dwfl;
}

struct symbols *symbols_open(const struct gs_channel *channel, bool modules_only) {
    struct symbols *symbols = allocate(sizeof *symbols);
    symbols->channel = channel;
    symbols->modules_only = modules_only;
    return symbols;
}

void symbols_close(struct symbols *symbols) {
    for (size_t i = 0; i < GS_MAX_PROCESSES; i++)
        dwfl_end(symbols->processes[i]);
    free(symbols);
}

static Dwfl_Module *find_module(Dwfl *dwfl, uint64_t address, const char **name, Dwarf_Addr *start) {
    Dwfl_Module *module = dwfl ? dwfl_addrmodule(dwfl, address) : NULL;
    Dwarf_Addr end = 0;
    const char *path = module ? dwfl_module_info(module, NULL, start, &end, NULL, NULL, NULL, NULL) : NULL;
    bool inside = path && address >= *start && address < end;
    *name = inside ? base_name(path) : NULL;
    return inside ? module : NULL;
}

const char *module_at(struct symbols *symbols, unsigned process, uint64_t address) {
    const char *name;
    Dwarf_Addr start;
    find_module(open_process(symbols, process), address, &name, &start);
    return name;
}

static char *readable_name(const char *symbol) {
    if (!symbol)
        return NULL;
    AUTO_FREE char *bare = format("%.*s", (int)strcspn(symbol, "@"), symbol);
    AUTO_FREE char *demangled = cplus_demangle(bare, DMGL_AUTO);
    return printable(demangled ? demangled : bare);
}

static char *function_in(Dwfl_Module *module, uint64_t address) {
    GElf_Off offset;
    return readable_name(dwfl_module_addrinfo(module, address, &offset, &(GElf_Sym){0}, NULL, NULL, NULL));
}

char *function_at(struct symbols *symbols, unsigned process, uint64_t address) {
    const char *name;
    Dwarf_Addr start;
    Dwfl_Module *module = find_module(open_process(symbols, process), address, &name, &start);
    return module ? function_in(module, address) : NULL;
}

char *global_at(struct symbols *symbols, uint64_t address, uint64_t pc, bool *has_symbol) {
    Dwfl *dwfl = open_process(symbols, 0);
    Dwfl_Module *module = dwfl ? owner_of_global(dwfl, address) : NULL;
    *has_symbol = false;
    if (!module)
        return NULL;
    Dwarf_Addr start;
    GElf_Off offset;
    GElf_Sym symbol;
    AUTO_FREE char *library =
        printable(base_name(dwfl_module_info(module, NULL, &start, NULL, NULL, NULL, NULL, NULL)));
    AUTO_FREE char *name =
        readable_name(dwfl_module_addrinfo(module, address, &offset, &symbol, NULL, NULL, NULL));
    *has_symbol = name && offset < symbol.st_size;
    if (!*has_symbol)
        return format("the global at %s+0x%lx", library, address - start);
    AUTO_FREE char *part = offset && pc ? part_of_global(module, pc, address - offset, offset) : NULL;
    AUTO_FREE char *safe_part = printable(part ? part : "");
    return offset && !part ? format("offset %lu of the global %s", offset, name)
                           : format("the global %s%s", name, safe_part);
}

struct field_search {
    Dwfl *dwfl;
    const struct gs_dump_record *dump;
    struct wanted_memory wanted;
    unsigned frames_left;
    char *field;
};

static int search_frame(Dwfl_Frame *state, void *data) {
    struct field_search *search = data;
    uint64_t registers[GS_REGISTERS] = {0};
    const char *name;
    Dwarf_Addr pc, start;
    bool exact;
    if (!dwfl_frame_pc(state, &pc, &exact))
        return DWARF_CB_ABORT;
    for (unsigned i = 0; i < GS_REGISTERS; i++)
        dwfl_frame_reg(state, i, &registers[i]);
    registers[GS_REGISTER_PC] = pc - !exact;
    Dwfl_Module *module = find_module(search->dwfl, pc - !exact, &name, &start);
    if (module && !is_system_module(name))
        search->field = field_at(module, search->dump, registers, &search->wanted);
    return search->field || !--search->frames_left ? DWARF_CB_ABORT : DWARF_CB_OK;
}

char *field_in_reach(struct symbols *symbols, const struct gs_dump_record *dump,
                     struct wanted_memory wanted) {
    struct field_search search = {open_process(symbols, dump->head.process), dump, wanted, FRAMES_IN_REACH,
                                  NULL};
    memcpy(symbols->registers, dump->registers, sizeof dump->registers);
    symbols->dump = dump;
    if (search.dwfl)
        dwfl_getthread_frames(search.dwfl, 1, search_frame, &search);
    AUTO_FREE char *field = search.field;
    return field ? printable(field) : NULL;
}

static bool is_in_stub(struct symbols *symbols, uint64_t address) {
    const char *name;
    Dwarf_Addr start, bias;
    Dwfl_Module *module = find_module(open_process(symbols, 0), address, &name, &start);
    Elf *file = module ? dwfl_module_getelf(module, &bias) : NULL;
    size_t names;
    GElf_Shdr header;
    if (!file || elf_getshdrstrndx(file, &names) != 0)
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file, section));)
        if (gelf_getshdr(section, &header) && address - bias - header.sh_addr < header.sh_size &&
            (name = elf_strptr(file, names, header.sh_name)) && starts_with(name, ".plt"))
            return true;
    return false;
}

void drop_stub_frame(struct symbols *symbols, struct frames *frames) {
    if (!frames->count || !is_in_stub(symbols, frames->items->address))
        return;
    free(frames->items->function);
    free(frames->items->file);
    free(frames->items->module);
    memmove(frames->items, frames->items + 1, --frames->count * sizeof *frames->items);
}

static char *name_of_scope(Dwarf_Die *scope) {
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(scope, DW_AT_linkage_name, &attribute));
    return readable_name(name ? name : dwarf_diename(scope));
}

/* Adds the functions that were inlined at `pc`, and leaves in `frame` the line that the outermost is on. */
static void add_inlined(struct frames *frames, struct frame *frame, Dwarf_Die *unit, Dwarf_Addr bias) {
    uint64_t pc = frame->address;
    struct scopes found;
    Dwarf_Die *scopes = found.items;
    Dwarf_Files *files;
    if (dwarf_getsrcfiles(unit, &files, NULL) != 0)
        return;
    find_scopes(unit, pc - bias, &found);
    for (size_t i = found.count; i--;) {
        if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine)
            continue;
        Dwarf_Attribute attribute;
        Dwarf_Word file = 0, line = 0;
        *APPEND(frames->items, frames->count) = (struct frame){name_of_scope(&scopes[i]),
                                                               frame->file,
                                                               frame->line,
                                                               copy_text(frame->module),
                                                               frame->offset,
                                                               pc,
                                                               false};
        dwarf_formudata(dwarf_attr(&scopes[i], DW_AT_call_file, &attribute), &file);
        dwarf_formudata(dwarf_attr(&scopes[i], DW_AT_call_line, &attribute), &line);
        frame->file = copy_text(dwarf_filesrc(files, file, NULL, NULL));
        frame->line = (int)line;
    }
}

static void add_frame(struct symbols *symbols, struct frames *frames, Dwfl *dwfl, uint64_t pc) {
    const char *name;
    Dwarf_Addr start = 0;
    Dwfl_Module *module = find_module(dwfl, pc, &name, &start);
    struct frame frame = {
        .module = printable(name ? name : "?"), .offset = module ? pc - start : pc, .address = pc};
    if (module && !symbols->modules_only) {
        frame.function = function_in(module, pc);
        Dwarf_Addr bias;
        Dwarf_Die *unit = is_system_module(name) ? NULL : unit_at(module, pc, &bias);
        Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, pc - bias) : NULL;
        if (line && dwarf_lineno(line, &frame.line) == 0)
            frame.file = copy_text(dwarf_linesrc(line, NULL, NULL));
        if (line && !is_interpreter_module(name))
            add_inlined(frames, &frame, unit, bias);
    }
    *APPEND(frames->items, frames->count) = frame;
}

static bool is_own_native_frame(const struct frame *frame) {
    return !is_system_module(frame->module) && !is_interpreter_module(frame->module) &&
           !(frame->file && is_library_source(frame->file)) &&
           !(frame->function && starts_with(frame->function, "std::"));
}

/* Leaves out the runtime's own frames, except for the wrapper that the program called. */
static struct frames name_frames(struct symbols *symbols, unsigned process, const uint64_t *pcs,
                                 size_t depth) {
    struct frames frames = {0};
    Dwfl *dwfl = open_process(symbols, process);
    for (size_t i = 0; dwfl && i < depth; i++) {
        const char *module = module_at(symbols, process, pcs[i]);
        const char *caller = i + 1 < depth ? module_at(symbols, process, pcs[i + 1]) : NULL;
        bool ours = module && strcmp(module, RUNTIME) == 0;
        if (ours && (frames.count || !caller || strcmp(caller, RUNTIME) == 0))
            continue;
        add_frame(symbols, &frames, dwfl, pcs[i]);
    }
    for (size_t i = 0; i < frames.count; i++)
        frames.items[i].own = is_own_native_frame(&frames.items[i]);
    return frames;
}

static int collect_pc(Dwfl_Frame *state, void *data) {
    struct symbols *symbols = data;
    Dwarf_Addr pc;
    bool exact;
    if (!dwfl_frame_pc(state, &pc, &exact))
        return DWARF_CB_ABORT;
    symbols->pcs[symbols->depth++] = pc - !exact;
    return symbols->depth == DEEPEST ? DWARF_CB_ABORT : DWARF_CB_OK;
}

struct stack stack_of_dump(struct symbols *symbols, const struct gs_dump_record *dump) {
    unsigned process = dump->head.process;
    Dwfl *dwfl = open_process(symbols, process);
    uint64_t *registers = memcpy(symbols->registers, dump->registers, sizeof dump->registers);
    symbols->dump = dump;
    symbols->depth = 0;
    /* If the program counter is in no library, the thread has called a bad pointer. Unwinding then starts at
     * that call. */
    if (!module_at(symbols, process, registers[GS_REGISTER_PC])) {
        Dwarf_Word top = registers[GS_REGISTER_PC];
        symbols->pcs[symbols->depth++] = registers[GS_REGISTER_PC];
        read_stack(dwfl, registers[GS_REGISTER_SP], &top, symbols);
        gs_undo_call(registers, top);
        registers[GS_REGISTER_PC]--;
    }
    if (dwfl)
        dwfl_getthread_frames(dwfl, 1, collect_pc, symbols);
    return (struct stack){parse_python_frames(symbols->channel, dump->python),
                          name_frames(symbols, process, symbols->pcs, symbols->depth)};
}

struct stack stack_of_ref(struct symbols *symbols, gs_ref ref) {
    const struct gs_stack_record *record = log_stack(symbols->channel, ref);
    if (!record)
        return (struct stack){0};
    for (size_t i = 0; i < record->depth; i++)
        symbols->pcs[i] = record->pcs[i] - 1;
    return (struct stack){parse_python_frames(symbols->channel, record->python),
                          name_frames(symbols, record->head.process, symbols->pcs, record->depth)};
}
