/* Input: the strings of a job. What is accepted has a directory and a command, and invents nothing.
 */
#include "lib/base/mem.h"
#include "lib/protocol/job_request.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct job_request job_request = {0};
    struct msg msg = {.type = MSG_JOB, .fd_count = JOB_REQUEST_FDS};
    buf_add(&msg.body, &job_request.setting, sizeof job_request.setting);
    buf_add(&msg.body, data, size);
    if (job_request_read(&msg, &job_request) == 0) {
        size_t kept = strlen(job_request.directory) + 2;
        for_each_string (argument, &job_request.argv)
            kept += strlen(*argument) + 2;
        for_each_string (variable, &job_request.environment)
            kept += strlen(*variable) + 2;
        if (job_request.argv.count == 0 || kept > size)
            abort();
    }
    job_request_free(&job_request);
    buf_free(&msg.body);
    return 0;
}
