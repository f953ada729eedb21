/* readlinkat() with this for its directory asks the guard of the landlock boundary where a path
 * really is. It gives the length of the answer, or 0 if the kernel would find the same file. */
#pragma once

#define REAL_PATH_QUESTION (-0xba00)
