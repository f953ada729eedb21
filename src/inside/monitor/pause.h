#pragma once

/* Stops every other process of the sandbox, writes a byte to the socket, and lets them go on when
 * its other end is closed. */
void pause_until_closed(int socket);
