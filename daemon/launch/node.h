/* `onnccd --remote-worker`: what a launcher starts on another machine. It needs no file there but
 * its own installation, and talks on its standard input and output. */
#ifndef DAEMON_LAUNCH_NODE_H
#define DAEMON_LAUNCH_NODE_H

/* Returns the exit status. */
int node_main(void);

#endif
