import { condition, log } from '@temporalio/workflow';
import { causeOf } from './failures';

/** Runs `onChange` beside the conversation. What it has to hear is in the store; this only says when. */
export class Notifier {
  private busy = false;

  constructor(
    private readonly deliver: () => Promise<void>,
    private due: boolean = false,
  ) {}

  get isIdle(): boolean {
    return !this.due && !this.busy;
  }

  wake(): void {
    this.due = true;
  }

  async work(): Promise<never> {
    for (;;) {
      await condition(() => this.due);
      [this.due, this.busy] = [false, true];
      await this.deliver().catch((error) =>
        log.warn('onChange kept failing', { errorType: causeOf(error).type }),
      );
      this.busy = false;
    }
  }
}
