/*
 * Follows a skeleton unit to its .dwo file.
 *
 * libdw opens that path itself, and would wait for ever on a FIFO. Checking first is enough only if
 * nobody else can change the path or what it leads to before libdw gets there.
 */
#include <dwarf.h>
#include <unistd.h>

#include "binary/internal.h"

static bool only_we_can_change(const struct stat *status)
{
    const char *invoker = g_getenv("SUDO_UID");
    bool sticky_folder = S_ISDIR(status->st_mode) && status->st_mode & S_ISVTX;

    if (status->st_mode & S_IWOTH && !sticky_folder)
        return false;
    return status->st_uid == 0 || status->st_uid == geteuid() ||
           (invoker && status->st_uid == strtoul(invoker, NULL, 10));
}

static bool is_safe_to_open(const char *path)
{
    g_autofree char *at = g_strdup(path);
    struct stat status;

    if (!g_path_is_absolute(at) || lstat(at, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    while (only_we_can_change(&status)) {
        char *last = strrchr(at, '/');

        if (!last)
            return true;
        *last = '\0';
        if (lstat(*at ? at : "/", &status) < 0 || !S_ISDIR(status.st_mode))
            return false;
    }
    return false;
}

void split__follow(struct binary *binary, Dwarf_Die *unit)
{
    struct binary *file = binary__debug_file(binary);
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute)) ?: "";
    const char *name = dwarf_formstring(dwarf_attr(unit, DW_AT_dwo_name, &attribute)
                                            ?: dwarf_attr(unit, DW_AT_GNU_dwo_name, &attribute));
    g_autofree char *path =
        name ? g_build_filename(g_path_is_absolute(name) ? "" : folder, name, NULL) : NULL;
    Dwarf_Die split = {0};

    if (path && only_we_can_change(&file->image.status) && is_safe_to_open(path))
        dwarf_cu_info(unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
    if (split.addr) {
        *unit = split;
    } else if (!file->debug.lacks_split_unit) {
        file->debug.lacks_split_unit = true;
        binary__note(binary,
                     "Part of the debug info of %s was not read: a .dwo file is missing, or "
                     "another user could replace it. Give --debug-file a twin built without "
                     "-gsplit-dwarf.",
                     file->path);
    }
}
