/* Holds the schema against the compiler's own account of the model: this program's DWARF. */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <unistd.h>

#include "model/schema.h"
#include "profile_fixture.h"

static bool find_struct(Dwarf *dwarf, const char *name, Dwarf_Die *found)
{
    Dwarf_CU *unit = NULL;
    Dwarf_Die root;

    while (dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0) {
        if (!g_str_has_suffix(dwarf_diename(&root) ?: "", "model/schema.c"))
            continue;
        for (int end = dwarf_child(&root, found); !end; end = dwarf_siblingof(found, found))
            if (dwarf_tag(found) == DW_TAG_structure_type && dwarf_haschildren(found) &&
                g_strcmp0(dwarf_diename(found), name) == 0)
                return true;
    }
    return false;
}

static const struct field *field_at(const struct shape *shape, size_t offset)
{
    FOR_EACH_FIELD (field, shape)
        if (field->offset == offset)
            return field;
    return NULL;
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;

    dwarf_formudata(dwarf_attr(die, name, &attribute), &number);
    return number;
}

static unsigned unnamed_choices(const struct field *field, Dwarf_Die *type)
{
    unsigned count = g_strv_length((char **)field->choices), unnamed = 0;
    Dwarf_Die value;

    for (int end = dwarf_child(type, &value); !end; end = dwarf_siblingof(&value, &value)) {
        const char *name = dwarf_diename(&value);

        if (number_of(&value, DW_AT_const_value) < count || g_str_has_suffix(name, "_COUNT") ||
            g_str_has_suffix(name, "_KINDS"))
            continue;
        print_error("%s has no name in user/model/schema.c\n", name);
        unnamed++;
    }
    return unnamed;
}

/* A struct that is a member may be described as a whole, or member by member. */
static unsigned forgotten_members(const struct shape *shape, Dwarf_Die *owner, size_t base)
{
    unsigned forgotten = 0;
    Dwarf_Die member, type;

    for (int end = dwarf_child(owner, &member); !end; end = dwarf_siblingof(&member, &member)) {
        size_t offset = base + number_of(&member, DW_AT_data_member_location);
        const struct field *field = field_at(shape, offset);
        Dwarf_Attribute attribute;

        assert_non_null(dwarf_formref_die(dwarf_attr(&member, DW_AT_type, &attribute), &type));
        assert_int_equal(dwarf_peel_type(&type, &type), 0);
        if (!field) {
            print_error("%s.%s is not in user/model/schema.c\n", dwarf_diename(owner),
                        dwarf_diename(&member));
            forgotten++;
        } else if (field->kind == FIELD_CHOICE) {
            forgotten += unnamed_choices(field, &type);
        } else if (dwarf_tag(&type) == DW_TAG_structure_type && field->kind != FIELD_STRUCT &&
                   field->kind != FIELD_FIGURE) {
            forgotten += forgotten_members(shape, &type, offset);
        }
    }
    return forgotten;
}

static unsigned forgotten_in(Dwarf *dwarf, const struct shape *shape)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    unsigned forgotten;
    Dwarf_Die type;

    if (!find_struct(dwarf, shape->tag + strlen("struct "), &type))
        fail_msg("%s is not in the debug info; build with -g", shape->tag);
    forgotten = forgotten_members(shape, &type, 0);
    g_hash_table_add(names, "rows");
    FOR_EACH_FIELD (field, shape) {
        assert_true(field->kind == FIELD_UNSAVED || g_hash_table_add(names, (void *)field->name));
        if (field->shape)
            forgotten += forgotten_in(dwarf, field->shape);
    }
    return forgotten;
}

static void every_member_of_the_model_is_described(G_GNUC_UNUSED void **state)
{
    int fd = open("/proc/self/exe", O_RDONLY);
    Dwarf *dwarf = dwarf_begin(fd, DWARF_C_READ);

    assert_non_null(dwarf);
    assert_int_equal(forgotten_in(dwarf, &profile_shape), 0);
    dwarf_end(dwarf);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_member_of_the_model_is_described)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
