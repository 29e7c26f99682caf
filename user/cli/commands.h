/* The subcommands, one file each. They get the arguments from their own name on. */
#pragma once

/* Returns the exit status. */
typedef int command_main(int argc, char **argv);

/* What runs when no subcommand is named. */
command_main record__main;
command_main diff__main;
command_main probes__main;
command_main doctor__main;
command_main report__main;
command_main serve__main;
