// node hack/test.ts SUITE…: runs the suites, and ends with the totals of them all.
// FILES (space-separated paths) and GREP (a pattern for test titles) pick some of their tests.
// Pod tests mostly wait, so the other suites run meanwhile, unless IN_TURN is set.
import type { SpawnOptions } from 'node:child_process';
import { existsSync, globSync, mkdirSync, mkdtempDisposableSync, readFileSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import sortBy from 'lodash/sortBy.js';
import sumBy from 'lodash/sumBy.js';
import { messageOf } from '../pkg/framework/runtime/log.ts';
import { bundle } from './bundle.ts';
import { attach, type Command, runScript } from './commands.ts';
import { inCheckout } from './paths.ts';
import { canRunSandbox, enterSandbox, withSandbox } from './sandbox/lifecycle.ts';
import type { Tally } from './tally-reporter.ts';

type Suite = [name: string, files: string[]];

const knownSuites = ['unit', 'integration', 'e2e'];
/** The folders of test/e2e that run at the same time, with how many of each one's files do. */
const podStages: readonly Record<string, number>[] = [
  { '': 1 },
  { installing: 1 },
  // From here on they take the whole machine, and the other suites are about over.
  { 'killing-the-scaler': 1, 'needing-no-scaler': 2 },
  { 'side-by-side': process.env.IN_TURN ? 4 : 6 },
];

/** Each of these files starts its own servers, and mostly waits for them. */
const ownServers = {
  folder: 'test/integration',
  flags: ['--parallel', '--jobs=3'],
};

/** Begun first, or one of them would run on alone when all the others have ended. */
const slowest =
  /kinds\/control-plane|kafka\/conn|pubsub\/(strict|conn)|interceptor\/memory|controls|no-loss|guide|queue-trigger|scale-out|adopting/;

const heldOutput = (suite: string): string => `.sandbox/${suite}.log`;
const shownFailures = 8;

const crashed = (why: string): Tally => ({ passes: 0, failures: [why], pending: 0 });

/** Runs mocha through `launch`. A run that crashes or cannot start counts as one failure. */
async function runMocha(args: string[], launch: (command: Command) => Promise<number>): Promise<Tally> {
  using folder = mkdtempDisposableSync(join(tmpdir(), 'ebbtide-test-'));
  const file = join(folder.path, 'tally.json');
  const status = await launch([
    process.execPath,
    'node_modules/mocha/bin/mocha.js',
    '--exit',
    '--reporter=./hack/tally-reporter.ts',
    `--reporter-option=tally=${file}`,
    ...(process.env.GREP ? ['--grep', process.env.GREP] : []),
    ...(process.env.CI ? ['--forbid-only'] : []),
    ...args,
  ]).catch((error: unknown) => console.error(messageOf(error)));
  const crash = crashed(`mocha did not get through ${args.at(-1)}`);
  const tally = existsSync(file) ? (JSON.parse(readFileSync(file, 'utf8')) as Tally) : crash;
  return status === 0 || tally.failures.length > 0 ? tally : { ...tally, failures: crash.failures };
}

function filesIn(picked: string[]): string[] {
  const files = globSync(picked.map((path) => (path.endsWith('.ts') ? path : `${path}/**/*.test.ts`))).sort();
  return sortBy(files, (file) => !slowest.test(file));
}

async function runPodTests(picked: string[]): Promise<Tally[]> {
  const byFolder = Object.groupBy(filesIn(picked), (file) => relative('test/e2e', dirname(file)));
  const unstaged = Object.keys(byFolder).find((folder) => !podStages.some((stage) => folder in stage));
  if (unstaged) return [crashed(`test/e2e/${unstaged} is in no stage of hack/test.ts`)];
  async function run([folder, jobs]: [string, number]): Promise<Tally[]> {
    const files = byFolder[folder];
    const flags = jobs > 1 ? ['--parallel', `--jobs=${jobs}`] : [];
    return files
      ? [await runMocha(['--timeout=240s', ...flags, ...files], async (command) => enterSandbox(command))]
      : [];
  }
  try {
    return await withSandbox(async () => {
      const tallies: Tally[][] = [];
      for (const stage of podStages) tallies.push(...(await Promise.all(Object.entries(stage).map(run))));
      return tallies.flat();
    });
  } catch (error) {
    return [crashed(messageOf(error))];
  }
}

async function countPodTests(files: string[]): Promise<Tally[]> {
  const listed = await runMocha(['--dry-run', ...files], (command) =>
    attach(command, { stdio: ['ignore', 'ignore', 'inherit'] }),
  );
  const pending = listed.passes + listed.pending;
  console.log(`Skipped the pod tests (${pending}): running real pods needs root.`);
  return [{ passes: 0, failures: listed.failures, pending }];
}

function runWithoutPods(files: string[], options?: SpawnOptions): Promise<Tally> {
  const flags = files[0]?.startsWith(ownServers.folder) ? ownServers.flags : [];
  return runMocha([...flags, ...filesIn(files)], (command) => attach(command, options));
}

async function runUnseen([suite, files]: Suite): Promise<Tally> {
  mkdirSync(dirname(heldOutput(suite)), { recursive: true });
  await using output = await open(heldOutput(suite), 'w');
  console.log(
    `The ${suite} tests run meanwhile. Their output follows at the end, and grows in ${heldOutput(suite)}`,
  );
  return await runWithoutPods(files, { stdio: ['ignore', output.fd, output.fd] });
}

async function runSuites(others: Suite[], podFiles: string[]): Promise<Tally[]> {
  if (podFiles.length > 0 && canRunSandbox() && !process.env.IN_TURN) {
    const tallies = await Promise.all([...others.map(runUnseen), runPodTests(podFiles)]);
    for (const [suite] of others) console.log(readFileSync(heldOutput(suite), 'utf8'));
    return tallies.flat();
  }

  const tallies: Tally[] = [];
  for (const [, files] of others) tallies.push(await runWithoutPods(files));
  if (podFiles.length === 0) return tallies;
  return [...tallies, ...(await (canRunSandbox() ? runPodTests : countPodTests)(podFiles))];
}

await runScript(async () => {
  process.chdir(inCheckout());
  const suites = process.argv.slice(2);
  if (suites.length === 0 || suites.some((suite) => !knownSuites.includes(suite))) {
    throw new Error(`Name one or more suites: ${knownSuites.join(', ')}`);
  }
  const folders = suites.map((suite) => `test/${suite}`);
  const picked = process.env.FILES?.match(/\S+/g)?.map((file) => relative('.', file)) ?? folders;
  const stray = picked.find(
    (file) => !existsSync(file) || !folders.some((folder) => file.startsWith(folder)),
  );
  if (stray) throw new Error(`There is no ${stray} in ${folders.join(' or ')}`);

  // The tests start the command hundreds of times, and from source each start takes seconds.
  using folder = mkdtempDisposableSync(join(tmpdir(), 'ebbtide-command-'));
  await bundle('cmd/ebbtide.ts', join(folder.path, 'bin'));
  writeFileSync(join(folder.path, 'package.json'), '{ "type": "module" }');
  process.env.EBBTIDE_SCRIPT ||= join(folder.path, 'bin/ebbtide.js');
  // Two cores are the limit of a whole run: each Node process compiles less, and each Go process collects less.
  process.env.NODE_COMPILE_CACHE ??= join(folder.path, 'compiled');
  process.env.GOGC ??= '300';

  const { e2e = [], ...others } = Object.groupBy(picked, (file) => file.split('/')[1] ?? '');
  const tallies = await runSuites(Object.entries(others) as Suite[], e2e);
  const [passes, pending] = [sumBy(tallies, 'passes'), sumBy(tallies, 'pending')];
  const failures = tallies.flatMap((tally) => tally.failures);
  // A suite's own account of them is thousands of lines up by now.
  for (const failure of failures.slice(0, shownFailures)) console.log(`Failed: ${failure}`);
  console.log(`${passes} passed, ${failures.length} failed, ${pending} skipped`);
  if (passes + failures.length + pending === 0) throw new Error('No test matched.');
  return failures.length > 0 ? 1 : 0;
});
