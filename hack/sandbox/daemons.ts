import { spawn } from 'node:child_process';
import { closeSync, existsSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import type { Command } from '../commands.ts';
import { assertInSandbox, logPath, statePath } from './layout.ts';

const pidFile = (name: string): string => statePath(`${name}.pid`);
const restartMark = (name: string): string => statePath(`${name}.restart`);

/** Starts a part of the cluster. Its exit ends the sandbox: half a cluster only produces puzzling timeouts. */
export function startDaemon(name: string, command: Command): void {
  const [program, ...args] = command;
  const logFile = logPath(`${name}.log`);
  const log = openSync(logFile, 'a');
  const end = (why: string): never => {
    console.error(`${name} ${why}; see ${logFile}`);
    process.exit(1);
  };
  const { pid } = spawn(program, args, { stdio: ['ignore', log, log] })
    .on('error', (error) => end(`did not start (${error.message})`))
    .on('exit', (status, signal) => {
      if (!existsSync(restartMark(name))) end(`exited (${signal ?? status})`);
      startDaemon(name, command);
    });
  writeFileSync(pidFile(name), String(pid));
  closeSync(log);
}

export function hasDaemon(name: string): boolean {
  return existsSync(pidFile(name));
}

/**
 * Kills a daemon. Until `comeBack` settles it is started again whenever it exits, as a kubelet would do:
 * kube-apiserver gives up if one of its first requests to itself fails.
 */
export async function crashDaemon(name: string, comeBack: () => Promise<unknown>): Promise<void> {
  assertInSandbox();
  writeFileSync(restartMark(name), '');
  try {
    process.kill(Number(readFileSync(pidFile(name), 'utf8')), 'SIGKILL');
    await comeBack();
  } finally {
    rmSync(restartMark(name));
  }
}

export function flags(values: Readonly<Record<string, string | number | boolean>>): string[] {
  return Object.entries(values).map(([name, value]) => `--${name}=${value}`);
}

/** Writes a configuration file, objects as JSON, and returns its path. */
export function configFile(name: string, content: string | object): string {
  const path = statePath(name);
  writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content, undefined, 2));
  return path;
}
