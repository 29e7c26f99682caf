/* Shows a file in the user's browser. */
#pragma once

/* Does not wait for the browser, and never runs it as root. Says where the file is if it cannot. */
void browser__open(const char *path);
