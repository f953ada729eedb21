#include "toml/toml.h"

#define TOML_HEADER_ONLY 1
#define TOML_MAX_NESTED_VALUES 64
#include <toml++/toml.h>

#include <cstring>
#include <sstream>

__attribute__((visibility("default"))) char *bawn_toml_to_json(const char *text, size_t len,
                                                               char **problem)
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
