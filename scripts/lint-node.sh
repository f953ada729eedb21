#!/bin/sh -e
# lint-node.sh TOOLS: the type checker and the linter for the npm package, from that tool cache.
export NODE_PATH="$1/npm/node_modules" PATH="$1/conda/nodejs/bin:$PATH"
"$NODE_PATH/.bin/tsc" -p clients/node --typeRoots "$NODE_PATH/@types" --noEmit
"$NODE_PATH/.bin/eslint" --config clients/node/eslint.config.mjs clients/node tests/clients
