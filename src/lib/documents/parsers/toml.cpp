#include "lib/documents/parsers/parsers.h"

#define TOML_HEADER_ONLY 1
#define TOML_MAX_NESTED_VALUES 64
#include <toml++/toml.h>

#include <cstring>
#include <memory>
#include <sstream>

char *bawn_toml_to_json(const char *text, size_t len, char **problem)
{
    std::ostringstream out;
    try {
        const toml::table table = toml::parse(std::string_view(text, len));
        out << toml::json_formatter(table, toml::format_flags::quote_dates_and_times |
                                               toml::format_flags::quote_infinities_and_nans |
                                               toml::format_flags::allow_unicode_strings);
        return strdup(out.str().c_str());
    } catch (const toml::parse_error &error) {
        out << error.source().begin.line << ':' << error.source().begin.column
            << ": not valid TOML: " << error.description();
    } catch (const std::exception &error) {
        out.str("1:1: ");
        out << error.what();
    }
    *problem = strdup(out.str().c_str());
    return nullptr;
}

using kept_text = std::unique_ptr<char, decltype(&free)>;

/* Returns whether the node stays. */
static bool filter_node(toml::node &node, const char *section, const char *name,
                        value_filter *filter)
{
    if (auto *text = node.as_string()) {
        const kept_text kept(filter->keep(filter, section, name, text->get().c_str()), free);
        if (kept)
            *text = kept.get();
        return kept != nullptr;
    }
    if (auto *list = node.as_array()) {
        toml::array rest;
        for (auto &item : *list) {
            if (filter_node(item, section, name, filter))
                item.visit([&rest](auto &kept) { rest.push_back(std::move(kept)); });
        }
        *list = std::move(rest);
    } else if (auto *table = node.as_table()) {
        for (auto at = table->begin(); at != table->end();) {
            const std::string key(at->first.str());
            const kept_text kept(filter->keep(filter, "", "", key.c_str()), free);
            if (kept && key == kept.get() && filter_node(at->second, name, key.c_str(), filter))
                ++at;
            else
                at = table->erase(at);
        }
    }
    return true;
}

char *bawn_filter_toml(const char *text, size_t len, value_filter *filter)
{
    try {
        toml::table table = toml::parse(std::string_view(text, len));
        std::ostringstream out;
        filter_node(table, "", "", filter);
        out << toml::toml_formatter(table, toml::format_flags::allow_unicode_strings) << '\n';
        return strdup(out.str().c_str());
    } catch (const std::exception &) {
        return nullptr;
    }
}
