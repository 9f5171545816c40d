/* Finds an address in a library's debug information. libdw's own ways to do so need the table .debug_aranges,
 * which clang does not write by default, and miss a function whose entry lies inside that of a namespace,
 * which is where clang and rustc put it. */
#include "analysis/story/source_lines.h"

#include <dwarf.h>

/* A library can mix objects with and without .debug_aranges. libdw then answers with a neighbouring unit, so
 * its answer is checked. */
Dwarf_Die *unit_at(Dwfl_Module *module, uint64_t address, Dwarf_Addr *bias) {
    Dwarf_Die *unit = dwfl_module_addrdie(module, address, bias);
    if (unit && dwarf_haspc(unit, address - *bias) > 0)
        return unit;
    for (unit = NULL; (unit = dwfl_module_nextcu(module, unit, bias));)
        if (dwarf_haspc(unit, address - *bias) > 0)
            break;
    return unit;
}

/* These entries cover no code themselves, but may have functions among their children. */
static bool groups_functions(int tag) {
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_class_type ||
           tag == DW_TAG_structure_type || tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type;
}

static bool descend(Dwarf_Die *parent, Dwarf_Addr address, struct scopes *scopes, unsigned depth) {
    Dwarf_Die child;
    if (depth == DEEPEST_SCOPE || dwarf_child(parent, &child) != 0)
        return false;
    do {
        int tag = dwarf_tag(&child);
        if (dwarf_haspc(&child, address) > 0) {
            scopes->items[scopes->count++] = child;
            descend(&child, address, scopes, depth + 1);
            return true;
        }
        if (groups_functions(tag) && descend(&child, address, scopes, depth + 1))
            return true;
    } while (dwarf_siblingof(&child, &child) == 0);
    return false;
}

void find_scopes(Dwarf_Die *unit, Dwarf_Addr address, struct scopes *scopes) {
    scopes->count = 0;
    descend(unit, address, scopes, 0);
}
