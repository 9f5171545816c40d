/* A pointer's value is worked out only from the simple kinds of location: a register, or a slot of the frame.
 * A variable that the optimiser has put elsewhere is passed over. */
#include "analysis/story/variables.h"

#include "analysis/story/source_lines.h"
#include "common/util.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#define DEEPEST_MEMBER 8

struct lookup {
    const struct gs_dump_record *dump;
    const uint64_t *registers; /* of the frame; 0 where one is unknown */
    Dwarf_Addr pc;             /* in the unit's own addresses */
    uint64_t frame_base;       /* 0 if it is unknown */
    uint64_t address;
    char *name;
    Dwarf_Word size; /* of the structure that gave the name */
};

static const Dwarf_Op *location_of(const struct lookup *lookup, Dwarf_Die *entry, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    bool found = dwarf_attr(entry, name, &attribute) &&
                 dwarf_getlocation_addr(&attribute, lookup->pc, &operations, &count, 1) == 1;
    return found && count == 1 ? operations : NULL;
}

static uint64_t register_value(const struct lookup *lookup, Dwarf_Word number) {
    return number < GS_REGISTERS ? lookup->registers[number] : 0;
}

static uint64_t stack_word(const struct lookup *lookup, uint64_t address) {
    const struct gs_dump_record *dump = lookup->dump;
    uint64_t offset = address - dump->registers[GS_REGISTER_SP], word = 0;
    if (dump->stack_size >= sizeof word && offset <= dump->stack_size - sizeof word)
        memcpy(&word, dump->stack + offset, sizeof word);
    return word;
}

static uint64_t pointer_at(const struct lookup *lookup, const Dwarf_Op *location) {
    if (!location)
        return 0;
    if (location->atom >= DW_OP_reg0 && location->atom <= DW_OP_reg31)
        return register_value(lookup, location->atom - DW_OP_reg0);
    if (location->atom >= DW_OP_breg0 && location->atom <= DW_OP_breg31)
        return stack_word(lookup, register_value(lookup, location->atom - DW_OP_breg0) + location->number);
    return location->atom == DW_OP_fbreg ? stack_word(lookup, lookup->frame_base + location->number) : 0;
}

static uint64_t call_frame_address(const struct lookup *lookup, Dwfl_Module *module) {
    Dwarf_Addr bias;
    Dwarf_CFI *table = dwfl_module_eh_cfi(module, &bias);
    Dwarf_Frame *frame = NULL;
    Dwarf_Op *rule;
    size_t count;
    uint64_t address = 0;
    if (table && dwarf_cfi_addrframe(table, lookup->registers[GS_REGISTER_PC] - bias, &frame) == 0 &&
        dwarf_frame_cfa(frame, &rule, &count) == 0 && count == 1 && rule->atom == DW_OP_bregx)
        address = register_value(lookup, rule->number) + rule->number2;
    free(frame);
    return address;
}

/* The type of `entry` without its typedefs and qualifiers. `name` gets the first name on the way there. */
static bool bare_type_of(Dwarf_Die *entry, Dwarf_Die *type, const char **name) {
    Dwarf_Attribute attribute;
    if (!dwarf_formref_die(dwarf_attr_integrate(entry, DW_AT_type, &attribute), type))
        return false;
    *name = dwarf_diename(type);
    if (dwarf_peel_type(type, type) != 0)
        return false;
    *name = *name ? *name : dwarf_diename(type);
    return true;
}

static bool is_structure(Dwarf_Die *type) {
    return dwarf_tag(type) == DW_TAG_structure_type || dwarf_tag(type) == DW_TAG_class_type;
}

static Dwarf_Word length_of(Dwarf_Die *dimension) {
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    if (dwarf_formudata(dwarf_attr(dimension, DW_AT_count, &attribute), &value) == 0)
        return value;
    return dwarf_formudata(dwarf_attr(dimension, DW_AT_upper_bound, &attribute), &value) == 0 ? value + 1 : 0;
}

