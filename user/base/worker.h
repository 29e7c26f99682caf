/* aeprof's own threads. */
#pragma once

#include <glib.h>

/* As g_thread_new, but the thread takes none of the signals that are meant for the run. */
GThread *worker__start(const char *name, GThreadFunc run, void *data);
