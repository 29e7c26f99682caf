/* The launcher's last variable is PRELOAD, then DESCRIPTORS "N " for each library. */
#pragma once

#define PRELOAD "LD_PRELOAD="
#define DESCRIPTORS "/proc/self/fd/"
/* It ends with this if the launcher made capabilities ambient. The loader takes it for a space. */
#define CARRIED ":"
