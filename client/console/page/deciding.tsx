import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { ChangeView, Receipt } from '../../approvals';
import { call } from './api';
import { formFor } from './editor';
import { useAction } from './hooks';
import { focused, Problem, submitting } from './parts';

type Mode = 'choose' | 'edit' | 'editJson' | 'reject';

/** The buttons and forms of a card. `onDone` hears of a decision, or with nothing of a form that was closed. */
export function Deciding({ change, onDone }: { change: ChangeView; onDone(now?: ChangeView): void }): VNode {
  const [mode, setMode] = useState<Mode>('choose');
  const { busy, problem, act } = useAction();
  const form = formFor(change.input, mode === 'editJson');

  const send = (verb: string, body: () => object = () => ({})): void =>
    act(async () => {
      const receipt = await call<Receipt>(`/approvals/${change.id}/${verb}`, body());
      if (receipt.refusal && receipt.status === change.status) throw new Error(receipt.refusal);
      setMode('choose');
      onDone(receipt);
    });
  const submit = (typed: Record<string, string>): void =>
    mode === 'reject'
      ? send('reject', () => ({ reason: typed.reason || undefined }))
      : send('approve', () => ({ input: form.read(typed) }));
  const cancel = (): void => (setMode('choose'), onDone());

  if (change.status === 'uncertain') {
    return (
      <fieldset class="actions" disabled={busy}>
        <button onClick={() => send('settle', () => ({ applied: true }))}>It took effect</button>
        <button onClick={() => send('settle', () => ({ applied: false }))}>It did not</button>
        <Problem text={problem} />
      </fieldset>
    );
  }
  if (mode === 'choose') {
    return (
      <div class="actions" aria-busy={busy}>
        <button class="primary" aria-keyshortcuts="a" onClick={() => send('approve')}>
          Approve
        </button>
        <button aria-keyshortcuts="e" onClick={() => setMode('edit')}>
          Edit
        </button>
        <button class="danger" aria-keyshortcuts="r" onClick={() => setMode('reject')}>
          Reject
        </button>
        <Problem text={problem} />
      </div>
    );
  }
  return (
    <form key={mode} onSubmit={submitting(submit)} onKeyDown={({ key }) => key === 'Escape' && cancel()}>
      {mode === 'reject' && (
        <label>
          Reason, which Claude is told <input name="reason" ref={focused} />
        </label>
      )}
      {mode !== 'reject' && form.fields}
      <Problem text={problem} />
      <div class="actions" aria-busy={busy}>
        {mode === 'reject' ? (
          <button class="primary danger">Reject</button>
        ) : (
          <button class="primary">Approve as edited</button>
        )}
        <button type="button" onClick={cancel}>
          Cancel
        </button>
        {mode === 'edit' && (
          <button type="button" class="link" onClick={() => setMode('editJson')}>
            Edit as JSON
          </button>
        )}
      </div>
    </form>
  );
}
