/* The filters of the formats that need no library but jansson. */
#pragma once

#include "lib/documents/parsers/parsers.h"

/* A setting on each line, with [sections]: the INI dialects, properties, .yarnrc and ssh_config. */
document_filter filter_lines;
document_filter filter_git_config;
document_filter filter_json;