/* Adds "[index]" for each dimension of the array. Returns the offset within the item. */
static Dwarf_Word add_indices(char **name, Dwarf_Die *array, Dwarf_Word offset) {
    Dwarf_Die dimension;
    Dwarf_Word size;
    bool has_more = dwarf_aggregate_size(array, &size) == 0 && dwarf_child(array, &dimension) == 0;
    while (has_more) {
        Dwarf_Word length = length_of(&dimension);
        size = length ? size / length : 0;
        if (!size)
            break;
        extend(name, "[%lu]", offset / size);
        offset %= size;
        has_more = dwarf_siblingof(&dimension, &dimension) == 0;
    }
    return offset;
}

/* Adds ".member" for each structure, and "[index]" for each array, on the way down to that offset. A base
 * class adds no name of its own. */
static void add_members(char **name, Dwarf_Die *whole, Dwarf_Word offset, unsigned depth) {
    Dwarf_Die member, type;
    if (depth < DEEPEST_MEMBER && dwarf_tag(whole) == DW_TAG_array_type &&
        bare_type_of(whole, &type, &(const char *){0}))
        add_members(name, &type, add_indices(name, whole, offset), depth + 1);
    if (depth == DEEPEST_MEMBER || !is_structure(whole) || dwarf_child(whole, &member) != 0)
        return;
    do {
        Dwarf_Attribute attribute;
        Dwarf_Word start, size;
        const char *type_name;
        if (dwarf_formudata(dwarf_attr(&member, DW_AT_data_member_location, &attribute), &start) != 0 ||
            !bare_type_of(&member, &type, &type_name) || dwarf_aggregate_size(&type, &size) != 0 ||
            offset - start >= size)
            continue;
        if (dwarf_diename(&member))
            extend(name, ".%s", dwarf_diename(&member));
        add_members(name, &type, offset - start, depth + 1);
        return;
    } while (dwarf_siblingof(&member, &member) == 0);
}

/* Where several pointers fit, the largest structure wins: it holds the others. */
static void consider(struct lookup *lookup, Dwarf_Die *variable) {
    Dwarf_Die pointer, type;
    Dwarf_Word size;
    const char *name;
    uint64_t start = pointer_at(lookup, location_of(lookup, variable, DW_AT_location));
    if (!start || !bare_type_of(variable, &pointer, &name) ||
        (dwarf_tag(&pointer) != DW_TAG_pointer_type && dwarf_tag(&pointer) != DW_TAG_reference_type) ||
        !bare_type_of(&pointer, &type, &name) || !name || !is_structure(&type) ||
        dwarf_aggregate_size(&type, &size) != 0 || lookup->address - start >= size || size <= lookup->size)
        return;
    free(lookup->name);
    lookup->name = copy_text(name);
    lookup->size = size;
    add_members(&lookup->name, &type, lookup->address - start, 0);
}

static void search_scope(struct lookup *lookup, Dwarf_Die *scope) {
    Dwarf_Die child;
    if (dwarf_child(scope, &child) != 0)
        return;
    do
        if (dwarf_tag(&child) == DW_TAG_variable || dwarf_tag(&child) == DW_TAG_formal_parameter)
            consider(lookup, &child);
    while (dwarf_siblingof(&child, &child) == 0);
}

static bool is_python_object(Dwarf_Die *type) {
    Dwarf_Die first;
    return is_structure(type) && dwarf_child(type, &first) == 0 && dwarf_diename(&first) &&
           strcmp(dwarf_diename(&first), "ob_base") == 0;
}

/* C code often keeps only a PyObject pointer, and casts it. The structure is still known if the source file
 * has exactly one that is a Python object and has the Python type's name within its own. */
static char *field_by_type(Dwarf_Die *unit, const struct wanted_memory *wanted) {
    const char *last_dot = strrchr(wanted->python_type, '.'),
               *short_name = last_dot ? last_dot + 1 : wanted->python_type;
    const char *found_name = NULL, *unused;
    Dwarf_Die entry, type, found;
    if (!*short_name || dwarf_child(unit, &entry) != 0)
        return NULL;
    do {
        const char *name = dwarf_diename(&entry);
        Dwarf_Word size;
        type = entry;
        if (!name || !strcasestr(name, short_name) ||
            (dwarf_tag(&entry) == DW_TAG_typedef && !bare_type_of(&entry, &type, &unused)) ||
            !is_python_object(&type) || dwarf_aggregate_size(&type, &size) != 0 || wanted->offset >= size)
            continue;
        if (found_name && dwarf_dieoffset(&found) != dwarf_dieoffset(&type))
            return NULL;
        found_name = name;
        found = type;
    } while (dwarf_siblingof(&entry, &entry) == 0);
    char *field = copy_text(found_name);
    if (field)
        add_members(&field, &found, wanted->offset, 0);
    return field;
}

