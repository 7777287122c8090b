// Keeps processes from taking each other's CPU.
import { readFileSync } from 'node:fs';
import { capture, type Command } from '../commands.ts';

function allowedCores(): number[] {
  const list = /^Cpus_allowed_list:\s*(\S+)/m.exec(readFileSync('/proc/self/status', 'utf8'))?.[1] ?? '0';
  return list.split(',').flatMap((range) => {
    const [first = 0, last = first] = range.split('-').map(Number);
    return Array.from({ length: last - first + 1 }, (_, index) => first + index);
  });
}

async function confine(pid: number | undefined, cores: readonly number[]): Promise<void> {
  await capture(['taskset', '--all-tasks', '--cpu-list', '--pid', cores.join(), String(pid)]);
}

export function keepToOneCore(pid: number | undefined): Promise<void> {
  return confine(pid, allowedCores().slice(-1));
}

/** Moves this process, and so all that it starts, off one core. Returns a way to run on that core. */
export async function reserveCore(): Promise<(command: Command) => Command> {
  const cores = allowedCores();
  const reserved = String(cores.pop());
  if (cores.length > 0) await confine(process.pid, cores);
  return (command) => ['taskset', '--cpu-list', reserved, ...command];
}
