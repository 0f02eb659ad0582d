/* What onncc says of itself, from the tables of commands and options. Lists of words end in NULL.
 */
#ifndef CLIENT_HELP_H
#define CLIENT_HELP_H

/* On the command that the words start with, or on all if there are none. */
_Noreturn void exit_with_help(char *const *words);
_Noreturn void exit_with_version(void);
/* For words that name no command: says what might have been meant. */
_Noreturn void refuse_command(char *const *words);

#endif
