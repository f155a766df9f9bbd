import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { randomUUID } from 'node:crypto';

const KEPT_AT_EACH_END = 15_000;
/** A copy of standard output, which a command may redirect for good. */
const MARKER_FD = 193;

/** Programs and their libraries. Not all of /usr, where applications and their secrets are often installed. */
const SYSTEM = [
  ...['bin', 'sbin', 'lib', 'lib64'].flatMap((name) => [`/${name}`, `/usr/${name}`]),
  ...['/usr/libexec', '/usr/share', '/usr/include', '/usr/local/bin', '/usr/local/lib'],
  ...['/etc/alternatives', '/etc/ld.so.cache', '/etc/localtime'],
];

const bubblewrap = (workspace: string, env: Record<string, string>): string[] => [
  ...['--unshare-all', '--die-with-parent', '--new-session', '--cap-drop', 'ALL', '--clearenv'],
  ...SYSTEM.flatMap((path) => ['--ro-bind-try', path, path]),
  ...['--proc', '/proc', '--remount-ro', '/proc', '--dev', '/dev', '--tmpfs', '/tmp'],
  ...['--bind', workspace, workspace, '--chdir', workspace],
  ...Object.entries({
    PATH: '/usr/local/bin:/usr/bin:/bin',
    HOME: workspace,
    LANG: 'C.UTF-8',
    TERM: 'dumb',
    ...env,
  }).flatMap((pair) => ['--setenv', ...pair]),
  ...['bash', '--noprofile', '--norc'],
];

export interface Finished {
  output: string;
  /** Undefined if the shell ended before the command did. */
  exitCode?: number;
}

/** One bash under bubblewrap: it can write to one folder, and has no network and none of the worker's environment. */
export class Shell {
  alive = true;
  private readonly process: ChildProcessWithoutNullStreams;
  private readonly ended: Promise<void>;
  private head = '';
  private tail = '';
  private dropped = 0;
  private readonly marker = randomUUID();
  private onOutput = (): void => {};

  constructor(workspace: string, env: Record<string, string> = {}) {
    // bubblewrap is visible from inside, so it must not have the worker's environment either.
    this.process = spawn('bwrap', bubblewrap(workspace, env), {
      env: { PATH: process.env.PATH },
      detached: true,
    });
    this.process.stdin.on('error', () => {});
    this.process.stdin.write(`exec ${MARKER_FD}>&1\n`);
    this.process.on('error', (error) => this.collect(error.message));
    for (const stream of [this.process.stdout, this.process.stderr]) {
      stream.setEncoding('utf8').on('data', (text: string) => this.collect(text));
    }
    this.ended = new Promise<void>((resolve) => this.process.on('close', resolve)).then(
      () => void (this.alive = false),
    );
  }

  /** An abort ends the shell, and everything that it has started. */
  async run(command: string, signal: AbortSignal): Promise<Finished> {
    const { marker } = this;
    const finished = new RegExp(`\\n${marker} (\\d+)\\n`);
    const kill = (): void => void this.close();
    signal.addEventListener('abort', kill);
    // Quoted for eval, so that a syntax error fails the command and not the shell.
    const quoted = `'${command.replaceAll('\0', '').replaceAll("'", `'\\''`)}'`;
    const done = new Promise<Finished>((resolve) => {
      this.onOutput = () => {
        const match = finished.exec(this.text());
        if (match) resolve({ output: match.input.slice(0, match.index), exitCode: Number(match[1]) });
      };
    });
    this.process.stdin.write(
      `eval ${quoted} </dev/null 2>&1; builtin printf '\\n%s %s\\n' ${marker} "$?" >&${MARKER_FD}\n`,
    );
    const result = await Promise.race([done, this.ended.then(() => ({ output: this.text() }))]);
    signal.removeEventListener('abort', kill);
    [this.head, this.tail, this.dropped, this.onOutput] = ['', '', 0, () => {}];
    return result;
  }

  close(): Promise<void> {
    this.process.kill('SIGKILL');
    return this.ended;
  }

  private text(): string {
    return this.head + (this.dropped > 0 ? `\n[${this.dropped} characters left out]\n` : '') + this.tail;
  }

  /** Keeps both ends of the output, so that a flood costs no memory. */
  private collect(text: string): void {
    const room = KEPT_AT_EACH_END - this.head.length;
    this.head += text.slice(0, room);
    this.tail += text.slice(room);
    // Not past the end of the command, which a job in the background may write beyond.
    const end = this.tail.indexOf(this.marker);
    const excess = Math.max(0, (end < 0 ? this.tail.length : end) - KEPT_AT_EACH_END);
    this.dropped += excess;
    this.tail = this.tail.slice(excess, end < 0 ? undefined : end + KEPT_AT_EACH_END);
    this.onOutput();
  }
}
