#include "lib/protocol/plan.h"

#include "lib/base/mem.h"

static void codec_stage(struct codec *codec, struct plan_stage *stage)
{
    codec_text(codec, &stage->store);
    codec_list(codec, &stage->trees);
    codec_flag(codec, &stage->in_memory);
}

void plan_codec(struct codec *codec, struct plan *plan)
{
    codec_flag(codec, &plan->root_closed);
    codec_flag(codec, &plan->root_writable);
    codec_count(codec, &plan->count);
    if (!codec->out)
        plan->steps = xcalloc(plan->count, sizeof *plan->steps);
    for (struct step *step = plan->steps; step < plan->steps + plan->count; step++) {
        codec_value(codec, step->kind);
        codec_text(codec, &step->path);
        codec_text(codec, &step->source);
        codec_flag(codec, &step->is_directory);
        codec_flag(codec, &step->closed);
        codec_flag(codec, &step->is_cache);
    }
    codec_list(codec, &plan->absent);
    codec_list(codec, &plan->devices);
    codec_list(codec, &plan->files);
    codec_stage(codec, &plan->workspace_stage);
    codec_stage(codec, &plan->home_stage);
    codec_text(codec, &plan->cache_store);
    codec_text(codec, &plan->cache_scratch);
    codec_text(codec, &plan->home);
    codec_value(codec, plan->private_size);
    codec_list(codec, &plan->delegated);
    codec_flag(codec, &plan->guarded);
    codec_flag(codec, &plan->shares_processes);
    codec_text(codec, &plan->scratch);
    codec_text(codec, &plan->stand_ins);
    codec_list(codec, &plan->variables);
}

void plan_free(struct plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        free(plan->steps[i].path);
        free(plan->steps[i].source);
    }
    struct strv *lists[] = {&plan->absent,          &plan->devices,   &plan->files,
                            &plan->variables,       &plan->delegated, &plan->workspace_stage.trees,
                            &plan->home_stage.trees};
    for_each_in (list, lists)
        strv_free(*list);
    void *owned[] = {plan->steps,
                     plan->workspace_stage.store,
                     plan->home_stage.store,
                     plan->cache_store,
                     plan->cache_scratch,
                     plan->home,
                     plan->scratch,
                     plan->stand_ins};
    for (size_t i = 0; i < ARRAY_LEN(owned); i++)
        free(owned[i]);
    *plan = (struct plan){0};
}
