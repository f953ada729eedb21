/* gVisor's terminals raise no signal for a key or a new size, so the relay asks the monitor to. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `master` is the command's terminal, and `channel` leads to its monitor. Returns whether the key
 * means a signal in the terminal's present modes, which is then raised. */
bool keys_raise(int master, int channel, uint8_t key);
void keys_raise_resize(int channel);
