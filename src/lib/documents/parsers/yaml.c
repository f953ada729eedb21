#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/documents/parsers/parsers.h"

#include <yaml.h>

struct walk {
    yaml_document_t *document;
    struct value_filter *filter;
    bool failed;
    /* Aliases let a short text name each node many times over. */
    size_t visits_left;
};

static const char *text_of(const yaml_node_t *node)
{
    return node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : "";
}

static bool filter_node(struct walk *walk, int index, const char *section, const char *name,
                        unsigned depth);

static void filter_mapping(struct walk *walk, yaml_node_t *node, const char *name, unsigned depth)
{
    yaml_node_pair_t *kept = node->data.mapping.pairs.start;
    for (yaml_node_pair_t *pair = kept; pair < node->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key_node = yaml_document_get_node(walk->document, pair->key);
        autofree char *key = xstrdup(text_of(key_node));
        autofree char *same = walk->filter->keep(walk->filter, "", "", key);
        if (key_node->type == YAML_SCALAR_NODE && same && streq(same, key) &&
            filter_node(walk, pair->value, name, key, depth + 1))
            *kept++ = *pair;
    }
    node->data.mapping.pairs.top = kept;
}

/* Returns whether the node stays. */
static bool filter_node(struct walk *walk, int index, const char *section, const char *name,
                        unsigned depth)
{
    yaml_node_t *node = yaml_document_get_node(walk->document, index);
    walk->failed |= depth > PARSER_MOST_DEPTH || walk->visits_left-- == 0;
    if (walk->failed)
        return true;
    if (node->type == YAML_MAPPING_NODE) {
        filter_mapping(walk, node, name, depth);
    } else if (node->type == YAML_SEQUENCE_NODE) {
        yaml_node_item_t *kept = node->data.sequence.items.start;
        for (yaml_node_item_t *item = kept; item < node->data.sequence.items.top; item++) {
            if (filter_node(walk, *item, section, name, depth + 1))
                *kept++ = *item;
        }
        node->data.sequence.items.top = kept;
    } else {
        /* A dropped value is emptied too, since an alias may name it under a harmless name. */
        char *value = walk->filter->keep(walk->filter, section, name, text_of(node));
        free(node->data.scalar.value);
        node->data.scalar.value = (yaml_char_t *)(value ? value : xstrdup(""));
        node->data.scalar.length = strlen(text_of(node));
        return value != NULL;
    }
    return true;
}

static int add_output(void *out, unsigned char *bytes, size_t len)
{
    buf_add(out, bytes, len);
    return 1;
}

/* libyaml takes time in the square of the nesting, so that is bounded before it builds a tree. */
static bool is_shallow(const char *text, size_t len)
{
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return false;
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, len);
    int depth = 0;
    yaml_event_type_t type = YAML_NO_EVENT;
    for (yaml_event_t event; depth <= PARSER_MOST_DEPTH && type != YAML_STREAM_END_EVENT &&
                             yaml_parser_parse(&parser, &event);
         yaml_event_delete(&event)) {
        type = event.type;
        depth += (type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT) -
                 (type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT);
    }
    yaml_parser_delete(&parser);
    return type == YAML_STREAM_END_EVENT;
}

static bool copy_documents(yaml_parser_t *parser, yaml_emitter_t *emitter, struct walk *walk)
{
    for (;;) {
        if (!yaml_parser_load(parser, walk->document))
            return false;
        bool ended = !yaml_document_get_root_node(walk->document);
        if (!ended)
            (void)filter_node(walk, 1, "", "", 0);
        /* Dumping frees the document. */
        if (!yaml_emitter_dump(emitter, walk->document) || walk->failed || ended)
            return ended;
    }
}

char *bawn_filter_yaml(const char *text, size_t len, struct value_filter *filter)
{
    yaml_parser_t parser = {0};
    yaml_emitter_t emitter = {0};
    yaml_document_t document;
    struct walk walk = {&document, filter, .visits_left = 4 * len + 1};
    autobuf struct buf out = {0};
    bool copied = is_shallow(text, len) && yaml_parser_initialize(&parser) &&
                  yaml_emitter_initialize(&emitter);
    if (copied) {
        yaml_parser_set_input_string(&parser, (const unsigned char *)text, len);
        yaml_emitter_set_output(&emitter, add_output, &out);
        yaml_emitter_set_unicode(&emitter, 1);
        yaml_emitter_set_width(&emitter, -1);
        copied = copy_documents(&parser, &emitter, &walk);
    }
    yaml_parser_delete(&parser);
    yaml_emitter_delete(&emitter);
    return copied ? xstrdup(buf_text(&out)) : NULL;
}
