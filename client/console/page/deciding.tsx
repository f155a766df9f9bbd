import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { asJson, oneLine, plain } from '../../../protocol/text';
import type { ChangeView, Receipt } from '../../approvals';
import { call } from './api';
import { useAction } from './hooks';
import { focused, parseJson, Problem, submitting } from './parts';

type Mode = 'choose' | 'edit' | 'editJson' | 'reject';

/** A string is edited as it reads, unless a text box would hide or alter some of it. */
const isTyped = (value: unknown): value is string => typeof value === 'string' && plain(value) === value;

/** The buttons and forms of a card. `onDone` hears of a decision, or with nothing of a form that was closed. */
export function Deciding({ change, onDone }: { change: ChangeView; onDone(now?: ChangeView): void }): VNode {
  const [mode, setMode] = useState<Mode>('choose');
  const { busy, problem, act } = useAction();
  const fields = Object.entries(change.input as object);

  const send = (verb: string, body: () => object = () => ({})): void =>
    act(async () => {
      const receipt = await call<Receipt>(`/approvals/${change.id}/${verb}`, body());
      if (receipt.refusal && receipt.status === change.status) throw new Error(receipt.refusal);
      setMode('choose');
      onDone(receipt);
    });
  const edited = (typed: Record<string, string>): unknown =>
    mode === 'editJson'
      ? parseJson('The input', typed.json!)
      : Object.fromEntries(
          fields.map(([name, was], at) => [name, isTyped(was) ? typed[at] : parseJson(name, typed[at]!)]),
        );
  const submit = (typed: Record<string, string>): void =>
    mode === 'reject'
      ? send('reject', () => ({ reason: typed.reason || undefined }))
      : send('approve', () => ({ input: edited(typed) }));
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
        <button aria-keyshortcuts="e" onClick={() => setMode(fields.length > 0 ? 'edit' : 'editJson')}>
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
      {mode === 'editJson' && (
        <Field label="The whole input" name="json" text={asJson(change.input, 2)} first />
      )}
      {mode === 'edit' &&
        fields.map(([name, value], index) => (
          <Field
            label={oneLine(name)}
            name={`${index}`}
            text={isTyped(value) ? value : asJson(value, 2)}
            first={index === 0}
          />
        ))}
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

function Field({
  label,
  name,
  text,
  first,
}: {
  label: string;
  name: string;
  text: string;
  first: boolean;
}): VNode {
  const shared = { name, defaultValue: text, spellcheck: false, ref: first ? focused : undefined };
  const lines = text.split('\n').length;
  return (
    <label>
      {label}{' '}
      {lines > 1 || name === 'json' ? (
        <textarea {...shared} rows={Math.min(lines + 1, 16)} />
      ) : (
        <input {...shared} />
      )}
    </label>
  );
}
