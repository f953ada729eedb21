#include "inside/guest/keys.h"

#include "lib/protocol/job.h"
#include "lib/protocol/msg.h"

#include <unistd.h>

static bool signal_foreground(int channel, int number)
{
    struct job_signal order = {number, JOB_GROUP};
    return msg_send(channel, MSG_SIGNAL, &order, sizeof order) == 0;
}

bool keys_raise(int master, int channel, uint8_t key)
{
    static const struct {
        int index;
        int number;
    } meanings[] = {{VINTR, SIGINT}, {VQUIT, SIGQUIT}, {VSUSP, SIGTSTP}};
    struct termios modes;
    /* Only a control character is worth the system call. */
    if (key == _POSIX_VDISABLE || (key >= ' ' && key != 0x7f) || tcgetattr(master, &modes) < 0 ||
        !(modes.c_lflag & ISIG))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(meanings); i++) {
        if (modes.c_cc[meanings[i].index] == key)
            return signal_foreground(channel, meanings[i].number);
    }
    return false;
}

void keys_raise_resize(int channel)
{
    (void)signal_foreground(channel, SIGWINCH);
}
