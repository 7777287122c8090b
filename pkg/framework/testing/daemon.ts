import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';

/** A server process that a test owns. It does not outlive an orderly exit of the test. */
export class Daemon {
  readonly #child: ChildProcess;
  readonly #ended: Promise<void>;
  #failure: string | undefined;
  #recentOutput = '';

  constructor(command: string, cwd: string, args: readonly string[]) {
    const child = spawn(command, args, { cwd, stdio: ['ignore', 'ignore', 'pipe'] });
    const kill = (): boolean => child.kill('SIGKILL');
    process.once('exit', kill);
    child.stderr.on('data', (chunk: Buffer) => {
      this.#recentOutput = (this.#recentOutput + chunk.toString()).slice(-2000);
    });
    this.#child = child;
    this.#ended = once(child, 'close')
      .then(
        () => `${command} exited:\n${this.#recentOutput}`,
        () => `cannot run ${command}: put it on the PATH`,
      )
      .then((failure) => {
        this.#failure = failure;
        process.off('exit', kill);
      });
  }

  assertRunning(): void {
    if (this.#failure) throw new Error(this.#failure);
  }

  kill(): Promise<void> {
    this.#child.kill('SIGKILL');
    return this.#ended;
  }
}
