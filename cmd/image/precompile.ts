// Run once as the image is built, by the Node that will read the caches.
import { globSync } from 'node:fs';
import { join } from 'node:path';
import { keepHeapSmall } from '../heap.ts';
import { writeCache } from './scripts.ts';

const filesOf = (subcommand: string): string[] =>
  globSync(`${subcommand}/*.js`, { cwd: import.meta.dirname }).map((file) => join(import.meta.dirname, file));

for (const file of filesOf('adapter')) writeCache(file, true);
// A connector uses little of its broker's library, and its heap is kept small before that loads.
keepHeapSmall();
for (const file of filesOf('connector')) writeCache(file, false);