char *field_at(Dwfl_Module *module, const struct gs_dump_record *dump, const uint64_t registers[GS_REGISTERS],
               const struct wanted_memory *wanted) {
    Dwarf_Addr bias;
    Dwarf_Die *unit = unit_at(module, registers[GS_REGISTER_PC], &bias);
    struct scopes scopes;
    if (!unit)
        return NULL;
    struct lookup lookup = {.dump = dump,
                            .registers = registers,
                            .pc = registers[GS_REGISTER_PC] - bias,
                            .address = wanted->address};
    find_scopes(unit, lookup.pc, &scopes);
    for (Dwarf_Die *scope = scopes.items; scope < scopes.items + scopes.count; scope++) {
        const Dwarf_Op *base = location_of(&lookup, scope, DW_AT_frame_base);
        if (base)
            lookup.frame_base = base->atom == DW_OP_call_frame_cfa ? call_frame_address(&lookup, module)
                                                                   : pointer_at(&lookup, base);
        search_scope(&lookup, scope);
    }
    return lookup.name ? lookup.name : field_by_type(unit, wanted);
}

static bool is_variable_at(Dwarf_Die *entry, Dwarf_Addr address) {
    Dwarf_Attribute location, operand;
    Dwarf_Op *operations;
    Dwarf_Addr found;
    size_t count;
    if (dwarf_tag(entry) != DW_TAG_variable || !dwarf_attr(entry, DW_AT_location, &location) ||
        dwarf_getlocation(&location, &operations, &count) != 0 || count != 1)
        return false;
    if (operations->atom == DW_OP_addr)
        return operations->number == address;
    /* clang gives an index into a table of addresses. */
    return operations->atom == DW_OP_addrx && dwarf_getlocation_attr(&location, operations, &operand) == 0 &&
           dwarf_formaddr(&operand, &found) == 0 && found == address;
}

static bool find_global(Dwarf_Die *parent, Dwarf_Addr address, Dwarf_Die *found, unsigned depth) {
    Dwarf_Die child;
    if (depth == DEEPEST_SCOPE || dwarf_child(parent, &child) != 0)
        return false;
    do {
        *found = child;
        if (is_variable_at(&child, address) || find_global(&child, address, found, depth + 1))
            return true;
    } while (dwarf_siblingof(&child, &child) == 0);
    return false;
}

char *part_of_global(Dwfl_Module *module, uint64_t pc, uint64_t start, uint64_t offset) {
    Dwarf_Addr bias;
    Dwarf_Die *unit = unit_at(module, pc, &bias), variable, type;
    char *part = NULL;
    if (unit && find_global(unit, start - bias, &variable, 0) &&
        bare_type_of(&variable, &type, &(const char *){0}))
        add_members(&part, &type, offset, 0);
    return part;
}

struct global_search {
    uint64_t address;
    Dwarf_Addr start;
    Dwfl_Module *module;
};

static int keep_nearest(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr start, void *data) {
    (void)user, (void)name;
    struct global_search *search = data;
    if (start <= search->address && start >= search->start)
        *search = (struct global_search){search->address, start, module};
    return DWARF_CB_OK;
}

/* Variables that start as zero can lie past the end of the file's mapping, so this goes by its segments. */
Dwfl_Module *owner_of_global(Dwfl *dwfl, uint64_t address) {
    struct global_search search = {.address = address};
    dwfl_getmodules(dwfl, keep_nearest, &search, 0);
    Dwarf_Addr bias;
    Elf *file = search.module ? dwfl_module_getelf(search.module, &bias) : NULL;
    GElf_Phdr segment;
    for (int i = 0; file && gelf_getphdr(file, i, &segment); i++)
        if (segment.p_type == PT_LOAD && address - bias - segment.p_vaddr < segment.p_memsz)
            return search.module;
    return NULL;
}
