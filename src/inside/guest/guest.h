/* The guest's side of a boundary: it turns the byte channel back into a launch, and runs the same
 * init as the native boundary. Its files are already in place. */
#pragma once

_Noreturn void guest_run(int input, int output);
