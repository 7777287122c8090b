// The image's entry point. A subcommand whose start is part of every wake has a precompiled bundle of its own.
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { keepHeapSmall } from '../heap.ts';
import { load } from './scripts.ts';

const [subcommand = '', ...rest] = process.argv.slice(2);
const precompiled = join(import.meta.dirname, subcommand, 'ebbtide.js');
// V8 takes a cache only under the flags that it was written with.
if (subcommand === 'connector') keepHeapSmall();
if (rest.length === 0 && existsSync(precompiled)) load(precompiled);
else createRequire(import.meta.filename)('../bin/ebbtide');
