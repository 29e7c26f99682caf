/* Ending all that this process has started, however far it has detached itself. */
#pragma once

/* From now on, orphans among our descendants become our children. */
void offspring__adopt(void);
/* Kills and reaps every descendant that may be signalled. */
void offspring__end(void);
