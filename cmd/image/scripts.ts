// CommonJS files with V8's code cache beside them. Node's own compile cache is kept for each user, and a pod may
// run as any.
import { readFileSync, writeFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { dirname, join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';

interface Module {
  exports: unknown;
}

const modules = new Map<string, Module>();

function compile(filename: string, cachedData?: Buffer): Script {
  const source = `(function(module,require){${readFileSync(filename, 'utf8')}\n})`;
  return new Script(source, { filename, cachedData });
}

/** An `eager` cache has every function, and not only the file's top level: a quicker start, for more memory. */
export function writeCache(file: string, eager: boolean): void {
  if (eager) setFlagsFromString('--no-lazy');
  const script = compile(file);
  // A cache is good only under the flags that it is written with.
  setFlagsFromString('--lazy');
  writeFileSync(`${file}.cache`, script.createCachedData());
}

/** Like `require`. V8 compiles the source if it cannot use the cache, as under other heap flags. */
export function load(file: string): unknown {
  const loaded = modules.get(file);
  if (loaded) return loaded.exports;
  const module = { exports: {} };
  modules.set(file, module);
  const require = (name: string): unknown =>
    isBuiltin(name) ? process.getBuiltinModule(name) : load(join(dirname(file), name));
  const script = compile(file, readFileSync(`${file}.cache`));
  (script.runInThisContext() as (module: Module, require: unknown) => void)(module, require);
  return module.exports;
}
