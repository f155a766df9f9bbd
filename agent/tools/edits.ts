// The commands that the text editor and the memory tool share.
import { structuredPatch } from 'diff';
import { z } from 'zod';
import type { Preview } from '../../protocol/change';
import { ToolError } from '../errors';

const path = z.string().min(1).max(4096);

export const fileCommands = [
  z.object({ command: z.literal('view'), path, view_range: z.tuple([z.int(), z.int()]).nullish() }),
  z.object({ command: z.literal('create'), path, file_text: z.string() }),
  z.object({
    command: z.literal('str_replace'),
    path,
    old_str: z.string().min(1),
    new_str: z.string().nullish(),
  }),
  z.object({
    command: z.literal('insert'),
    path,
    insert_line: z.int().nonnegative(),
    insert_text: z.string(),
  }),
] as const;

export type FileCommand = z.output<(typeof fileCommands)[number]>;
export type Edit = Exclude<FileCommand, { command: 'view' }>;

const BOM = '\uFEFF';
const MOST_EDITS_DIFFED = 2000;

const linesOf = (text: string): string[] => text.match(/[^\n]*\n|[^\n]+/g) ?? [];

export function numbered(text: string, range?: [number, number] | null): string {
  const lines = linesOf(text.replace(/^\uFEFF/, ''));
  const [first, last] = range ?? [1, -1];
  if (range && (first < 1 || first > lines.length || (last !== -1 && last < first))) {
    throw new ToolError(`view_range must lie within lines 1 to ${lines.length}.`);
  }
  const shown = lines.slice(first - 1, last === -1 ? undefined : last);
  return (
    shown
      .map((line, index) => `${String(first + index).padStart(6)}\t${line.replace(/\r?\n$/, '')}`)
      .join('\n') || '(empty)'
  );
}

/** The text after an edit. Claude writes \n, so a file's own line endings and byte-order mark are kept for it. */
export function edited(before: string | undefined, edit: Edit): string {
  if (edit.command === 'create') return edit.file_text;
  if (before === undefined) throw new ToolError(`There is no file at ${edit.path}.`);
  const mark = before.startsWith(BOM) ? BOM : '';
  const text = before.slice(mark.length);
  const ending = /^[^\n]*\r\n/.test(text) ? '\r\n' : '\n';
  const native = (part: string): string => (ending === '\n' ? part : part.replace(/\r?\n/g, ending));

  if (edit.command === 'str_replace') {
    const old = text.includes(native(edit.old_str)) ? native(edit.old_str) : edit.old_str;
    const at = text.indexOf(old);
    if (at < 0) throw new ToolError(`old_str does not occur in ${edit.path}.`);
    if (text.includes(old, at + 1))
      throw new ToolError(`old_str occurs more than once in ${edit.path}. Give more of it.`);
    return mark + text.slice(0, at) + native(edit.new_str ?? '') + text.slice(at + old.length);
  }
  const lines = linesOf(text);
  if (edit.insert_line > lines.length) throw new ToolError(`insert_line must be from 0 to ${lines.length}.`);
  const closed = (part: string): string => (part === '' || part.endsWith('\n') ? part : part + ending);
  const [above, below] = [lines.slice(0, edit.insert_line).join(''), lines.slice(edit.insert_line).join('')];
  return mark + closed(above) + closed(native(edit.insert_text)) + below;
}

/** A change for each hunk, so that an approval holds for as long as the lines around the edit do. */
export function diffPreview(target: string, before: string | undefined, after: string): Preview {
  const title = `${before === undefined ? 'Create' : 'Edit'} ${target}`;
  const patch = structuredPatch(target, target, before ?? '', after, '', '', {
    context: 3,
    maxEditLength: MOST_EDITS_DIFFED,
  });
  if (!patch) return { title, changes: [{ target, field: 'text', from: before, to: after }] };
  const side = (lines: string[], other: string): string =>
    lines.flatMap((line) => (line[0] === other || line[0] === '\\' ? [] : line.slice(1))).join('\n');
  return {
    title,
    details: patch.hunks.flatMap(({ oldStart, lines }) => [`@@ line ${oldStart}`, ...lines]).join('\n'),
    changes: patch.hunks.map(({ lines }) => ({
      target,
      field: 'text',
      from: side(lines, '+'),
      to: side(lines, '-'),
    })),
  };
}
