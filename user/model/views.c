/* Derives the views of a profile. */
#include "model/views.h"

struct views *views__new(const struct profile *profile)
{
    struct views *views = g_new0(struct views, 1);

    views->profile = profile;
    views->summary = summary__of(profile);
    views->functions = functions__of(profile);
    views->threads = threads__of(profile);
    views->waits = waits__of(profile);
    views->waste = waste__of(profile);
    views->findings = findings__of(profile, views->waste);
    views->operations = g_ptr_array_new();
    for (guint i = 0; i < profile->operations->len; i++) {
        struct operation_profile *operation = profile->operations->pdata[i];

        if (operation->role != ROLE_ANY_SEND)
            g_ptr_array_add(views->operations, operation);
    }
    return views;
}

void views__free(struct views *views)
{
    if (!views)
        return;
    g_ptr_array_unref(views->operations);
    g_array_unref(views->functions);
    g_array_unref(views->threads);
    g_array_unref(views->waits);
    g_array_unref(views->findings);
    waste__free(views->waste);
    g_clear_pointer(&views->sources, g_hash_table_unref);
    g_free(views);
}
