/* Opens a directory for root to write in, without being misled by a planted symbolic link. */
#pragma once

/*
 * Returns an O_PATH descriptor, or -1 with errno set. A link on the way is followed only if it
 * belongs to root, to us, or to the owner of the directory that it leads to: else errno is ELOOP.
 */
int directory__open(const char *path);
