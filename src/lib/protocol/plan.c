#include "lib/protocol/plan.h"

#include "lib/base/mem.h"

static void wire_stage(struct wire *wire, struct plan_stage *stage)
{
    wire_text(wire, &stage->store);
    wire_list(wire, &stage->trees);
    wire_flag(wire, &stage->in_memory);
}

void plan_wire(struct wire *wire, struct plan *plan)
{
    wire_flag(wire, &plan->root_closed);
    wire_flag(wire, &plan->root_writable);
    wire_count(wire, &plan->count);
    if (!wire->out)
        plan->steps = xcalloc(plan->count, sizeof *plan->steps);
    for (struct step *step = plan->steps; step < plan->steps + plan->count; step++) {
        wire_value(wire, step->kind);
        wire_text(wire, &step->path);
        wire_text(wire, &step->source);
        wire_flag(wire, &step->is_directory);
        wire_flag(wire, &step->closed);
        wire_flag(wire, &step->is_cache);
    }
    wire_list(wire, &plan->absent);
    wire_list(wire, &plan->devices);
    wire_list(wire, &plan->files);
    wire_stage(wire, &plan->workspace_stage);
    wire_stage(wire, &plan->home_stage);
    wire_text(wire, &plan->cache_store);
    wire_text(wire, &plan->cache_scratch);
    wire_text(wire, &plan->home);
    wire_value(wire, plan->private_size);
    wire_text(wire, &plan->workspace);
    wire_flag(wire, &plan->guarded);
}

void plan_free(struct plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        free(plan->steps[i].path);
        free(plan->steps[i].source);
    }
    struct strv *lists[] = {&plan->absent, &plan->devices, &plan->files,
                            &plan->workspace_stage.trees, &plan->home_stage.trees};
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        strv_free(lists[i]);
    void *owned[] = {plan->steps,       plan->workspace_stage.store, plan->home_stage.store,
                     plan->cache_store, plan->cache_scratch,         plan->home,
                     plan->workspace};
    for (size_t i = 0; i < ARRAY_LEN(owned); i++)
        free(owned[i]);
    *plan = (struct plan){0};
}
