/* Makes a fork wait for other threads, whose locks inside GLib would stay taken in the child. */
#pragma once

/* A thread other than the main one calls GLib only between these. */
void fork_guard__enter(void);
void fork_guard__leave(void);
