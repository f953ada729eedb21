import { createRequire } from "node:module";

// The linter's packages are in the cache of `./dev deps`, which NODE_PATH names.
export default createRequire(import.meta.url)("typescript-eslint").configs.strict;
